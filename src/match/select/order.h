/* Putting candidates in the order of pxi_candidate_precedes. */
#pragma once

#include "match/search.h"

/* In reading order. */
PXI_INLINE int64_t pxi_place_number(int64_t x, int64_t y)
{
    return y << 31 | x;
}

/* With a context it can be interrupted, which leaves the same candidates in some order. */
pxh_status pxi_sort_candidates(pxh_context *context, pxi_candidate *items, size_t count);
