/* Correlation by byte dot products. */
#pragma once

#include "core/isa.h"

enum {
    PXI_DIRECT_ROWS = 4,         /* of sums that one call makes */
    PXI_DIRECT_COLUMNS = 64,     /* it works in multiples of at most this many */
    PXI_DIRECT_MAX_AREA = 65536, /* so many products of a byte and a signed byte fit in int32 */
};

typedef struct pxi_byte_weights {
    const void *rows; /* of `words` 32-bit words each, padded with zeros */
    int64_t words, height;
    int64_t sum;
} pxi_byte_weights;

typedef struct pxi_direct_kernels {
    int64_t weights_in_word; /* four of int8_t, or two of int16_t */
    int64_t columns;         /* that it sums at once */

    /* sums = factor * the correlation, or += unless `is_first`. Pixels are readable as far as the
     * rounded-up rows and columns reach. */
    void (*correlate)(const uint8_t *pixels, int64_t pixel_pitch, const pxi_byte_weights *weights,
                      int64_t columns, double factor, bool is_first, double *sums, int64_t pitch);

    /* The same, as it comes in 32 bits. */
    void (*correlate_words)(const uint8_t *pixels, int64_t pixel_pitch,
                            const pxi_byte_weights *weights, int64_t columns, bool is_first,
                            uint32_t *sums, int64_t pitch);
} pxi_direct_kernels;

PXI_DECLARE_KERNELS(direct);
