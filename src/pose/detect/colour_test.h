/* The colour test, which spares the scan most positions in a search for drawn copies. For C and
 * CUDA alike.
 *
 * Such a copy keeps the template's colours and contrast, which no threshold on zncc can ask. So a
 * few cells under each coarse template have limits on their values, and together they must vary.
 * Cells that are NaN, or lie beyond the edge, reject nothing. */
#pragma once

#include "core/simd/lanes.h"

/* Plane 0 is the grey mix that the scan correlates. The other mixes are tints: differences of
 * channels. */
enum { PXI_TINTS = 2, PXI_MIXES = 1 + PXI_TINTS, PXI_MOST_LIMITS = 24 };

typedef struct pxi_cell_limit {
    int16_t x, y, plane;
    float middle, tolerance;
} pxi_cell_limit;

/* Of one coarse template. The limits that reject the most come first, and the first is on grey. */
typedef struct pxi_colour_test {
    int32_t count, grey_count;
    float least_variance; /* of the grey cells, times their number */
    pxi_cell_limit limits[PXI_MOST_LIMITS];
} pxi_colour_test;

PXI_INLINE pxi_wholes pxi_breaks_limit(pxi_reals cell, const pxi_cell_limit *limit)
{
    return pxi_magnitude(cell - limit->middle) > limit->tolerance;
}

/* The sums are of the grey cells, each less the first. */
PXI_INLINE pxi_wholes pxi_lacks_contrast(pxi_reals sum, pxi_reals squares,
                                         const pxi_colour_test *test)
{
    return squares - sum * sum * (1 / (float)test->grey_count) < test->least_variance;
}
