/* The kernels that prepare a template. */
#include "harness.h"
#include "match/kernels/phases.h"
#include "match/kernels/totals.h"

static pxh_image draw_pixels(const kernel_run *run, pxh_type first, pxh_type last)
{
    const int64_t width = kernel_choice(run, 8, 40, 64), height = kernel_choice(run, 8, 40, 64);
    const int64_t channels = kernel_choice(run, 1, 3, 1);
    return kernel_image(run, width, height, channels,
                        (pxh_type)kernel_choice(run, first, last, first));
}

KERNEL_CHECK(totals)
{
    const pxh_image integers = draw_pixels(run, PXH_UINT8, PXH_INT16);
    int64_t count = integers.width * integers.height * integers.channels;
    pxi_integer_totals whole = {{0}, 0, 0}, wanted = whole;
    KERNEL_CALL("of_integers, per sample", count, whole = kernels->of_integers(&integers));
    for (int64_t i = 0; i < count; i++) {
        const int64_t value = (int64_t)pxi_sample(integers.data, i, integers.type);
        wanted.sum[i % integers.channels] += value;
        wanted.squares += value * value;
        wanted.peak = pxi_max(wanted.peak, pxi_max(value, -value));
    }
    expect_near(memcmp(&whole, &wanted, sizeof whole) == 0, true, 0);

    pxi_pattern pattern = {.pixels = draw_pixels(run, PXH_FLOAT32, PXH_FLOAT64),
                           .scoring.scale = 2};
    const int64_t channels = pattern.pixels.channels;
    count = pattern.pixels.width * pattern.pixels.height;
    pattern.mask = kernel_choice(run, 0, 1, 0) ? kernel_bytes(run, count) : NULL;
    pxi_float_totals totals = {0, 0}, plain = totals;
    double peak = 0, plain_peak = 0;
    KERNEL_CALL("peak_of_floats, per sample", count * channels,
                peak = kernels->peak_of_floats(&pattern.pixels));
    KERNEL_CALL("of_floats, per sample", count,
                totals = kernels->of_floats(&pattern, (int)channels - 1, 0.25));
    for (int64_t i = 0; i < count * channels; i++) {
        const double value = pxi_sample(pattern.pixels.data, i, pattern.pixels.type);
        const bool counts =
            i % channels == channels - 1 && (!pattern.mask || pattern.mask[i / channels]);
        const double deviation = counts ? 2 * value - 0.25 : 0;
        plain = (pxi_float_totals){plain.sum + deviation, plain.squares + deviation * deviation};
        plain_peak = fmax(plain_peak, fabs(value));
    }
    expect_near(peak, plain_peak, 0);
    expect_near(totals.sum, plain.sum, 1e-9);
    expect_near(totals.squares, plain.squares, 1e-9);
    expect_same(&totals, sizeof totals);
}

/* The finest level is filled again from its box sums. */
KERNEL_CHECK(phases)
{
    static const pxh_method methods[] = {PXH_ZNCC, PXH_NCC, PXH_SSD};
    const pxh_image pixels = draw_pixels(run, PXH_UINT8, PXH_FLOAT64);
    pxh_template_options options = PXH_TEMPLATE_OPTIONS_INIT;
    options.method = methods[kernel_choice(run, 0, 2, 0)];
    pxh_template *templ = NULL;
    const pxi_levels *levels = NULL;
    assert_ok(pxh_template_create(run->context, &pixels, &options, &templ));
    assert_ok(pxi_template_levels(templ, run->isa, &run->context->scratch, &levels));
    assert_true(levels->count > 0);
    pxi_level level = levels->level[levels->count - 1];
    const int64_t area = pixels.width * pixels.height, side = level.shape.side;
    const pxi_box_plane boxes = {KERNEL_ARRAY(float, area + 16), pixels.width, pixels.height};
    double offset = 0, sum = 0;
    KERNEL_CALL("centre, per pixel", area, offset = kernels->centre(&templ->pattern, &boxes));
    KERNEL_CALL("double_boxes, per pixel", area, kernels->double_boxes(&boxes, 1));
    kernels->centre(&templ->pattern, &boxes);
    for (int64_t done = 1; done < side; done *= 2)
        kernels->double_boxes(&boxes, done);
    for (int64_t i = 0; i < side * side * pixels.channels; i++)
        sum += get_sample(&pixels, pixels.width - 1 - i % side, pixels.height - 1 - i / side % side,
                          i / side / side);
    expect_near(boxes.sums[area - (side - 1) * pixels.width - side] +
                    offset * (double)(side * side),
                sum, 1e-4);
    KERNEL_CALL("fill_level, per weight", level.shape.taps * side * side,
                kernels->fill_level(&templ->pattern, &boxes, offset, &level));

    for (const pxi_level *each = levels->level; each < levels->level + levels->count; each++) {
        const int64_t phases = (int64_t)each->shape.side * each->shape.side;
        const double tolerance =
            1e-5 * (options.method == PXH_SSD ? fmax(1, each->share[0] * (double)phases) : 1);
        expect_close_floats(each->weights, each->shape.taps * phases, tolerance);
        expect_close_floats(each->group_weights, each->shape.taps, tolerance);
        expect_close_floats(each->level, phases, tolerance);
        expect_close_floats(each->share, phases, tolerance);
        expect_close_floats(each->spread, phases, tolerance);
    }
    pxh_template_destroy(templ);
}
