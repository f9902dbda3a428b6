/* Float32 zncc of grey bytes without a mask, from sums that wrap around in 32 bits. */
#pragma once

#include "core/isa.h"

enum {
    PXI_GREY_ROWS = 4,                               /* that one call scores */
    PXI_GREY_MAX_AREA = INT32_MAX / (128 * 128) - 1, /* sums about the means fit in 31 bits */
};

typedef struct pxi_grey_tile {
    const uint8_t *pixels; /* readable for a vector and PXI_GREY_ROWS beyond the tile */
    int64_t pixel_pitch, template_width, template_height;
    /* With v the template less its rounded mean, a window's sum of wv is
     * the engine's cross + offset - pivot * its sum of w. */
    uint32_t offset;
    int32_t pivot, residual; /* the latter is the sum of v */
    float per_norm, most;    /* a greater magnitude is uncertain */
    /* PXI_GREY_ROWS rows of each. They start zeroed, and each row ends with the
     * template_width + 16 zeros that the next needs ahead of it. */
    uint32_t *sums, *squares;
    uint32_t *window_sums; /* room for two rows */
    int64_t pitch;         /* of those, and of the crosses */
} pxi_grey_tile;

typedef struct pxi_grey_kernels {
    /* Writes the scores of the rows from y, a multiple of PXI_GREY_ROWS that skips none.
     * NaN is uncertain; says whether there is one. */
    bool (*score_rows)(const pxi_grey_tile *tile, const uint32_t *crosses, const pxh_image *scores,
                       int64_t y);
} pxi_grey_kernels;

PXI_DECLARE_KERNELS(grey);
