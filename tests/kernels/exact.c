/* The kernels that read pixels and sum one window, against plain loops. */
#include "cpu/exact/kernels/samples.h"
#include "cpu/exact/kernels/window.h"
#include "harness.h"

static pxh_image planar_image(const kernel_run *run, int64_t width, int64_t height,
                              int64_t channels, pxh_type type)
{
    pxh_image image = kernel_image(run, width, height * channels, 1, type);
    image.height = height;
    image.channels = channels;
    image.channel_stride = height * image.row_stride;
    return image;
}

static double read_plainly(const pxi_plane_reader *reader, int64_t x, int64_t y)
{
    double sum = 0;
    for (int64_t channel = 0; channel < reader->pixels.channels; channel++)
        sum += get_sample(&reader->pixels, x, y, channel);
    return sum * reader->scale - reader->pivot;
}

static void check_reading(const kernel_run *run, const pxi_samples_kernels *kernels)
{
    const pxh_type type = (pxh_type)kernel_choice(run, PXH_UINT8, PXH_FLOAT64, PXH_UINT8);
    const int64_t width = kernel_choice(run, 8, 70, 256), channels = kernel_choice(run, 1, 4, 3);
    const int64_t pitch = width + PXI_ROW_PADDING;
    const pxh_image packed = kernel_image(run, width, 2, channels, type);
    const pxi_plane_reader reader = {planar_image(run, width, 2, channels, type),
                                     pxi_type_is_float(type) ? 4 : 1, 3};
    KERNEL_CALL("separate, per sample", 2 * width * channels,
                kernels->separate(&packed, &reader.pixels));
    for (int64_t n = 0; n < 2 * width * channels; n++)
        expect_near(get_sample(&reader.pixels, n / 2 % width, n % 2, n / 2 / width),
                    get_sample(&packed, n / 2 % width, n % 2, n / 2 / width), 0);

    double *values = KERNEL_ARRAY(double, 2 * pitch), *strided = KERNEL_ARRAY(double, 2 * pitch);
    double *sums = KERNEL_ARRAY(double, pitch), *squares = KERNEL_ARRAY(double, pitch);
    const pxh_rect all = {0, 0, width, 2};
    KERNEL_CALL("read, per sample", 2 * width * channels,
                kernels->read(&reader, all, values, pitch));
    kernels->read(&(pxi_plane_reader){packed, reader.scale, reader.pivot}, all, strided, pitch);
    kernels->slide_down(&reader, 0, -1, sums, squares);
    KERNEL_CALL("slide_down, per sample", width * channels,
                kernels->slide_down(&reader, 1, 0, sums, squares));
    for (int64_t x = 0; x < width; x++) {
        const double lower = read_plainly(&reader, x, 1);
        expect_near(values[x], read_plainly(&reader, x, 0), 1e-13);
        expect_near(values[pitch + x], lower, 1e-13);
        expect_near(strided[pitch + x], values[pitch + x], 0);
        expect_near(sums[x], lower, 1e-13);
        expect_near(squares[x], lower * lower, 1e-11);
    }
}

static void check_rows_of_doubles(const kernel_run *run, const pxi_samples_kernels *kernels)
{
    const int64_t count = kernel_choice(run, 1, 100, 256), padded = pxi_round_up(count, 32);
    const double *given = kernel_doubles(run, count, -10, 10), clip = 9.8;
    double *values = KERNEL_ARRAY(double, count + PXI_ROW_PADDING);
    double *flags = KERNEL_ARRAY(double, count + PXI_ROW_PADDING);
    double *squares = KERNEL_ARRAY(double, count + PXI_ROW_PADDING);
    memcpy(values, given, (size_t)count * sizeof *values);
    const int64_t missing = kernel_choice(run, 0, 2 * count, count);
    values[pxi_min(missing, count)] = missing < count ? NAN : 0;
    expect_near(isnan(kernels->total(values, padded).peak) != 0, missing < count, 0);

    bool has_bad = false, should_have = false;
    pxi_row_totals totals = {0, 0}, wanted = {0, 0};
    KERNEL_CALL("screen, per value", count, has_bad = kernels->screen(values, count, clip, flags));
    KERNEL_CALL("total, per value", count, totals = kernels->total(values, padded));
    KERNEL_CALL("square, per value", count, kernels->square(values, count, true, squares));
    kernels->square(values, count, false, squares);
    for (int64_t x = 0; x < count; x++) {
        const bool is_bad = x == missing || fabs(given[x]) > clip;
        const double kept = is_bad ? 0 : given[x];
        expect_near(values[x], kept, 0);
        expect_near(flags[x], is_bad, 0);
        expect_near(squares[x], 2 * kept * kept, 1e-12);
        wanted = (pxi_row_totals){wanted.squares + kept * kept, fmax(wanted.peak, fabs(kept))};
        should_have |= is_bad;
    }
    expect_near(has_bad, should_have, 0);
    expect_near(totals.squares, wanted.squares, 1e-9);
    expect_near(totals.peak, wanted.peak, 0);
}

