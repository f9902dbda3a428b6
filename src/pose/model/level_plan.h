/* What the planner's files share. bench/pose_recall.py measures what their choices find. */
#pragma once

#include "pose/model/resample.h"

/* In cells. It keeps the background out of a cell, though the pose is not exact. */
#define PXI_CELL_INSET 0.9

typedef struct pxi_planner {
    pxh_context *context;
    pxi_float_template *sheet;
    pxi_model *model;
    size_t level_capacity, probe_capacity, tap_capacity;
} pxi_planner;

/* A level, and how its probes are made. */
typedef struct pxi_level_plan {
    pxi_scale_level level;
    double caution; /* the share of PXI_CELL_INSET that is kept */
    const pxi_texture *weights;
    int32_t least_taps;
} pxi_level_plan;

/* ---- probes.c ---- */

/* How many probes it takes to cover the model's angles. */
int32_t pxi_angle_count(const pxi_model *model, double step);

/* Completes a draft whose side, scale, step and caution are set, from a few hypothesis probes. */
pxh_status pxi_judge_draft(pxi_planner *plan, pxi_level_plan *draft);

pxh_status pxi_add_probes(pxi_planner *plan, pxi_level_plan *to);

/* ---- stages.c ---- */

/* Lists the level's fits, and settles the shares from which its needs follow. */
pxh_status pxi_add_stages(const pxi_planner *plan, pxi_level_plan *to);
