/* Predicting what a test on cells would leave open, and what that would cost the later stages. */
#pragma once

#include "cpu/prune/state.h"

/* Shares of what is open now. */
typedef struct pxi_survivors {
    double positions;
    double spans; /* that still hold one of those */
} pxi_survivors;

/* Tries a level on a sample of the spans in `open`, whose side is no less than the level's. It
 * tests their groups, unless `groups` is NULL, and then their quarters, and adds to the shares.
 * The sample is small beside `cost`, and is empty if that is next to nothing. */
pxh_status pxi_sample_survivors(pxi_search_state *state, const pxi_open_set *open, int32_t side,
                                double cost, pxi_survivors *groups, pxi_survivors *quarters);

/* What the survivors would cost the cell bound at this side. At side 1 they are finished. */
double pxi_cost_of_survivors(const pxi_search_state *state, int32_t side, pxi_survivors left);
