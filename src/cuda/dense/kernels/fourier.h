/* The arguments of the FFT engines' kernels: frames.cu, cufft_grids.cu and block_fft.cu. */
#pragma once

#include "cuda/dense/kernels/dense.h"

/* For cuFFT, two tiles of pixels make one complex grid. With a mask the planes of grids are those
 * of the sums; without, there is one for each plane of the image. */

enum { PXI_FOURIER_THREADS = 256, PXI_COLUMN_ROWS = 16, PXI_PRODUCT_POINTS = 4 };

typedef struct pxi_fourier_arguments {
    pxh_image image;
    pxi_gpu_pattern pattern;
    pxi_sum_planes grids;
    int32_t grid_width, grid_height, grid_count;
    int32_t tiles_across; /* of a block's transforms */
    double *spectra; /* a complex grid for each of the template's planes, and one for its mask */
    pxi_gpu_frame *frame;
    unsigned long long *histogram; /* [plane][bin]; may be NULL */
    pxi_uncertain_counts *uncertain;
    double error; /* of a score that is not uncertain */
    bool sums_boxes;
    int32_t pass;
} pxi_fourier_arguments;

/* Only floats can be unusable in the first pass, but any pixel in a later one. */
PXI_INLINE int pxi_grid_planes(const pxi_fourier_arguments *task)
{
    const int planes = task->pattern.scoring.planes;
    return task->sums_boxes
               ? planes
               : PXI_SUM_PLANES + planes + (task->pattern.scoring.is_float || task->pass > 0);
}

/* ---- Transforms that one block holds ---- */

enum {
    PXI_BLOCK_SIDE = 128, /* in pixels, two to a complex point */
    PXI_BLOCK_POINTS = PXI_BLOCK_SIDE * PXI_BLOCK_SIDE / 2,
    PXI_BLOCK_THREADS = 256,
    PXI_BLOCK_ROOTS = 96,
    PXI_BLOCK_BYTES = 16 * (PXI_BLOCK_POINTS / 8 * 9 + PXI_BLOCK_ROOTS),
};

typedef struct pxi_block_arguments {
    /* Its `grids` are plain planes of sums, and its `spectra` end with one more, for score_blocks.
     */
    pxi_fourier_arguments task;
    pxh_image map;
    double *uncertain_limit; /* that of pxi_search_needs */
    double roots[PXI_BLOCK_ROOTS]
                [2]; /* exp(i pi f), where f is the index's bits mirrored in the point */
} pxi_block_arguments;

PXI_INLINE int64_t pxi_blocks_along(int64_t positions, int64_t template_side)
{
    return pxi_divide_up(positions, PXI_BLOCK_SIDE - template_side + 1);
}
