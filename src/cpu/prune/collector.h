/* The collector is a search as its threads share it: they offer it candidates, and read and raise
 * its threshold. */
#pragma once

#include "core/platform.h"
#include "cpu/exact/scorer.h"

typedef struct pxi_collector {
    pxi_search *search;
    pxi_lock mutex;
    _Atomic double threshold; /* no lesser similarity can become a hit */

    /* Peaks that were found ahead of their turn. They only raise the threshold, since a later stage
     * offers them again. */
    pxi_search early;
} pxi_collector;

void pxi_start_collector(pxi_search *search, pxi_collector *collector);

/* Leaves the threshold with the search. */
void pxi_end_collector(pxi_collector *collector);

void pxi_raise_threshold(pxi_collector *collector, double threshold);

/* Offers the candidates to the search, and empties the list. */
pxh_status pxi_collect(pxi_collector *collector, pxi_candidates *list);

/* For a search with a limit: raises the threshold as far as these peaks allow, ahead of their turn.
 * Their similarities need only be lower bounds. */
pxh_status pxi_offer_early(pxi_collector *collector, const pxi_candidate *peaks, size_t count);

/* Hands the search provisional candidates, which it confirms when it selects. */
pxh_status pxi_defer(pxi_collector *collector, const pxi_provisional *items, int64_t count);

/* Scores the position, and adds it to the list if it is a candidate that reaches the threshold.
 * `rivals` is as in pxi_provisional. */
pxh_status pxi_consider(pxi_collector *collector, pxi_scorer *scorer, int64_t x, int64_t y,
                        unsigned rivals, pxi_candidates *list);

/* For a search with a limit: raises the threshold as far as the score at this position, or at the
 * peak uphill from it, allows. */
pxh_status pxi_try_position(pxi_collector *collector, pxi_scorer *scorer, int64_t x, int64_t y);
