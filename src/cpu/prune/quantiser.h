/* A quantiser reads a tile's cells as quanta: scaled, shifted and rounded to whole numbers. */
#pragma once

#include "core/isa.h"
#include "core/memory.h"

/* What is known of the sums over the channels of some side x side pixels, taken in float. */
typedef struct pxi_sum_kind {
    bool is_exact;
    int64_t middle, half_range; /* if they are exact */
    double error;               /* relative to the greatest, scaling included */
} pxi_sum_kind;

pxi_sum_kind pxi_kind_of_sums(const pxh_image *image, int64_t side);

typedef struct pxi_quantiser {
    pxh_image pixels; /* packed; for a side above 1, the cells */
    pxi_isa isa;
    float scale, offset; /* the scale is 0 if the tile holds infinity */
    float error;         /* of a scaled value before it is rounded; at most 1/4 */
    float greatest;      /* magnitude of a quantum */
    bool is_exact;
    bool has_nan; /* which may become any quantum */
    float *work;
} pxi_quantiser;

/* Chooses a scale and offset that keep the quanta within `greatest` of 0. */
pxh_status pxi_start_quantiser(pxi_isa isa, const pxh_image *pixels, const pxi_sum_kind *kind,
                               int32_t greatest, pxi_arena *scratch, pxi_quantiser *quantiser);

/* Leaves row y's channel sums in `work`, which is padded by 64. */
void pxi_read_quantiser_row(const pxi_quantiser *quantiser, int64_t y);
