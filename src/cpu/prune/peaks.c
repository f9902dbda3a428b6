/* A tile's estimates show which positions may be peaks. Those are provisional candidates, which an
 * exact score confirms. Few are confirmed at once. Many near ties are told apart by the engine's
 * own sums, and whatever is still costly is deferred until it is known not to be suppressed. */
#include "cpu/prune/peaks.h"

#include <float.h>

#include "core/image.h"
#include "cpu/dense/bands.h"
#include "cpu/dense/dense.h"

/* Confirming is costly if it takes more than this share of the tile's own cost. */
#define COSTLY_SHARE 0.1

typedef struct peak_job {
    const pxi_dense *dense;
    const pxi_worker *worker;
    pxi_search_state *state;
    pxh_method method;
    pxh_rect positions, scored; /* without and with their border */
    float *scores;              /* of the first scored position; NaN lies beyond the image */
    int64_t pitch;
    pxi_place *places; /* of the possible peaks, in reading order and relative to `scored` */
    pxi_provisional *peaks;
    int64_t count;
    float best; /* of their estimated similarities */
} peak_job;

/* How far an estimate near this value may be from the truth, with its rounding to float. */
static double slack_at(pxh_method method, double value)
{
    const double size = pxi_is_cosine(method) ? 1 : fabs(value) < 0x1p127 ? fabs(value) : 0x1p127;
    return 1.25 * PXI_ESTIMATE_ERROR * size + 0x1p-126;
}

/* No position with a lesser estimate has the similarity `threshold`. */
static float floor_for(pxh_method method, double threshold)
{
    const double floor = threshold - 1.25 * slack_at(method, threshold);
    return floor < -FLT_MAX ? -INFINITY : floor > FLT_MAX ? FLT_MAX : (float)floor;
}

static pxh_status score_with_border(peak_job *job)
{
    const pxh_rect framed = pxi_rect_grow(job->positions, 1), scored = job->scored;
    float *plane = NULL;
    job->pitch = framed.width;
    PXI_TAKE(plane, job->worker->scratch, framed.height * job->pitch + PXI_ROW_PADDING);
    for (int64_t x = 0; x < job->pitch + PXI_ROW_PADDING; x++)
        plane[(framed.height - 1) * job->pitch + x] = plane[x % job->pitch] = NAN;
    for (int64_t y = 0; y < framed.height; y++)
        plane[y * job->pitch] = plane[(y + 1) * job->pitch - 1] = NAN;

    const pxh_image whole = pxh_image_view(plane, framed.width, framed.height, 1, PXH_FLOAT32);
    const pxh_image scores = pxi_crop(
        &whole, pxi_rect(scored.x - framed.x, scored.y - framed.y, scored.width, scored.height));
    job->scores = scores.data;
    return pxi_score_tile(job->dense, scored, &scores, job->worker);
}

static float estimate_at(const peak_job *job, int64_t x, int64_t y)
{
    return (float)pxi_similarity(job->method, job->scores[y * job->pitch + x]);
}

static pxh_status list_places(peak_job *job)
{
    const pxi_rows_kernels *kernels = PXI_KERNELS(job->dense->exact->isa, rows);
    const pxh_rect positions = job->positions;
    pxi_collector *collector = &job->state->collector;
    int32_t *columns = NULL;
    PXI_TAKE(columns, job->worker->scratch, positions.width + 1);
    PXI_TAKE(job->places, job->worker->scratch, positions.width * positions.height);
    const int32_t left = (int32_t)(positions.x - job->scored.x),
                  top = (int32_t)(positions.y - job->scored.y);
    for (int32_t y = top; y < top + positions.height; y++) {
        const int64_t listed = kernels->list_peaks(
            job->method, slack_at(job->method, 1), job->scores + y * job->pitch + left, job->pitch,
            positions.width, floor_for(job->method, collector->threshold), columns);
        for (int64_t i = 0; i < listed; i++) {
            const int32_t x = left + columns[i];
            job->best = estimate_at(job, x, y) > job->best ? estimate_at(job, x, y) : job->best;
            if (pxi_is_open(&job->state->open, job->scored.x + x, job->scored.y + y))
                job->places[job->count++] = (pxi_place){x, y};
        }
        if (pxi_wants_only_best(collector->search) && isfinite(job->best))
            pxi_raise_threshold(collector, job->best - slack_at(job->method, job->best));
    }
    return PXH_OK;
}

/* Peaks with a rival, and those among many or equal rivals. Both count those that rival the best.
 */
typedef struct ties {
    int64_t nearly, closely;
} ties;

