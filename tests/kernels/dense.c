/* The kernels of the dense engines. */
#include "cpu/dense/kernels/direct.h"
#include "cpu/dense/kernels/rows.h"
#include "cpu/dense/kernels/weighted.h"
#include "cpu/dense/kernels/zncc.h"
#include "harness.h"
#include "match/template.h"

KERNEL_CHECK(direct)
{
    const int64_t width = 4 * kernel_choice(run, 1, 9, 4), height = kernel_choice(run, 1, 20, 16);
    const int64_t columns = kernel_choice(run, 1, 150, 256);
    const int64_t pitch = pxi_round_up(columns, PXI_DIRECT_COLUMNS), pixel_pitch = pitch + width;
    const uint8_t *pixels = kernel_bytes(run, pixel_pitch * (height + PXI_DIRECT_ROWS - 1));
    const int8_t *bytes = kernel_bytes(run, width * height);
    int16_t *shorts = KERNEL_ARRAY(int16_t, width * height);
    pxi_byte_weights weights = {kernels->weights_in_word == 4 ? (const void *)bytes : shorts,
                                width / kernels->weights_in_word, height, 0};
    for (int64_t i = 0; i < width * height; i++)
        weights.sum += shorts[i] = (int16_t)bytes[i];
    double *sums = KERNEL_ARRAY(double, pitch *PXI_DIRECT_ROWS);
    uint32_t *words = KERNEL_ARRAY(uint32_t, pitch * PXI_DIRECT_ROWS);

    const int64_t products = PXI_DIRECT_ROWS * columns * width * height;
    KERNEL_CALL("correlate, per product", products,
                kernels->correlate(pixels, pixel_pitch, &weights, columns, 2, true, sums, pitch));
    kernels->correlate(pixels, pixel_pitch, &weights, columns, 256, false, sums, pitch);
    KERNEL_CALL(
        "correlate_words, per product", products,
        kernels->correlate_words(pixels, pixel_pitch, &weights, columns, true, words, pitch));
    kernels->correlate_words(pixels, pixel_pitch, &weights, columns, false, words, pitch);

    for (int64_t y = 0; y < PXI_DIRECT_ROWS; y++) {
        for (int64_t x = 0; x < columns; x++) {
            int32_t sum = 0;
            for (int64_t i = 0; i < width * height; i++)
                sum += shorts[i] * pixels[(y + i / width) * pixel_pitch + x + i % width];
            expect_near(sums[y * pitch + x], 258.0 * sum, 0);
            expect_near((int32_t)words[y * pitch + x], 2.0 * sum, 0);
        }
    }
}

