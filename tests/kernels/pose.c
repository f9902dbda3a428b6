/* The kernels of the correlation pose search. */
#include "cpu/pose/kernels/fit.h"
#include "cpu/pose/kernels/scan.h"
#include "harness.h"
#include "pose/pyramid.h"

static void check_shrink_row(const kernel_run *run, const pxi_pose_scan_kernels *kernels)
{
    const double side = pxi_cell_side((int)kernel_choice(run, 0, 5, 4));
    const int64_t width = kernel_choice(run, 6, 90, 1920), channels = kernel_choice(run, 1, 3, 1);
    const pxh_type type = kernel_choice(run, 0, 1, 0) ? PXH_FLOAT32 : PXH_UINT8;
    const pxi_source source = {
        kernel_image(run, width, 12, channels, type), {1, 0.5F, -0.25F}, .scale = 1};
    const int64_t count = (int64_t)((double)width / side), y = kernel_choice(run, 0, 1, 0);
    float *sums = KERNEL_ARRAY(float, width + PXI_SCAN_COLUMNS),
          *cells = KERNEL_ARRAY(float, count);
    KERNEL_CALL("shrink_row, per pixel", (double)width * side,
                kernels->shrink_row(&source, side, y, sums, cells));
    const int64_t halves = (int64_t)(2 * side);
    for (int64_t x = 0; x < count; x++) {
        double sum = 0;
        for (int64_t i = 0; i < halves * halves; i++)
            sum += pxi_read(&source, (x * halves + i % halves) / 2, (y * halves + i / halves) / 2);
        expect_near(cells[x], sum / (double)(halves * halves), 1e-3);
    }
}

static double plain_score(const pxi_batch_job *job, int member, int64_t x, int64_t y)
{
    const pxi_coarse_template *coarse = &job->coarse[member];
    double sum = 0, squares = 0, dot = 0;
    for (const pxi_tap *tap = job->taps + coarse->first_tap;
         tap < job->taps + coarse->first_tap + coarse->taps; tap++) {
        const double cell = job->cells[(y + tap->y) * job->cell_stride + x + tap->x];
        sum += cell;
        squares += cell * cell;
        dot += cell * tap->weight;
    }
    return dot / sqrt(squares - sum * sum / coarse->taps);
}

enum { COLUMNS = 64, REACH = 16, STRIDE = COLUMNS + REACH };

/* Members share their first taps, and then each has a row of its own. Weights come in opposite
 * pairs, so that they sum to 0. */
static void check_score(const kernel_run *run, const pxi_pose_scan_kernels *kernels)
{
    const int32_t shared = 2 * (int32_t)kernel_choice(run, 0, 32, 32), count = shared + 12;
    const double *weights = kernel_doubles(run, (int64_t)PXI_COARSE_BATCH * count, -0.2, 0.2);
    pxi_coarse_template coarse[PXI_COARSE_BATCH];
    pxi_tap *taps = KERNEL_ARRAY(pxi_tap, (int64_t)PXI_COARSE_BATCH * count);
    for (int member = 0; member < PXI_COARSE_BATCH; member++) {
        coarse[member] = (pxi_coarse_template){
            .first_tap = member * count, .taps = count, .shared_taps = shared};
        for (int i = 0, at = member * count; i < count; i++, at++)
            taps[at] = (pxi_tap){(int16_t)(i < shared ? i / 8 : i - shared),
                                 (int16_t)(i < shared ? i % 8 : 8 + member),
                                 (float)(i % 2 ? -weights[at - 1] : weights[at])};
    }
    const pxi_batch_job job = {
        coarse,
        taps,
        (int32_t)kernel_choice(run, 1, PXI_COARSE_BATCH, PXI_COARSE_BATCH),
        false,
        kernel_image(run, STRIDE, PXI_SCAN_ROWS + REACH, 1, PXH_FLOAT32).data,
        KERNEL_ARRAY(float, (int64_t)PXI_COARSE_BATCH *PXI_SCAN_ROWS *COLUMNS),
        STRIDE,
        COLUMNS,
        (int64_t)PXI_SCAN_ROWS * COLUMNS};
    KERNEL_CALL("score, per tap", job.score_size * job.members * count,
                kernels->score(&job, pxi_rect(0, 0, COLUMNS, PXI_SCAN_ROWS)));
    for (int64_t i = 0; i < job.members * job.score_size; i++)
        expect_near(
            job.scores[i],
            plain_score(&job, (int)(i / job.score_size), i % COLUMNS, i / COLUMNS % PXI_SCAN_ROWS),
            1e-4);
}

