/* The candidates of the moments method. */
#include "cuda/kernels/moments.h"
#include "cuda/kernels/values.cuh"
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

/* The window's squared difference and greatest magnitude, in the lane order of match/score.h. */
PXI_DEVICE pxi_float_sums compare(const pxi_minima_arguments &job, const pxi_minimum &at,
                                  double scale, int64_t *exact)
{
    const pxh_image &pixels = job.pixels;
    pxi_float_sums all = {};
    for (int plane = 0; plane < job.scoring.planes; plane++) {
        pxi_float_sums sums = {};
        for (int y = pxi_lane() / PXI_LANE_COLUMNS; y < pixels.height; y += PXI_LANE_ROWS) {
            const char *window = pxi_pixel_at(&job.image, at.x, at.y + y);
            const char *templ = pxi_pixel_at(&pixels, 0, y);
            for (int x = pxi_lane() % PXI_LANE_COLUMNS; x < pixels.width; x += PXI_LANE_COLUMNS) {
                const double w = pxi_sample(window, x * pixels.channels + plane, pixels.type);
                const double t = pxi_sample(templ, x * pixels.channels + plane, pixels.type);
                if (job.scoring.is_float)
                    pxi_add_float_sample(&sums, &job.scoring, plane, scale, 0, w, t);
                else
                    *exact += (uint32_t)((w - t) * (w - t));
            }
        }
        all.squared_difference += pxi_warp_sum(sums.squared_difference);
        all.peak = fmax(all.peak, sums.peak);
    }
    for (int distance = 16; distance > 0; distance /= 2)
        all.peak = fmax(all.peak, __shfl_xor_sync(PXI_WHOLE_WARP, all.peak, distance));
    return all;
}

/* A warp takes one minimum at a time. */
PXI_KERNEL(measure_differences, pxi_minima_arguments, job, PXI_MOMENTS_THREADS)
{
    pxi_await_previous_kernel();
    const int64_t warps = (int64_t)gridDim.x * PXI_MOMENTS_THREADS / 32;
    for (int64_t i = pxi_global_thread() / 32; i < *job.count; i += warps) {
        int64_t exact = 0;
        pxi_float_sums sums = compare(job, job.minima[i], job.scoring.scale, &exact);
        pxi_terms terms = {};
        terms.scale = pxi_safe_scale(job.scoring.scale, sums.peak);
        if (terms.scale != job.scoring.scale)
            sums = compare(job, job.minima[i], terms.scale, &exact);
        terms.squared_difference =
            job.scoring.is_float ? sums.squared_difference : (double)pxi_warp_sum(exact);
        if (pxi_lane() == 0)
            job.minima[i].difference = pxi_score_of_terms(&job.scoring, &terms).difference;
    }
}
