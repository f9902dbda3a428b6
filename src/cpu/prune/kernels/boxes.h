/* The bound of bounds.h for zncc, at full resolution, on a few boxes of any size instead of a grid
 * of cells. Box sums come from a summed-area table that wraps around. */
#pragma once

#include "core/isa.h"

enum {
    PXI_MAX_BOXES = 64,
    PXI_BOX_STEPS = 10,
    PXI_BOX_RUN = 32, /* neighbouring positions in a row, tested at once */
    PXI_EXTREMES_PADDING = 64,
    PXI_MAX_BOX_RUNS = 8,
    PXI_MAX_BOX_AREA = 2048, /* times 2^18, the greatest value, fits in int32 */
};

typedef struct pxi_box {
    int32_t
        corners[4]; /* byte offsets in the table: top left, top right, bottom left, bottom right */
    int32_t area;
    float per_area;
    float mean; /* the template's, less its overall mean */
} pxi_box;

/* A test on the first `boxes` boxes. With e the box sums less a common pivot, it rejects where
 * max(sum(mean e) - mean sum(e), 0)^2 + floor <= least (sum(e^2 / area) - sum(e)^2 per_area). */
typedef struct pxi_box_step {
    int32_t boxes;
    float mean, per_area, least, floor;
} pxi_box_step;

typedef struct pxi_box_test {
    bool is_narrow; /* the table has 16 bits, not 32 */
    bool is_absolute;
    int step_count;
    pxi_box_step steps[PXI_BOX_STEPS];
    pxi_box boxes[PXI_MAX_BOXES];
} pxi_box_test;

typedef struct pxi_extremes {
    float least, greatest; /* infinite if there is no number */
    int32_t least_at, greatest_at;
} pxi_extremes;

typedef struct pxi_boxes_kernels {
    /* Writes a table row from the one above and `count` whole numbers.
     * All are padded by PXI_BOX_RUN, and a row's first element follows its column of zeros. */
    void (*add_table_row)(const float *values, int64_t count, bool is_narrow, const void *above,
                          void *row);

    /* Clears the bits of rejected positions, a word for each run. The test has a step. Returns its
     * work, in boxes read for a run. */
    int64_t (*test_row)(const pxi_box_test *test, const void *table_row, int64_t runs,
                        uint32_t *open);

    /* Ignores NaN. PXI_EXTREMES_PADDING of those follow the values. */
    pxi_extremes (*find_extremes)(const float *values, int64_t count);
} pxi_boxes_kernels;

PXI_DECLARE_KERNELS(boxes);
