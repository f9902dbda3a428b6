/* Float32 zncc of grey or colour bytes without a mask, from sums that wrap around in 32 bits. */
#pragma once

#include "core/isa.h"

enum {
    PXI_ZNCC_ROWS = 4, /* that one call scores */
    PXI_ZNCC_COLOURS = 3,
    PXI_ZNCC_MAX_SAMPLES = INT32_MAX / (128 * 128) - 1, /* sums about the means fit in 31 bits */
};

typedef struct pxi_zncc_tile {
    int planes;            /* 1 or PXI_ZNCC_COLOURS */
    const uint8_t *pixels; /* readable for a vector and PXI_ZNCC_ROWS beyond the tile */
    int64_t pixel_pitch, plane_pitch, template_width, template_height;
    /* With v the template less each plane's rounded mean, a window's sum of wv is the engine's
     * cross + offset, less pivot * its sum of w in each plane. */
    uint32_t offset;
    int32_t pivot[PXI_ZNCC_COLOURS], residual[PXI_ZNCC_COLOURS]; /* the latter is the sum of v */
    float per_norm, most; /* a greater magnitude is uncertain */
    /* PXI_ZNCC_ROWS rows of the squares, and as many of each plane's sums. They start zeroed, and
     * each row ends with the template_width + 16 zeros that the next needs ahead of it. */
    uint32_t *columns;
    uint32_t *windows; /* room for 1 + planes rows */
    int64_t pitch;     /* of those, and of the crosses */
} pxi_zncc_tile;

typedef struct pxi_zncc_kernels {
    /* Writes the scores of the rows from y, a multiple of PXI_ZNCC_ROWS that skips none.
     * NaN is uncertain; says whether there is one. */
    bool (*score_rows)(const pxi_zncc_tile *tile, const uint32_t *crosses, const pxh_image *scores,
                       int64_t y);
} pxi_zncc_kernels;

PXI_DECLARE_KERNELS(zncc);
