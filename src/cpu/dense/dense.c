#include "cpu/dense/dense.h"

#include "cpu/dense/gap.h"
#include "cpu/dense/short_cut.h"

enum { MAX_FRUITLESS_PASSES = 2 };

typedef struct place {
    int32_t x, y;
} place;

typedef struct scoring_job {
    const pxi_dense *dense;
    const pxi_worker *worker;
    pxh_rect positions;
    const pxh_image *scores;
    pxi_tile tile;
    place *uncertain; /* in reading order, relative to `positions` */
    int64_t uncertain_count;
} scoring_job;

static void write_score(const pxh_image *scores, place at, double score)
{
    void *to = pxi_pixel_at(scores, at.x, at.y);
    if (scores->type == PXH_FLOAT32)
        *(float *)to = (float)score;
    else
        *(double *)to = score;
}

static bool is_unusable(const pxi_tile *tile, const pxi_sum_rows *sums, int64_t row, int64_t x)
{
    return tile->has_unusable && sums->unusable && sums->unusable[row * sums->pitch + x] > 0.5;
}

static void list_uncertain(scoring_job *job, const pxi_sum_rows *sums, int32_t top)
{
    /* A scale above 1 can also overflow a finite pixel. */
    const bool unusable_is_nan = job->tile.frame.scale <= 1;
    for (int32_t y = top; y < top + sums->rows; y++) {
        const void *scores = pxi_pixel_at(job->scores, 0, y);
        for (int32_t x = 0; x < job->tile.width; x++) {
            const bool unusable = is_unusable(&job->tile, sums, y - top, x);
            if (unusable && unusable_is_nan)
                write_score(job->scores, (place){x, y}, NAN);
            else if (unusable || isnan(pxi_sample(scores, x, job->scores->type)))
                job->uncertain[job->uncertain_count++] = (place){x, y};
        }
    }
}

static void estimate_rows(scoring_job *job, const pxi_estimator *estimator,
                          const pxi_sum_rows *sums, int64_t y)
{
    const int planes = job->tile.templ->pattern.scoring.planes;
    if (PXI_KERNELS(job->tile.isa, rows)->estimate(estimator, planes, sums, job->scores, y) ||
        job->tile.has_unusable)
        list_uncertain(job, sums, (int32_t)y);
}

static pxh_status run_first_pass(scoring_job *job)
{
    enum { ROWS_AHEAD = 2, WINDOWS_WORTH_A_GAP = 64 };
    pxi_tile *tile = &job->tile;
    const pxi_scoring *scoring = &tile->templ->pattern.scoring;
    PXI_TRY(pxi_start_pass(tile));
    pxi_estimator estimator = pxi_make_estimator(scoring, &tile->frame);
    double gap = NAN;
    pxi_sum_rows sums;
    for (int64_t y = 0; y < tile->height; y += sums.rows) {
        const int64_t earlier_uncertain = job->uncertain_count;
        pxi_prefetch_rows(job->scores, y + ROWS_AHEAD, y + ROWS_AHEAD + 1);
        PXI_TRY(pxi_next_sums(tile, y, &sums));
        estimate_rows(job, &estimator, &sums, y);
        if (isnan(gap) && job->uncertain_count > WINDOWS_WORTH_A_GAP) {
            PXI_TRY(pxi_find_least_gap(tile, &gap));
            pxi_recognise_blanks(scoring, &tile->frame, gap, &estimator);
            job->uncertain_count = earlier_uncertain;
            estimate_rows(job, &estimator, &sums, y);
        }
    }
    return PXH_OK;
}

static pxh_status run_short_cut(scoring_job *job)
{
    pxi_tile *tile = &job->tile;
    pxi_short_cut cut;
    PXI_TRY(pxi_start_short_cut(tile, &cut));
    for (int64_t y = 0; y < tile->height; y += cut.block_rows) {
        const pxi_sum_rows done = {.rows = pxi_min(cut.block_rows, tile->height - y)};
        if (tile->height > 64)
            pxi_prefetch_rows(job->scores, y, y + cut.block_rows);
        if (pxi_take_short_cut(&cut, job->scores, y))
            list_uncertain(job, &done, (int32_t)y);
    }
    return PXH_OK;
}

/* Rescores the uncertain windows that resemble the one at `around`. */
static pxh_status run_later_pass(scoring_job *job, place around)
{
    pxi_tile *tile = &job->tile;
    const pxi_scoring *scoring = &tile->templ->pattern.scoring;
    pxi_frame_window(tile, around.x, around.y);
    PXI_TRY(pxi_start_pass(tile));
    const pxi_estimator estimator = pxi_make_estimator(scoring, &tile->frame);
    double *estimates = NULL;
    PXI_TAKE(estimates, tile->scratch, tile->block_rows * tile->width);
    const pxh_image block =
        pxh_image_view(estimates, tile->width, tile->block_rows, 1, PXH_FLOAT64);
    const place *next = job->uncertain, *end = next + job->uncertain_count;
    job->uncertain_count = 0;
    pxi_sum_rows sums;
    for (int64_t y = 0; next < end; y += sums.rows) {
        PXI_TRY(pxi_next_sums(tile, y, &sums));
        PXI_KERNELS(tile->isa, rows)->estimate(&estimator, scoring->planes, &sums, &block, 0);
        for (; next < end && next->y < y + sums.rows; next++) {
            const double estimate = estimates[(next->y - y) * tile->width + next->x];
            if (is_unusable(tile, &sums, next->y - y, next->x) || isnan(estimate))
                job->uncertain[job->uncertain_count++] = *next;
            else
                write_score(job->scores, *next, estimate);
        }
    }
    return PXH_OK;
}