/* Keeps the places that may still be candidates, and finds their rivals. */
static pxh_status describe_peaks(peak_job *job, ties *tied)
{
    enum { MANY_RIVALS = 4 };
    const float floor = floor_for(job->method, job->state->collector.threshold);
    const float sign = (float)pxi_similarity(job->method, 1);
    const pxi_place *end = job->places + job->count;
    PXI_TAKE(job->peaks, job->worker->scratch, job->count);
    job->count = 0;
    for (const pxi_place *at = job->places; at < end; at++) {
        const float *scores = job->scores + at->y * job->pitch + at->x, estimate = sign * *scores;
        /* An estimate beyond float's range comes out infinite. */
        const double finite = estimate < -FLT_MAX  ? -FLT_MAX
                              : estimate > FLT_MAX ? FLT_MAX
                                                   : estimate;
        const double slack = slack_at(job->method, finite), gap = 2 * slack;
        const double upper = estimate > FLT_MAX ? INFINITY : finite + slack;
        const double least = estimate < -FLT_MAX ? -INFINITY : finite - gap;
        unsigned rivals = 0;
        bool is_beaten = !(estimate >= floor), has_equal = false;
        for (int near = 0; near < 9; near++) {
            const float other = sign * scores[(near / 3 - 1) * job->pitch + near % 3 - 1];
            rivals |= (unsigned)(other >= least) << near;
            is_beaten |= other > upper + slack;
            has_equal |= other == estimate && near != 4;
        }
        if (is_beaten)
            continue;
        rivals &= PXI_ALL_RIVALS;
        const bool rivals_best = upper + slack >= job->best;
        tied->nearly += rivals_best || rivals;
        tied->closely += rivals_best || has_equal || pxi_count_bits(rivals) >= MANY_RIVALS;
        job->peaks[job->count] = (pxi_provisional){
            {upper, 0, (int32_t)job->scored.x + at->x, (int32_t)job->scored.y + at->y},
            (uint16_t)rivals,
            false};
        job->places[job->count++] = *at;
    }
    return PXH_OK;
}

/* A peak without rivals is a candidate, whatever its exact score. So with a limit its estimate can
 * raise the threshold, which then drops most of the other peaks. */
static pxh_status raise_threshold_by_estimates(peak_job *job, ties *tied)
{
    pxi_candidate *sure = NULL;
    size_t count = 0;
    PXI_TAKE(sure, job->worker->scratch, job->count);
    for (const pxi_provisional *peak = job->peaks; peak < job->peaks + job->count; peak++) {
        sure[count] = peak->candidate;
        sure[count].similarity -= 2.5 * slack_at(job->method, peak->candidate.similarity);
        count += !peak->rivals && fabs(peak->candidate.similarity) < FLT_MAX / 2;
    }
    PXI_TRY(pxi_offer_early(&job->state->collector, sure, count));
    *tied = (ties){0};
    return describe_peaks(job, tied);
}

/* How far a similarity from the engine's sums may be from the truth. */
static double fine_slack(const peak_job *job, double similarity, bool is_exact)
{
    const double error = pxi_fine_error(&job->state->templ->pattern.scoring);
    return is_exact ? 0 : 2 * error * (pxi_is_cosine(job->method) ? 1 : fabs(similarity)) + DBL_MIN;
}

/* Compares a peak with the rivals that have a similarity in the plane. False if one beats it. */
static bool compare_rivals(const peak_job *job, const double *own, bool is_exact, uint16_t *rivals)
{
    const double slack = 2 * fine_slack(job, *own, is_exact);
    for (unsigned left = *rivals; left; left &= left - 1) {
        const int near = __builtin_ctz(left);
        const double other = own[(near / 3 - 1) * job->pitch + near % 3 - 1];
        if (other > *own + slack)
            return false;
        *rivals &= (uint16_t) ~((unsigned)(other <= *own - slack) << near);
    }
    return true;
}

/* Rescores the peaks from the engine's sums, and drops those that a neighbour then beats. */
static pxh_status rescore_peaks(peak_job *job)
{
    pxi_arena *scratch = job->worker->scratch;
    pxi_collector *collector = &job->state->collector;
    const int64_t count = job->count, size = (job->positions.height + 2) * job->pitch;
    pxi_score *scores = NULL;
    double *plane = NULL;
    pxi_tile tile;
    bool is_exact = false;
    PXI_TAKE(scores, scratch, count);
    PXI_TAKE(plane, scratch, size);
    PXI_TRY(pxi_open_tile(job->dense, job->scored, job->worker, &tile));
    PXI_TRY(pxi_rescore_from_sums(&tile, job->places, count,
                                  pxi_fine_error(&job->state->templ->pattern.scoring), scores,
                                  &is_exact));
    memset(plane, 0xFF, sizeof *plane * (size_t)size); /* NaN */
    plane +=
        (job->scored.y - job->positions.y + 1) * job->pitch + job->scored.x - job->positions.x + 1;
    for (int64_t i = 0; i < count; i++)
        plane[job->places[i].y * job->pitch + job->places[i].x] =
            pxi_similarity(job->method, scores[i].value);
    job->count = 0;
    for (int64_t i = 0; i < count; i++) {
        const double *own = plane + job->places[i].y * job->pitch + job->places[i].x;
        pxi_provisional peak = job->peaks[i];
        if (!isnan(*own)) {
            const double slack = fine_slack(job, *own, is_exact);
            if (!compare_rivals(job, own, is_exact, &peak.rivals))
                continue;
            peak.candidate.similarity = *own + slack;
            peak.candidate.difference = scores[i].difference;
            peak.is_exact = is_exact && !job->state->templ->pattern.scoring.is_glyph;
            if (pxi_wants_only_best(collector->search))
                pxi_raise_threshold(collector, *own - slack);
        }
        job->peaks[job->count++] = peak;
    }
    return PXH_OK;
}

