/* The arguments of pose.cu. */
#pragma once

#include "pose/detect/scan.h"
#include "pose/refine/gauss_newton.h"

enum {
    PXI_POSE_THREADS = 256,
    PXI_SCAN_SIDE = 32,                /* of the scores that a block computes */
    PXI_SCAN_TILE = PXI_SCAN_SIDE - 2, /* of those that have all their neighbours */
    PXI_CLIMB_THREADS = 64,
    PXI_MOST_SLICES = 128,
    PXI_SLICE_SAMPLES = 384,
};

typedef struct pxi_shrink_arguments {
    pxi_source from;
    pxh_image cells;
    int32_t factor;
} pxi_shrink_arguments;

/* The cells are one channel of floats. A block takes one batch on one tile. */
typedef struct pxi_detect_arguments {
    pxi_scan scan;
    const pxi_coarse_template *probes;
    const pxi_tap *taps;
    int32_t columns;
    pxi_seed *seeds;
    unsigned long long *count, *leaders, room;
} pxi_detect_arguments;

typedef struct pxi_climber {
    pxi_gauss_newton climb;
    pxi_placement at;
    int32_t slices; /* 0 once the hypothesis is done */
} pxi_climber;

/* A step is two launches: a warp sums each slice of each hypothesis's rows, then a thread climbs.
 */
typedef struct pxi_fit_arguments {
    pxi_fit fit;
    const pxi_texture *textures;
    pxi_hypothesis *hypotheses;
    pxi_climber *climbers;
    float *moments; /* [hypothesis][slice][plane][moment] */
    int32_t count, most_slices, most_planes;
    bool is_first; /* there are no moments yet */
} pxi_fit_arguments;

/* It depends on the hypothesis alone, so that its sums have one order in any batch. */
PXI_INLINE int32_t pxi_slice_count(double samples)
{
    return samples < PXI_MOST_SLICES * PXI_SLICE_SAMPLES
               ? (int32_t)(samples / PXI_SLICE_SAMPLES) + 1
               : (int32_t)PXI_MOST_SLICES;
}
