/* The dense engine's loops that have no counterpart for pictures. */
#pragma once

#include "core/isa.h"

enum { PXI_LINES_AT_ONCE = 8 };

/* Sums come in rows `pitch` apart: of u^2, of u and, if it screens, of the unusable voxels. */
typedef struct pxi_voxel_slider {
    pxh_type type;
    int64_t width;
    int64_t pitch, running_pitch; /* at least the width, rounded up to 8 */
    double scale, pivot, clip;    /* as in volume/pass.h */
    bool screens;                 /* if not, every voxel is usable */
} pxi_voxel_slider;

typedef struct pxi_voxels_kernels {
    /* A row of voxels enters `columns` and another, unless it is NULL, leaves. Then `running` gains
     * `columns` and loses `dropped`. Up to 7 sums past the width are meaningless. */
    void (*slide)(const pxi_voxel_slider *slider, const char *entering, const char *leaving,
                  double *columns, const double *dropped, double *running);

    /* Between PXI_LINES_AT_ONCE neighbouring points in each of `count` slices, and as many lines of
     * `count` points. A point is one of the FFT in double, and pitches are in points. */
    void (*gather_lines)(const double *slices, int64_t slice_pitch, int64_t count, double *lines,
                         int64_t line_pitch);
    void (*scatter_lines)(const double *lines, int64_t line_pitch, int64_t count, double *slices,
                          int64_t slice_pitch);
} pxi_voxels_kernels;

PXI_DECLARE_KERNELS(voxels);