/* Both kernels of a scan with a colour test: the runs that pass, and then their scores. */
static void check_colour_test(const kernel_run *run, const pxi_pose_scan_kernels *kernels)
{
    enum { ROWS = 2 * PXI_SCAN_ROWS, TAPS = 12 };
    const float *planes[PXI_MIXES];
    for (int i = 0; i < PXI_MIXES; i++)
        planes[i] = kernel_image(run, STRIDE + REACH, ROWS + REACH, 1, PXH_FLOAT32).data;
    const int64_t stride = STRIDE + REACH;
    const pxh_rect block = {kernel_choice(run, 0, 3, 0), 0, kernel_choice(run, 1, 45, 48),
                            kernel_choice(run, 1, ROWS, ROWS)};
    pxi_colour_test test = {.count = (int32_t)kernel_choice(run, 0, 9, 9)};
    for (int i = 0; i < test.count; i++) {
        const float *plane = planes[i % PXI_MIXES];
        test.limits[i] =
            (pxi_cell_limit){(int16_t)(i % 4), (int16_t)(i / 2), (int16_t)(i % PXI_MIXES), plane[0],
                             fabsf(plane[1] - plane[0]) + fabsf(plane[2] - plane[0])};
        test.grey_count += i % PXI_MIXES == 0;
    }
    test.least_variance = test.grey_count > 1 ? powf(planes[0][3] - planes[0][4], 2) / 4 : 0;
    pxi_run *runs = KERNEL_ARRAY(pxi_run, (int64_t)ROWS * COLUMNS);
    int64_t count = 0;
    KERNEL_CALL("test_colours, per position", block.width * block.height,
                count = kernels->test_colours(&test, planes, stride, block, runs));

    const double *weights = kernel_doubles(run, TAPS, -0.2, 0.2);
    pxi_tap taps[TAPS];
    for (int i = 0; i < TAPS; i++)
        taps[i] = (pxi_tap){(int16_t)(i / 4), (int16_t)(i % 4),
                            (float)(i % 2 ? -weights[i - 1] : weights[i])};
    const pxi_coarse_template coarse = {.taps = TAPS};
    const pxi_batch_job job = {&coarse, taps,      1,
                               false,   planes[0], KERNEL_ARRAY(float, (int64_t)ROWS *COLUMNS),
                               stride,  COLUMNS,   0};
    for (int i = 0; i < ROWS * COLUMNS; i++)
        job.scores[i] = PXI_NO_SCORE;
    kernels->score_runs(&job, runs, count);
    for (int64_t i = 0; i < (int64_t)ROWS * COLUMNS; i++) {
        const int64_t x = i % COLUMNS, y = i / COLUMNS;
        bool passes = pxi_rect_contains(block, x, y);
        pxi_tap_sums sums = {0};
        for (const pxi_cell_limit *limit = test.limits; limit < test.limits + test.count; limit++) {
            const float cell = planes[limit->plane][(y + limit->y) * stride + x + limit->x];
            passes &= !pxi_breaks_limit(cell, limit);
            if (limit->plane == 0)
                pxi_add_tap(&sums, cell - planes[0][y * stride + x], 0);
        }
        passes &= test.count == 0 || !pxi_lacks_contrast(sums.sum, sums.squares, &test);
        expect_near(job.scores[i], passes ? plain_score(&job, 0, x, y) : PXI_NO_SCORE, 1e-4);
    }
}

static void check_peaks(const kernel_run *run, const pxi_pose_scan_kernels *kernels)
{
    const int64_t width = kernel_choice(run, 1, COLUMNS - 2, COLUMNS - 2);
    float *scores = (float *)kernel_image(run, STRIDE, 3, 1, PXH_FLOAT32).data + STRIDE + 1;
    float *best = kernel_image(run, STRIDE, 1, 1, PXH_FLOAT32).data;
    const float last = scores[width - 1], rival = best[width - 1], tie_breaks[] = {0.125F, 0};
    KERNEL_CALL("raise_best, per position", width,
                kernels->raise_best(scores, width, tie_breaks, best));
    expect_near(best[width - 1], fmaxf(rival, last + tie_breaks[(width - 1) % 2]), 0);

    const pxi_scan scan = {.cutoff = 0.25F, .rival_share = 0.75F};
    pxi_seed *seeds = KERNEL_ARRAY(pxi_seed, COLUMNS / 2);
    int64_t count = 0, expected = 0;
    KERNEL_CALL("find_peaks, per position", width,
                count =
                    kernels->find_peaks(&scan, scores, best, STRIDE, width, (pxi_seed){0}, seeds));
    for (int64_t x = 0; x < width; x++)
        if (scores[x] >= pxi_seed_cutoff(&scan, best[x]) && pxi_is_peak(scores + x, 1, STRIDE))
            expect_near(seeds[expected++].x, (double)x, 0);
    expect_near((double)count, (double)expected, 0);
}

