/* What the planner's files share. bench/pose_recall.py measures what their choices find. */
#pragma once

#include "pose/model/resample.h"

/* In cells. It keeps the ground out of a cell, though the pose is not exact. */
#define PXI_CELL_INSET 0.9

typedef struct pxi_planner {
    pxh_context *context;
    pxi_sheet *sheet;
    pxi_model *model;
    size_t rung_capacity, probe_capacity, tap_capacity;
} pxi_planner;

/* A rung, and how its probes are made. */
typedef struct pxi_draft {
    pxi_rung rung;
    double caution; /* the share of PXI_CELL_INSET that is kept */
    const pxi_texture *weights;
    int32_t least_taps;
} pxi_draft;

/* ---- probes.c ---- */

/* How many probes it takes to cover the model's angles. */
int32_t pxi_angle_count(const pxi_model *model, double step);

/* Completes a draft whose side, scale, step and caution are set, from a few trial probes. */
pxh_status pxi_judge_draft(pxi_planner *plan, pxi_draft *draft);

pxh_status pxi_add_probes(pxi_planner *plan, pxi_draft *to);

/* ---- stages.c ---- */

/* Lists the rung's fits, and settles the shares from which its needs follow. */
pxh_status pxi_add_stages(const pxi_planner *plan, pxi_draft *to);
