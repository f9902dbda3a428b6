/* Making a level's coarse templates, and judging how well they stand for its poses. */
#pragma once

#include "pose/model/sites.h"

/* A level that is being considered. */
typedef struct pxi_level_plan {
    pxi_scale_level level;
    pxi_sites sites;
    int32_t least_taps;
    bool is_lone; /* it has one coarse template */
} pxi_level_plan;

/* From template coordinates to the level's cells. */
pxi_linear pxi_to_cells(const pxi_scale_level *level, pxi_pose pose);

/* How far in angle, scale and stretch a pose may lie from the coarse template that stands for it.
 */
pxi_pose pxi_level_slop(const pxi_model *model, const pxi_ranges *ranges,
                        const pxi_scale_level *level);

/* A few of the furthest such poses. */
enum { PXI_CORNERS = 4 };
pxi_pose pxi_corner_pose(pxi_pose middle, pxi_pose slop, int corner);

/* How many coarse templates a level takes at that spacing. */
double pxi_coarse_count(const pxi_planner *plan, double spacing);

/* Completes a plan whose size, inset, scale and spacing are set, from a few coarse templates. */
pxh_status pxi_judge_level(pxi_planner *plan, pxi_level_plan *judged);

/* Adds the level's coarse templates to the model. */
pxh_status pxi_add_coarse_templates(pxi_planner *plan, pxi_level_plan *to);
