/* The candidates of the moments method. */
#include "cuda/dense/kernels/exact.cuh"
#include "cuda/primitives/kernels/moments.h"
#include "cuda/primitives/kernels/values.cuh"
#include "primitives/window_sums.h"

PXI_KERNEL(list_minima, pxi_minima_arguments, job, PXI_MOMENTS_THREADS)
{
    int64_t y = pxi_global_thread();
    const int64_t x = job.wanted.x + pxi_split_off(y, job.wanted.width);
    y += job.wanted.y;
    pxi_await_previous_kernel();
    if (y < job.wanted.y + job.wanted.height && pxi_is_minimum(&job.map, x, y, job.distances))
        job.minima[atomicAdd(job.count, 1U)] = {-*(const double *)pxi_pixel_at(&job.map, x, y), 0,
                                                (int32_t)x, (int32_t)y};
}

PXI_KERNEL(measure_differences, pxi_minima_arguments, job, PXI_MOMENTS_THREADS)
{
    const int64_t index = job.by_blocks ? blockIdx.x : pxi_global_thread() / 32;
    pxi_await_previous_kernel();
    if (index >= job.measured)
        return;
    pxi_minimum &at = job.minima[index];
    const pxi_score score = job.by_blocks ? pxi_score_by_block(job.image, job.pattern, at.x, at.y)
                                          : pxi_score_by_warp(job.image, job.pattern, at.x, at.y);
    if ((job.by_blocks ? threadIdx.x : pxi_lane()) == 0)
        at.difference = score.difference;
}
