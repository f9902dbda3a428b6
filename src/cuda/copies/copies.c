/* The GPU's operations for the search for copies. */
#include "copies/backend.h"
#include "cuda/copies/kernels/ink.h"
#include "cuda/runtime/runtime.h"

extern pxi_cuda_module pxi_cuda_module_ink;

static pxh_status ink_distances(pxh_context *context, const pxh_image *image, const pxi_ink *ink,
                                pxh_image *distances)
{
    pxi_ink_arguments job = {.ink = *ink};
    PXI_TRY(pxi_cuda_input(context, image, "the image", &job.image));
    PXI_TRY(pxi_cuda_scratch_image(context, image->width, image->height, 1, PXH_UINT8, distances));
    job.distances = *distances;
    const pxi_cuda_grid grid = {.blocks =
                                    pxi_divide_up(image->width * image->height, PXI_INK_THREADS),
                                .threads = PXI_INK_THREADS};
    return pxi_cuda_launch(context, &pxi_cuda_module_ink, "ink_distances", grid, &job);
}

const pxi_copies_backend pxi_cuda_copies = {ink_distances, NULL};