/* The template is a copy of the first window, which must then be the only uncertain one. */
KERNEL_CHECK(zncc)
{
    const int64_t width = kernel_choice(run, 3, 20, 16), height = kernel_choice(run, 3, 12, 16);
    const int64_t count = kernel_choice(run, 1, 70, 256), area = width * height;
    const int64_t lead = pxi_round_up(width, 16) + 16, rows = PXI_ZNCC_ROWS;
    const int64_t pitch = pxi_round_up(count + width - 1, PXI_ROW_PADDING) + lead;
    const int planes = kernel_choice(run, 0, 1, 0) ? PXI_ZNCC_COLOURS : 1;
    const int64_t plane_pitch = pitch * (height + 2 * rows);
    pxi_zncc_tile tile = {.planes = planes,
                          .pixels = kernel_bytes(run, planes * plane_pitch),
                          .pixel_pitch = pitch,
                          .plane_pitch = plane_pitch,
                          .template_width = width,
                          .template_height = height,
                          .most = (float)(1 - PXI_ESTIMATE_ERROR),
                          .columns =
                              KERNEL_ARRAY(uint32_t, lead + (1 + planes) * rows * pitch) + lead,
                          .windows = KERNEL_ARRAY(uint32_t, (1 + planes) * pitch),
                          .pitch = pitch};
    uint32_t *crosses = KERNEL_ARRAY(uint32_t, rows * pitch);
    double *covariances = KERNEL_ARRAY(double, rows *pitch),
           *variances = KERNEL_ARRAY(double, rows *pitch);
    for (int plane = 0; plane < planes; plane++) {
        const uint8_t *pixels = tile.pixels + plane * plane_pitch;
        int64_t first_sum = 0;
        for (int64_t n = 0; n < rows * count; n++) {
            const int64_t at = n / count * pitch + n % count;
            int64_t sum = 0, squares = 0, cross = 0;
            for (int64_t i = 0; i < area; i++) {
                const int64_t offset = i / width * pitch + i % width, value = pixels[at + offset];
                cross += pixels[offset] * value;
                sum += value;
                squares += value * value;
            }
            first_sum = n ? first_sum : sum;
            crosses[at] += (uint32_t)cross;
            covariances[at] += (double)(area * cross - first_sum * sum);
            variances[at] += (double)(area * squares - sum * sum);
        }
        tile.pivot[plane] = (int32_t)llround((double)first_sum / (double)area);
        tile.residual[plane] = (int32_t)(first_sum - tile.pivot[plane] * area);
    }
    tile.per_norm = (float)sqrt((double)area / variances[0]);
    const pxh_image scores = kernel_image(run, count, rows, 1, PXH_FLOAT32);
    bool has_uncertain = false;
    KERNEL_CALL("score_rows, per position", rows * count,
                has_uncertain = kernels->score_rows(&tile, crosses, &scores, 0));
    expect_near(has_uncertain, true, 0);
    for (int64_t n = 0; n < rows * count; n++) {
        const int64_t at = n / count * pitch + n % count;
        expect_near(((const float *)scores.data)[n],
                    n ? covariances[at] / sqrt(variances[0] * variances[at]) : NAN,
                    PXI_ESTIMATE_ERROR);
    }
}

static void check_slide_across(const kernel_run *run, const pxi_rows_kernels *kernels)
{
    const int64_t width = kernel_choice(run, 1, 40, 32), count = kernel_choice(run, 1, 90, 256);
    const int64_t lead = width + PXI_ROW_PADDING / 4;
    const double *columns[2];
    double *sums[2];
    for (int row = 0; row < 2; row++) {
        double *values = KERNEL_ARRAY(double, lead + count + width + PXI_ROW_PADDING) + lead;
        for (int64_t x = 0; x < count + width - 1; x++)
            values[x] = (double)random_between(run->random, -9999, 9999);
        columns[row] = values;
        sums[row] = KERNEL_ARRAY(double, count + PXI_ROW_PADDING);
    }
    KERNEL_CALL("slide_across, per sum", 2 * count,
                kernels->slide_across(columns, width, count, sums));
    for (int64_t n = 0; n < 2 * count; n++) {
        double sum = 0;
        for (int64_t x = 0; x < width; x++)
            sum += columns[n % 2][n / 2 + x];
        expect_near(sums[n % 2][n / 2], sum, 0);
    }
}

/* Rows of exact sums of random windows, against the scores of score.h. */
static void check_estimate(const kernel_run *run, const pxi_rows_kernels *kernels)
{
    enum { SIDE = 4 };
    const int planes = (int)kernel_choice(run, 1, PXH_MAX_CHANNELS, 1);
    const int64_t count = kernel_choice(run, 1, 50, 256), pitch = count + PXI_ROW_PADDING;
    const int64_t samples = (int64_t)SIDE * SIDE * planes;
    const pxh_method method = (pxh_method)kernel_choice(run, PXH_ZNCC, PXH_SSD_NORMED, PXH_ZNCC);
    const pxh_image pixels = kernel_image(run, SIDE, SIDE, planes, PXH_UINT8);
    pxi_pattern pattern = {.pixels = pixels};
    assert_ok(pxi_finish_pattern(PXI_ISA_PORTABLE, method, &pattern));
    pxi_sum_rows sums = {.cross = KERNEL_ARRAY(double, 2 * pitch),
                         .squares = KERNEL_ARRAY(double, 2 * pitch),
                         .rows = 2,
                         .pitch = pitch};
    for (int plane = 0; plane < planes; plane++)
        sums.sum[plane] = KERNEL_ARRAY(double, 2 * pitch);
    for (int64_t n = 0; n < 2 * pitch * samples; n++) {
        const double value = (double)random_between(run->random, 0, UINT8_MAX);
        sums.cross[n / samples] += value * ((const uint8_t *)pixels.data)[n % samples];
        sums.squares[n / samples] += value * value;
        sums.sum[n % planes][n / samples] += value;
    }
    const pxi_frame frame = {.scale = 1, .most_squares = (double)samples * UINT8_MAX * UINT8_MAX};
    const pxi_estimator estimator = pxi_make_estimator(&pattern.scoring, &frame);
    const pxh_image scores = kernel_image(
        run, count, 2, 1, (pxh_type)kernel_choice(run, PXH_FLOAT32, PXH_FLOAT64, PXH_FLOAT32));
    KERNEL_CALL("estimate, per position", 2 * count,
                kernels->estimate(&estimator, planes, &sums, &scores, 0));
    for (int64_t n = 0; n < 2 * count; n++) {
        const pxi_window_sums own = pxi_sums_at(&sums, planes, n / count * pitch + n % count);
        const pxi_integer_sums whole = pxi_undo_pivots(&pattern.scoring, &frame, &own);
        const double score = pxi_score_of_integers(&pattern.scoring, &whole).value;
        expect_near(pxi_sample(scores.data, n, scores.type), score,
                    PXI_ESTIMATE_ERROR * (pxi_is_cosine(method) ? 1 : fabs(score)));
    }
}