static void check_square_bytes(const kernel_run *run, const pxi_samples_kernels *kernels)
{
    const int64_t width = 64 * kernel_choice(run, 1, 2, 4), channels = kernel_choice(run, 1, 4, 3);
    const pxh_image pixels = planar_image(run, width, 1, channels, PXH_UINT8);
    const pxh_image digits = planar_image(run, width, 1, channels > 1 ? 3 : 2, PXH_UINT8);
    KERNEL_CALL("square_bytes, per sample", width * channels,
                kernels->square_bytes(&pixels, &digits));
    for (int64_t x = 0; x < width; x++) {
        double given = 0, wanted = 0;
        for (int64_t digit = digits.channels; digit-- > 0;)
            given = 256 * given + get_sample(&digits, x, 0, digit);
        for (int64_t channel = 0; channel < channels; channel++)
            wanted += get_sample(&pixels, x, 0, channel) * get_sample(&pixels, x, 0, channel);
        expect_near(given, wanted, 0);
    }
}

KERNEL_CHECK(samples)
{
    check_reading(run, kernels);
    check_rows_of_doubles(run, kernels);
    check_square_bytes(run, kernels);
}

static void add_integers(pxi_integer_sums *sums, int64_t plane, int64_t w, int64_t t)
{
    sums->cross += w * t;
    sums->squares += w * w;
    sums->sum[plane] += w;
}

static void expect_sums(const pxi_integer_sums *sums, const pxi_integer_sums *wanted)
{
    expect_near(memcmp(sums, wanted, sizeof *sums) == 0, true, 0);
}

static void check_sum_bytes(const kernel_run *run, const pxi_window_kernels *kernels)
{
    const int planes = (int)kernel_choice(run, 1, PXH_MAX_CHANNELS, 1);
    const int64_t width = kernel_choice(run, 1, 90, 64), height = kernel_choice(run, 1, 140, 64);
    const int64_t length = pxi_round_up(width * planes, kernels->step_bytes);
    const uint8_t *window = kernel_bytes(run, length * height);
    int16_t *weights = KERNEL_ARRAY(int16_t, length * height);
    int16_t *counts = KERNEL_ARRAY(int16_t, length * height);
    int16_t *ones = KERNEL_ARRAY(int16_t, length * planes);
    pxi_integer_sums sums = {0}, wanted = {0};
    for (int64_t n = 0; n < width * height; n++) {
        if (random_between(run->random, 0, 4) == 0)
            continue;
        for (int64_t plane = 0; plane < planes; plane++) {
            const int64_t y = n / width, x = n % width * planes + plane;
            weights[y * length + x] = (int16_t)random_between(run->random, 0, UINT8_MAX);
            counts[y * length + x] = -1;
            ones[plane * length + x] = 1;
            add_integers(&wanted, plane, window[y * length + x], weights[y * length + x]);
        }
    }
    const pxi_byte_operands operands = {weights, counts, ones, length, height, length, planes};
    KERNEL_CALL("sum_bytes, per sample", length * height,
                sums = kernels->sum_bytes(&operands, window, length));
    expect_sums(&sums, &wanted);
}

