/* Each pixel's distance from a glyph's ink, by a thread a pixel. */
#include "cuda/copies/kernels/ink.h"
#include "cuda/runtime/kernels/device.cuh"

PXI_KERNEL(ink_distances, pxi_ink_arguments, job, PXI_INK_THREADS)
{
    const int64_t index = (int64_t)blockIdx.x * PXI_INK_THREADS + threadIdx.x;
    const int64_t x = index % job.image.width, y = index / job.image.width;
    if (y < job.image.height)
        *(uint8_t *)pxi_pixel_at(&job.distances, x, y) =
            PXI_FOR_PIXEL_TYPE(job.image.type, pxi_ink_distance_at, &job.image, &job.ink, x, y);
}
