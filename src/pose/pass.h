/* A pass is one search of an area at one threshold. This is what its steps share. */
#pragma once

#include "pose/pyramid.h"

typedef struct pxi_pass {
    const pxh_template *templ;
    const pxi_model *model;
    int64_t area_width, area_height;
    double overhang;         /* the share of a hit's box that may lie outside the area */
    double threshold;        /* follow every seed that may reach this zncc... */
    double beam_reach;       /* ...or, unless this is 0, the best few within so many pixels */
    double coarse_threshold; /* what a copy would score if only its coarse errors counted */
    const pxi_colour_test
        *colour_tests; /* for each coarse template, if only drawn copies are wanted */
} pxi_pass;

typedef struct pxi_hypotheses {
    pxi_hypothesis *items;
    size_t count, capacity;
} pxi_hypotheses;

/* Makes room for `extra` more, or refuses if there would be too many. */
pxh_status pxi_reserve_hypotheses(pxi_hypotheses *hypotheses, size_t extra);

/* Whether any of the level's poses could lie enough within the area. */
bool pxi_level_may_fit(const pxi_pass *pass, const pxi_scale_level *level);

/* The share of the box around the template's mask that lies outside the area. */
double pxi_overhang_of(const pxi_pass *pass, pxi_pose pose);

/* The pose itself, or if it overhangs too far, one moved inward by at most `most` each way. A
 * template that is uniform along a line may have slid out along it. */
pxi_pose pxi_pull_inside(const pxi_pass *pass, pxi_pose pose, double most);

/* The least score to expect of a copy in cells that show `share` of the template's variance. */
float pxi_expected_score(const pxi_pass *pass, const pxi_scale_level *level, float share);
