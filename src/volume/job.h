/* One call's template and volume, and what it asks of a device. docs/volumes.md has the outline.
 *
 * The template is kept as a picture that has a row for each slice. A window that is laid out in the
 * same way has the same sums, so the exact scores of match/score.h serve as they are. */
#pragma once

#include "core/backend.h"
#include "match/template.h"
#include "volume/pass.h"
#include "volume/peaks.h"

/* The dense engine transforms each slice of a block in two dimensions. The slice's left and right
 * halves are the real and imaginary parts of one grid. */
typedef struct pxi_volume_plan {
    int64_t block[PXI_AXES]; /* the most positions of a block, without its border */
    int64_t grid[PXI_AXES];  /* the transforms' lengths; along z, the most slices */
    double pass_cost;        /* nanoseconds, for a block */
} pxi_volume_plan;

typedef struct pxi_volume_job {
    pxh_context *context;
    const struct pxi_volume_backend *device;
    pxi_voxels volume;
    int64_t size[PXI_AXES]; /* of the template */
    pxi_cuboid positions;
    pxh_template templ; /* only its size and its pattern are set */
    pxi_volume_plan plan;
    void *scorer, *engine; /* the device's own */
} pxi_volume_job;

struct pxi_volume_search;

/* Whatever an entry takes from scratch, the caller releases. */
typedef struct pxi_volume_backend {
    /* These set job->scorer, and then job->engine for job->plan. */
    pxh_status (*prepare_scorer)(pxi_volume_job *job);
    pxh_status (*prepare_engine)(pxi_volume_job *job);

    /* Scores each pending window exactly. */
    pxh_status (*score_pending)(const pxi_volume_job *job, const pxi_volume_task *task);

    /* Resolves what pending windows it can, in a block that fits the plan. It calls
     * pxi_complete_pass once it has read the voxels. */
    pxh_status (*run_pass)(const pxi_volume_job *job, const pxi_volume_task *task,
                           pxi_volume_pass *pass, pxi_pending *pending);

    /* Gives the owned positions that pass pxi_may_be_peak, in host scratch and in any order. */
    pxh_status (*list_peaks)(const pxi_volume_job *job, const pxi_peak_query *query,
                             pxi_volume_survivor **survivors, int64_t *count);

    /* Searches the blocks that the bound on cells makes cheap, and marks them. It may be NULL. */
    pxh_status (*search_by_cells)(struct pxi_volume_search *search, const pxi_tiling *tiling,
                                  bool *is_done);

    int64_t grid_bytes;  /* that a block's grids should stay within */
    bool halves_overlap; /* each half of a grid holds all the voxels under its own positions */

    /* Nanoseconds: for each point of a pass's grids, and for each voxel of an exact score. */
    double point_cost, voxel_cost;
} pxi_volume_backend;

PXI_DECLARE_BACKEND(volume);

/* How many of a pass's sums come from transforms, given its totals so far. Without a mask the
 * others slide. */
PXI_INLINE int pxi_count_grids(const pxi_volume_job *job, const pxi_volume_totals *totals)
{
    return job->templ.pattern.mask ? PXI_UNUSABLE + (totals->has_unusable != 0) : 1;
}

/* Whether the totals are taken as the voxels are read for that sum. */
PXI_INLINE bool pxi_gives_totals(const pxi_volume_job *job, pxi_volume_sum sum)
{
    return sum == (job->templ.pattern.mask ? PXI_SQUARES : PXI_CROSS);
}

/* ---- job.c ---- */

/* For checked views, during a call. `mask` may be NULL. The job lasts until the call ends. */
pxh_status pxi_start_volume_job(pxh_context *context, const pxi_voxels *volume,
                                const pxi_voxels *templ, const pxi_voxels *mask, pxh_method method,
                                pxi_volume_job *job);
void pxi_end_volume_job(pxi_volume_job *job);

/* A view of host memory. */
pxi_voxels pxi_unpadded_voxels(void *data, const int64_t size[PXI_AXES], pxh_type type);

/* Uninitialised and unpadded, in the scratch of the host or of the device. */
pxh_status pxi_scratch_voxels(pxh_context *context, pxh_memory memory, const int64_t size[PXI_AXES],
                              pxh_type type, pxi_voxels *voxels);
pxh_status pxi_copy_voxels(pxh_context *context, const pxi_voxels *from, const pxi_voxels *to);

/* The view itself if the device can work on it in place, and otherwise uninitialised scratch. */
pxh_status pxi_resident_voxels(pxh_context *context, const pxi_voxels *view, pxi_voxels *resident);

/* A task for those of the job's positions, with neither a map nor a list yet. */
pxh_status pxi_start_volume_task(const pxi_volume_job *job, const pxi_cuboid *positions,
                                 pxi_volume_task *task);

/* How much of the host's scratch and the device's was in use. */
typedef struct pxi_marks {
    pxi_mark host, device;
} pxi_marks;

pxi_marks pxi_mark_scratch(pxh_context *context);
void pxi_release_scratch(pxi_marks marks);

/* ---- plan.c ---- */

/* For cuboids of at most this many positions, whose blocks also score `border` more all round. */
pxi_volume_plan pxi_plan_volume(const pxi_volume_job *job, const int64_t positions[PXI_AXES],
                                int64_t border);

/* Nanoseconds for one exact score. */
double pxi_volume_window_cost(const pxi_volume_job *job);

/* Nanoseconds for the dense engine to pass over that many positions. */
double pxi_volume_dense_cost(const pxi_volume_job *job, int64_t positions);

/* ---- dense.c ---- */

/* Prepares job->engine for job->plan, unless the windows are too few to pay for it. */
pxh_status pxi_prepare_volume_engine(pxi_volume_job *job);

/* Adds the error bounds to the pass's frame, and builds its estimator. */
void pxi_complete_pass(const pxi_volume_job *job, const pxi_volume_task *task,
                       const pxi_volume_totals *totals, pxi_volume_pass *pass);

/* Leaves no window of the task pending. If the job has an engine, the task must fit its plan. */
pxh_status pxi_run_volume_task(const pxi_volume_job *job, pxi_volume_task *task);

pxh_status pxi_map_volume(pxi_volume_job *job, const pxi_voxels *map);
