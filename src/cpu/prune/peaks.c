#include "cpu/prune/peaks.h"

#include <float.h>

#include "core/image.h"

typedef struct contender {
    float similarity; /* estimated */
    int32_t x, y;
} contender;

typedef struct peak_job {
    const pxi_dense *dense;
    const pxi_worker *worker;
    pxi_collector *collector;
    pxh_method method;
    pxh_rect positions;
    float *scores; /* of the first position; NaN lies beyond the image */
    int64_t pitch;
    contender *contenders; /* in reading order, relative to `positions` */
    int64_t count;
    double *fine_similarities; /* laid out as the scores are; NaN where unknown. It may be NULL */
} peak_job;

/* No position with a lesser estimate has the similarity `threshold`. */
static float floor_for(pxh_method method, double threshold)
{
    return (float)(isinf(threshold) ? threshold
                                    : threshold - pxi_estimate_slack(method, threshold));
}

static pxh_status score_with_border(peak_job *job)
{
    const pxi_dense *dense = job->dense;
    const pxh_rect framed = pxi_rect_grow(job->positions, 1);
    const pxh_rect scored =
        pxi_rect_intersect(framed, pxi_positions(&dense->exact->image, dense->exact->templ));
    float *plane = NULL;
    job->pitch = framed.width;
    PXI_TAKE(plane, job->worker->scratch, framed.height * job->pitch + PXI_ROW_PADDING);
    job->scores = plane + job->pitch + 1;
    for (int64_t x = 0; x < job->pitch + PXI_ROW_PADDING; x++)
        plane[(framed.height - 1) * job->pitch + x] = plane[x % job->pitch] = NAN;
    for (int64_t y = 0; y < framed.height; y++)
        plane[y * job->pitch] = plane[(y + 1) * job->pitch - 1] = NAN;

    const pxh_image whole = pxh_image_view(plane, framed.width, framed.height, 1, PXH_FLOAT32);
    const pxh_image scores = pxi_crop(
        &whole, pxi_rect(scored.x - framed.x, scored.y - framed.y, scored.width, scored.height));
    return pxi_score_tile(dense, scored, &scores, job->worker);
}

static pxh_status list_peaks(peak_job *job, const pxi_filter *filter)
{
    const pxi_isa isa = job->dense->exact->isa;
    pxi_arena *scratch = job->worker->scratch;
    const pxh_rect positions = job->positions;
    const bool only_best = pxi_wants_only_best(job->collector->search);
    float floor = floor_for(job->method, job->collector->threshold);
    int32_t *columns = NULL;
    PXI_TAKE(columns, scratch, positions.width + 1);
    PXI_TAKE(job->contenders, scratch, positions.width * positions.height);
    for (int32_t y = 0; y < positions.height; y++) {
        const float *row = job->scores + y * job->pitch;
        const int64_t listed = PXI_KERNELS(isa, rows)->list_peaks(job->method, row, job->pitch,
                                                                  positions.width, floor, columns);
        float best = -INFINITY;
        for (int64_t i = 0; i < listed; i++) {
            const contender next = {(float)pxi_similarity(job->method, row[columns[i]]), columns[i],
                                    y};
            best = next.similarity > best ? next.similarity : best;
            if (!filter || filter->is_open(filter->owner, positions.x + next.x, positions.y + y))
                job->contenders[job->count++] = next;
        }
        if (only_best && isfinite(best))
            floor = fmaxf(floor, floor_for(job->method, floor_for(job->method, best)));
    }
    return PXH_OK;
}

static unsigned close_rivals(const peak_job *job, const contender *own)
{
    const float floor =
        floor_for(job->method, floor_for(job->method, fminf(own->similarity, 0x1p127F)));
    const float *scores = job->scores + own->y * job->pitch + own->x;
    unsigned rivals = 0;
    for (int near = 0; near < 9; near++)
        if (pxi_similarity(job->method, scores[(near / 3 - 1) * job->pitch + near % 3 - 1]) >=
            floor)
            rivals |= 1U << near;
    return rivals & PXI_ALL_RIVALS;
}

/* The most that the contender's similarity can be, going by its fine estimate; NaN if it has none.
 */
static double fine_ceiling(const peak_job *job, const contender *own)
{
    const double error = pxi_fine_error(&job->dense->exact->templ->pattern.scoring);
    const double similarity = job->fine_similarities[own->y * job->pitch + own->x];
    const bool is_cosine = job->method == PXH_ZNCC || job->method == PXH_NCC;
    return similarity + 4 * error * (is_cosine ? 1 : fabs(similarity)) + DBL_MIN;
}

