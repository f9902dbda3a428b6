/* Sums over a whole pattern. Their bits do not depend on the instruction set. */
#pragma once

#include "match/template.h"

typedef struct pxi_integer_totals {
    int64_t sum[PXH_MAX_CHANNELS], squares, peak;
} pxi_integer_totals;

typedef struct pxi_float_totals {
    double sum, squares;
} pxi_float_totals;

typedef struct pxi_totals_kernels {
    pxi_integer_totals (*of_integers)(const pxh_image *unpadded);
    double (*peak_of_floats)(const pxh_image *unpadded); /* NaN if a sample is */
    /* Sums t * scale - pivot, and its square, under the mask. */
    pxi_float_totals (*of_floats)(const pxi_pattern *pattern, int plane, double pivot);
} pxi_totals_kernels;

PXI_DECLARE_KERNELS(totals);