KERNEL_CHECK(pose_scan)
{
    check_shrink_row(run, kernels);
    check_score(run, kernels);
    check_colour_test(run, kernels);
    check_peaks(run, kernels);
}

/* Fills the picture with a smooth pattern that has that pose. */
static pxh_image paint_pattern(const kernel_run *run, int64_t side, pxi_pose pose)
{
    const pxh_image picture = kernel_image(run, side, side, 1, PXH_FLOAT32);
    const pxi_linear back = pxi_invert(pxi_pose_linear(pose));
    for (int64_t y = 0; y < side; y++)
        for (int64_t x = 0; x < side; x++) {
            const pxh_point at = pxi_apply(back, (double)x - pose.x, (double)y - pose.y);
            *(float *)pxi_pixel_at(&picture, x, y) =
                (float)(sin(0.5 * at.x + 0.2 * at.y) + cos(0.6 * at.y - 0.1 * at.x));
        }
    return picture;
}

static void expect_pose(const pxi_hypothesis *fitted, pxi_pose truth, double pixels)
{
    expect_near(hypot(fitted->pose.x - truth.x, fitted->pose.y - truth.y), 0, pixels);
    expect_near(fitted->pose.angle, truth.angle, pixels / 8);
    expect_near(fitted->pose.log_scale, truth.log_scale, pixels / 8);
    expect_near(fitted->pose.log_stretch, truth.log_stretch, pixels / 8);
    expect_near(fitted->score, 1, 0.01);
}

/* Both fits must come back to a known pose, with three, four or five freedoms. */
KERNEL_CHECK(pose_fit)
{
    const int64_t freedoms = kernel_choice(run, 3, 5, 3);
    const double *draws = kernel_doubles(run, 5, -1, 1);
    const pxi_pose truth = {24 + draws[0],
                            24 + draws[1],
                            0.1 * draws[2],
                            freedoms > 3 ? 0.04 * draws[3] : 0,
                            freedoms > 4 ? 0.04 * draws[4] : 0,
                            kernel_choice(run, 0, 1, 0) == 1};
    const pxh_image pixels = paint_pattern(run, 25, (pxi_pose){.x = 12, .y = 12});
    const pxh_range angle = {-9, 9}, near_one = {0.95, 1.05};
    const pxh_template_options options = {sizeof options, .angle = &angle,
                                          .scale = freedoms > 3 ? &near_one : NULL,
                                          .stretch = freedoms > 4 ? &near_one : NULL};
    pxh_template *templ = NULL;
    assert_ok(pxh_template_create(run->context, &pixels, &options, &templ));
    const pxi_model *model = pxi_pose_model(templ);
    const pxi_scale_level *level = model->levels;
    const pxi_point_set *set = &model->point_sets[level->stages[level->stage_count - 1].points];
    pxi_fit fit =
        pxi_fit_to(&(pxi_cells){pxi_plain_source(paint_pattern(run, 48, truth)), 1, 0, 0}, templ);
    fit.drift = 2;
    fit.precision = 0.002F;
    fit.most_steps = 16;
    const pxi_hypothesis start = {.pose = {24, 24, .mirrored = truth.mirrored},
                                  .inset = level->pixel_inset};
    pxi_hypothesis on_points = start, on_pixels = start;
    KERNEL_CALL("fit_points, per point", set->count,
                (on_points = start,
                 kernels->fit_points(&fit, set, model->point_values + set->first, &on_points)));
    KERNEL_CALL("fit_pixels, per pixel", 25 * 25,
                (on_pixels = start,
                 kernels->fit_pixels(&fit, &model->textures[level->texture], &on_pixels)));
    pxh_template_destroy(templ);
    expect_pose(&on_points, truth, 0.1);
    expect_pose(&on_pixels, truth, 0.03);
}
