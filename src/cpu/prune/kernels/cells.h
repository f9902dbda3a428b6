/* Shrinking an image into cell sums. */
#pragma once

#include "cpu/exact/kernels/samples.h"

typedef struct pxi_cells_kernels {
    /* One row of `count` cells from the packed image's top left corner. `side` is a power of two.
     * `work` holds a float for each sample under them, and PXI_ROW_PADDING more. It writes up to a
     * vector beyond the cells. */
    void (*sum_pixels)(const pxh_image *packed, int64_t side, int64_t count, float *work,
                       float *cells);

    /* Each pixel's sum over its channels, in row y. `sums` is as large as `work`. */
    void (*sum_channels)(const pxh_image *packed, int64_t y, float *sums);

    /* One row of cells of twice the side, from two rows. */
    void (*sum_cells)(const float *upper, const float *lower, int64_t count, float *cells);
} pxi_cells_kernels;

PXI_DECLARE_KERNELS(cells);
