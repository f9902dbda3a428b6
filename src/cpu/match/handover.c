/* Dividing the open blocks between the dense engine and the cascade. */
#include "cpu/match/hunt.h"

typedef struct handover {
    const pxi_hunt *hunt;
    double *cascade_time; /* for each tile, of the open blocks in it */
    int32_t *blocks;
    pxi_filter in_no_dense_tile;
} handover;

static bool tile_is_dense(const handover *task, int64_t tile)
{
    const pxi_plan *plan = &task->hunt->plan;
    return task->cascade_time[tile] > pxi_plan_time(plan) / (double)(plan->columns * plan->rows);
}

static bool is_in_no_dense_tile(const void *owner, int64_t x, int64_t y)
{
    const pxi_plan *plan = &((const handover *)owner)->hunt->plan;
    return !tile_is_dense(owner, y / plan->tile_height * plan->columns + x / plan->tile_width);
}

static bool is_in_open_group(const void *owner, int64_t x, int64_t y)
{
    const pxi_hunt *hunt = owner;
    const int shift = __builtin_ctz((unsigned)hunt->ladder.side);
    const int64_t column = x >> shift, row = y >> shift;
    const pxi_block_state *block =
        &hunt->blocks[row / PXI_SPAN * hunt->block_columns + column / PXI_SPAN];
    return block->open[row % PXI_SPAN] >> column % PXI_SPAN & 1;
}

/* The columns and rows of the tiles that the positions touch. */
static pxh_rect tiles_under(const pxi_plan *plan, pxh_rect positions)
{
    const int64_t x = positions.x / plan->tile_width, y = positions.y / plan->tile_height;
    return pxi_rect(x, y, pxi_divide_up(positions.x + positions.width, plan->tile_width) - x,
                    pxi_divide_up(positions.y + positions.height, plan->tile_height) - y);
}

static void charge_tiles(const handover *task, const pxi_block_state *block)
{
    const pxi_plan *plan = &task->hunt->plan;
    const pxh_rect own = pxi_block_positions(&task->hunt->ladder, block),
                   tiles = tiles_under(plan, own);
    for (int64_t i = 0; i < tiles.width * tiles.height; i++) {
        const int64_t tile =
            (tiles.y + i / tiles.width) * plan->columns + tiles.x + i % tiles.width;
        const pxh_rect shared =
            pxi_rect_intersect(own, pxi_tile_positions(plan, task->hunt->ladder.positions, tile));
        task->cascade_time[tile] += block->time_left * (double)(shared.width * shared.height) /
                                    (double)(own.width * own.height);
    }
}

static bool is_all_dense(const handover *task, const pxi_block_state *block)
{
    const pxi_plan *plan = &task->hunt->plan;
    const pxh_rect tiles = tiles_under(plan, pxi_block_positions(&task->hunt->ladder, block));
    for (int64_t i = 0; i < tiles.width * tiles.height; i++)
        if (!tile_is_dense(task,
                           (tiles.y + i / tiles.width) * plan->columns + tiles.x + i % tiles.width))
            return false;
    return true;
}

static pxh_status finish_block(pxi_hunt *hunt, void *argument, int64_t index, pxi_cascade *cascade,
                               pxi_arena *scratch)
{
    const handover *task = argument;
    pxi_block_state *block = &hunt->blocks[task->blocks[index]];
    cascade->filter = &task->in_no_dense_tile;
    return pxi_search_block(cascade, block, block->level, NULL, scratch);
}

static pxh_status run_dense_tiles(pxi_hunt *hunt, const handover *task)
{
    const pxi_filter filter = {is_in_open_group, hunt};
    int32_t *tiles = NULL;
    int64_t count = 0;
    PXI_TAKE(tiles, &hunt->context->scratch, hunt->plan.columns * hunt->plan.rows);
    for (int32_t tile = 0; tile < hunt->plan.columns * hunt->plan.rows; tile++)
        if (tile_is_dense(task, tile))
            tiles[count++] = tile;
    return pxi_search_tiles(hunt->context, hunt->ladder.exact, &hunt->plan, tiles, count, &filter,
                            hunt->ladder.collector);
}

pxh_status pxi_hand_over(pxi_hunt *hunt)
{
    handover task = {.hunt = hunt, .in_no_dense_tile = {is_in_no_dense_tile, &task}};
    const int64_t tiles = hunt->plan.columns * hunt->plan.rows;
    PXI_TAKE(task.cascade_time, &hunt->context->scratch, tiles);
    PXI_TAKE(task.blocks, &hunt->context->scratch, hunt->block_count);
    memset(task.cascade_time, 0, sizeof(double) * (size_t)tiles);
    for (int64_t i = 0; i < hunt->block_count; i++)
        if (pxi_block_is_open(&hunt->blocks[i]))
            charge_tiles(&task, &hunt->blocks[i]);
    PXI_TRY(run_dense_tiles(hunt, &task));

    int64_t count = 0;
    for (int32_t i = 0; i < hunt->block_count; i++)
        if (pxi_block_is_open(&hunt->blocks[i]) && !is_all_dense(&task, &hunt->blocks[i]))
            task.blocks[count++] = i;
    return pxi_run_block_jobs(hunt, count, hunt->dense_block_time, finish_block, &task);
}
