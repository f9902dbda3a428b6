/* Adding corresponding elements. */
#pragma once

#include "core/isa.h"
#include "primitives/loop.h"

typedef struct pxi_add_kernels {
    /* Over the first two axes. The operands are the sum and the two addends. */
    void (*add)(const pxi_loop *loop, pxh_type type);
} pxi_add_kernels;

PXI_DECLARE_KERNELS(add);
