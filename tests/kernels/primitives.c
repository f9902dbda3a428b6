/* The kernels of the array operations. tests/c holds the operations to their definitions, so most
 * of these are held to the portable table's bits. */
#include "cpu/primitives/kernels/add.h"
#include "cpu/primitives/kernels/exchange.h"
#include "cpu/primitives/kernels/features.h"
#include "cpu/primitives/kernels/fold.h"
#include "cpu/primitives/kernels/phasors.h"
#include "cpu/primitives/kernels/rearrange.h"
#include "cpu/primitives/kernels/scan.h"
#include "cpu/primitives/kernels/widen.h"
#include "harness.h"
#include "primitives/windows.h"

/* Any real type but bool, whose bytes would need to be 0 or 1. */
static pxh_type draw_type(const kernel_run *run, pxh_type typical)
{
    const pxh_type type = (pxh_type)kernel_choice(run, PXH_UINT8, PXH_INT64, typical);
    return type == PXH_BOOL ? PXH_UINT8 : type;
}

static pxh_image draw_tile(const kernel_run *run, pxh_type type)
{
    const int64_t width = kernel_choice(run, 1, 140, 128);
    return kernel_image(run, width, kernel_choice(run, 1, 20, 32), 1, type);
}

/* Another of the same shape and type, which may be transposed in memory. */
static pxh_image draw_like(const kernel_run *run, const pxh_image *tile, bool is_transposed)
{
    const pxh_image turned = kernel_image(run, tile->height, tile->width, 1, tile->type);
    return is_transposed ? pxi_transposed(&turned)
                         : pxh_image_view(turned.data, tile->width, tile->height, 1, tile->type);
}

static int64_t bytes_of(const pxh_image *tile)
{
    return tile->width * tile->height * (int64_t)pxh_type_size(tile->type);
}

static void expect_equal_elements(const pxh_image *a, const pxh_image *b)
{
    int64_t unequal = 0;
    for (int64_t y = 0; y < a->height; y++)
        for (int64_t x = 0; x < a->width; x++)
            unequal +=
                memcmp(pxi_pixel_at(a, x, y), pxi_pixel_at(b, x, y), pxh_type_size(a->type)) != 0;
    expect_near((double)unequal, 0, 0);
}

KERNEL_CHECK(add)
{
    const pxh_image sum = draw_tile(run, draw_type(run, PXH_FLOAT32));
    const pxh_image a = draw_like(run, &sum, false),
                    b = draw_like(run, &sum, kernel_choice(run, 0, 1, 0));
    const pxi_loop loop = pxi_loop_over((const pxh_image *[]){&sum, &a, &b}, 3);
    KERNEL_CALL("add, per byte", bytes_of(&sum), kernels->add(&loop, sum.type));
    expect_same(sum.data, bytes_of(&sum));
    if (sum.type == PXH_FLOAT64)
        expect_near(get_sample(&sum, 0, sum.height - 1, 0),
                    get_sample(&a, 0, sum.height - 1, 0) + get_sample(&b, 0, sum.height - 1, 0), 0);
}

KERNEL_CHECK(exchange)
{
    const pxh_image a = draw_tile(run, draw_type(run, PXH_UINT8));
    pxh_image b = draw_like(run, &a, false), old_a = draw_like(run, &a, false),
              old_b = draw_like(run, &a, false);
    memcpy(old_a.data, a.data, (size_t)bytes_of(&a));
    memcpy(old_b.data, b.data, (size_t)bytes_of(&a));
    if (kernel_choice(run, 0, 1, 1)) {
        b.data = pxi_pixel_at(&b, b.width - 1, 0);
        old_b.data = pxi_pixel_at(&old_b, b.width - 1, 0);
        old_b.pixel_stride = b.pixel_stride = -b.pixel_stride;
    }
    const pxi_loop loop = pxi_loop_over((const pxh_image *[]){&a, &b}, 2);
    KERNEL_CALL("exchange with a mirror image, per byte", bytes_of(&a), kernels->exchange(&loop));
    expect_equal_elements(&a, &old_b);
    expect_equal_elements(&b, &old_a);
}

KERNEL_CHECK(rearrange)
{
    const pxh_image to = draw_tile(run, draw_type(run, PXH_FLOAT32));
    const pxh_image from = draw_like(run, &to, kernel_choice(run, 0, 3, 1));
    const pxi_loop loop = pxi_loop_over((const pxh_image *[]){&to, &from}, 2);
    KERNEL_CALL("copy a transpose, per byte", bytes_of(&to), kernels->copy(&loop));
    expect_equal_elements(&to, &from);
}

