/* The arguments of the kernels in shape.cu. */
#pragma once

#include "shape/fit.h"

enum { PXI_SHAPE_THREADS = 256, PXI_NODE_THREADS = 128, PXI_NODE_ROWS = 16 };

typedef struct pxi_shape_spread_arguments {
    pxi_planes from, to;
    pxi_plane_set set;
    int32_t level;
} pxi_shape_spread_arguments;

/* A group of poses on a block of positions, PXI_NODE_ROWS tall. */
typedef struct __attribute__((aligned(4))) pxi_shape_node {
    pxi_grid_pose group;
    uint16_t x, y;
} pxi_shape_node;

/* How many nodes each level was offered, and how many peaks. A count may pass its list's room. */
typedef struct pxi_shape_counts {
    uint32_t nodes[PXI_SHAPE_LEVELS], peaks;
} pxi_shape_counts;

/* One level of the search. The top level's nodes are not listed, but numbered from `first`. */
typedef struct pxi_shape_level_arguments {
    pxi_shape_scan scan;
    int32_t level;
    int64_t first;
    uint32_t count;
    const pxi_shape_node *nodes;
    pxi_shape_node *children;
    pxi_shape_peak *peaks;
    pxi_shape_counts *counts;
    uint32_t room; /* of each list */
} pxi_shape_level_arguments;

typedef struct pxi_shape_fit_arguments {
    pxi_shape_model model;
    pxi_edge_map map;
    pxi_shape_fit *fits;
} pxi_shape_fit_arguments;
