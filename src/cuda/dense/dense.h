/* Score maps on the card. The image comes from pxi_gpu_pixels, and the map has contiguous rows and
 * at most PXI_GPU_PIECE_POSITIONS. */
#pragma once

#include "cuda/dense/plan.h"

enum { PXI_GPU_PIECE_POSITIONS = 1 << 25 };

extern pxi_cuda_module pxi_cuda_module_fused;

/* A view of the image that the kernels read well: itself if it is one, else a copy in scratch. */
pxh_status pxi_gpu_pixels(pxh_context *context, const pxh_image *image, pxh_image *resident);

/* Releases the scratch that it takes. A search gives its `needs`, and a plain map NULL. */
pxh_status pxi_gpu_map(pxh_context *context, const pxi_gpu_plan *plan, const pxh_image *image,
                       const pxh_template *templ, const pxh_image *map,
                       const pxi_search_needs *needs);

/* ---- Between the engines ---- */

/* Sets `strips`, in scratch, where they pay. */
pxh_status pxi_take_strips(pxh_context *context, pxi_finish_arguments *task);
pxh_status pxi_finish_map(pxh_context *context, pxi_finish_arguments *task);

/* Launches a kernel of rescore.cu. */
pxh_status pxi_rescore_map(pxh_context *context, const char *kernel,
                           const pxi_rescore_arguments *task);

PXI_INLINE int64_t pxi_run_count(const pxh_image *map)
{
    return pxi_divide_up(map->width, 32) * map->height;
}

/* `finish` comes with its image, map, pattern and sums_boxes. */
pxh_status pxi_fourier_map(pxh_context *context, const pxi_gpu_plan *plan,
                           const pxh_template *templ, pxi_finish_arguments *finish);
