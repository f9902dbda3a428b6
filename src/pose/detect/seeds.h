/* Trials from the coarse scan of one view. */
#pragma once

#include "pose/pyramid.h"

/* The share of a hit's box that must lie within the searched area. */
#define PXI_LEAST_VISIBLE 0.9

typedef struct pxi_hypotheses {
    pxi_hypothesis *items;
    size_t count, capacity;
} pxi_hypotheses;

typedef struct pxi_refinement {
    const pxh_template *templ;
    int64_t area_width, area_height;
    double threshold;  /* follow every seed that may reach this zncc... */
    double beam_reach; /* ...or, unless this is 0, the best few within so many pixels */
} pxi_refinement;

/* Whether any of the level's poses could lie mostly within the area. */
bool pxi_level_may_fit(const pxi_refinement *descent, const pxi_scale_level *level);

pxh_status pxi_reserve_hypotheses(pxi_hypotheses *hypotheses, size_t extra);
pxh_status pxi_append_hypothesis(pxi_hypotheses *hypotheses, pxi_hypothesis hypothesis);

/* Replaces the hypotheses with the seeds in `seeded`, a rectangle of the area. */
pxh_status pxi_sow(const pxi_refinement *descent, pxi_pose_pyramid *pyramid, pxh_rect seeded,
                   pxi_hypotheses *hypotheses);
