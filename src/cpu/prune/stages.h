/* The stages of a bounded search. But for the last, each closes the open groups where that pays,
 * and leaves the rest. */
#pragma once

#include "cpu/prune/correlation.h"
#include "cpu/prune/state.h"

/* Runs them all, for searches that want positions. Templates of like size go as a party. */
pxh_status pxi_run_stages(pxh_context *context, pxi_pyramid *pyramid, pxi_search *searches,
                          size_t count);

/* Raises the threshold by scoring the most promising positions first. */
pxh_status pxi_seed_threshold(pxi_search_state *hunt);

/* The same for `best`, from one group. */
void pxi_follow_lead(pxi_cascade *cascade, int level, int64_t column, int64_t row);

/* The same, from scattered positions, where nothing has yet given `best` a threshold of any use. */
void pxi_sample_threshold(pxi_search_state *hunt);

/* Marks the rejected groups at each hunt's level of that side, where an FFT is the quickest way. */
pxh_status pxi_survey_level(pxi_search_state *party, int count, int32_t side);

/* Of that for one block; infinite if the level cannot be surveyed at this threshold. */
double pxi_survey_time(pxi_search_state *hunt, int level);

bool pxi_level_can_reject(pxi_search_state *hunt, int level);
double pxi_sweep_time(const pxi_ladder *ladder, int level); /* of one block's group tests */
pxh_status pxi_sweep_level(pxi_search_state *hunt, int level, bool may_scan);

/* Shares `time` among the open blocks, each at the level where it was left. */
pxh_status pxi_retry_blocks(pxi_search_state *hunt, double time);

double pxi_scan_time(const pxi_ladder *ladder, double positions);
pxh_status pxi_scan_sketch(pxi_search_state *hunt);

/* Planning sets the sure_block_time of the hunts that it would serve. */
void pxi_plan_rough_pass(pxi_search_state *party, int count);
pxh_status pxi_run_rough_pass(pxi_search_state *party, int count);

/* Finishes the open blocks: by dense tiles where that is quicker. */
pxh_status pxi_hand_over(pxi_search_state *hunt);
