/* The arguments of the pose search's kernels. */
#pragma once

#include "pose/detect/scan.h"
#include "pose/refine/pixel_fit.h"
#include "pose/refine/point_fit.h"

enum {
    PXI_POSE_THREADS = 256,
    PXI_SCAN_SIDE = 32,                /* of the scores that a block computes */
    PXI_SCAN_TILE = PXI_SCAN_SIDE - 2, /* of those that have all their neighbours */
    PXI_POINT_FIT_THREADS = 64,
    PXI_PIXEL_FIT_THREADS = 512, /* at the most */
};

typedef struct pxi_shrink_arguments {
    pxi_source from;
    pxh_image cells;
    int32_t factor; /* 0 for 1.5 */
} pxi_shrink_arguments;

/* A list of seeds on the card. The count may pass the room. */
typedef struct pxi_seed_list {
    pxi_seed *items;
    unsigned long long *count, room;
} pxi_seed_list;

/* A block of pose_scan takes one batch on one tile. It raises the best score of each position, and
 * lists the peaks that the best scores so far leave as seeds. Once they are all in, pose_sift keeps
 * the peaks that still are. */
typedef struct pxi_detect_arguments {
    pxi_scan scan;
    const pxi_coarse_template *coarse;
    const pxi_tap *taps;
    pxh_rect rivals; /* the wanted positions and those around them */
    int32_t *best;   /* for each of those, the bits of its best score less PXI_NO_SCORE */
    int32_t columns;
    pxi_seed_list peaks, seeds;
} pxi_detect_arguments;

/* A warp takes a hypothesis through all of its steps. */
typedef struct pxi_point_fit_arguments {
    pxi_fit fit;
    const pxi_point_set *sets;
    const float *values;
    pxi_hypothesis *hypotheses;
    int32_t count;
} pxi_point_fit_arguments;

/* A block takes a hypothesis through all of its steps. */
typedef struct pxi_pixel_fit_arguments {
    pxi_fit fit;
    pxi_hypothesis *hypotheses;
    pxi_texture textures[PXI_TEXTURES];
} pxi_pixel_fit_arguments;