static bool is_ruled_out(const peak_job *job, const contender *own)
{
    const double ceiling = fine_ceiling(job, own);
    const double *similarities = job->fine_similarities + own->y * job->pitch + own->x;
    bool is_beaten = job->collector->threshold > ceiling;
    for (int near = 0; near < 9; near++)
        is_beaten |= similarities[(near / 3 - 1) * job->pitch + near % 3 - 1] > ceiling;
    return is_beaten;
}

static pxh_status judge(const peak_job *job, pxi_scorer *scorer, const contender *one,
                        pxi_candidates *list)
{
    const size_t candidates_per_offer = job->collector->search->limit ? 64 : 4096;
    if (job->fine_similarities && is_ruled_out(job, one))
        return PXH_OK;
    PXI_TRY(pxi_consider(job->collector, scorer, job->positions.x + one->x,
                         job->positions.y + one->y, close_rivals(job, one), list));
    PXI_TRY(pxi_check_in_scorer(scorer, job->worker));
    return list->count < candidates_per_offer ? PXH_OK : pxi_collect(job->collector, list);
}

/* Scores the contenders estimated at `cut` or better. Keeps the rest that may yet reach the
 * threshold. */
static pxh_status judge_down_to(peak_job *job, pxi_scorer *scorer, float cut, pxi_candidates *list)
{
    const float floor = floor_for(job->method, job->collector->threshold);
    const int64_t count = job->count;
    job->count = 0;
    for (const contender *next = job->contenders; next < job->contenders + count; next++) {
        if (pxi_place_number(job->positions.x + next->x, job->positions.y + next->y) >
            job->collector->last_place)
            break;
        if (next->similarity >= floor && next->similarity < cut)
            job->contenders[job->count++] = *next;
        else if (next->similarity >= floor)
            PXI_TRY(judge(job, scorer, next, list));
    }
    return pxi_collect(job->collector, list);
}

/* Scores the contenders from exact sums. A row is judged once the scorer holds the next. */
static pxh_status judge_from_sums(peak_job *job, pxi_tile *tile, pxi_scorer *scorer,
                                  pxi_candidates *list)
{
    const pxh_rect positions = job->positions;
    const contender *scored = job->contenders, *judged = scored, *end = scored + job->count;
    pxi_sum_rows sums;
    for (int64_t y = 0; scored < end; y += sums.rows) {
        PXI_TRY(pxi_next_sums(tile, y, &sums));
        for (; scored < end && scored->y < y + sums.rows; scored++) {
            for (; judged->y < scored->y - 1; judged++)
                PXI_TRY(judge(job, scorer, judged, list));
            pxi_remember_score(
                scorer, positions.x + scored->x, positions.y + scored->y,
                pxi_score_of_exact_sums(tile, &sums, (scored->y - y) * sums.pitch + scored->x));
        }
    }
    for (job->count = 0; judged < end; judged++)
        PXI_TRY(judge(job, scorer, judged, list));
    return PXH_OK;
}

/* Tells apart, in double, contenders whose estimates in float are all but equal. */
static pxh_status estimate_finely(peak_job *job, pxi_tile *tile)
{
    const pxi_scoring *scoring = &tile->templ->pattern.scoring;
    const pxi_estimator fine = pxi_estimator_within(scoring, &tile->frame, pxi_fine_error(scoring));
    const int64_t size = (job->positions.height + 2) * job->pitch;
    double *similarities = NULL;
    PXI_TAKE(similarities, job->worker->scratch, size);
    job->fine_similarities =
        (double *)memset(similarities, 0xFF, sizeof *similarities * (size_t)size) + job->pitch + 1;
    const contender *next = job->contenders, *end = next + job->count;
    pxi_sum_rows sums;
    for (int64_t y = 0; next < end; y += sums.rows) {
        PXI_TRY(pxi_next_sums(tile, y, &sums));
        for (; next < end && next->y < y + sums.rows; next++)
            job->fine_similarities[next->y * job->pitch + next->x] = pxi_similarity(
                job->method,
                pxi_estimate_of_sums(tile, &fine, &sums, (next->y - y) * sums.pitch + next->x));
    }
    return PXH_OK;
}

