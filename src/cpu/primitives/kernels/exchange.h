/* Swapping corresponding elements, which is how an array is flipped in place. */
#pragma once

#include "core/isa.h"
#include "primitives/loop.h"

/* The length of an innermost run that the second operand walks backwards, or 0 if it is not one. */
PXI_INLINE int64_t pxi_mirrored_bytes(const pxi_loop *loop)
{
    const pxi_axis inner = loop->axes[0];
    return inner.stride[0] == loop->size && inner.stride[1] == -loop->size
               ? inner.length * loop->size
               : 0;
}

typedef struct pxi_exchange_kernels {
    /* Over the first two axes of two operands, whose elements may have any size. */
    void (*exchange)(const pxi_loop *loop);
} pxi_exchange_kernels;

PXI_DECLARE_KERNELS(exchange);
