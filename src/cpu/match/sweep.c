/* Passes over the open blocks, each at one level, for as long as they pay. */
#include <stdatomic.h>

#include "cpu/match/hunt.h"

/* Blocks are taken in a scattered order, so that the first few tell how the rest will go. */
enum { SAMPLE_DIVISOR = 16, LEAST_SAMPLE = 6, RUN_LENGTH = 4 };

typedef struct sweep {
    int level;
    bool may_go_finer;
    int32_t *order;
    int64_t count, sample;
    _Atomic int64_t tried, time_saved;
} sweep;

static bool level_can_reject(pxi_hunt *hunt, int level)
{
    return level < hunt->ladder.count &&
           pxi_needs_at(&hunt->cascades[0], level)->group > -INFINITY &&
           (double)(PXI_SPAN << 2 * level) * pxi_span_time(&hunt->ladder, level) <
               hunt->dense_block_time;
}

/* What finishing the block without this sweep would take, about. */
static double other_way_time(const pxi_hunt *hunt, const sweep *pass, const pxi_block_state *block)
{
    const double finer = pass->may_go_finer
                             ? 3 * pxi_block_test_time(&hunt->ladder, block, pass->level + 1)
                             : INFINITY;
    return pxi_block_is_open(block) ? fmin(fmin(block->time_left, finer), hunt->dense_block_time)
                                    : 0;
}

static pxh_status sweep_block(pxi_hunt *hunt, void *argument, int64_t index, pxi_cascade *cascade,
                              pxi_arena *scratch)
{
    sweep *pass = argument;
    pxi_block_state *block = &hunt->blocks[pass->order[index]];
    const bool is_sample = index < pass->sample || pass->time_saved < 0;
    if (is_sample && pass->tried >= pass->sample && pass->time_saved < 0)
        return PXH_OK;
    const double before = is_sample ? other_way_time(hunt, pass, block) + cascade->time_spent : 0;
    PXI_TRY(pxi_search_block(cascade, block, pass->level, hunt->dense_block_time,
                             pass->may_go_finer, scratch));
    if (is_sample) {
        pass->time_saved +=
            (int64_t)(before - cascade->time_spent - other_way_time(hunt, pass, block));
        pass->tried++;
    }
    return PXH_OK;
}

static int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    return b == 0 ? a : greatest_common_divisor(b, a % b);
}

/* Lists the open blocks, but for those last tried at this level and bar. Short runs of neighbours
 * share cells in the cache. */
static void list_blocks(const pxi_hunt *hunt, sweep *pass)
{
    const double bar = hunt->ladder.collector->bar;
    const int64_t run = hunt->block_count > 256 ? RUN_LENGTH : 1,
                  runs = pxi_divide_up(hunt->block_count, run);
    int64_t stride = llround(0.618 * (double)runs);
    while (greatest_common_divisor(runs, stride) != 1)
        stride++;
    pass->count = 0;
    for (int64_t n = 0, at = 0; n < runs; n++, at += stride - (at + stride >= runs ? runs : 0)) {
        for (int64_t i = at * run; i < pxi_min((at + 1) * run, hunt->block_count); i++) {
            const pxi_block_state *block = &hunt->blocks[i];
            const bool was_tried =
                block->time_left < INFINITY && block->level == pass->level && block->bar == bar;
            if (pxi_block_is_open(block) && !was_tried)
                pass->order[pass->count++] = (int32_t)i;
        }
    }
    pass->sample = pxi_max(LEAST_SAMPLE, pass->count / SAMPLE_DIVISOR);
}

static bool is_worth_building(const pxi_hunt *hunt, const sweep *pass)
{
    double time = 0;
    for (int64_t i = 0; i < pass->count; i++)
        time += fmin(hunt->blocks[pass->order[i]].time_left, hunt->dense_block_time);
    return time >
           2 * pxi_pyramid_time(hunt->pyramid, hunt->ladder.levels[pass->level].level->shape.side);
}

static pxh_status sweep_level(pxi_hunt *hunt, int level, int32_t *order)
{
    sweep pass = {
        .level = level, .may_go_finer = level_can_reject(hunt, level + 1), .order = order};
    list_blocks(hunt, &pass);
    if (pass.count == 0 || !(hunt->ladder.levels[level].cells || is_worth_building(hunt, &pass)))
        return PXH_OK;
    PXI_TRY(pxi_build_level(hunt, level));
    const double time = (double)(PXI_SPAN << 2 * level) * pxi_span_time(&hunt->ladder, level);
    return pxi_run_block_jobs(hunt, pass.count, time, sweep_block, &pass);
}

pxh_status pxi_sweep_levels(pxi_hunt *hunt)
{
    const pxi_collector *collector = hunt->ladder.collector;
    int32_t *order = NULL;
    PXI_TAKE(order, &hunt->context->scratch, hunt->block_count);
    for (int level = 0; level < hunt->ladder.count; level++) {
        if (!level_can_reject(hunt, level))
            continue;
        const double bar = collector->bar;
        PXI_TRY(sweep_level(hunt, level, order));
        if (collector->bar > bar)
            PXI_TRY(sweep_level(hunt, level, order));
    }
    return PXH_OK;
}
