/* The matcher on the CPU. */
#include "core/image.h"
#include "cpu/dense/bands.h"
#include "cpu/dense/dense.h"
#include "cpu/exact/confirm.h"
#include "cpu/prune/stages.h"

static pxh_status map_tile(void *map, const pxi_dense *dense, pxh_rect positions,
                           const pxi_worker *worker)
{
    const pxh_image scores = pxi_crop(map, positions);
    if (pxi_rows_are_contiguous(&scores) && pxi_image_is_aligned(&scores))
        return pxi_score_tile(dense, positions, &scores, worker);

    pxh_image staged = pxh_image_view(NULL, scores.width, scores.height, 1, scores.type);
    staged.data = pxi_arena_take(worker->scratch, (size_t)(staged.height * staged.row_stride));
    if (!staged.data)
        return PXH_ERROR_MEMORY;
    PXI_TRY(pxi_score_tile(dense, positions, &staged, worker));
    pxi_copy_pixels(&staged, &scores);
    return PXH_OK;
}

static pxh_status score_map(pxh_context *context, const pxh_image *image, const pxh_template *templ,
                            const pxh_image *map)
{
    const pxh_rect positions = pxi_positions(image, templ);
    const pxi_plan plan = pxi_plan_dense(context, templ, positions, 0, PXI_ANY_TILE_SIDE);
    pxh_image packed, scores = *map;
    pxi_exact exact;
    pxi_dense dense;
    pxh_rect *tiles = NULL;
    PXI_TAKE(tiles, &context->scratch, plan.columns * plan.rows);
    for (int64_t i = 0; i < plan.columns * plan.rows; i++)
        tiles[i] = pxi_tile_positions(&plan, positions, i);
    PXI_TRY(pxi_pack_image(context, image, &packed));
    PXI_TRY(pxi_prepare_exact(context, &packed, templ, &exact));
    PXI_TRY(pxi_prepare_dense(context, &exact, &plan, &dense));
    return pxi_run_dense_tiles(context, &dense, tiles, plan.columns * plan.rows, map_tile, &scores);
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
