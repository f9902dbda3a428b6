/* The GPU's array operations; primitives/primitives.h has their contracts. */
#pragma once

#include "cuda/runtime.h"
#include "primitives/primitives.h"

/* The views of these are on the card, with aligned elements. */
pxh_status pxi_cuda_tables(pxh_context *context, const pxh_image *image, const pxh_image *tables,
                           int count, bool must_check_total);
pxh_status pxi_cuda_row_scan(pxh_context *context, const pxh_image *image, const pxh_image *sums);
pxh_status pxi_cuda_phasor_scan(pxh_context *context, const pxh_image *phase, double start_real,
                                double start_imaginary, const pxh_image *phasors);
pxh_status pxi_cuda_block_reduce(pxh_context *context, const pxh_image *image, int64_t block_width,
                                 int64_t block_height, pxh_reduction reduction,
                                 const pxh_image *blocks);
pxh_status pxi_cuda_windows(pxh_context *context, const pxh_image *image, const pxi_window *window,
                            const pxi_target *target, const pxh_image *output);
pxh_status pxi_cuda_flip(pxh_context *context, const pxh_image *image, pxh_flip_axes axes);
pxh_status pxi_cuda_add(pxh_context *context, const pxh_image *a, const pxh_image *b,
                        const pxh_image *sum);

/* Its views may be anywhere. */
pxh_status pxi_cuda_matmul(pxh_context *context, const pxh_image *a, const pxh_image *b,
                           const pxh_image *product);

/* For kernels that begin with pxi_await_previous_kernel. */
PXI_INLINE pxi_cuda_grid pxi_grid_of(int64_t threads, int64_t threads_per_block)
{
    return (pxi_cuda_grid){.blocks = pxi_divide_up(threads, threads_per_block),
                           .threads = threads_per_block,
                           .may_start_early = true};
}

/* About as many as it takes to keep the card's memory busy. */
PXI_INLINE int64_t pxi_enough_threads(const pxh_context *context)
{
    return 768 * (int64_t)context->cuda->card.multiprocessors;
}

/* The least number of bits that counts to `value`, but at most `most`. */
PXI_INLINE int pxi_bits_to_hold(int64_t value, int most)
{
    int bits = 0;
    while (bits < most && INT64_C(1) << bits < value)
        bits++;
    return bits;
}
