/* Copying a cache-sized tile from one layout to another. */
#pragma once

#include "core/isa.h"
#include "primitives/loop.h"

typedef struct pxi_rearrange_kernels {
    /* Copies the second operand to the first, over the first two axes. They do not overlap. */
    void (*copy)(const pxi_loop *loop);
} pxi_rearrange_kernels;

PXI_DECLARE_KERNELS(rearrange);
