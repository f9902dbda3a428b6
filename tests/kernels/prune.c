/* The kernels of the upright search's bounds, each against its definition in double. */
#include "cpu/costs.h"
#include "cpu/prune/box_model.h"
#include "cpu/prune/kernels/cells.h"
#include "cpu/prune/kernels/quantised.h"
#include "harness.h"

static float *whole_floats(const kernel_run *run, int64_t count, int64_t least, int64_t greatest)
{
    float *values = KERNEL_ARRAY(float, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)random_between(run->random, least, greatest);
    return values;
}

static pxh_template *noise_template(const kernel_run *run, int64_t width, int64_t height)
{
    const pxh_image pixels = kernel_image(run, width, height, 1, PXH_UINT8);
    pxh_template *templ = NULL;
    assert_ok(pxh_template_create(run->context, &pixels, NULL, &templ));
    return templ;
}

static double sum_area(const pxh_image *image, pxh_rect area)
{
    double sum = 0;
    for (int64_t i = 0; i < area.width * area.height * image->channels; i++)
        sum += get_sample(image, area.x + i % area.width, area.y + i / area.width % area.height,
                          i / area.width / area.height);
    return sum;
}

KERNEL_CHECK(cells)
{
    static const pxh_type types[] = {PXH_UINT8, PXH_UINT16, PXH_INT16, PXH_FLOAT32, PXH_FLOAT64};
    const pxh_type type = types[pxi_max(0, kernel_choice(run, -3, 4, 0))];
    const int64_t side = (int64_t)1 << kernel_choice(run, 1, 5, 2),
                  count = kernel_choice(run, 1, 70, 480);
    pxh_image image = kernel_image(run, side * count, side, kernel_choice(run, 1, 4, 1), type);
    image.channels -= image.channels == 4 ? kernel_choice(run, 0, 1, 0) : 0;
    const int64_t room = image.width * PXH_MAX_CHANNELS + PXI_ROW_PADDING;
    float *work = KERNEL_ARRAY(float, room), *cells = KERNEL_ARRAY(float, room);
    const double tolerance = (type == PXH_UINT8         ? 0
                              : pxi_type_is_float(type) ? 1e-5
                                                        : 0.5) *
                             (double)(side * side);

    KERNEL_CALL("sum_pixels, per byte", image.height * image.row_stride,
                kernels->sum_pixels(&image, side, count, work, cells));
    kernel_cost("pyramid_byte", pxi_costs_of(run->isa)->pyramid_byte);
    for (int64_t x = 0; x < count; x++)
        expect_near(cells[x], sum_area(&image, pxi_rect(x * side, 0, side, side)), tolerance);

    KERNEL_CALL("sum_channels, per pixel", image.width, kernels->sum_channels(&image, 1, work));
    kernel_cost("filter_channel", pxi_costs_of(run->isa)->filter_channel);
    for (int64_t x = 0; x < image.width; x++)
        expect_near(work[x], sum_area(&image, pxi_rect(x, 1, 1, 1)), 1e-6);

    const float *upper = whole_floats(run, room, 0, 999), *lower = whole_floats(run, room, 0, 999);
    KERNEL_CALL("sum_cells, per cell", count, kernels->sum_cells(upper, lower, count, cells));
    kernel_cost("pyramid_cell", pxi_costs_of(run->isa)->pyramid_cell);
    for (int64_t x = 0; x < count; x++)
        expect_near(cells[x], upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1], 0);
}

/* The cosine between a group's cells and weights that lie `step` apart. */
static double cosine_at(const pxi_placed_level *placed, int64_t group, const float *weights,
                        int64_t step)
{
    const int32_t taps = placed->level->shape.taps;
    double sum = 0, squares = 0, dot = 0;
    for (int32_t tap = 0; tap < taps; tap++) {
        const double cell = placed->cells[group + placed->offsets[tap]];
        sum += cell;
        squares += cell * cell;
        dot += cell * weights[tap * step];
    }
    return dot / sqrt(squares - sum * sum / taps);
}

