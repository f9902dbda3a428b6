/* Choosing whether a search uses bounds, and at which level. */
#pragma once

#include "cuda/dense/plan.h"

/* Gives the job, which has its aim and threshold, a level and its costs; or leaves it dense. The
 * cells are the caller's to make. */
pxh_status pxi_gpu_plan_bounds(pxh_context *context, const pxh_template *templ,
                               const pxi_gpu_plan *dense, pxi_gpu_job *job);

/* Tells later plans how much a job's bounds left to a dense engine. */
void pxi_gpu_note_cell_bound(const pxh_template *templ, const pxi_gpu_job *job,
                             int64_t dense_tiles);
