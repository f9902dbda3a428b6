/* Greedy suppression, in constant time a hit. It works on upright boxes of one size. Hits of other
 * shapes give a box that holds any of them, and confirm each conflict themselves. */
#pragma once

#include "core/common.h"

typedef struct pxi_suppression {
    int64_t width, height;
    int64_t least_shared; /* from pxi_least_shared */
    bool shares_no_suppressor;
    int64_t reach_x, reach_y; /* boxes at least this far apart on either axis never conflict */
    struct pxi_kept_box *kept;
    int32_t kept_count;
    int32_t *buckets;
    size_t bucket_mask;

    /* If set, a conflict stands only if this agrees. `kept` counts the boxes kept before that one.
     */
    bool (*confirm)(const void *argument, size_t kept);
    const void *argument;
} pxi_suppression;

/* The fewest pixels that two boxes of this area share if their intersection over union exceeds
 * `overlap`. It is more than the area if they never do. */
int64_t pxi_least_shared(int64_t area, double overlap);

/* Boxes conflict if their intersection over union exceeds `overlap`; or, with
 * `shares_no_suppressor`, if one box anywhere might conflict with both. */
pxh_status pxi_suppression_start(pxi_suppression *suppression, int64_t width, int64_t height,
                                 double overlap, bool shares_no_suppressor, size_t most_kept);

/* The number, counted from 1, of a kept box with which this one conflicts; or 0. */
int32_t pxi_find_suppressor(const pxi_suppression *suppression, int64_t x, int64_t y);

/* Whether it conflicts with the kept box of this number, if there is one. */
bool pxi_is_suppressed_by(const pxi_suppression *suppression, int32_t number, int64_t x, int64_t y);

PXI_INLINE bool pxi_suppresses(const pxi_suppression *suppression, int64_t x, int64_t y)
{
    return pxi_find_suppressor(suppression, x, y) != 0;
}

/* Keeps the box unless it conflicts with one that was kept. */
bool pxi_suppression_keep(pxi_suppression *suppression, int64_t x, int64_t y);

void pxi_suppression_end(pxi_suppression *suppression);
