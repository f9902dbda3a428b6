/* Seeds are the positions whose coarsest cells match best. A search with a limit scores them first,
 * so that the bounds start from a high threshold. */
#include <float.h>

#include "cpu/prune/spans.h"
#include "cpu/prune/stages.h"

/* Each block of this many groups a side gives one seed. */
enum { BLOCK_SIDE = PXI_SPAN };

/* A coarser level with fewer taps than this seldom ranks the best position among the first. */
enum { FEWEST_COARSE_TAPS = 25, FINE_SIDE = 4 };

/* So many seeds are scored for each wanted hit, and so many besides. */
enum { SEEDS_PER_HIT = 2, SPARE_SEEDS = 3 };

/* A climb from a seed to its peak scores about this many windows. */
enum { WINDOWS_PER_CLIMB = 20 };

/* Seeds may cost this share of a search without them. */
#define MOST_SHARE 0.3

/* Seeds are measured tap by tap. They give way to an FFT that costs less than this share of that,
 * with so many set-ups besides: a few tiles leave threads idle. */
#define FFT_SHARE 0.6
#define FFT_SETUPS 4

/* A seed this good is likely the best, so speculating on a better one would be wasted. */
#define LIKELY_BEST 0.9

typedef struct seeding {
    const pxi_search_state *state;
    pxi_placed_level placed;
    pxh_rect groups;
    int64_t columns; /* of blocks */
    pxi_lead *seeds;
    bool is_complete; /* no group has been closed */
    float least;      /* similarity of a group that gives a seed */
} seeding;

static pxh_rect all_groups(const pxi_open_set *open, int32_t side)
{
    return pxi_rect(0, 0, pxi_divide_up(open->width, side), pxi_divide_up(open->height, side));
}

pxh_status pxi_reserve_seeds(pxi_search_state *state)
{
    const pxi_search *search = state->collector.search;
    if (!search->limit ||
        (search->is_repeating && (!search->lacks_seeds || search->threshold >= LIKELY_BEST)))
        return PXH_OK;
    for (int32_t side = PXI_MAX_CELL_SIDE; side >= 2; side /= 2) {
        const pxi_level_shape shape = pxi_shape_level(state->templ, side);
        if (shape.taps < (side > FINE_SIDE ? FEWEST_COARSE_TAPS : 1))
            continue;
        const pxh_rect groups = all_groups(&state->open, side);
        state->seed_side = side;
        PXI_TAKE(state->seed_similarities, &state->context->scratch,
                 pxi_round_up(groups.width, PXI_SPAN) * groups.height);
        break;
    }
    return PXH_OK;
}

pxh_status pxi_predict_seeds(pxi_search_state *state, int32_t side, double *cost)
{
    if (side != state->seed_side)
        return PXH_OK;
    const pxi_level_shape shape = pxi_shape_level(state->templ, side);
    const double direct = pxi_direct_cost(state, &shape);
    /* The FFT tries the best positions that pass, so a speculation can do without seeds. */
    if (pxi_is_speculating(state) &&
        pxi_fft_cost(state, side, direct) + FFT_SETUPS * state->costs->fft_setup <
            FFT_SHARE * direct) {
        state->collector.search->lacks_seeds = true;
        return PXH_OK;
    }
    const pxh_rect groups = all_groups(&state->open, side);
    const double open = (double)pxi_open_positions(&state->open) / (side * side);
    const double blocks =
        fmin(open, (double)(groups.width * groups.height) / BLOCK_SIDE / BLOCK_SIDE);
    const double limit = (double)state->collector.search->limit;
    const double all = pxi_placing_cost(state, side) + direct +
                       blocks * pxi_phases_cost(state->costs, &shape) +
                       SEEDS_PER_HIT * limit * (WINDOWS_PER_CLIMB * state->exact_cost + blocks);
    if (limit < blocks + 1 &&
        all < MOST_SHARE * pxi_finishing_cost(state, state->exact_cost, state->filter_rate))
        *cost = all;
    return PXH_OK;
}

pxi_lead pxi_best_phase(const pxi_search_state *state, const pxi_placed_level *placed,
                        pxi_lead group, float *work)
{
    const pxi_groups_kernels *kernels = PXI_KERNELS(state->exact.isa, groups);
    const int64_t side = placed->level->shape.side;
    float similarities[PXI_MAX_PHASES + PXI_SPAN];
    kernels->measure_phases(placed, group.y * placed->pitch + group.x, work, similarities);
    const pxh_rect positions =
        pxi_rect_intersect(pxi_rect(group.x * side, group.y * side, side, side),
                           pxi_rect(0, 0, state->open.width, state->open.height));
    return kernels->find_lead(similarities, positions, side, placed->level->shape.bound);
}

