/* From the coarse scan to refined poses, in one view. */
#pragma once

#include "pose/pyramid.h"

/* Seeds this many of the coarsest cells from a pose can bear on it, by drifting there or by
 * displacing one that would have. */
enum { PXI_HALO_CELLS = 8, PXI_HALO_PIXELS = 8 };

typedef struct pxi_trials {
    pxi_trial *items;
    size_t count, capacity;
} pxi_trials;

typedef struct pxi_descent {
    const pxh_template *templ;
    int64_t area_width, area_height;
    double bar;   /* follow every seed that may reach this zncc... */
    int64_t beam; /* ...or, unless this is 0, enough of the most promising for this many hits */
} pxi_descent;

/* Whether any of the rung's poses could lie mostly within the area. */
bool pxi_rung_may_fit(const pxi_descent *descent, const pxi_rung *rung);

/* Replaces the trials with those from the seeds in `seeded`, a rectangle of the area. */
pxh_status pxi_follow_seeds(const pxi_descent *descent, pxi_pyramid *pyramid, pxh_rect seeded,
                            pxi_trials *trials);

/* Replaces the trials with one, scored at `pose`. */
pxh_status pxi_try_pose(const pxi_descent *descent, pxi_pyramid *pyramid, pxi_pose pose,
                        pxi_trials *trials);
