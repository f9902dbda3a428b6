/* Loops over corresponding elements. Each runs the first two axes of its loop. */
#pragma once

#include "cpu/isa.h"
#include "primitives/loop.h"

/* The length of an innermost run that the second operand walks backwards, or 0 if it is not one. */
PXI_INLINE int64_t pxi_mirrored_bytes(const pxi_loop *loop)
{
    const pxi_axis inner = loop->axes[0];
    return inner.stride[0] == loop->size && inner.stride[1] == -loop->size
               ? inner.length * loop->size
               : 0;
}

typedef struct pxi_elementwise_kernels {
    /* The operands are the sum and the two addends. */
    void (*add)(const pxi_loop *loop, pxh_type type);

    /* Of two operands, whose elements may have any size. */
    void (*exchange)(const pxi_loop *loop);
} pxi_elementwise_kernels;

PXI_DECLARE_KERNELS(elementwise);