static void measure_span(void *argument, const pxi_span *span)
{
    const seeding *task = argument;
    const int64_t pitch = task->columns * PXI_SPAN;
    float *all = task->state->seed_similarities, gathered[PXI_SPAN];
    PXI_KERNELS(task->state->exact.isa, groups)
        ->measure_span(span->placed, span->offset,
                       span->is_gathered ? gathered : all + span->y[0] * pitch + span->x[0]);
    for (int lane = 0; span->is_gathered && span->open >> lane; lane++)
        all[span->y[lane] * pitch + span->x[lane]] = gathered[lane];
}

/* Measures one row of blocks. Each block's seed is the best phase of its best group. */
static pxh_status find_seeds(void *argument, int64_t row, const pxi_worker *worker)
{
    seeding *task = argument;
    const pxi_open_set *open = &task->state->open;
    const pxi_groups_kernels *kernels = PXI_KERNELS(open->isa, groups);
    const int64_t top = row * BLOCK_SIDE, pitch = task->columns * PXI_SPAN;
    const pxh_rect rows = pxi_rect_intersect(task->groups, pxi_rect(0, top, pitch, BLOCK_SIDE));
    float *similarities = task->state->seed_similarities + top * pitch, *work = NULL;
    PXI_TAKE(work, worker->scratch, task->placed.level->shape.taps + PXI_SPAN);
    if (!task->is_complete)
        memset(similarities, 0xFF, sizeof *similarities * (size_t)(rows.height * pitch)); /* NaN */
    PXI_TRY(pxi_visit_spans(open, &task->placed, rows, worker, measure_span, task));
    for (int64_t column = 0; column < task->columns; column++) {
        const pxh_rect block =
            pxi_rect_intersect(rows, pxi_rect(column * BLOCK_SIDE, top, BLOCK_SIDE, BLOCK_SIDE));
        const pxi_lead group = kernels->find_lead(similarities + block.x, block, pitch,
                                                  task->placed.level->shape.bound);
        task->seeds[row * task->columns + column] =
            group.similarity > task->least ? pxi_best_phase(task->state, &task->placed, group, work)
                                           : (pxi_lead){.similarity = -INFINITY};
    }
    return PXH_OK;
}

/* Takes the best of the seeds out of the list. */
static pxi_lead take_best(pxi_lead *seeds, int64_t count)
{
    pxi_lead *best = seeds;
    for (pxi_lead *next = seeds + 1; next < seeds + count; next++)
        best = next->similarity > best->similarity ? next : best;
    const pxi_lead taken = *best;
    *best = seeds[count - 1];
    return taken;
}

/* This goes by the true threshold, since a seed below the speculation may well be the best. */
static bool may_raise_threshold(const pxi_search_state *state, const pxi_level *level,
                                pxi_lead seed)
{
    const int32_t side = level->shape.side;
    const float threshold = (float)fmin(state->collector.threshold, FLT_MAX);
    return seed.similarity >
           pxi_phase_threshold(level->shape.bound, &level->shape, threshold,
                               level->share[seed.y % side * side + seed.x % side]);
}

pxh_status pxi_run_seeds(pxi_search_state *state)
{
    pxh_context *context = state->context;
    seeding task = {.state = state, .groups = all_groups(&state->open, state->seed_side)};
    task.columns = pxi_divide_up(task.groups.width, BLOCK_SIDE);
    const int64_t rows = pxi_divide_up(task.groups.height, BLOCK_SIDE), count = rows * task.columns;
    PXI_TRY(pxi_place_level(state, state->seed_side, &task.placed));
    PXI_TAKE(task.seeds, &context->scratch, count);
    pxi_split_groups(&state->open, state->seed_side);
    pxi_bound_thresholds thresholds;
    thresholds.for_threshold = NAN;
    task.is_complete = state->open.count == task.groups.width * task.groups.height;
    task.least =
        task.is_complete ? -INFINITY : pxi_update_thresholds(state, task.placed.level, &thresholds);
    PXI_TRY(pxi_parallel(context, rows, pxi_direct_cost(state, &task.placed.level->shape),
                         find_seeds, &task));
    state->collector.search->lacks_seeds |= !task.is_complete;
    state->has_seed_similarities = true;

    pxi_scorer scorer;
    PXI_TRY(pxi_start_scorer(&state->exact, &context->scratch, 8, 8, &scorer));
    const int64_t wanted = SEEDS_PER_HIT * state->collector.search->limit + SPARE_SEEDS;
    for (int64_t i = 0; i < pxi_min(count, wanted); i++) {
        const pxi_lead seed = take_best(task.seeds, count - i);
        PXI_TRY(pxi_poll_interrupt(context));
        if (may_raise_threshold(state, task.placed.level, seed))
            PXI_TRY(pxi_try_position(&state->collector, &scorer, seed.x, seed.y));
    }
    if (task.is_complete && state->collector.threshold >= LIKELY_BEST)
        state->speculation = -INFINITY;
    return PXH_OK;
}
