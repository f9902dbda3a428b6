/* Summing an image into cells, band by band, so that each side is made from the last in the cache.
 */
#include "cpu/prune/pyramid.h"

#include "core/image.h"
#include "core/pool.h"
#include "cpu/prune/kernels/cells.h"

/* The pixel rows from BAND_HEIGHT * n - 1 hold whole cells of every side. */
enum { BAND_HEIGHT = 2 * PXI_MAX_CELL_SIDE, PLANE_PADDING = 32 };

typedef struct build_task {
    const pxi_pyramid *pyramid;
    const pxi_cells_kernels *kernels;
    int first, end; /* the planes to build */
} build_task;

pxh_status pxi_start_pyramid(pxh_context *context, const pxh_image *packed, pxi_pyramid *pyramid)
{
    pyramid->image = *packed;
    for (int i = 0; i < PXI_MAX_LEVELS; i++) {
        const int64_t side = 2 << i;
        pxi_cell_plane *plane = &pyramid->planes[i];
        *plane = (pxi_cell_plane){.columns = pxi_max(0, (packed->width - side + 1) / side),
                                  .rows = pxi_max(0, (packed->height - side + 1) / side)};
        /* An odd number of cache lines, so that a window's rows fall in different sets. */
        plane->pitch = pxi_round_up(plane->columns + PLANE_PADDING / 2, 32) + 16;
        PXI_TAKE(plane->cells, &context->scratch, plane->rows * plane->pitch);
    }
    return PXH_OK;
}

static void build_row(const build_task *task, int index, int64_t y, float *work)
{
    const pxi_cell_plane *plane = &task->pyramid->planes[index];
    const int64_t side = 2 << index;
    float *cells = plane->cells + y * plane->pitch;
    if (index == task->first) {
        const pxh_image pixels =
            pxi_crop(&task->pyramid->image,
                     pxi_rect(side - 1, (y + 1) * side - 1, plane->columns * side, side));
        task->kernels->sum_pixels(&pixels, side, plane->columns, work, cells);
    } else {
        const float *upper = plane[-1].cells + (2 * y + 1) * plane[-1].pitch + 1;
        task->kernels->sum_cells(upper, upper + plane[-1].pitch, plane->columns, cells);
    }
    memset(cells + plane->columns, 0, sizeof *cells * PLANE_PADDING);
}

static pxh_status build_band(void *argument, int64_t band, const pxi_worker *worker)
{
    const build_task *task = argument;
    const pxh_image *image = &task->pyramid->image;
    const int64_t samples = image->width * pxi_sample_step(image);
    float *work = NULL;
    PXI_TAKE(work, worker->scratch, samples + PXI_ROW_PADDING);
    for (int index = task->first; index < task->end; index++) {
        const pxi_cell_plane *plane = &task->pyramid->planes[index];
        const int64_t rows = BAND_HEIGHT >> (index + 1),
                      end = pxi_min((band + 1) * rows - 1, plane->rows);
        for (int64_t y = pxi_max(0, band * rows - 1); y < end && plane->columns > 0; y++)
            build_row(task, index, y, work);
    }
    return PXH_OK;
}

double pxi_pyramid_cost(const pxi_costs *costs, const pxi_pyramid *pyramid, int32_t finest)
{
    const pxi_cell_plane *plane = pxi_plane_of(pyramid, finest);
    const pxh_image *image = &pyramid->image;
    if (plane->is_built)
        return 0;
    return costs->pyramid_byte * (double)(image->width * image->pixel_stride * image->height) +
           costs->pyramid_cell * (double)(plane->columns * plane->rows);
}

pxh_image pxi_cells_of(const pxi_pyramid *pyramid, int32_t side)
{
    if (side == 1)
        return pyramid->image;
    const pxi_cell_plane *plane = pxi_plane_of(pyramid, side);
    pxh_image cells = pxh_image_view(plane->cells, plane->columns, plane->rows, 1, PXH_FLOAT32);
    cells.row_stride = plane->pitch * (int64_t)sizeof *plane->cells;
    return cells;
}

pxh_status pxi_build_pyramid(pxh_context *context, pxi_pyramid *pyramid, int32_t finest)
{
    build_task task = {pyramid, PXI_KERNELS(context->isa, cells), pxi_plane_index(finest), 0};
    const double cost = pxi_pyramid_cost(pxi_costs_of(context->isa), pyramid, finest);
    for (task.end = task.first; task.end < PXI_MAX_LEVELS && !pyramid->planes[task.end].is_built;
         task.end++)
        pyramid->planes[task.end].is_built = true;
    if (task.end == task.first)
        return PXH_OK;
    return pxi_parallel(context, pyramid->image.height / BAND_HEIGHT + 1, cost, build_band, &task);
}
