/* Shades: pixels' channel sums as small whole numbers, and the test of their correlation. */
#pragma once

#include "core/isa.h"

typedef struct pxi_value_range {
    float least, greatest;
    bool has_nan;
} pxi_value_range;

/* A row of positions. Without variances, the dot product is the score. */
typedef struct pxi_shade_row {
    const float *dots, *variances;
    int64_t count;
} pxi_shade_row;

/* Rejects where (max(dot, 0) + margin)^2 < need * variance, so that a need of 0 or less rejects
 * nothing. Without variances, it rejects where dot + dot_error < need. */
typedef struct pxi_shade_test {
    float need, margin, dot_error;
    bool is_absolute, rejects_flat;
} pxi_shade_test;

/* Of each position's cosine or, without variances, its dot product. */
typedef struct pxi_row_bounds {
    float *lower, *upper; /* the lower also has a place before the first */
} pxi_row_bounds;

/* Rows are padded: by 64 elements where they are written, else by 32. */
typedef struct pxi_quantised_kernels {
    /* It may overwrite the padding. */
    void (*widen_range)(float *values, int64_t count, pxi_value_range *range);

    /* Writes value * scale - offset, or 0 for NaN, and its nearest whole number to `shades` unless
     * that is NULL. Zeros fill the last vector. Returns their sum of squares, a
     * little inexactly. */
    float (*rescale)(float *values, int64_t count, float scale, float offset, float *scaled,
                     int16_t *shades);

    /* Moves column sums down a row. They wrap around. */
    void (*slide_down)(const int16_t *entering, const int16_t *leaving, int64_t count,
                       uint32_t *sums, uint32_t *squares);

    /* Each window's sum of squares about its mean. The columns follow width + 32 zeros. */
    void (*find_variances)(const uint32_t *sums, const uint32_t *squares, int64_t width,
                           int64_t height, int64_t count, float *work, float *variances);

    /* Clears the bits of rejected positions, and says whether one is left. */
    bool (*test_row)(const pxi_shade_test *test, const pxi_shade_row *row, uint32_t *open);

    /* Returns the position with about the greatest lower bound. */
    int64_t (*bound_row)(const pxi_shade_test *test, const pxi_shade_row *row,
                         const pxi_row_bounds *bounds);

    /* Clears the bits of the positions whose upper bound is below one of the three nearest lower
     * bounds, which are of the same row or one beside it. */
    void (*reject_beaten)(const float *upper, const float *lower, int64_t count, uint32_t *open);
} pxi_quantised_kernels;

PXI_DECLARE_KERNELS(quantised);
