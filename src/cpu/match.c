/* The matcher on the CPU. */
#include "core/image.h"
#include "cpu/dense/dense.h"
#include "cpu/exact/confirm.h"
#include "cpu/prune/stages.h"

typedef struct map_task {
    pxi_dense dense;
    pxh_rect positions;
    const pxh_image *map;
} map_task;

static pxh_status map_tile(void *argument, int64_t tile, const pxi_worker *worker)
{
    const map_task *task = argument;
    const pxh_rect positions = pxi_tile_positions(&task->dense.plan, task->positions, tile);
    const pxh_image scores = pxi_crop(task->map, positions);
    if (pxi_rows_are_contiguous(&scores) && pxi_image_is_aligned(&scores))
        return pxi_score_tile(&task->dense, positions, &scores, worker);

    pxh_image staged = pxh_image_view(NULL, scores.width, scores.height, 1, scores.type);
    staged.data = pxi_arena_take(worker->scratch, (size_t)(staged.height * staged.row_stride));
    if (!staged.data)
        return PXH_ERROR_MEMORY;
    PXI_TRY(pxi_score_tile(&task->dense, positions, &staged, worker));
    pxi_copy_pixels(&staged, &scores);
    return PXH_OK;
}

static pxh_status score_map(pxh_context *context, const pxh_image *image, const pxh_template *templ,
                            const pxh_image *map)
{
    pxh_image packed;
    pxi_exact exact;
    map_task task = {.positions = pxi_positions(image, templ), .map = map};
    const pxi_plan plan = pxi_plan_dense(context, templ, task.positions, 0, PXI_ANY_TILE_SIDE);
    PXI_TRY(pxi_pack_image(context, image, &packed));
    PXI_TRY(pxi_prepare_exact(context, &packed, templ, &exact));
    PXI_TRY(pxi_prepare_dense(context, &exact, &plan, &task.dense));
    return pxi_run_tiles(context, &plan, plan.columns * plan.rows, pxi_plan_cost(&plan), map_tile,
                         &task);
}

static pxh_status search(pxh_context *context, const pxh_image *image, pxi_search *searches,
                         size_t count)
{
    pxh_image packed;
    pxi_pyramid pyramid;
    PXI_TRY(pxi_pack_image(context, image, &packed));
    PXI_TRY(pxi_start_pyramid(context, &packed, &pyramid));
    return pxi_run_stages(context, &pyramid, searches, count);
}

const pxi_match_backend pxi_cpu_match = {score_map, search, 9 << 20, pxi_confirm_deferred};
