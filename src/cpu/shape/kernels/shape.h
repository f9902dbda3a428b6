/* The CPU's loops for shape/count.h and shape/fit.h. */
#pragma once

#include "core/isa.h"
#include "shape/backend.h"

/* A block of positions, counted in blocks of its level from the scan's first. */
typedef struct pxi_shape_block {
    int32_t x, y;
} pxi_shape_block;

typedef struct pxi_shape_kernels {
    int32_t block_rows; /* a divisor of PXI_TILE */

    /* Bounds a group of poses on each block, at a level above 0. Lists the blocks of the level
     * below that may hold a peak, which are at most four for each, and returns their number. */
    int32_t (*bound)(const pxi_shape_scan *scan, int level, pxi_grid_pose group,
                     const pxi_shape_block *blocks, int32_t count, pxi_shape_block *children);

    /* Counts one pose on each block of level 0, and returns the number of peaks that it lists. */
    int32_t (*count)(const pxi_shape_scan *scan, pxi_grid_pose pose, const pxi_shape_block *blocks,
                     int32_t count, pxi_shape_peak *peaks);

    void (*fit)(const pxi_shape_model *model, const pxi_edge_map *map, pxi_shape_fit *fit);
} pxi_shape_kernels;

PXI_DECLARE_KERNELS(shape);
