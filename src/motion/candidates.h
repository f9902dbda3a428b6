/* The likely shifts between two whole frames, from the correlation of their coarse levels. */
#pragma once

#include "motion/windows.h"

enum { PXI_MOST_SHIFTS = 4 };

typedef struct pxi_shift_candidate {
    int64_t dx, dy;  /* in cells */
    double strength; /* the correlation, times the root of the cells that overlap */
} pxi_shift_candidate;

typedef struct pxi_shift_candidates {
    pxh_image before, after; /* the coarse levels: unpadded host floats, with 0 for missing cells */
    pxi_shift_candidate items[PXI_MOST_SHIFTS]; /* the strongest first */
    int count;
} pxi_shift_candidates;

/* Scores every shift of the frames at 1 / factor of their size that leaves about `least_overlap` of
 * the smaller one overlapping. The levels lie in the context's scratch. */
pxh_status pxi_list_shifts(pxh_context *context, const pxi_pair *pair, int32_t factor,
                           double least_overlap, pxi_shift_candidates *candidates);