/* A window of one plane, under a template of small whole numbers with a random mask. */
static pxi_plane_operands draw_plane(const kernel_run *run, pxh_type type)
{
    const int64_t pitch = PXI_LANE_COLUMNS * kernel_choice(run, 1, 5, 8);
    const int64_t rows = kernel_choice(run, 1, 11, 64);
    const pxh_image window = kernel_image(run, pitch, rows, 1, type);
    double *templ = KERNEL_ARRAY(double, pitch *rows);
    int64_t *counts = KERNEL_ARRAY(int64_t, pitch * rows);
    for (int64_t i = 0; i < pitch * rows; i++) {
        counts[i] = random_between(run->random, 0, 4) ? -1 : 0;
        templ[i] = (double)(random_between(run->random, 0, 999) & counts[i]);
    }
    return (pxi_plane_operands){
        window.data, window.row_stride, type, templ, counts, pitch, rows, pitch,
        window.data, window.row_stride};
}

static void check_sum_integers(const kernel_run *run, const pxi_window_kernels *kernels)
{
    const pxi_plane_operands plane =
        draw_plane(run, (pxh_type)kernel_choice(run, PXH_UINT8, PXH_INT16, PXH_UINT16));
    pxi_integer_sums sums = {0}, wanted = {0};
    KERNEL_CALL("sum_integers, per sample", plane.pitch * plane.rows, sums = (pxi_integer_sums){0},
                kernels->sum_integers(&plane, 1, &sums));
    for (int64_t i = 0; i < plane.pitch * plane.rows; i++)
        if (plane.counts[i])
            add_integers(&wanted, 1, (int64_t)pxi_sample(plane.window, i, plane.type),
                         (int64_t)plane.templ[i]);
    expect_sums(&sums, &wanted);
}

/* Hits must have the same bits everywhere, so the order of score.h is followed to the letter. */
static void check_sum_floats(const kernel_run *run, const pxi_window_kernels *kernels)
{
    const pxi_plane_operands plane =
        draw_plane(run, (pxh_type)kernel_choice(run, PXH_FLOAT32, PXH_FLOAT64, PXH_FLOAT32));
    const pxi_scoring scoring = {.scale = 1, .pivot = {500.25}};
    const pxi_terms scales = pxi_start_float_window(1, 1).terms;
    const double first = pxi_sample(plane.window, 0, plane.type);
    pxi_float_lanes *lanes = KERNEL_ARRAY(pxi_float_lanes, 1);
    pxi_float_sums sums = {0}, wanted[PXI_WINDOW_LANES] = {{0}};
    KERNEL_CALL("sum_floats, per sample", plane.pitch * plane.rows,
                kernels->sum_floats(&plane, &scoring, 0, &scales, first, lanes));
    KERNEL_CALL("merge_lanes, per call", 1, sums = kernels->merge_lanes(lanes));
    for (int64_t i = 0; i < plane.pitch * plane.rows; i++) {
        const int64_t lane =
            i / plane.pitch % PXI_LANE_ROWS * PXI_LANE_COLUMNS + i % PXI_LANE_COLUMNS;
        if (plane.counts[i])
            pxi_add_float_sample(&wanted[lane], &scoring, 0, &scales, first,
                                 pxi_sample(plane.window, i, plane.type), plane.templ[i]);
    }
    for (int half = PXI_WINDOW_LANES / 2; half > 0; half /= 2)
        for (int lane = 0; lane < half; lane++)
            pxi_absorb_float_sums(&wanted[lane], &wanted[lane + half]);
    expect_near(sums.sum, wanted->sum, 0);
    expect_near(sums.squares, wanted->squares, 0);
    expect_near(sums.cross, wanted->cross, 0);
    expect_near(sums.squared_difference, wanted->squared_difference, 0);
    expect_near(sums.spread, plane.type == PXH_FLOAT64 ? wanted->spread : 0, 0);
    expect_near(sums.gap, plane.type == PXH_FLOAT64 ? wanted->gap : 0, 0);
}

KERNEL_CHECK(window)
{
    check_sum_bytes(run, kernels);
    check_sum_integers(run, kernels);
    check_sum_floats(run, kernels);
}
