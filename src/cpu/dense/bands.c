#include "cpu/dense/bands.h"

typedef struct task {
    pxi_dense dense;
    const pxh_rect *areas;
    pxi_dense_job job;
    void *argument;
} task;

static pxh_status run_job(void *argument, int64_t index, const pxi_worker *worker)
{
    const task *work = argument;
    return work->job(work->argument, &work->dense, work->areas[index], worker);
}

static pxh_status share_tile(pxh_context *context, task work, pxh_rect positions)
{
    const pxi_plan *plan = &work.dense.plan;
    const int64_t count = pxi_min(plan->bands, positions.height);
    pxh_rect *bands = NULL;
    PXI_TAKE(bands, &context->scratch, count);
    for (int64_t i = 0; i < count; i++) {
        const int64_t top = positions.height * i / count, end = positions.height * (i + 1) / count;
        bands[i] = pxi_rect(positions.x, positions.y + top, positions.width, end - top);
    }
    pxi_tile tile;
    PXI_TRY(
        pxi_open_shared_tile(context, &work.dense, pxi_with_border(&work.dense, positions), &tile));
    work.dense.shared = &tile;
    work.areas = bands;
    return pxi_parallel(context, count, plan->tile_cost - plan->transform_cost, run_job, &work);
}

pxh_status pxi_run_dense_tiles(pxh_context *context, const pxi_dense *dense, const pxh_rect *tiles,
                               int64_t count, pxi_dense_job job, void *argument)
{
    const pxi_plan *plan = &dense->plan;
    task work = {*dense, tiles, job, argument};
    /* The plan counts on threads for its tiles, so the set-up counts towards affording them. */
    if (!plan->bands)
        return pxi_run_tiles(context, plan, count,
                             plan->setup_cost + (double)count * plan->tile_cost, run_job, &work);
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    for (int64_t i = 0; i < count; i++, pxi_arena_release(mark))
        PXI_TRY(share_tile(context, work, tiles[i]));
    return PXH_OK;
}
