/* Making the coarse levels of a frame: the means of its cells, and their band-pass. */
#include "cuda/motion/kernels/motion.h"
#include "cuda/runtime/kernels/device.cuh"

/* The thread's pixel of a plane. Fails for the threads that are left over. */
PXI_DEVICE bool find_own_pixel(const pxh_image &plane, int64_t *x, int64_t *y)
{
    const int64_t index = (int64_t)blockIdx.x * PXI_COARSE_THREADS + threadIdx.x;
    *x = index % plane.width;
    *y = index / plane.width;
    return *y < plane.height;
}

PXI_DEVICE float cell_mean(pxh_type type, const pxi_frame &frame, int64_t left, int64_t top,
                           int factor)
{
    const pxi_source source = pxi_all_channels(frame.source);
    float sum = 0, count = 0;
    for (int y = 0; y < factor; y++)
        for (int x = 0; x < factor; x++) {
            const float sample =
                pxi_mask_keeps(&frame.mask, left + x, top + y)
                    ? pxi_drop_vast(pxi_read_typed(type, &source, left + x, top + y))
                    : NAN;
            sum += pxi_zero_missing(sample);
            count += pxi_count_present(sample);
        }
    return pxi_cell_mean(sum, count, factor);
}

PXI_KERNEL(motion_shrink, pxi_shrink_arguments, job, PXI_COARSE_THREADS)
{
    int64_t x, y;
    if (!find_own_pixel(job.cells, &x, &y))
        return;
    const pxh_rect inside =
        pxi_rect_grow(pxi_rect(0, 0, job.cells.width, job.cells.height), -PXI_BAND_REACH);
    *(float *)pxi_pixel_at(&job.cells, x, y) =
        pxi_rect_contains(inside, x, y)
            ? PXI_FOR_PIXEL_TYPE(job.frame.source.image.type, cell_mean, job.frame,
                                 (x - inside.x) * job.factor, (y - inside.y) * job.factor,
                                 job.factor)
            : NAN;
}

PXI_KERNEL(motion_band_pass, pxi_band_arguments, job, PXI_COARSE_THREADS)
{
    int64_t x, y;
    if (find_own_pixel(job.band, &x, &y))
        *(float *)pxi_pixel_at(&job.band, x, y) = pxi_band_pass(
            (const float *)pxi_pixel_at(&job.cells, x + PXI_BAND_REACH, y + PXI_BAND_REACH),
            job.cells.row_stride / (int64_t)sizeof(float));
}
