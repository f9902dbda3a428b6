/* Loops over corresponding elements. Each runs the first two axes of its loop. */
#pragma once

#include "cpu/isa.h"
#include "primitives/loop.h"

typedef struct pxi_elementwise_kernels {
    /* The operands are the sum and the two addends. */
    void (*add)(const pxi_loop *loop, pxh_type type);

    /* Of two operands, whose elements may have any size. */
    void (*exchange)(const pxi_loop *loop);
} pxi_elementwise_kernels;

PXI_DECLARE_KERNELS(elementwise);