/* Many contenders are quicker told from the engine's sums, in a second pass. */
static pxh_status run_second_pass(peak_job *job, pxi_scorer *scorer, pxi_candidates *list)
{
    pxi_tile tile;
    PXI_TRY(pxi_open_tile(job->dense, job->positions, job->worker, &tile));
    PXI_TRY(pxi_start_pass(&tile));
    return pxi_frame_is_exact(&tile.templ->pattern.scoring, &tile.frame)
               ? judge_from_sums(job, &tile, scorer, list)
               : estimate_finely(job, &tile);
}

/* Ahead of judging the contenders estimated at `cut` or better. Float pixels gain only where a
 * contender may yet be ruled out: by the threshold rising, or by a neighbour. */
static bool second_pass_pays(const peak_job *job, float cut)
{
    enum { TIME_FROM_SUMS = 60 };
    const pxi_exact *exact = job->dense->exact;
    const double gain = pxi_exact_cost(exact->isa, exact->templ) - TIME_FROM_SUMS;
    const double pass_time = job->dense->plan.tile_cost;
    if (!job->dense->engine || job->fine_similarities || (double)job->count * gain <= pass_time)
        return false;
    const bool all_gain = !exact->templ->pattern.scoring.is_float || job->collector->search->limit;
    const float least = fmaxf(cut, floor_for(job->method, job->collector->threshold));
    int64_t count = 0;
    for (const contender *next = job->contenders; next < job->contenders + job->count; next++)
        count += next->similarity >= least && (all_gain || close_rivals(job, next));
    return (double)count * gain > pass_time;
}

/* With a limit, the most promising go first: they raise the threshold past most of the rest. */
static pxh_status judge_contenders(peak_job *job, pxi_scorer *scorer, pxi_candidates *list)
{
    static const float depths[] = {0, 0.03F, 0.1F, 0.2F, 0.35F, 0.6F};
    const size_t steps = job->collector->search->limit ? PXI_LENGTH(depths) : 0;
    float best = -INFINITY, worst = INFINITY;
    for (int64_t i = 0; i < job->count; i++) {
        best = job->contenders[i].similarity > best ? job->contenders[i].similarity : best;
        worst = job->contenders[i].similarity < worst ? job->contenders[i].similarity : worst;
    }
    for (size_t step = 0; step <= steps; step++) {
        const float cut = step < steps ? best - depths[step] * (best - worst) : -INFINITY;
        if (second_pass_pays(job, cut))
            PXI_TRY(run_second_pass(job, scorer, list));
        PXI_TRY(judge_down_to(job, scorer, cut, list));
    }
    return PXH_OK;
}

typedef struct tiles_task {
    pxi_dense dense;
    const int32_t *tiles;
    const pxi_filter *filter;
    pxi_collector *collector;
} tiles_task;

static pxh_status search_tile(void *argument, int64_t index, const pxi_worker *worker)
{
    const tiles_task *task = argument;
    const pxi_exact *exact = task->dense.exact;
    peak_job job = {
        .dense = &task->dense,
        .worker = worker,
        .collector = task->collector,
        .method = exact->templ->pattern.scoring.method,
        .positions =
            pxi_tile_positions(&task->dense.plan, pxi_positions(&exact->image, exact->templ),
                               task->tiles ? task->tiles[index] : index),
    };
    if (pxi_place_number(job.positions.x, job.positions.y) > task->collector->last_place)
        return PXH_OK;
    PXI_TRY(score_with_border(&job));
    PXI_TRY(list_peaks(&job, task->filter));
    if (job.count == 0)
        return PXH_OK;
    pxi_scorer scorer;
    PXI_TRY(pxi_start_scorer(exact, worker->scratch,
                             pxi_min(job.positions.width + 2, 4 * job.count), 4, &scorer));
    pxi_candidates list = {0};
    const pxh_status status = judge_contenders(&job, &scorer, &list);
    pxi_free(list.items);
    return status;
}

pxh_status pxi_search_tiles(pxh_context *context, const pxi_exact *exact, const pxi_plan *plan,
                            const int32_t *tiles, int64_t count, const pxi_filter *filter,
                            pxi_collector *collector)
{
    tiles_task task = {.tiles = tiles, .filter = filter, .collector = collector};
    if (count == 0)
        return PXH_OK;
    PXI_TRY(pxi_prepare_dense(context, exact, plan, &task.dense));
    return pxi_parallel(context, count, (double)count * plan->tile_cost, search_tile, &task);
}
