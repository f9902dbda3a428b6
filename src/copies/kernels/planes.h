/* Filters and sums over the planes of raster.h, and the comparison of two planes in detail. Their
 * results have the same bits on every instruction set. */
#pragma once

#include "copies/raster.h"
#include "core/isa.h"

/* Weighted sums of a, b and their products. */
typedef struct pxi_plane_sums {
    double weight, a, b, aa, ab, bb;
} pxi_plane_sums;

/* The greatest value in a plane, and the first cell that has it. */
typedef struct pxi_worst {
    float value;
    int32_t cell;
} pxi_worst;

/* Two planes whose margins continue the template, each with the blur that it already has as a
 * variance in cells. */
typedef struct pxi_plane_pair {
    const float *templ, *window;
    float templ_blur, window_blur;
} pxi_plane_pair;

enum { PXI_ALIGN_PLANES = 12 };

typedef struct pxi_planes_kernels {
    /* Binomial filters of spacing 1, 2, 4 and so on, `passes` of them. One pass has a variance of
     * 0.5 cells, two of 2.5, and three of 10.5. `from` may be `to`. `work` is one plane. */
    void (*blur)(const pxi_raster *raster, const float *from, int passes, float *work, float *to);

    pxi_plane_sums (*sum)(const pxi_raster *raster, const float *weights, const float *a,
                          const float *b);

    /* Of the values that are not negative. */
    pxi_worst (*find_worst)(const pxi_raster *raster, const float *values);

    /* Blurs both planes alike, moves each neighbourhood of the window by up to a cell to where it
     * fits best, and writes window less template. Where two move apart, the residuals beside the
     * gap also cover what lies in it. `work` is PXI_ALIGN_PLANES planes. */
    void (*align)(const pxi_raster *raster, const pxi_plane_pair *pair, float *work,
                  float *residuals);
} pxi_planes_kernels;

PXI_DECLARE_KERNELS(planes);
