/* The arguments of the kernels for volumes. */
#pragma once

#include "volume/pass.h"
#include "volume/peaks.h"

enum {
    PXI_VOLUME_THREADS = 256,
    PXI_STAGED_POINTS = 16, /* by each thread of stage_voxels */
    PXI_SUMMED_SLICES = 16, /* by each thread of sum_along_z */
};

/* The template on the card, unpadded. */
typedef struct pxi_gpu_volume_template {
    pxi_scoring scoring;
    pxi_voxels voxels;
    const uint8_t *mask; /* or NULL */
    int32_t first_voxel; /* under the mask */
} pxi_gpu_volume_template;

/* Complex slices of `width` by `height` points. Column x + shift is the imaginary part of x. */
typedef struct pxi_gpu_volume_grid {
    double *values;
    int32_t width, height, slices, shift;
} pxi_gpu_volume_grid;

typedef struct pxi_stage_voxels_arguments {
    pxi_voxels voxels;
    pxi_gpu_volume_grid grid;
    pxi_volume_sum sum;
    double scale, pivot, clip;
    pxi_volume_totals *totals; /* or NULL */
    double factor;             /* of u, by which the template undoes the transforms' gain */
    const uint8_t *mask; /* the template's own, which is staged itself for any sum but the cross */
} pxi_stage_voxels_arguments;

typedef struct pxi_sum_along_z_arguments {
    pxi_gpu_volume_grid from, weights, to;
} pxi_sum_along_z_arguments;

/* Sums of u^2, of u and of the unusable voxels, one unpadded plane after another. */
typedef struct pxi_sliding_sums {
    void *values;
    int64_t size[PXI_AXES];
    bool is_narrow; /* int32, which holds the sums of bytes; else double */
} pxi_sliding_sums;

typedef struct pxi_volume_pass_arguments {
    pxi_gpu_volume_template templ;
    pxi_volume_task task; /* its windows are on the card */
    pxi_volume_pass pass;
    pxi_gpu_volume_grid grids[PXI_VOLUME_SUMS];
    pxi_sliding_sums along_z, along_y; /* without a mask */
    pxi_pending *pending;
} pxi_volume_pass_arguments;

typedef struct pxi_score_voxels_arguments {
    pxi_gpu_volume_template templ;
    pxi_volume_task task;
    int32_t per_warp; /* up to 32 */
} pxi_score_voxels_arguments;

typedef struct pxi_volume_peaks_arguments {
    pxi_peak_query query;
    pxi_volume_survivor *survivors;
    uint32_t *count;
} pxi_volume_peaks_arguments;
