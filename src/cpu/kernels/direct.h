/* Correlation by byte dot products. */
#pragma once

#include "cpu/isa.h"

enum {
    PXI_DIRECT_ROWS = 4,         /* of sums that one call makes */
    PXI_DIRECT_COLUMNS = 64,     /* it works in multiples of at most this many */
    PXI_DIRECT_MAX_AREA = 65536, /* so many products of a byte and a signed byte fit in int32 */
};

typedef struct pxi_byte_weights {
    const int8_t *rows; /* `quads` * 4 bytes a row, padded with zeros */
    int64_t quads, height;
    int64_t sum;
} pxi_byte_weights;

/* Grey zncc without a mask, whose sums all fit in 32 bits. */
typedef struct pxi_grey_tile {
    const uint8_t *pixels;
    int64_t pixel_pitch, template_width;
    const pxi_byte_weights *weights; /* t - 128 */
    int32_t pivot, residual;         /* the weights' rounded mean, and their sum about it */
    float per_norm, most;            /* a greater magnitude is doubtful */
    /* PXI_DIRECT_ROWS rows of each. The first two start zeroed, and each row ends with the
     * template_width + 16 zeros that the next needs ahead of it. */
    uint32_t *sums, *squares, *crosses;
    int64_t pitch;
} pxi_grey_tile;

typedef struct pxi_direct_kernels {
    /* sums = factor * the correlation, or += unless `is_first`. Pixels are readable as far as the
     * rounded-up rows and columns reach. */
    void (*correlate)(const uint8_t *pixels, int64_t pixel_pitch, const pxi_byte_weights *weights,
                      int64_t columns, double factor, bool is_first, double *sums, int64_t pitch);

    /* Writes the float32 scores of the rows from y, a multiple of PXI_DIRECT_ROWS that skips none.
     * NaN is doubtful; says whether there is one. */
    bool (*score_grey)(const pxi_grey_tile *tile, const pxh_image *scores, int64_t y);
} pxi_direct_kernels;

PXI_DECLARE_KERNELS(direct);
