/* A pass over the open blocks at one level. */
#include "cpu/prune/stages.h"

/* Short runs of neighbouring blocks share cells in the cache. */
enum { RUN_LENGTH = 4 };

typedef struct sweep {
    int level;
    pxi_fallback fallback;
    int32_t *order;
    int64_t count;
    pxi_trial trial;
} sweep;

bool pxi_level_can_reject(pxi_search_state *hunt, int level)
{
    return level < hunt->ladder.count &&
           pxi_needs_at(&hunt->cascades[0], level)->group > -INFINITY &&
           pxi_sweep_time(&hunt->ladder, level) < hunt->sure_block_time;
}

double pxi_sweep_time(const pxi_ladder *ladder, int level)
{
    return (double)(PXI_SPAN << 2 * level) *
           (ladder->surveys[level].is_done ? 3 : pxi_span_time(ladder, level));
}

/* What finishing the block without this sweep would take, about. */
static double fallback_time(const pxi_search_state *hunt, const sweep *pass,
                            const pxi_block_state *block)
{
    return pxi_fallback_time(&hunt->ladder, block, pass->level, &pass->fallback);
}

static pxh_status sweep_block(pxi_search_state *hunt, void *argument, int64_t index,
                              pxi_cascade *cascade, pxi_arena *scratch)
{
    sweep *pass = argument;
    pxi_block_state *block = &hunt->blocks[pass->order[index]];
    if (pxi_trial_has_failed(&pass->trial)) {
        const pxi_fallback no_time = {0};
        if (hunt->ladder.surveys[pass->level].is_done) /* its findings cost nothing more */
            return pxi_search_block(cascade, block, pass->level, &no_time, scratch);
        block->time_left = INFINITY; /* a coarser level's estimate assumed that this one works */
        return PXH_OK;
    }
    const bool is_on_trial = pxi_trial_is_on(&pass->trial);
    const double before = is_on_trial ? fallback_time(hunt, pass, block) + cascade->time_spent : 0;
    PXI_TRY(pxi_search_block(cascade, block, pass->level, &pass->fallback, scratch));
    if (is_on_trial)
        pxi_record_trial(&pass->trial,
                         before - cascade->time_spent -
                             fmin(block->time_left, fallback_time(hunt, pass, block)));
    return PXH_OK;
}

/* Lists the open blocks, but for those last tried at this level and threshold. */
static pxh_status list_blocks(const pxi_search_state *hunt, sweep *pass)
{
    const double threshold = pxi_pruning_threshold(&hunt->ladder);
    const int64_t run = hunt->block_count > 256 ? RUN_LENGTH : 1,
                  runs = pxi_divide_up(hunt->block_count, run);
    int32_t *run_order = NULL;
    PXI_TAKE(run_order, &hunt->context->scratch, runs);
    PXI_TAKE(pass->order, &hunt->context->scratch, hunt->block_count);
    pxi_scatter(runs, hunt->context->threads, run_order);
    for (const int32_t *next = run_order; next < run_order + runs; next++) {
        for (int64_t i = *next * run; i < pxi_min((*next + 1) * run, hunt->block_count); i++) {
            const pxi_block_state *block = &hunt->blocks[i];
            const bool was_tried = block->time_left < INFINITY && block->level == pass->level &&
                                   block->threshold == threshold;
            if (pxi_block_is_open(block) && !was_tried)
                pass->order[pass->count++] = (int32_t)i;
        }
    }
    pxi_start_trial(&pass->trial, pass->count, pxi_plan_cost(&hunt->plan));
    return PXH_OK;
}

pxh_status pxi_sweep_level(pxi_search_state *hunt, int level, bool may_scan)
{
    const int32_t side = hunt->ladder.levels[level].level->shape.side;
    if (!hunt->ladder.levels[level].cells &&
        pxi_open_time(hunt, hunt->sure_block_time) < 4 * pxi_pyramid_cost(hunt->pyramid, side))
        return PXH_OK;
    sweep pass = {
        .level = level,
        .fallback = {hunt->sure_block_time, pxi_level_can_reject(hunt, level + 1),
                     may_scan ? pxi_scan_time(&hunt->ladder, hunt->ladder.side * hunt->ladder.side)
                              : INFINITY,
                     pxi_survey_time(hunt, level + 1)}};
    PXI_TRY(list_blocks(hunt, &pass));
    PXI_TRY(pxi_build_level(hunt, level));
    const double descent_time = hunt->ladder.surveys[level].is_done ? hunt->sure_block_time / 8 : 0;
    return pxi_run_block_jobs(hunt, pass.count, pxi_sweep_time(&hunt->ladder, level) + descent_time,
                              sweep_block, &pass);
}

static pxh_status retry_block(pxi_search_state *hunt, void *argument, int64_t index,
                              pxi_cascade *cascade, pxi_arena *scratch)
{
    const sweep *pass = argument;
    pxi_block_state *block = &hunt->blocks[pass->order[index]];
    return block->time_left < pass->fallback.dense_time
               ? pxi_search_block(cascade, block, block->level, &pass->fallback, scratch)
               : PXH_OK;
}

pxh_status pxi_retry_blocks(pxi_search_state *hunt, double time)
{
    sweep pass = {.level = -1, .fallback = {.scan_time = INFINITY, .survey_time = INFINITY}};
    PXI_TRY(list_blocks(hunt, &pass));
    pass.fallback.dense_time = time / (double)pxi_max(1, pass.count);
    return pxi_run_block_jobs(hunt, pass.count, pass.fallback.dense_time / 4, retry_block, &pass);
}
