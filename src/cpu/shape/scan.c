/* A job takes one region of positions through a run of the top level's groups, depth first. The
 * planes under a region stay in the cache, and a group's taps serve all of its blocks. */
#include "cpu/shape/scan.h"

#include <stdatomic.h>

#include "core/pool.h"
#include "cpu/shape/kernels/shape.h"

enum { LEAST_REGION_SIDE = 256, GROUPS_PER_JOB = 16 };

#define NANOSECONDS_PER_CELL 1.0

typedef struct worker_findings {
    pxi_shape_peaks peaks __attribute__((aligned(PXI_ALIGNMENT)));
    int64_t blocks; /* of level 0 */
} worker_findings;

typedef struct scan_task {
    const pxi_shape_kernels *kernels;
    const pxi_shape_scan *scan;
    int32_t side, columns; /* of regions */
    int32_t groups, runs;
    worker_findings *findings;
    _Atomic size_t *peak_count; /* of all workers */
} scan_task;

typedef struct descent {
    const scan_task *task;
    const pxi_worker *worker;
    pxi_shape_block *lists[PXI_SHAPE_LEVELS];
} descent;

static pxh_status count_pose(const descent *state, pxi_grid_pose pose, int32_t blocks)
{
    const scan_task *task = state->task;
    worker_findings *found = &task->findings[state->worker->index];
    PXI_TRY(pxi_reserve_peaks(&found->peaks, (size_t)blocks * PXI_TILE * task->kernels->block_rows /
                                                 (PXI_PEAK_SIDE * PXI_PEAK_SIDE)));
    const size_t peaks = (size_t)task->kernels->count(task->scan, pose, state->lists[0], blocks,
                                                      found->peaks.items + found->peaks.count);
    found->peaks.count += peaks;
    found->blocks += blocks;
    return PXH_OK;
}

static pxh_status descend(const descent *state, int level, pxi_grid_pose group, int32_t blocks)
{
    if (level == 0)
        return count_pose(state, group, blocks);
    if (level >= 3)
        PXI_TRY(pxi_check_in(state->worker));
    const pxi_shape_scan *scan = state->task->scan;
    blocks = state->task->kernels->bound(scan, level, group, state->lists[level], blocks,
                                         state->lists[level - 1]);
    const int32_t children = blocks ? pxi_child_count(&scan->model, level, group) : 0;
    for (int32_t i = 0; i < children; i++)
        PXI_TRY(descend(state, level - 1, pxi_child_at(&scan->model, level, group, i), blocks));
    return PXH_OK;
}

/* Lists the top level's blocks in a region, and returns their number. */
static int32_t list_region(const scan_task *task, int32_t region, pxi_shape_block *blocks)
{
    const pxi_shape_scan *scan = task->scan;
    const int32_t top = scan->pyramid.top, rows = task->kernels->block_rows;
    const int32_t x = region % task->columns * task->side, y = region / task->columns * task->side;
    const int32_t right = (int32_t)pxi_min(x + task->side, scan->width);
    const int32_t bottom = (int32_t)pxi_min(y + task->side, scan->height);
    int32_t count = 0;
    for (int32_t i = (x >> top) / PXI_TILE; i < pxi_blocks_along(right, top, PXI_TILE); i++)
        for (int32_t j = (y >> top) / rows; j < pxi_blocks_along(bottom, top, rows); j++)
            blocks[count++] = (pxi_shape_block){i, j};
    return count;
}

static pxh_status scan_region(void *argument, int64_t job, const pxi_worker *worker)
{
    const scan_task *task = argument;
    const int top = task->scan->pyramid.top;
    descent state = {task, worker, {NULL}};
    for (int level = 0; level <= top; level++) {
        const int32_t cells = task->side >> level;
        PXI_TAKE(state.lists[level], worker->scratch,
                 cells / PXI_TILE * cells / task->kernels->block_rows + 1);
    }
    const int32_t blocks = list_region(task, (int32_t)(job / task->runs), state.lists[top]);
    const int32_t first = (int32_t)(job % task->runs) * GROUPS_PER_JOB;
    const pxi_shape_peaks *peaks = &task->findings[worker->index].peaks;
    const size_t known = peaks->count;
    for (int32_t i = first; i < pxi_min(first + GROUPS_PER_JOB, task->groups); i++)
        PXI_TRY(descend(&state, top, pxi_group_at(&task->scan->model, top, i), blocks));
    const size_t added = peaks->count - known;
    return added ? pxi_check_peak_count(atomic_fetch_add(task->peak_count, added) + added) : PXH_OK;
}

pxh_status pxi_cpu_scan_shape(pxh_context *context, const pxh_template *templ,
                              const pxi_shape_scan *scan, pxi_shape_peaks *peaks, int64_t *counted)
{
    (void)templ;
    const int top = scan->pyramid.top;
    _Atomic size_t peak_count = 0;
    scan_task task = {.kernels = PXI_KERNELS(context->isa, shape),
                      .scan = scan,
                      .side = (int32_t)pxi_max(PXI_TILE << top, LEAST_REGION_SIDE),
                      .groups = pxi_group_count(&scan->model, top),
                      .peak_count = &peak_count};
    task.columns = (int32_t)pxi_divide_up(scan->width, task.side);
    task.runs = (int32_t)pxi_divide_up(task.groups, GROUPS_PER_JOB);
    PXI_TAKE(task.findings, &context->scratch, context->threads);
    memset(task.findings, 0, sizeof *task.findings * (size_t)context->threads);
    const double cells = (double)(scan->width >> top) * (scan->height >> top) * task.groups;
    pxh_status status =
        pxi_parallel(context, task.columns * pxi_divide_up(scan->height, task.side) * task.runs,
                     cells * NANOSECONDS_PER_CELL, scan_region, &task);
    if (status == PXH_OK)
        status = pxi_reserve_peaks(peaks, peak_count);
    for (int i = 0; i < context->threads; i++) {
        const pxi_shape_peaks *found = &task.findings[i].peaks;
        if (status == PXH_OK && found->count > 0) {
            memcpy(peaks->items + peaks->count, found->items, found->count * sizeof *found->items);
            peaks->count += found->count;
        }
        *counted += task.findings[i].blocks * PXI_TILE * task.kernels->block_rows;
        pxi_free(found->items);
    }
    return status;
}
