/* The arguments of reduce.cu. */
#pragma once

#include "primitives/keys.h"

enum { PXI_REDUCE_THREADS = 256, PXI_REDUCE_BATCH = 8, PXI_REDUCE_SMALL_BLOCKS = 4 };

/* How one axis is cut. A block is one or more parts, and a group of lanes folds each part. */
typedef struct pxi_reduce_axis {
    int64_t block, part, parts;
    int32_t lane_bits;
    int64_t mean_block, mean_length; /* of the original image, for a mean; else 0 */
} pxi_reduce_axis;

typedef struct pxi_reduce_arguments {
    pxh_image image;   /* its pixels may be packs, and x then counts those */
    pxh_image results; /* one a part */
    pxi_reduce_axis x, y;
    pxi_ranking of_image, of_results; /* zero where there are keys already */
} pxi_reduce_arguments;
