/* Reading a tile of any real type and layout as the type that it is summed in. */
#pragma once

#include "core/isa.h"

typedef struct pxi_widen_kernels {
    /* `values` has no padding. `type` is float64, or for integers also uint32 or int64. */
    void (*widen)(const pxh_image *tile, pxh_type type, void *values);
} pxi_widen_kernels;

PXI_DECLARE_KERNELS(widen);