static pxi_placed_level place_on_noise(const kernel_run *run, const pxi_level *level, int64_t spans)
{
    const pxi_level_shape *shape = &level->shape;
    const int64_t pitch = (spans + 2) * PXI_SPAN + shape->columns;
    const pxi_placed_level placed = {level,
                                     whole_floats(run, pitch * shape->rows, -500, 500),
                                     pitch,
                                     KERNEL_ARRAY(int32_t, shape->taps),
                                     KERNEL_ARRAY(pxi_tap_run, shape->rows),
                                     shape->rows};
    for (int32_t tap = 0; tap < shape->taps; tap++)
        placed.offsets[tap] = (int32_t)(level->taps[tap].y * pitch + level->taps[tap].x);
    for (int32_t y = 0; y < shape->rows; y++)
        placed.runs[y] = (pxi_tap_run){(int32_t)(y * pitch), shape->columns};
    return placed;
}

/* A positive similarity errs only upwards, and by little. */
static void expect_just_above(double similarity, double truth)
{
    expect_near(similarity, truth + 1e-4, truth > 0 ? 1.01e-4 : 3e-4);
}

static void check_phases(const kernel_run *run, const pxi_groups_kernels *kernels,
                         const pxi_placed_level *placed)
{
    const pxi_level *level = placed->level;
    const int64_t phases = (int64_t)level->shape.side * level->shape.side;
    float *work = KERNEL_ARRAY(float, level->shape.taps + PXI_SPAN);
    float *similarities = KERNEL_ARRAY(float, pxi_round_up(phases, PXI_SPAN));
    uint16_t *rejected = KERNEL_ARRAY(uint16_t, pxi_divide_up(phases, PXI_SPAN));
    KERNEL_CALL("measure_phases, per tap and phase", phases * level->shape.taps,
                kernels->measure_phases(placed, 3, work, similarities));
    kernel_cost("phase_tap", pxi_costs_of(run->isa)->phase_tap);
    kernels->test_phases(similarities, KERNEL_ARRAY(float, PXI_MAX_PHASES), phases, rejected);
    for (int64_t i = 0; i < phases; i++) {
        expect_just_above(similarities[i], cosine_at(placed, 3, level->weights + i, phases));
        expect_near(rejected[i / PXI_SPAN] >> i % PXI_SPAN & 1, similarities[i] < 0, 0);
    }

    pxi_bound_thresholds *found = KERNEL_ARRAY(pxi_bound_thresholds, 1);
    const float threshold = (float)kernel_choice(run, 9900, 9999, 9990) / 10000;
    KERNEL_CALL("find_thresholds, per phase", phases,
                kernels->find_thresholds(level, threshold, found));
    for (int i = 0; i < phases; i++) {
        const float own =
            pxi_phase_threshold(level->shape.bound, &level->shape, threshold, level->share[i]);
        const float quarter = found->of_quarters[pxi_quarter_of_phase(level->shape.side, i)];
        assert_true(found->of_phases[i] == own && found->of_groups <= own && quarter <= own);
    }
}

static void check_gathering(const kernel_run *run, const pxi_groups_kernels *kernels,
                            const pxi_placed_level *placed, int64_t count)
{
    const int64_t taps = placed->level->shape.taps;
    float *cells = KERNEL_ARRAY(float, (taps + PXI_GATHER_PADDING) * PXI_SPAN);
    const float *groups[PXI_SPAN];
    for (int i = 0; i < PXI_SPAN; i++)
        groups[i] = placed->cells + random_between(run->random, 0, count - 1);
    KERNEL_CALL("gather_span, per tap", taps, kernels->gather_span(placed, groups, cells));
    kernel_cost("gather_tap", pxi_costs_of(run->isa)->gather_tap);
    for (int64_t i = 0; i < taps * PXI_SPAN; i++)
        expect_near(cells[i], groups[i % PXI_SPAN][placed->offsets[i / PXI_SPAN]], 0);
}