/* Rescores the uncertain about scores that are nearly perfect, as on a ramp or in `ncc` far from 0.
 */
static pxh_status rescore_from_sums(scoring_job *job)
{
    pxi_tile *tile = &job->tile;
    const pxi_scoring *scoring = &tile->templ->pattern.scoring;
    PXI_TRY(pxi_start_pass(tile));
    const bool is_exact = pxi_frame_is_exact(scoring, &tile->frame);
    const pxi_estimator fine = pxi_estimator_within(
        scoring, &tile->frame, fmin(pxi_fine_error(scoring), PXI_ESTIMATE_ERROR));
    const place *next = job->uncertain, *end = next + job->uncertain_count;
    job->uncertain_count = 0;
    pxi_sum_rows sums;
    for (int64_t y = 0; next < end; y += sums.rows) {
        PXI_TRY(pxi_next_sums(tile, y, &sums));
        for (; next < end && next->y < y + sums.rows; next++) {
            const int64_t at = (next->y - y) * sums.pitch + next->x;
            const double score = is_exact ? pxi_score_of_exact_sums(tile, &sums, at).value
                                          : pxi_estimate_of_sums(tile, &fine, &sums, at);
            if (isnan(score))
                job->uncertain[job->uncertain_count++] = *next;
            else
                write_score(job->scores, *next, score);
        }
    }
    return PXH_OK;
}

static pxh_status rescore_exactly(scoring_job *job, pxi_scorer *scorer, bool only_flat)
{
    const pxh_method method = job->dense->exact->templ->pattern.scoring.method;
    const int64_t count = job->uncertain_count;
    job->uncertain_count = 0;
    for (const place *next = job->uncertain; next < job->uncertain + count; next++) {
        const int64_t x = job->positions.x + next->x, y = job->positions.y + next->y;
        if (only_flat && !pxi_window_is_flat(scorer, x, y))
            job->uncertain[job->uncertain_count++] = *next;
        else
            write_score(job->scores, *next,
                        pxi_similarity(method, pxi_similarity_at(scorer, x, y)));
        PXI_TRY(pxi_check_in_scorer(scorer, job->worker));
    }
    return PXH_OK;
}

static pxh_status rescore_uncertain(scoring_job *job)
{
    const pxi_exact *exact = job->dense->exact;
    pxi_arena *scratch = job->worker->scratch;
    pxi_scorer scorer;
    PXI_TRY(pxi_start_scorer(exact, scratch, pxi_min(job->positions.width, job->uncertain_count), 2,
                             &scorer));
    PXI_TRY(rescore_exactly(job, &scorer, true));

    const double windows_per_pass =
        job->dense->plan.tile_cost / pxi_exact_cost(exact->isa, exact->templ);
    const pxi_mark mark = pxi_arena_mark(scratch);
    const pxi_scoring *scoring = &exact->templ->pattern.scoring;
    if (job->dense->engine && (!scoring->is_float || scoring->method == PXH_NCC) &&
        (double)job->uncertain_count > 2 * windows_per_pass)
        PXI_TRY(rescore_from_sums(job));
    pxi_arena_release(mark);
    for (int64_t fruitless = 0; job->dense->engine == &pxi_fft_engine &&
                                fruitless < MAX_FRUITLESS_PASSES &&
                                (double)job->uncertain_count > 2 * windows_per_pass;) {
        const int64_t before = job->uncertain_count;
        PXI_TRY(run_later_pass(
            job, job->uncertain[before * (fruitless + 1) / (MAX_FRUITLESS_PASSES + 1)]));
        pxi_arena_release(mark);
        fruitless += (double)(before - job->uncertain_count) < windows_per_pass;
    }
    return rescore_exactly(job, &scorer, false);
}

static pxh_status estimate_tile(scoring_job *job)
{
    PXI_TRY(pxi_open_tile(job->dense, job->positions, job->worker, &job->tile));
    const pxi_mark mark = pxi_arena_mark(job->worker->scratch);
    const bool has_short_cut =
        pxi_suits_short_cut(job->tile.templ) && job->scores->type == PXH_FLOAT32;
    PXI_TRY(has_short_cut ? run_short_cut(job) : run_first_pass(job));
    pxi_arena_release(mark);
    return PXH_OK;
}

pxh_status pxi_score_tile(const pxi_dense *dense, pxh_rect positions, const pxh_image *scores,
                          const pxi_worker *worker)
{
    scoring_job job = {.dense = dense, .worker = worker, .positions = positions, .scores = scores};
    const pxi_mark mark = pxi_arena_mark(worker->scratch);
    PXI_TAKE(job.uncertain, worker->scratch, positions.width * positions.height);
    if (dense->engine)
        PXI_TRY(estimate_tile(&job));
    for (int32_t y = 0; !dense->engine && y < positions.height; y++)
        for (int32_t x = 0; x < positions.width; x++)
            job.uncertain[job.uncertain_count++] = (place){x, y};
    if (job.uncertain_count > 0)
        PXI_TRY(rescore_uncertain(&job));
    pxi_arena_release(mark);
    return PXH_OK;
}
