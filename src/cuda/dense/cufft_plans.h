/* cuFFT, loaded on first use. */
#pragma once

#include "cuda/runtime/runtime.h"

pxh_status pxi_load_cufft(void);

typedef struct pxi_grid_shape {
    int32_t width, height, count;
} pxi_grid_shape;

/* Transforms `count` complex grids of doubles in place, unscaled. The context keeps the plans. */
pxh_status pxi_transform_grids(pxh_context *context, pxi_grid_shape shape, double *grids,
                               bool is_inverse);