static void check_counting(const kernel_run *run, const pxi_groups_kernels *kernels)
{
    enum { PITCH = 40, ROWS = 128 };
    const pxh_rect area = {kernel_choice(run, 0, 99, 0), kernel_choice(run, 0, 9, 0),
                           kernel_choice(run, 0, 540, 512), kernel_choice(run, 0, 20, ROWS)};
    const uint16_t *spans = kernel_bytes(run, (int64_t)sizeof *spans * PITCH * ROWS);
    pxi_open_count count = {0};
    KERNEL_CALL("count_open, per span", (double)(area.width * area.height) / PXI_SPAN,
                count = kernels->count_open(spans, PITCH, area));
    for (int64_t y = area.y; y < area.y + area.height; y++) {
        for (int64_t x = area.x; x < area.x + area.width; x++) {
            const bool is_open = spans[y * PITCH + x / PXI_SPAN] >> x % PXI_SPAN & 1;
            assert_true(!is_open || pxi_rect_contains(count.box, x, y));
            count.groups -= is_open;
        }
    }
    assert_int_equal(count.groups, 0);

    const pxh_rect box = {area.x / PXI_SPAN * PXI_SPAN, area.y, area.width, area.height};
    const int64_t rank = kernels->count_open(spans, PITCH, box).groups * 3 / 4;
    pxh_rect found = {rank, 0, 1, 1};
    if (rank == 0)
        return;
    kernels->find_open(spans, PITCH, box, 1, &found);
    const pxh_rect above = {box.x, box.y, box.width, found.y - box.y};
    const pxh_rect beside = {box.x, found.y, found.x - box.x, 1};
    assert_int_equal(kernels->count_open(spans, PITCH, found).groups, 1);
    assert_int_equal(kernels->count_open(spans, PITCH, above).groups +
                         kernels->count_open(spans, PITCH, beside).groups,
                     rank);
}

KERNEL_CHECK(groups)
{
    const int32_t side = 1 << kernel_choice(run, 1, 4, 2);
    const int64_t spans = kernel_choice(run, 1, 5, 30), groups = spans * PXI_SPAN;
    pxh_template *templ = noise_template(run, side * kernel_choice(run, 4, 11, 8),
                                         side * kernel_choice(run, 4, 8, 8));
    const pxi_level *level = NULL;
    assert_ok(pxi_template_level(templ, side, run->isa, &run->context->scratch, &level));
    const pxi_placed_level placed = place_on_noise(run, level, spans);
    float *similarities = KERNEL_ARRAY(float, groups);
    uint16_t *open = memset(KERNEL_ARRAY(uint16_t, spans), 0xFF, sizeof *open * (size_t)spans);

    for (int64_t x = PXI_SPAN; x < groups; x += PXI_SPAN)
        kernels->measure_span(&placed, x, similarities + x);
    KERNEL_CALL("measure_span, per tap", level->shape.taps,
                kernels->measure_span(&placed, 0, similarities));
    kernel_cost("span_tap", pxi_costs_of(run->isa)->span_tap);
    KERNEL_CALL("test_spans, per span", spans,
                kernels->test_spans(similarities, spans, 0.1F, open));
    const pxi_lead lead =
        kernels->find_lead(similarities, pxi_rect(0, 0, groups - 3, 1), 0, level->shape.bound);
    for (int64_t x = 0; x < groups; x++) {
        expect_just_above(similarities[x], cosine_at(&placed, x, level->group_weights, 1));
        expect_near(open[x / PXI_SPAN] >> x % PXI_SPAN & 1, similarities[x] >= 0.1F, 0);
        assert_true(x >= groups - 3 || similarities[x] <= similarities[lead.x]);
    }

    check_gathering(run, kernels, &placed, groups);
    check_counting(run, kernels);
    const float thresholds[PXI_QUARTERS] = {-0.1F, 0, 0.1F, 0.2F};
    const uint16_t asked = (uint16_t)kernel_choice(run, 1, UINT16_MAX, UINT16_MAX);
    uint16_t left[PXI_QUARTERS];
    KERNEL_CALL("test_quarters, per span and tap", level->shape.taps,
                kernels->test_quarters(&placed, 0, asked, thresholds, left));
    kernel_cost("quarters_tap", pxi_costs_of(run->isa)->quarters_tap);
    for (int i = 0; i < PXI_QUARTERS * PXI_SPAN; i++) {
        const int x = i / PXI_QUARTERS, quarter = i % PXI_QUARTERS;
        const double margin =
            cosine_at(&placed, x, level->quarter_weights + quarter, PXI_QUARTERS) -
            thresholds[quarter];
        if (fabs(margin) > 1e-3)
            expect_near(left[quarter] >> x & 1, margin > 0 && (asked >> x & 1), 0);
    }
    check_phases(run, kernels, &placed);
    pxh_template_destroy(templ);
}

