/* The arguments of moments.cu. */
#pragma once

#include "cuda/dense/kernels/dense.h"

enum { PXI_MOMENTS_THREADS = 256 };

/* Laid out as pxi_candidate. */
typedef struct pxi_minimum {
    double similarity, difference;
    int32_t x, y;
} pxi_minimum;

typedef struct pxi_minima_arguments {
    pxh_image map;
    pxh_rect wanted;
    pxh_range distances;
    pxi_minimum *minima; /* with room for every wanted position */
    uint32_t *count;

    pxh_image image;
    pxi_gpu_pattern pattern;
    uint32_t measured; /* how many of the minima get their difference */
    bool by_blocks;    /* else a warp takes each */
} pxi_minima_arguments;
