/* Trials from the coarse scan of one view. */
#pragma once

#include "pose/pyramid.h"

/* The share of a hit's box that must lie within the searched area. */
#define PXI_LEAST_VISIBLE 0.9

typedef struct pxi_trials {
    pxi_trial *items;
    size_t count, capacity;
} pxi_trials;

typedef struct pxi_descent {
    const pxh_template *templ;
    int64_t area_width, area_height;
    double threshold;  /* follow every seed that may reach this zncc... */
    double beam_reach; /* ...or, unless this is 0, the best few within so many pixels */
} pxi_descent;

/* Whether any of the rung's poses could lie mostly within the area. */
bool pxi_rung_may_fit(const pxi_descent *descent, const pxi_rung *rung);

pxh_status pxi_reserve_trials(pxi_trials *trials, size_t extra);
pxh_status pxi_append_trial(pxi_trials *trials, pxi_trial trial);

/* Replaces the trials with the seeds in `seeded`, a rectangle of the area. */
pxh_status pxi_sow(const pxi_descent *descent, pxi_pyramid *pyramid, pxh_rect seeded,
                   pxi_trials *trials);
