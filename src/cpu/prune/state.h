/* The state of one template's bounded search. docs/search.md describes its stages. */
#pragma once

#include "cpu/prune/blocks.h"
#include "cpu/prune/peaks.h"
#include "cpu/prune/pyramid.h"
#include "cpu/prune/trial.h"

typedef struct pxi_search_state {
    pxh_context *context;
    pxi_pyramid *pyramid;
    pxi_exact exact;
    pxi_collector collector;
    pxi_ladder ladder;
    pxi_cascade *cascades; /* one for each thread */
    pxi_block_state *blocks;
    int64_t block_columns, block_count;
    double block_area;
    int swept_levels; /* those before this have had their sweep */
    pxi_plan plan;    /* of the dense search */
    /* A block's share of that, and of the rough pass if one is planned. */
    double dense_block_time, sure_block_time;
    bool shares_rough_pass; /* with other templates */
} pxi_search_state;

/* Starts zeroed, and stays where it is until pxi_end_state. Leaves no blocks if bounds would not
 * pay. */
pxh_status pxi_start_state(pxh_context *context, pxi_pyramid *pyramid, pxi_search *search,
                           pxi_search_state *hunt);
void pxi_end_state(pxi_search_state *hunt);

/* For the job in hand. */
PXI_INLINE pxi_cascade *pxi_cascade_of(const pxi_search_state *hunt, const pxi_worker *worker)
{
    hunt->cascades[worker->index].worker = worker;
    return &hunt->cascades[worker->index];
}

PXI_INLINE bool pxi_has_rough_pass(const pxi_search_state *hunt)
{
    return hunt->sure_block_time < hunt->dense_block_time;
}

/* Builds the level's cells, if they are not yet built. */
pxh_status pxi_build_level(pxi_search_state *hunt, int level);

/* Of the open blocks, each at most `block_time`. */
double pxi_open_time(const pxi_search_state *hunt, double block_time);

/* Of the groups. */
double pxi_open_share(const pxi_search_state *hunt);

/* Runs a job for each index below `count`, in batches; `time` is one job's. */
typedef pxh_status (*pxi_block_job)(pxi_search_state *hunt, void *argument, int64_t index,
                                    pxi_cascade *cascade, pxi_arena *scratch);
pxh_status pxi_run_block_jobs(pxi_search_state *hunt, int64_t count, double time, pxi_block_job job,
                              void *argument);