static void check_bounds(const kernel_run *run, const pxi_quantised_kernels *kernels,
                         const pxi_quantised_row *row)
{
    const pxi_quantised_test test = {.bound = PXI_BOUND_CENTRED, .error = 2, .is_exact = true};
    const int64_t count = row->count, spans = pxi_divide_up(count, PXI_SPAN);
    float *upper = KERNEL_ARRAY(float, count + 128) + 1,
          *lower = KERNEL_ARRAY(float, count + 128) + 1;
    uint16_t *open = memset(KERNEL_ARRAY(uint16_t, spans), 0xFF, sizeof *open * (size_t)spans);
    KERNEL_CALL("bound_row, per window", count, kernels->bound_row(&test, row, true, upper));
    kernels->bound_row(&test, row, false, lower);
    kernels->reject_beaten(upper, lower, spans, open);
    float best = 0;
    for (int64_t x = 0; x < count; x++) {
        const double norm = sqrt((double)row->variances[x]);
        expect_just_above(upper[x], (row->dots[x] + test.error) / norm);
        expect_just_above(-lower[x], (test.error - row->dots[x]) / norm);
        expect_near(open[x / PXI_SPAN] >> x % PXI_SPAN & 1,
                    fmaxf(lower[x - 1], lower[x + 1]) <= upper[x], 0);
        best = fmaxf(best, upper[x]);
    }
    const float threshold = fmaxf(best / 2, 0.01F);
    memset(open, 0xFF, sizeof *open * (size_t)spans);
    KERNEL_CALL("test_cosines, per window", count,
                kernels->test_cosines(&test, row, threshold, open));
    kernel_cost("filter_test", pxi_costs_of(run->isa)->filter_test);
    for (int64_t x = 0; x < count; x++)
        if (fabsf(upper[x] - threshold) > 1e-3F * threshold + 1e-5F)
            expect_near(open[x / PXI_SPAN] >> x % PXI_SPAN & 1, upper[x] > threshold, 0);
}

KERNEL_CHECK(quantised)
{
    const int64_t width = kernel_choice(run, 3, 40, 32), height = kernel_choice(run, 3, 9, 2);
    const int64_t count = kernel_choice(run, 1, 100, 448), columns = count + width - 1;
    const int64_t pitch = pxi_round_up(columns, 32) + 64, lead = pxi_round_up(width, 32) + 32;
    int16_t *quanta = KERNEL_ARRAY(int16_t, (height + 1) * pitch);
    uint32_t *sums = KERNEL_ARRAY(uint32_t, lead + pitch) + lead;
    uint32_t *squares = KERNEL_ARRAY(uint32_t, lead + pitch) + lead;
    float *work = KERNEL_ARRAY(float, pitch), *variances = KERNEL_ARRAY(float, pitch);
    float *means = KERNEL_ARRAY(float, pitch);
    for (int64_t y = 0; y < height; y++) {
        float *values = whole_floats(run, pitch, -900, 900);
        pxi_value_range range = {INFINITY, -INFINITY, false};
        KERNEL_CALL("widen_range, per value", columns,
                    kernels->widen_range(values, columns, &range));
        KERNEL_CALL("rescale, per value", columns,
                    kernels->rescale(values, columns, 0.375F, 7.0625F, work, quanta + y * pitch));
        for (int64_t x = 0; x < columns; x++) {
            expect_near(quanta[y * pitch + x], rint(values[x] * 0.375 - 7.0625), 0);
            assert_true(range.least <= values[x] && values[x] <= range.greatest && !range.has_nan);
        }
        KERNEL_CALL("slide_down, per value", columns,
                    kernels->slide_down(quanta + y * pitch, quanta + height * pitch, columns, sums,
                                        squares));
    }
    KERNEL_CALL(
        "find_variances, per window", count,
        kernels->find_variances(sums, squares, width, height, count, work, variances, means));
    kernel_cost("filter_variance", pxi_costs_of(run->isa)->filter_variance);
    for (int64_t x = 0; x < count; x++) {
        double sum = 0, all_squares = 0;
        for (int64_t i = 0; i < width * height; i++) {
            const int64_t row = i / width;
            const double value = quanta[row * pitch + x + i % width];
            sum += value;
            all_squares += value * value;
        }
        expect_near(means[x], sum / (double)(width * height), 1e-4);
        expect_near(variances[x], all_squares - sum * sum / (double)(width * height),
                    1e-6 * all_squares);
        variances[x] = run->is_timing ? 1e6F : variances[x];
    }
    check_bounds(run, kernels,
                 &(pxi_quantised_row){whole_floats(run, pitch, -99, 99), variances, means, count});
}

