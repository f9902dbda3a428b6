/* Finishing the open blocks: by the cascade if that stays cheap, else by dense tiles. */
#include "cpu/prune/stages.h"

typedef struct handover {
    pxi_plan plan;
    double *cascade_time; /* for each tile, of the open blocks in it */
    _Atomic bool *is_dense;
    int32_t *blocks;
} handover;

static bool is_in_open_group(const void *owner, int64_t x, int64_t y)
{
    const pxi_search_state *hunt = owner;
    const int shift = __builtin_ctz((unsigned)hunt->ladder.side);
    const int64_t column = x >> shift, row = y >> shift;
    const pxi_block_state *block =
        &hunt->blocks[row / PXI_SPAN * hunt->block_columns + column / PXI_SPAN];
    return block->open[row % PXI_SPAN] >> column % PXI_SPAN & 1;
}

/* The columns and rows of the tiles that the block's open groups touch. */
static pxh_rect tiles_under(const pxi_search_state *hunt, const pxi_plan *plan,
                            const pxi_block_state *block)
{
    const pxh_rect open = pxi_open_positions(&hunt->ladder, block);
    const int64_t x = open.x / plan->tile_width, y = open.y / plan->tile_height;
    return pxi_rect(x, y, pxi_divide_up(open.x + open.width, plan->tile_width) - x,
                    pxi_divide_up(open.y + open.height, plan->tile_height) - y);
}

static int64_t tile_number(const pxi_plan *plan, pxh_rect tiles, int64_t index)
{
    return (tiles.y + index / tiles.width) * plan->columns + tiles.x + index % tiles.width;
}

/* Returns the time that finishing would take with this plan. */
static double charge_tiles(const pxi_search_state *hunt, const pxi_plan *plan, double *cascade_time)
{
    memset(cascade_time, 0, sizeof *cascade_time * (size_t)(plan->columns * plan->rows));
    for (const pxi_block_state *block = hunt->blocks; block < hunt->blocks + hunt->block_count;
         block++) {
        const pxh_rect tiles =
            pxi_block_is_open(block) ? tiles_under(hunt, plan, block) : pxi_rect(0, 0, 0, 0);
        for (int64_t i = 0; i < tiles.width * tiles.height; i++)
            cascade_time[tile_number(plan, tiles, i)] +=
                PXI_ESTIMATE_MARGIN * block->time_left / (double)(tiles.width * tiles.height);
    }
    const int64_t threads = hunt->context->threads;
    int64_t dense_tiles = 0;
    double time = 0;
    for (int64_t tile = 0; tile < plan->columns * plan->rows; tile++) {
        dense_tiles += cascade_time[tile] > plan->tile_cost;
        time += cascade_time[tile] > plan->tile_cost ? 0 : cascade_time[tile];
    }
    return time + (dense_tiles ? plan->setup_cost +
                                     (double)pxi_round_up(dense_tiles, threads) * plan->tile_cost
                               : 0);
}

/* Smaller tiles cost more for each position, but fit closer around what is open. */
static pxh_status choose_plan(const pxi_search_state *hunt, handover *task)
{
    enum { TIME_WORTH_PLANNING = 150000 };
    const pxh_template *templ = hunt->ladder.exact->templ;
    double best = INFINITY;
    for (pxi_plan plan = hunt->plan;;) {
        double *cascade_time = NULL;
        PXI_TAKE(cascade_time, &hunt->context->scratch, plan.columns * plan.rows);
        const double time = charge_tiles(hunt, &plan, cascade_time);
        if (time >= best)
            return PXH_OK;
        best = time;
        task->plan = plan;
        task->cascade_time = cascade_time;
        const int64_t side = pxi_max(plan.tile_width, plan.tile_height) * 5 / 8;
        if (best < TIME_WORTH_PLANNING ||
            side < pxi_max(96, pxi_max(templ->width, templ->height)) ||
            pxi_open_time(hunt, hunt->dense_block_time) > 0.7 * best)
            return PXH_OK;
        plan = pxi_plan_dense(hunt->context, templ, hunt->ladder.positions, 1, side);
    }
}

/* A block gets its share of the time that its tiles would take. If that is not enough, they go
 * dense. */
static pxh_status try_block(pxi_search_state *hunt, void *argument, int64_t index,
                            pxi_cascade *cascade, pxi_arena *scratch)
{
    const handover *task = argument;
    pxi_block_state *block = &hunt->blocks[task->blocks[index]];
    pxh_rect tiles = tiles_under(hunt, &task->plan, block);
    pxi_fallback dense = {.scan_time = INFINITY, .survey_time = INFINITY};
    for (int64_t i = 0; i < tiles.width * tiles.height; i++) {
        const int64_t tile = tile_number(&task->plan, tiles, i);
        const double share = PXI_ESTIMATE_MARGIN * block->time_left /
                             (double)(tiles.width * tiles.height) / task->cascade_time[tile];
        dense.dense_time += task->is_dense[tile] ? 0 : share * task->plan.tile_cost;
    }
    if (dense.dense_time > block->time_left)
        PXI_TRY(pxi_search_block(cascade, block, block->level, &dense, scratch));
    tiles = pxi_block_is_open(block) ? tiles_under(hunt, &task->plan, block) : pxi_rect(0, 0, 0, 0);
    for (int64_t i = 0; i < tiles.width * tiles.height; i++)
        task->is_dense[tile_number(&task->plan, tiles, i)] = true;
    return PXH_OK;
}

pxh_status pxi_hand_over(pxi_search_state *hunt)
{
    pxi_arena *scratch = &hunt->context->scratch;
    handover task = {0};
    int64_t count = 0;
    PXI_TAKE(task.blocks, scratch, hunt->block_count);
    for (int32_t i = 0; i < hunt->block_count; i++)
        if (pxi_block_is_open(&hunt->blocks[i]))
            task.blocks[count++] = i;
    if (count == 0)
        return PXH_OK;
    PXI_TRY(choose_plan(hunt, &task));

    const int64_t tile_count = task.plan.columns * task.plan.rows;
    int32_t *tiles = NULL;
    PXI_TAKE(tiles, scratch, tile_count);
    PXI_TAKE(task.is_dense, scratch, tile_count);
    for (int64_t tile = 0; tile < tile_count; tile++)
        atomic_init(&task.is_dense[tile], task.cascade_time[tile] > task.plan.tile_cost);
    PXI_TRY(pxi_run_block_jobs(hunt, count, hunt->dense_block_time, try_block, &task));

    count = 0;
    for (int32_t tile = 0; tile < tile_count; tile++)
        if (task.is_dense[tile])
            tiles[count++] = tile;
    const pxi_filter filter = {is_in_open_group, hunt};
    return pxi_search_tiles(hunt->context, hunt->ladder.exact, &task.plan, tiles, count, &filter,
                            hunt->ladder.collector);
}
