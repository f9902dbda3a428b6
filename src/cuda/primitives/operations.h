/* The GPU's array operations; primitives/primitives.h has their contracts. */
#pragma once

#include "cuda/runtime/runtime.h"
#include "primitives/primitives.h"

/* The views of these are on the card, with aligned elements. */
pxi_tables_operation pxi_cuda_tables;
pxi_row_scan_operation pxi_cuda_row_scan;
pxi_phasor_scan_operation pxi_cuda_phasor_scan;
pxi_block_reduce_operation pxi_cuda_block_reduce;
pxi_windows_operation pxi_cuda_windows;
pxi_flip_operation pxi_cuda_flip;
pxi_add_operation pxi_cuda_add;

/* Its views may be anywhere. */
pxi_matmul_operation pxi_cuda_matmul;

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
