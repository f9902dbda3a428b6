/* The two stages that finish a search: dense tiles where much is open, and then an exact score for
 * each position that is left. */
#include "cpu/prune/peaks.h"
#include "cpu/prune/stages.h"

/* Smaller tiles fit closer around what is open, but not below this side. */
enum { LEAST_TILE_SIDE = 96 };

/* Positions are scored in blocks, so that the scorer still remembers the row above. */
enum { BLOCK_WIDTH = 4 * PXI_SPAN, MOST_ROWS_PER_JOB = 32, CANDIDATES_PER_OFFER = 256 };

/* The tiles of a plan that are worth searching densely. */
typedef struct tiling {
    pxi_plan plan;
    pxh_rect *tiles;
    int64_t count;
    double cost; /* with the exact scores in the other tiles */
} tiling;

/* An exhaustive search, or one with a chosen engine, leaves nothing to exact scores. */
static bool must_be_dense(const pxi_search_state *state)
{
    return !pxi_bounds_may_pay(state) || state->context->engine != PXH_ENGINE_AUTO;
}

static pxh_status choose_tiles(const pxi_search_state *state, const pxi_plan *plan, tiling *made)
{
    const int64_t at_once = plan->bands ? 1 : state->context->threads;
    *made = (tiling){.plan = *plan};
    PXI_TAKE(made->tiles, &state->context->scratch, plan->columns * plan->rows);
    for (int64_t i = 0; i < plan->columns * plan->rows; i++) {
        const pxh_rect tile = pxi_tile_positions(plan, state->open.box, i);
        const double exact = (double)pxi_count_open(&state->open, tile).groups * state->exact_cost;
        if (exact > (must_be_dense(state) ? 0 : plan->tile_cost))
            made->tiles[made->count++] = tile;
        else
            made->cost += exact;
    }
    if (made->count > 0)
        made->cost +=
            plan->setup_cost + (double)pxi_round_up(made->count, at_once) * plan->tile_cost;
    return PXH_OK;
}

static pxh_status choose_tiling(pxi_search_state *state, tiling *best)
{
    const pxh_template *templ = state->templ;
    const pxi_open_set *open = &state->open;
    pxi_split_groups(&state->open, 1);
    if (open->count == open->width * open->height)
        return choose_tiles(state, &state->plan, best);
    best->cost = INFINITY;
    for (int64_t side = PXI_ANY_TILE_SIDE;
         side >= pxi_max(LEAST_TILE_SIDE, pxi_min(templ->width, templ->height));) {
        const pxi_plan plan = pxi_plan_dense(state->context, templ, open->box, 1, side);
        tiling next;
        PXI_TRY(choose_tiles(state, &plan, &next));
        if (next.cost > best->cost)
            break;
        *best = next;
        side = pxi_min(side, pxi_max(plan.tile_width, plan.tile_height)) * 5 / 8;
    }
    return PXH_OK;
}

pxh_status pxi_predict_dense(pxi_search_state *state, int32_t side, double *cost)
{
    (void)side;
    const double exact = (double)pxi_open_positions(&state->open) * state->exact_cost;
    const double all = pxi_finishing_cost(state, state->exact_cost, state->dense_rate);
    if (must_be_dense(state) || all + state->plan.setup_cost / 4 < exact)
        *cost = all;
    return PXH_OK;
}

pxh_status pxi_run_dense(pxi_search_state *state)
{
    tiling chosen = {.count = 0};
    PXI_TRY(choose_tiling(state, &chosen));
    if (chosen.cost > (double)state->open.count * state->exact_cost && !must_be_dense(state))
        return PXH_OK;
    PXI_TRY(pxi_search_tiles(state, &chosen.plan, chosen.tiles, chosen.count));
    state->closed_may_reach |= chosen.count > 0;
    for (int64_t i = 0; i < chosen.count; i++)
        pxi_close_groups(&state->open, chosen.tiles[i]);
    return PXH_OK;
}

pxh_status pxi_predict_exact(pxi_search_state *state, int32_t side, double *cost)
{
    (void)side;
    *cost = (double)pxi_open_positions(&state->open) * state->exact_cost;
    return PXH_OK;
}

typedef struct exact_task {
    pxi_search_state *state;
    int64_t rows_per_job;
} exact_task;

/* The neighbours that may beat a position which reaches the threshold. */
static unsigned rivals_of(const pxi_search_state *state, int64_t x, int64_t y)
{
    if (state->closed_may_reach)
        return PXI_ALL_RIVALS;
    unsigned open = 0;
    for (int near = 0; near < 9; near++)
        open |= (unsigned)pxi_is_open(&state->open, x + near % 3 - 1, y + near / 3 - 1) << near;
    return open & PXI_ALL_RIVALS;
}

static pxh_status score_rows(pxi_search_state *state, pxh_rect rows, const pxi_worker *worker,
                             pxi_candidates *list)
{
    pxi_scorer scorer;
    PXI_TRY(pxi_start_scorer(&state->exact, worker->scratch, BLOCK_WIDTH, 1 + PXI_LONGEST_SHIFT,
                             &scorer));
    for (int64_t left = rows.x; left < rows.x + rows.width; left += BLOCK_WIDTH) {
        const int64_t right = pxi_min(left + BLOCK_WIDTH, rows.x + rows.width);
        for (int64_t y = rows.y; y < rows.y + rows.height; y++) {
            for (int64_t x = left; x < right; x += PXI_SPAN) {
                for (uint32_t bits = *pxi_span_at(&state->open, x, y); bits; bits &= bits - 1) {
                    const int64_t at = x + __builtin_ctz(bits);
                    if (pxi_similarity_at(&scorer, at, y) >= state->collector.threshold)
                        PXI_TRY(pxi_consider(&state->collector, &scorer, at, y,
                                             rivals_of(state, at, y), list));
                    PXI_TRY(pxi_check_in_scorer(&scorer, worker));
                }
            }
        }
        if (list->count >= CANDIDATES_PER_OFFER)
            PXI_TRY(pxi_collect(&state->collector, list));
    }
    return pxi_collect(&state->collector, list);
}

static pxh_status score_job(void *argument, int64_t job, const pxi_worker *worker)
{
    const exact_task *task = argument;
    const pxh_rect box = task->state->open.box;
    const pxh_rect rows = pxi_rect_intersect(
        box, pxi_rect(box.x, box.y + job * task->rows_per_job, box.width, task->rows_per_job));
    if (pxi_count_open(&task->state->open, rows).groups == 0)
        return PXH_OK;
    pxi_candidates list = {0};
    const pxh_status status = score_rows(task->state, rows, worker, &list);
    pxi_free(list.items);
    return status;
}

pxh_status pxi_run_exact(pxi_search_state *state)
{
    pxi_open_set *open = &state->open;
    pxi_split_groups(open, 1);
    const int64_t rows = pxi_divide_up(open->box.height, 2 * (int64_t)state->context->threads);
    exact_task task = {state, pxi_min(pxi_max(rows, 4), MOST_ROWS_PER_JOB)};
    PXI_TRY(pxi_parallel(state->context, pxi_divide_up(open->box.height, task.rows_per_job),
                         (double)open->count * state->exact_cost, score_job, &task));
    open->box = pxi_rect(0, 0, 0, 0);
    return PXH_OK;
}
