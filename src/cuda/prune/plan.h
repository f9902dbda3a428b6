/* Choosing whether a search uses the cell bound, and at which level. */
#pragma once

#include "core/explain.h"
#include "cuda/dense/plan.h"

/* Whether a job with the cell bound has its threshold seeded first. */
PXI_INLINE bool pxi_gpu_seeds(const pxh_context *context, const pxi_gpu_job *job)
{
    return job->aim == PXI_AIM_BEST && pxi_stage_is_on(context, PXI_STAGE_SEED);
}

/* Gives the job, which has its aim and threshold, a level and its budget, and predicts the bound's
 * `cost`; or leaves it dense. The cells are the caller's to make. */
pxh_status pxi_gpu_plan_bounds(pxh_context *context, const pxh_template *templ,
                               const pxi_gpu_plan *dense, pxi_gpu_job *job, double *cost);

/* How many windows it is worth scoring one by one, rather than searching again by an exact map. 0
 * if there can be no such map. */
uint32_t pxi_gpu_most_windows(const pxh_context *context, const pxh_template *templ,
                              const pxi_gpu_plan *dense, const pxi_gpu_job *job);

/* Tells later plans how a job's bound fared. `bound_share` is its predicted cost over that of the
 * dense search. */
void pxi_gpu_note_cell_bound(const pxh_template *templ, const pxi_gpu_job *job,
                             const pxi_job_counters *counters, double bound_share);
