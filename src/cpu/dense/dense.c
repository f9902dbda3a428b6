/* A first pass estimates a tile's scores. The windows that it leaves uncertain are then rescored.
 */
#include "cpu/dense/dense.h"

#include "cpu/dense/gap.h"
#include "cpu/dense/short_cut.h"

enum { MAX_FRUITLESS_PASSES = 3 };

typedef struct scoring_job {
    const pxi_dense *dense;
    const pxi_worker *worker;
    pxh_rect positions;
    const pxh_image *scores;
    pxi_tile tile;
    pxi_place *uncertain; /* in reading order, relative to `positions` */
    int64_t uncertain_count;
} scoring_job;

static void write_score(const pxh_image *scores, pxi_place at, double score)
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
                write_score(job->scores, (pxi_place){x, y}, NAN);
            else if (unusable || isnan(pxi_sample(scores, x, job->scores->type)))
                job->uncertain[job->uncertain_count++] = (pxi_place){x, y};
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
    pxi_estimator estimator = pxi_estimator_within(scoring, &tile->frame, job->dense->error);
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

/* Rescores the uncertain windows from a further pass, in the tile's present frame. */
static pxh_status rescore_from_sums(scoring_job *job, double error)
{
    const pxi_mark mark = pxi_arena_mark(job->worker->scratch);
    const int64_t count = job->uncertain_count;
    pxi_score *scores = NULL;
    bool is_exact = false;
    PXI_TAKE(scores, job->worker->scratch, count);
    PXI_TRY(pxi_rescore_from_sums(&job->tile, job->uncertain, count, error, scores, &is_exact));
    job->uncertain_count = 0;
    for (int64_t i = 0; i < count; i++) {
        if (isnan(scores[i].value))
            job->uncertain[job->uncertain_count++] = job->uncertain[i];
        else
            write_score(job->scores, job->uncertain[i], scores[i].value);
    }
    pxi_arena_release(mark);
    return PXH_OK;
}

/* Rescores the uncertain windows that resemble the one with this index among them. */
static pxh_status rescore_like(void *argument, int64_t index)
{
    scoring_job *job = argument;
    pxi_frame_window(&job->tile, job->uncertain[index].x, job->uncertain[index].y);
    return rescore_from_sums(job, job->dense->error);
}

static pxh_status rescore_exactly(scoring_job *job, pxi_scorer *scorer, bool only_flat)
{
    const pxh_method method = job->dense->exact->templ->pattern.scoring.method;
    const int64_t count = job->uncertain_count;
    job->uncertain_count = 0;
    for (const pxi_place *next = job->uncertain; next < job->uncertain + count; next++) {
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

pxh_status pxi_rescore_by_passes(const int64_t *uncertain, double windows_per_pass,
                                 pxh_status (*pass)(void *argument, int64_t index), void *argument)
{
    for (int64_t fruitless = 0;
         fruitless < MAX_FRUITLESS_PASSES && (double)*uncertain > 2 * windows_per_pass;) {
        const int64_t before = *uncertain;
        PXI_TRY(pass(argument, before * (fruitless + 1) / (MAX_FRUITLESS_PASSES + 1)));
        fruitless += (double)(before - *uncertain) < windows_per_pass;
    }
    return PXH_OK;
}

static pxh_status rescore_uncertain(scoring_job *job)
{
    const pxi_exact *exact = job->dense->exact;
    pxi_arena *scratch = job->worker->scratch;
    pxi_scorer scorer;
    PXI_TRY(pxi_start_scorer(
        exact, scratch, pxi_min(job->positions.width, job->uncertain_count),
        job->uncertain_count > job->positions.width ? 1 + PXI_LONGEST_SHIFT : 2, &scorer));
    PXI_TRY(rescore_exactly(job, &scorer, true));

    const pxi_scoring *scoring = &exact->templ->pattern.scoring;
    const double windows_per_pass =
        job->dense->plan.tile_cost / pxi_exact_cost(exact->isa, exact->templ);
    /* Scores that are nearly perfect are uncertain too, as on a ramp or in `ncc` far from 0. A
     * finer estimate tells them from perfect ones. */
    const bool may_be_near_perfect =
        !scoring->is_float || (pxi_is_cosine(scoring->method) && !pxi_is_centred(scoring->method));
    if (job->dense->engine && may_be_near_perfect &&
        (double)job->uncertain_count > 2 * windows_per_pass)
        PXI_TRY(rescore_from_sums(job, fmin(pxi_fine_error(scoring), PXI_ESTIMATE_ERROR)));
    if (job->dense->engine == &pxi_fft_engine)
        PXI_TRY(pxi_rescore_by_passes(&job->uncertain_count, windows_per_pass, rescore_like, job));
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
            job.uncertain[job.uncertain_count++] = (pxi_place){x, y};
    if (job.uncertain_count > 0)
        PXI_TRY(rescore_uncertain(&job));
    pxi_arena_release(mark);
    return PXH_OK;
}
