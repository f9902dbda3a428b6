/* The operations of shape matching, spread over the pool. */
#include "core/pool.h"
#include "cpu/shape/kernels/edges.h"
#include "cpu/shape/kernels/shape.h"
#include "cpu/shape/scan.h"

#define NANOSECONDS_PER_EDGE_PIXEL 1.0
#define NANOSECONDS_PER_WORD 0.3
#define NANOSECONDS_PER_POINT 30.0

typedef struct edge_task {
    const pxi_edge_kernels *kernels;
    const pxi_edge_job *job;
} edge_task;

static pxh_status find_in_band(void *argument, int64_t band, const pxi_worker *worker)
{
    const edge_task *task = argument;
    char *workspace = NULL;
    PXI_TAKE(workspace, worker->scratch, task->kernels->workspace_bytes);
    for (int32_t x = 0; x < task->job->map.columns; x += PXI_SPAN_TILES * PXI_TILE)
        task->kernels->find_in_span(task->job, x, (int32_t)band * PXI_TILE, workspace);
    return PXH_OK;
}

static pxh_status find_edges(pxh_context *context, const pxi_edge_job *job)
{
    const pxi_edge_map *map = &job->map;
    edge_task task = {PXI_KERNELS(context->isa, edge), job};
    if (job->set.count > 0)
        memset(job->marks.words, 0, pxi_plane_bytes(&job->marks) * job->set.count);
    return pxi_parallel(context, map->rows / PXI_TILE,
                        NANOSECONDS_PER_EDGE_PIXEL * map->columns * map->rows * map->channels,
                        find_in_band, &task);
}

typedef struct plane_task {
    void (*kernel)(const pxi_plane_pyramid *pyramid, int32_t plane);
    const pxi_plane_pyramid *pyramid;
} plane_task;

static pxh_status fill_plane(void *argument, int64_t plane, const pxi_worker *worker)
{
    (void)worker;
    const plane_task *task = argument;
    task->kernel(task->pyramid, (int32_t)plane);
    return PXH_OK;
}

static pxh_status spread(pxh_context *context, const pxi_plane_pyramid *pyramid)
{
    const pxi_edge_kernels *kernels = PXI_KERNELS(context->isa, edge);
    const int32_t count = pyramid->set.count;
    const double cost =
        NANOSECONDS_PER_WORD * count * pyramid->levels->strips * pyramid->levels->rows;
    plane_task spreading = {kernels->spread, pyramid}, uniting = {kernels->unite, pyramid};
    PXI_TRY(pxi_parallel(context, count, cost, fill_plane, &spreading));
    return pxi_parallel(context, count, cost / 4, fill_plane, &uniting);
}

typedef struct fit_task {
    const pxi_shape_kernels *kernels;
    const pxi_shape_model *model;
    const pxi_edge_map *map;
    pxi_shape_fit *fits;
} fit_task;

static pxh_status fit_one(void *argument, int64_t job, const pxi_worker *worker)
{
    (void)worker;
    const fit_task *task = argument;
    task->kernels->fit(task->model, task->map, &task->fits[job]);
    return PXH_OK;
}

static pxh_status fit(pxh_context *context, const pxh_template *templ, const pxi_shape_model *model,
                      const pxi_edge_map *map, pxi_shape_fit *fits, size_t count)
{
    (void)templ;
    fit_task task = {PXI_KERNELS(context->isa, shape), model, map, fits};
    const double points = (double)count * (model->point_count + PXI_PROBES) * map->channels;
    return pxi_parallel(context, (int64_t)count, points * NANOSECONDS_PER_POINT, fit_one, &task);
}

const pxi_shape_backend pxi_cpu_shape = {find_edges, spread, pxi_cpu_scan_shape, fit};
