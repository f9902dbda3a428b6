/* The dense search: candidates from a tile's estimated scores. */
#pragma once

#include "cpu/prune/state.h"

/* Offers or defers every candidate among the open positions of these tiles. The plan has a border
 * of 1, and the open set has single positions. */
pxh_status pxi_search_tiles(pxi_search_state *state, const pxi_plan *plan, const pxh_rect *tiles,
                            int64_t count);
