/* A search as its threads share it. */
#pragma once

#include "core/platform.h"
#include "cpu/exact/scorer.h"
#include "match/select/order.h"

typedef struct pxi_collector {
    pxi_search *search;
    pxi_lock mutex;
    _Atomic double threshold;
    _Atomic int64_t last_place; /* at which `best` can lie, since a perfect copy lies there */
} pxi_collector;

void pxi_raise_threshold(pxi_collector *collector, double threshold);

/* Offers the candidates to the search, and empties the list. */
pxh_status pxi_collect(pxi_collector *collector, pxi_candidates *list);

/* Adds the position to the list if it is a candidate that reaches the threshold. Bit 3 * dy + dx +
 * 4 of `rivals` is clear if that neighbour is known not to beat it. */
pxh_status pxi_consider(pxi_collector *collector, pxi_scorer *scorer, int64_t x, int64_t y,
                        unsigned rivals, pxi_candidates *list);

enum { PXI_ALL_RIVALS = 0x1EF };
