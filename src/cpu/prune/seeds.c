/* Seeds are the positions whose coarsest cells match best. A search with a limit scores them first,
 * so that the bounds start from a high threshold. */
#include "cpu/prune/stages.h"

/* Each block of this many groups a side gives one seed. */
enum { BLOCK_SIDE = PXI_SPAN };

/* So many seeds are scored for each wanted hit, and so many besides. */
enum { SEEDS_PER_HIT = 2, SPARE_SEEDS = 3 };

/* A climb from a seed to its peak scores about this many windows. */
enum { WINDOWS_PER_CLIMB = 20 };

/* Seeds may cost this share of a search without them. */
#define MOST_SHARE 0.3

/* A seed this good is likely the best, so speculating on a better one would be wasted. */
#define LIKELY_BEST 0.9

typedef struct seeding {
    const pxi_search_state *state;
    pxi_placed_level placed;
    pxh_rect groups;
    int64_t columns; /* of blocks */
    pxi_lead *seeds;
} seeding;

static pxh_rect all_groups(const pxi_open_set *open, int32_t side)
{
    return pxi_rect(0, 0, pxi_divide_up(open->width, side), pxi_divide_up(open->height, side));
}

pxh_status pxi_reserve_seeds(pxi_search_state *state)
{
    const pxi_search *search = state->collector.search;
    if (!search->limit || search->is_repeating)
        return PXH_OK;
    for (int32_t side = PXI_MAX_CELL_SIDE; side >= 2; side /= 2) {
        const pxi_level_shape shape = pxi_shape_level(state->templ, side);
        if (!pxi_level_is_useful(&shape))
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
    side = state->seed_side;
    if (side == 0)
        return PXH_OK;
    const pxi_level_shape shape = pxi_shape_level(state->templ, side);
    const pxh_rect groups = all_groups(&state->open, side);
    const double spans = (double)(groups.width * groups.height) / PXI_SPAN;
    const double blocks = spans / BLOCK_SIDE, limit = (double)state->collector.search->limit;
    const double all = pxi_placing_cost(state, side) + spans * pxi_span_cost(state->costs, &shape) +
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

/* Measures one row of blocks. Each block's seed is the best phase of its best group. */
static pxh_status find_seeds(void *argument, int64_t row, const pxi_worker *worker)
{
    const seeding *task = argument;
    const pxi_groups_kernels *kernels = PXI_KERNELS(task->state->exact.isa, groups);
    const int64_t top = row * BLOCK_SIDE, pitch = task->columns * PXI_SPAN;
    float *similarities = task->state->seed_similarities, *work = NULL;
    int64_t *spans = NULL;
    PXI_TAKE(spans, worker->scratch, task->columns);
    PXI_TAKE(work, worker->scratch, task->placed.level->shape.taps + PXI_SPAN);
    for (int64_t y = top; y < pxi_min(top + BLOCK_SIDE, task->groups.height); y++) {
        for (int64_t i = 0; i < task->columns; i++)
            spans[i] = y * task->placed.pitch + i * PXI_SPAN;
        kernels->measure_spans(&task->placed, spans, task->columns, similarities + y * pitch);
    }
    for (int64_t column = 0; column < task->columns; column++) {
        const pxh_rect block = pxi_rect_intersect(
            task->groups, pxi_rect(column * BLOCK_SIDE, top, BLOCK_SIDE, BLOCK_SIDE));
        const pxi_lead group = kernels->find_lead(similarities + top * pitch + block.x, block,
                                                  pitch, task->placed.level->shape.bound);
        task->seeds[row * task->columns + column] =
            group.similarity > -INFINITY ? pxi_best_phase(task->state, &task->placed, group, work)
                                         : group;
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

pxh_status pxi_run_seeds(pxi_search_state *state)
{
    pxh_context *context = state->context;
    seeding task = {.state = state, .groups = all_groups(&state->open, state->seed_side)};
    task.columns = pxi_divide_up(task.groups.width, BLOCK_SIDE);
    const int64_t rows = pxi_divide_up(task.groups.height, BLOCK_SIDE), count = rows * task.columns;
    PXI_TRY(pxi_place_level(state, state->seed_side, &task.placed));
    PXI_TAKE(task.seeds, &context->scratch, count);
    const double span_cost = pxi_span_cost(state->costs, &task.placed.level->shape);
    PXI_TRY(
        pxi_parallel(context, rows, (double)(count * BLOCK_SIDE) * span_cost, find_seeds, &task));
    state->has_seed_similarities = true;

    pxi_scorer scorer;
    PXI_TRY(pxi_start_scorer(&state->exact, &context->scratch, 8, 8, &scorer));
    const int64_t wanted = SEEDS_PER_HIT * state->collector.search->limit + SPARE_SEEDS;
    for (int64_t i = 0; i < pxi_min(count, wanted); i++) {
        const pxi_lead seed = take_best(task.seeds, count - i);
        PXI_TRY(pxi_poll_interrupt(context));
        if (seed.similarity > -INFINITY)
            PXI_TRY(pxi_try_position(&state->collector, &scorer, seed.x, seed.y));
    }
    if (state->collector.threshold >= LIKELY_BEST)
        state->speculation = -INFINITY;
    return PXH_OK;
}