static bool is_costly(const peak_job *job, int64_t windows, double share)
{
    return (double)windows * (job->state->exact_cost - job->state->costs->window_from_sums) >
           share * job->dense->plan.tile_cost;
}

/* Ties all need their scores, so they gain nothing by being deferred. They may well be repeats. */
static pxh_status confirm_peaks(peak_job *job, bool has_ties, pxi_candidates *list)
{
    pxi_collector *collector = &job->state->collector;
    const size_t candidates_per_offer = collector->search->limit ? 64 : 4096;
    const bool defers =
        collector->search->may_defer && !has_ties && is_costly(job, job->count, COSTLY_SHARE);
    int64_t deferred = 0;
    pxi_scorer scorer;
    PXI_TRY(pxi_start_scorer(job->dense->exact, job->worker->scratch,
                             pxi_min(job->positions.width + 2, 4 * job->count),
                             has_ties ? 1 + PXI_LONGEST_SHIFT : 4, &scorer));
    for (const pxi_provisional *peak = job->peaks; peak < job->peaks + job->count; peak++) {
        const pxi_candidate *at = &peak->candidate;
        if (at->similarity < collector->threshold)
            continue;
        if (peak->is_exact)
            pxi_remember_score(
                &scorer, at->x, at->y,
                (pxi_score){pxi_similarity(job->method, at->similarity), at->difference});
        /* Flat windows are quick to score together. Those with no rival lie alone. */
        if (defers && !(peak->rivals && pxi_window_is_flat(&scorer, at->x, at->y)))
            job->peaks[deferred++] = *peak;
        else
            PXI_TRY(pxi_consider(collector, &scorer, at->x, at->y, peak->rivals, list));
        PXI_TRY(pxi_check_in_scorer(&scorer, job->worker));
        if (list->count >= candidates_per_offer)
            PXI_TRY(pxi_collect(collector, list));
    }
    PXI_TRY(pxi_collect(collector, list));
    return pxi_defer(collector, job->peaks, deferred);
}

static pxh_status search_tile(void *argument, const pxi_dense *dense, pxh_rect positions,
                              const pxi_worker *worker)
{
    pxi_search_state *state = argument;
    const pxi_search *search = state->collector.search;
    const pxi_scoring *scoring = &state->templ->pattern.scoring;
    peak_job job = {.dense = dense,
                    .worker = worker,
                    .state = state,
                    .method = scoring->method,
                    .positions = positions,
                    .scored = pxi_with_border(dense, positions),
                    .best = -INFINITY};
    ties tied = {0};
    PXI_TRY(score_with_border(&job));
    PXI_TRY(list_places(&job));
    PXI_TRY(describe_peaks(&job, &tied));
    if (search->limit > 1 && search->tolerance == INFINITY)
        PXI_TRY(raise_threshold_by_estimates(&job, &tied));
    if (job.count == 0)
        return PXH_OK;
    /* Sums of floats give no exact scores, so they help only with near ties. Deferring deals with
     * all but those ties that suppression cannot. */
    const int64_t helped = search->may_defer   ? tied.closely
                           : scoring->is_float ? tied.nearly
                                               : job.count;
    if (dense->engine && is_costly(&job, helped, 1))
        PXI_TRY(rescore_peaks(&job));
    pxi_candidates list = {0};
    const pxh_status status = confirm_peaks(&job, is_costly(&job, tied.closely, 1), &list);
    pxi_free(list.items);
    return status;
}

pxh_status pxi_search_tiles(pxi_search_state *state, const pxi_plan *plan, const pxh_rect *tiles,
                            int64_t count)
{
    pxi_dense dense;
    if (count == 0)
        return PXH_OK;
    PXI_TRY(pxi_prepare_dense(state->context, &state->exact, plan, &dense));
    dense.error = PXI_ESTIMATE_ERROR; /* Floats too get the finer estimates, for fewer ties. */
    return pxi_run_dense_tiles(state->context, &dense, tiles, count, search_tile, state);
}