/* The scores come in steps, so that neighbours either tie or clearly differ. */
static void check_list_peaks(const kernel_run *run, const pxi_rows_kernels *kernels)
{
    const int64_t count = kernel_choice(run, 1, 90, 256), pitch = count + 2 + PXI_ROW_PADDING;
    const pxh_method method = kernel_choice(run, 0, 1, 0) ? PXH_SSD : PXH_ZNCC;
    float *scores = KERNEL_ARRAY(float, 3 * pitch) + pitch + 1;
    int32_t *columns = KERNEL_ARRAY(int32_t, count + 1);
    for (int64_t i = -pitch - 1; i < 2 * pitch - 1; i++)
        scores[i] = (float)random_between(run->random, 0, 8) / 8;
    const float least = (float)pxi_similarity(method, 0.5);
    int64_t listed = 0, peaks = 0;
    KERNEL_CALL("list_peaks, per position", count,
                listed = kernels->list_peaks(method, 1e-6, scores, pitch, count, least, columns));
    for (int64_t x = 0; x < count; x++) {
        const double own = pxi_similarity(method, scores[x]);
        bool is_peak = own >= least;
        for (int64_t i = 0; i < 9; i++)
            is_peak &= pxi_similarity(method, scores[x + (i / 3 - 1) * pitch + i % 3 - 1]) <= own;
        if (is_peak)
            expect_near(columns[peaks++], (double)x, 0);
    }
    expect_near((double)listed, (double)peaks, 0);
}

KERNEL_CHECK(rows)
{
    check_slide_across(run, kernels);
    check_estimate(run, kernels);
    check_list_peaks(run, kernels);
}

KERNEL_CHECK(weighted)
{
    const int64_t count = kernel_choice(run, 1, 60, 256);
    const pxh_method method = (pxh_method)kernel_choice(run, PXH_ZNCC, PXH_SSD_NORMED, PXH_ZNCC);
    const pxi_weighted_row row = {.cross = kernel_doubles(run, count, -9, 9),
                                  .squares = kernel_doubles(run, count, 0, 20),
                                  .count = count,
                                  .energy = 9,
                                  .least_squares = 0.3,
                                  .least_distance = 0.1};
    double *scores = KERNEL_ARRAY(double, count);
    bool has_uncertain = false, should_have = false;
    KERNEL_CALL("estimate, per position", count,
                has_uncertain = kernels->estimate(method, &row, scores));
    for (int64_t x = 0; x < count; x++) {
        const double distance = row.squares[x] + row.energy - 2 * row.cross[x];
        const bool is_sure = row.squares[x] > row.least_squares && distance > row.least_distance;
        const double score =
            pxi_weighted_score(method, row.cross[x], distance, sqrt(row.squares[x] * row.energy));
        expect_near(scores[x], is_sure ? score : NAN, 1e-12);
        should_have |= !is_sure;
    }
    expect_near(has_uncertain, should_have, 0);
}
