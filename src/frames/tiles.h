/* The square tiles in which two frames are compared. For C and CUDA. */
#pragma once

#include "core/common.h"

enum { PXI_CHANGE_TILE_SIDE = 16 };

/* A byte for each tile, row after row. */
typedef struct pxi_tile_flags {
    uint8_t *items;
    int64_t columns, rows;
} pxi_tile_flags;

/* From the first sample of a packed row to the end of its last. Frames are compared in these bytes,
 * and so also in any gaps between their pixels. */
static inline int64_t pxi_packed_row_bytes(const pxh_image *image)
{
    return (image->width - 1) * image->pixel_stride +
           image->channels * (int64_t)pxh_type_size(image->type);
}
