/* The GPU's operations for the search for copies. */
#include "copies/backend.h"
#include "cuda/copies/kernels/cell_reads.h"
#include "cuda/copies/kernels/ink.h"
#include "cuda/runtime/runtime.h"

extern pxi_cuda_module pxi_cuda_module_ink, pxi_cuda_module_cell_reads;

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

static pxh_status read_cells(pxh_context *context, const pxh_image *image,
                             const pxi_cell_reading *readings, size_t count, int64_t stride,
                             float *cells)
{
    const pxi_mark mark = pxi_arena_mark(&context->cuda->scratch);
    pxi_read_arguments job = {.stride = stride};
    pxi_cell_reading *resident = NULL;
    PXI_TRY(pxi_cuda_input(context, image, "the image", &job.image));
    PXI_TAKE(resident, &context->cuda->scratch, count);
    PXI_TAKE(job.cells, &context->cuda->scratch, (int64_t)count * stride);
    PXI_TRY(pxi_cuda_upload(context, readings, resident, count * sizeof *readings));
    job.readings = resident;
    const pxi_cuda_grid grid = {.blocks = (int64_t)count, .threads = PXI_READ_THREADS};
    PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_cell_reads, "read_cells", grid, &job));
    PXI_TRY(pxi_cuda_download(context, job.cells, cells, count * (size_t)stride * sizeof *cells));
    pxi_arena_release(mark);
    return PXH_OK;
}

const pxi_copies_backend pxi_cuda_copies = {ink_distances, NULL, read_cells};
