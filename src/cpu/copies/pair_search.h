/* The CPU's `search_by_pairs`: the pair test at every position, and exact scores for the few that
 * pass. */
#pragma once

#include "copies/backend.h"

pxh_status pxi_search_by_pairs(pxh_context *context, const pxh_part *part,
                               const pxi_pairs *const *pairs, pxi_search *searches, size_t count,
                               bool *is_done);