/* The image is noise with one copy of the template, which no threshold may reject. */
KERNEL_CHECK(boxes)
{
    enum { WIDTH = PXI_MAX_BOX_RUNS * PXI_BOX_RUN };
    const int64_t side = kernel_choice(run, 0, 1, 0) ? 50 : 16, columns = WIDTH + side;
    const int64_t copy = kernel_choice(run, 0, WIDTH - 1, 0),
                  pitch = 4 * pxi_round_up(columns + 128, 64);
    pxh_template *templ = noise_template(run, side, side);
    const pxi_box_model *model = NULL;
    pxi_box_test *test = KERNEL_ARRAY(pxi_box_test, 1);
    assert_ok(pxi_template_box_model(run->context, templ, &model));
    pxi_place_boxes(model, templ, pitch, test);
    pxi_choose_box_steps(model, templ, 0.999, test);
    assert_true(test->step_count > 0);

    char *table = KERNEL_ARRAY(char, (side + 2) * pitch) + PXI_ALIGNMENT;
    for (int64_t y = 0; y < side; y++) {
        float *values = whole_floats(run, columns + PXI_BOX_RUN, 0, UINT8_MAX);
        for (int64_t x = 0; x < side; x++)
            values[copy + x] = (float)get_sample(&templ->pattern.pixels, x, y, 0);
        KERNEL_CALL("add_table_row, per pixel", columns,
                    kernels->add_table_row(values, columns, test->is_narrow, table + y * pitch,
                                           table + (y + 1) * pitch));
    }
    kernel_cost("box_table_pixel", pxi_costs_of(run->isa)->box_table_pixel);
    const char *corner = table - (test->is_narrow ? 2 : 4);
    uint32_t open[PXI_MAX_BOX_RUNS];
    const int64_t boxes =
        kernels->test_row(test, corner, PXI_MAX_BOX_RUNS, memset(open, 0xFF, sizeof open));
    KERNEL_CALL("test_row, per box and run", boxes,
                kernels->test_row(test, corner, PXI_MAX_BOX_RUNS, memset(open, 0xFF, sizeof open)));
    kernel_cost("narrow_box", pxi_costs_of(run->isa)->narrow_box);
    for (int64_t x = 0; x < WIDTH; x++)
        expect_near(open[x / PXI_BOX_RUN] >> x % PXI_BOX_RUN & 1, x == copy, 0);
    pxh_template_destroy(templ);

    const int64_t count = kernel_choice(run, 1, 300, 1024);
    float *values = whole_floats(run, count + PXI_EXTREMES_PADDING, -999, 999);
    memset(values + count, 0xFF, sizeof *values * PXI_EXTREMES_PADDING); /* NaN */
    pxi_extremes found = {0};
    KERNEL_CALL("find_extremes, per value", count, found = kernels->find_extremes(values, count));
    for (int64_t i = 0; i < count; i++)
        assert_true(values[found.least_at] <= values[i] && values[i] <= values[found.greatest_at]);
}
