/* The state of one bounded search. docs/search.md describes its stages. */
#pragma once

#include "cpu/match/blocks.h"
#include "cpu/match/peaks.h"
#include "cpu/match/pyramid.h"
#include "cpu/match/trial.h"
#include "cpu/pool.h"

typedef struct pxi_hunt {
    pxh_context *context;
    pxi_pyramid *pyramid;
    pxi_ladder ladder;
    pxi_cascade *cascades; /* one for each thread */
    pxi_block_state *blocks;
    int64_t block_columns, block_count;
    double block_area;
    pxi_plan plan, rough_plan; /* the latter has no tiles if it would not pay */
    /* A block's share of the dense search, and of the quicker of that and the rough pass. */
    double dense_block_time, sure_block_time;
} pxi_hunt;

/* Raises the bar by scoring the most promising positions first. */
pxh_status pxi_seed_bar(pxi_hunt *hunt);

/* Each of these closes the open groups where that pays, and leaves the rest. */
pxh_status pxi_sweep_level(pxi_hunt *hunt, int level, bool may_scan);
pxh_status pxi_retry_blocks(pxi_hunt *hunt, double time); /* shared among them */
pxh_status pxi_scan_sketch(pxi_hunt *hunt);
pxh_status pxi_correlate_roughly(pxi_hunt *hunt);

bool pxi_level_can_reject(pxi_hunt *hunt, int level);
bool pxi_suits_rough_pass(const pxh_template *templ);

/* Of one block's group tests; of scanning positions; and of the open blocks, each at most
 * `block_time`. */
double pxi_sweep_time(const pxi_ladder *ladder, int level);
double pxi_scan_time(const pxi_ladder *ladder, double positions);
double pxi_open_time(const pxi_hunt *hunt, double block_time);

/* Finishes the open blocks: by dense tiles where that is quicker. */
pxh_status pxi_hand_over(pxi_hunt *hunt);

/* Runs a job for each index below `count`, in batches; `time` is one job's. */
typedef pxh_status (*pxi_block_job)(pxi_hunt *hunt, void *argument, int64_t index,
                                    pxi_cascade *cascade, pxi_arena *scratch);
pxh_status pxi_run_block_jobs(pxi_hunt *hunt, int64_t count, double time, pxi_block_job job,
                              void *argument);

/* Builds the level's cells, if they are not yet built. */
pxh_status pxi_build_level(pxi_hunt *hunt, int level);

/* Finds one search's candidates, with bounds where they apply and pay. */
pxh_status pxi_hunt_candidates(pxh_context *context, pxi_pyramid *pyramid, pxi_search *search);