KERNEL_CHECK(widen)
{
    static const pxh_type wide[] = {PXH_FLOAT64, PXH_INT64, PXH_UINT32};
    const pxh_image shape = draw_tile(run, draw_type(run, PXH_UINT8));
    const pxh_image tile = draw_like(run, &shape, kernel_choice(run, 0, 1, 0));
    const pxh_type type = wide[kernel_choice(run, 0, pxi_type_is_float(tile.type) ? 0 : 2, 1)];
    const int64_t count = tile.width * tile.height, bytes = count * (int64_t)pxh_type_size(type);
    void *values = kernel_memory(bytes);
    KERNEL_CALL("widen, per element", count, kernels->widen(&tile, type, values));
    expect_same(values, bytes);
    if (type == PXH_FLOAT64 && tile.type <= PXH_FLOAT64)
        expect_near(((double *)values)[tile.width - 1], get_sample(&tile, tile.width - 1, 0, 0), 0);
}

KERNEL_CHECK(fold)
{
    const pxh_type type = draw_type(run, PXH_FLOAT32);
    const int64_t size = (int64_t)pxh_type_size(type), blocks = kernel_choice(run, 1, 40, 64);
    const int64_t width = kernel_choice(run, 1, 12, 8), channels = kernel_choice(run, 1, 5, 1);
    const pxh_image tile =
        kernel_image(run, blocks * width, kernel_choice(run, 1, 9, 8), channels, type);
    const int64_t count = tile.width * channels;
    const bool sums = size == 8 && kernel_choice(run, 0, 1, 0);
    const pxi_ranking ranking = pxi_ranking_of(type, size, false);
    const pxi_fold_steps *steps = kernels->steps_for(
        pxi_accumulator_type(sums ? PXH_REDUCE_SUM : PXH_REDUCE_MAX, type, size));
    void *columns = kernel_memory(count * size), *spare = kernel_memory(count * size),
         *results = columns;
    KERNEL_CALL("rows, per element", count * tile.height,
                steps->rows(tile.data, tile.row_stride, tile.height, count, ranking, columns));
    KERNEL_CALL("columns, per element", count,
                results = steps->columns(columns, blocks, width, channels, spare));
    if (steps->unrank)
        steps->unrank(results, blocks * channels, ranking);
    expect_same(results, blocks * channels * size);
    if (type > PXH_FLOAT64)
        return;
    double first = sums ? 0 : -INFINITY;
    for (int64_t i = 0; i < width * tile.height; i++) {
        const double value = get_sample(&tile, i % width, i / width, 0);
        first = sums ? first + value : fmax(first, value);
    }
    expect_near(pxi_sample(results, 0, type), first, 1e-12);
}

KERNEL_CHECK(phasors)
{
    const int64_t count = kernel_choice(run, 1, 70, 1024);
    const bool is_single = kernel_choice(run, 0, 1, 1);
    double *radians = kernel_doubles(run, count, -20, 20);
    for (int64_t i = 0; is_single && i < count; i++)
        radians[i] = (float)radians[i];
    uint64_t *turns = KERNEL_ARRAY(uint64_t, count);
    const pxh_image phasors = kernel_image(run, count, 1, 2, is_single ? PXH_FLOAT32 : PXH_FLOAT64);
    const double start[] = {0, 2}, tolerance = is_single ? 1e-6 : 1e-13;
    bool are_ordinary = false;
    KERNEL_CALL("to_turns, per angle", count,
                are_ordinary = kernels->to_turns(radians, count, is_single, turns));
    KERNEL_CALL("to_phasors, per angle", count,
                kernels->to_phasors(turns, count, start, is_single, phasors.data));
    expect_near(are_ordinary, true, 0);
    expect_same(phasors.data, phasors.row_stride);
    for (int64_t i = 0; i < count; i++) {
        expect_near(get_sample(&phasors, i, 0, 0), -2 * sin(radians[i]), tolerance);
        expect_near(get_sample(&phasors, i, 0, 1), 2 * cos(radians[i]), tolerance);
    }
    radians[count - 1] = INFINITY;
    expect_near(kernels->to_turns(radians, count, is_single, turns), false, 0);
}

