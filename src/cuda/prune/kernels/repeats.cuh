/* Dropping windows that hold the very pixels of an earlier one. They tie with it, and so cannot be
 * the best. A blank or dithered frame has millions. */
#pragma once

#include "cuda/dense/kernels/flat.cuh"
#include "cuda/prune/kernels/candidates.cuh"

/* A bit for each of the 32 rows of windows from `top`: whether their column x differs from the
 * pixels `step` before it. Pixels past the image's edges are those of no wanted window. */
template <typename Bits>
PXI_DEVICE uint32_t pxi_column_differs(const pxh_image &image, int x, int top, int height,
                                       int2 step)
{
    const int last = (int)image.width - 1, first = max(step.y - top, 0);
    const int end = min(height + 31, (int)image.height - top);
    const int64_t stride = image.row_stride;
    uint32_t differs = 0;
    for (int channel = 0; channel < image.channels; channel++) {
        const int64_t offset = channel * image.channel_stride + top * stride;
        const char *own = pxi_pixel_at(&image, min(x, last), 0) + offset;
        const char *earlier = pxi_pixel_at(&image, max(0, min(x - step.x, last)), 0) + offset;
        const auto changed = [&](int y) {
            return __ldg((const Bits *)(own + y * stride)) ^
                   __ldg((const Bits *)(earlier + (y - step.y) * stride));
        };
        pxi_in_batches<8>(first, end, 1, changed, [&](int y, Bits bits) {
            if (bits)
                differs |= pxi_bit_range(y - height + 1, y);
        });
    }
    return differs;
}

/* Which of the 32 x 32 windows from (x, y) repeat the wanted window `step` before them. A lane has
 * a column of them, as `rows`. */
PXI_DEVICE uint32_t pxi_repeats_at(const pxi_gpu_job &job, int x, int y, uint32_t rows, int2 step)
{
    const int own = x + pxi_lane(), end = own + job.pattern.width;
    const pxi_span earlier = pxi_wanted_span(job, own - step.x, y - step.y, 1, 32);
    rows &= earlier.is_empty() ? 0 : pxi_bit_range(earlier.top, earlier.bottom - 1);
    for (int start = x; __any_sync(PXI_WHOLE_WARP, rows && start < end); start += 32) {
        uint32_t differs = 0;
        pxi_with_bits(job.image.type, [&](auto zero) {
            differs = pxi_column_differs<decltype(zero)>(job.image, start + pxi_lane(), y,
                                                         job.pattern.height, step);
        });
        for (uint32_t rest = __ballot_sync(PXI_WHOLE_WARP, differs != 0); rest; rest &= rest - 1) {
            const int lane = __ffs((int)rest) - 1;
            const uint32_t there = __shfl_sync(PXI_WHOLE_WARP, differs, lane);
            rows &= start + lane >= own && start + lane < end ? ~there : ~0U;
        }
    }
    return rows;
}

/* Takes a lane's `rows` of the 32 x 32 windows from (x, y), which nearly tie, and leaves out
 * repeats. Their spacing suggests two steps to try: one along a row, and one to the next row. */
static __device__ __noinline__ uint32_t pxi_drop_repeats(const pxi_gpu_job &job, int x, int y,
                                                         uint32_t rows)
{
    const auto last_of = [](uint32_t bits) { return 31 - __clz((int)bits); };
    const auto columns_in = [&](int row) { return __ballot_sync(PXI_WHOLE_WARP, rows >> row & 1); };
    const uint32_t all = __reduce_or_sync(PXI_WHOLE_WARP, rows);
    const int row = last_of(all), row_before = last_of(all ^ 1U << row);
    const uint32_t columns = columns_in(row), before = row_before < 0 ? 0 : columns_in(row_before);
    const int column = last_of(columns), column_before = last_of(columns ^ 1U << column);
    const int2 along = make_int2(column_before < 0 ? 0 : column - column_before, 0);
    const int2 down =
        before ? make_int2(column - last_of(before), row - row_before) : make_int2(0, 0);
#pragma unroll 1
    for (int i = 0; i < 2; i++) {
        const int2 step = i == 0 ? along : down;
        if (step.x || step.y)
            rows &= ~pxi_repeats_at(job, x, y, rows, step);
    }
    return rows;
}
