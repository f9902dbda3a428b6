/* The shifts by which windows are apt to repeat: along a gradient or a line, and in a dither. */
#pragma once

#include "cpu/exact/packed.h"

typedef struct pxi_shift {
    int8_t x, y;
} pxi_shift;

enum { PXI_SHIFTS = 21, PXI_LONGEST_SHIFT = 8 };

/* Each leads to a window that is earlier in reading order. */
extern const pxi_shift pxi_shifts[PXI_SHIFTS];

/* Whether an area of a packed image has the very bytes of the one a shift away. */
bool pxi_area_repeats(const pxh_image *packed, pxh_rect area, pxi_shift by);