/* A summed-area table of bytes, held as `type`; or straight from the bytes, if the table can. */
static void check_table(const kernel_run *run, const pxi_scan_kernels *kernels, pxh_type type,
                        const char *label, bool from_bytes)
{
    const int64_t channels = kernel_choice(run, 1, PXI_SCAN_MAX_CHANNELS, 1);
    const int64_t width = channels * kernel_choice(run, 1, 50, 256),
                  height = kernel_choice(run, 1, 6, 8);
    const int64_t size = (int64_t)pxh_type_size(type), count = width * height;
    const pxh_image bytes = kernel_image(run, width, height, 1, PXH_UINT8);
    void *terms = kernel_memory(count * size);
    PXI_KERNELS(PXI_ISA_PORTABLE, widen)->widen(&bytes, type, terms);
    pxi_scan_tile tile = {
        .terms = terms,
        .width = width,
        .height = height,
        .columns = kernel_memory(width * (type == PXH_FLOAT64 ? 2 : 1) * size + PXI_SCAN_PADDING),
        .sums = kernel_memory(count * size),
        .row_stride = width * size,
        .channels = channels};
    if (from_bytes && kernels->scan_bytes) {
        tile.terms = bytes.data;
        KERNEL_CALL(label, count, kernels->scan_bytes(&tile, width));
    } else {
        KERNEL_CALL(label, count, kernels->scan(type, &tile));
    }
    double *columns = KERNEL_ARRAY(double, width), *sums = KERNEL_ARRAY(double, count);
    const pxh_image table = pxh_image_view(tile.sums, width, height, 1, type);
    PXI_KERNELS(PXI_ISA_PORTABLE, widen)->widen(&table, PXH_FLOAT64, sums);
    for (int64_t y = 0; y < height; y++) {
        double running[PXI_SCAN_MAX_CHANNELS] = {0};
        for (int64_t x = 0; x < width; x++) {
            columns[x] += running[x % channels] += get_sample(&bytes, x, y, 0);
            expect_near(sums[y * width + x], columns[x], 0);
        }
    }
}

KERNEL_CHECK(scan)
{
    check_table(run, kernels, PXH_UINT32, "a uint32 table from bytes, per term", true);
    check_table(run, kernels, PXH_UINT32, "a uint32 table, per term", false);
    check_table(run, kernels, PXH_INT64, "an int64 table, per term", false);
    check_table(run, kernels, PXH_FLOAT64, "a float64 table, per term", false);

    const pxh_image values = draw_tile(run, kernel_choice(run, 0, 1, 0) ? PXH_INT64 : PXH_FLOAT64);
    const int term = (int)kernel_choice(run, 1, 3, 2);
    void *terms = kernel_memory(bytes_of(&values));
    KERNEL_CALL("weigh, per term", values.width * values.height,
                kernels->weigh(values.type, term, values.data,
                               pxi_rect(5, 9, values.width, values.height), terms));
    expect_same(terms, bytes_of(&values));
}

/* One row of windows, whose anchor is their first row. */
KERNEL_CHECK(features)
{
    const int64_t width = kernel_choice(run, 1, 9, 8), height = kernel_choice(run, 1, 5, 8);
    const int64_t count = kernel_choice(run, 1, 50, 256), length = count + width - 1;
    const pxi_window window = pxi_window_of(PXH_FLOAT64, width, height);
    const double *pixels = kernel_doubles(run, length * height, -1, 1);
    double *upper = KERNEL_ARRAY(double, PXI_COLUMN_PLANES *length);
    double *lower = KERNEL_ARRAY(double, PXI_COLUMN_PLANES *length);
    double *sums = KERNEL_ARRAY(double, PXI_SUMS_PLANES *count);
    double *features = KERNEL_ARRAY(double, PXI_FEATURE_COUNT *count),
           *distances = KERNEL_ARRAY(double, count);
    static const pxi_target origin;
    for (int64_t y = 1; y < height; y++)
        KERNEL_CALL("add_row, per column", length,
                    kernels->add_row(lower, pixels + y * length, pixels, length, (double)y, lower));
    KERNEL_CALL("join_rows, per column", length,
                kernels->join_rows(upper, lower, length, (double)(height - 1) / 2));
    KERNEL_CALL("slide, per window", count,
                kernels->slide(&window, upper, pixels, length, 1, count, sums));
    KERNEL_CALL("to_features, per window", count,
                kernels->to_features(&window, sums, count, features));
    KERNEL_CALL("to_distances, per window", count,
                kernels->to_distances(&window, &origin, 0, sums, count, distances));
    expect_close(features, PXI_FEATURE_COUNT * count, 0);
    expect_close(distances, count, 0);
    for (int64_t x = 0; x < count; x++) {
        double sum = 0;
        for (int64_t i = 0; i < width * height; i++)
            sum += pixels[i / width * length + x + i % width];
        expect_near(features[PXI_FEATURE_COUNT * x + PXI_MEAN], sum * window.per_pixel, 1e-14);
    }
}
