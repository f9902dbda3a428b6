/* Reading a patch of pixels as shades: their channel sums, scaled and rounded to whole numbers. */
#pragma once

#include "core/memory.h"
#include "cpu/isa.h"

typedef struct pxi_shading {
    pxh_image pixels; /* packed */
    pxi_isa isa;
    float scale, offset; /* the scale is 0 if the patch holds infinity */
    float error;         /* of a scaled value before it is rounded; at most 1/4 */
    bool is_exact;
    float *work;
} pxi_shading;

/* Chooses a scale and offset that keep the shades within `reach` of 0. */
pxh_status pxi_start_shading(pxi_isa isa, const pxh_image *pixels, int32_t reach,
                             pxi_arena *scratch, pxi_shading *shading);

/* Leaves row y's channel sums in `work`, which is padded by 64. */
void pxi_sum_shading_row(const pxi_shading *shading, int64_t y);

/* Whether every image of this kind has exact shades within `reach`. */
bool pxi_shades_are_exact(const pxh_image *pixels, int32_t reach);
