/* The operations of tracking, spread over the pool. */
#include "core/pool.h"
#include "cpu/motion/kernels/track.h"
#include "motion/backend.h"

#define PRODUCTS_PER_JOB 2e7
#define NANOSECONDS_PER_PRODUCT 0.01

typedef struct track_task {
    const pxi_track_kernels *kernels;
    const pxi_tracking *tracking;
    const pxi_corner *corners;
    pxi_motion *motions;
    int64_t count, per_job;
} track_task;

static pxh_status track_some(void *argument, int64_t job, const pxi_worker *worker)
{
    const track_task *task = argument;
    const int64_t first = job * task->per_job;
    char *workspace = NULL;
    PXI_TAKE(workspace, worker->scratch, task->kernels->workspace_bytes(task->tracking));
    task->kernels->track(task->tracking, task->corners + first,
                         pxi_min(task->per_job, task->count - first), workspace,
                         task->motions + first);
    return PXH_OK;
}

static pxh_status track(pxh_context *context, const pxi_tracking *tracking,
                        const pxi_corner *corners, size_t count, pxi_motion *motions)
{
    const double products = pxi_patch_products(tracking) + 1e5;
    track_task task = {
        PXI_KERNELS(context->isa, track),          tracking, corners, motions, (int64_t)count,
        (int64_t)(PRODUCTS_PER_JOB / products) + 1};
    if (pxi_tracks_abreast(tracking, count)) {
        task.kernels = PXI_KERNELS(context->isa, abreast);
        task.per_job = pxi_round_up(task.per_job, PXI_PATCHES_ABREAST);
    }
    return pxi_parallel(context, pxi_divide_up(task.count, task.per_job),
                        (double)count * products * NANOSECONDS_PER_PRODUCT, track_some, &task);
}

const pxi_motion_backend pxi_cpu_motion = {track};
