/* Shades: pixels' channel sums as small whole numbers, and the test of their correlation. */
#pragma once

#include "cpu/isa.h"

/* Rejects where (max(dot, 0) + margin)^2 < need * variance. A need of 0 or less rejects nothing. */
typedef struct pxi_shade_test {
    float need, margin;
    bool is_absolute, rejects_flat;
} pxi_shade_test;

/* Rows are padded by 64 elements. */
typedef struct pxi_shades_kernels {
    /* Writes value * scale - offset, or 0 for NaN, and its nearest whole number to `shades` unless
     * that is NULL. Zeros fill the last vector. Returns their sum of squares, a little inexactly.
     */
    float (*rescale)(float *values, int64_t count, float scale, float offset, float *scaled,
                     int16_t *shades);

    /* Moves column sums down a row. They wrap around. */
    void (*slide_down)(const int16_t *entering, const int16_t *leaving, int64_t count,
                       uint32_t *sums, uint32_t *squares);

    /* Each window's sum of squares about its mean. The columns follow width + 32 zeros. */
    void (*find_variances)(const uint32_t *sums, const uint32_t *squares, int64_t width,
                           int64_t height, int64_t count, float *variances);

    /* Clears the bits of rejected positions, and says whether one is left. */
    bool (*test_row)(const pxi_shade_test *test, const float *dots, const float *variances,
                     int64_t count, uint32_t *open);

    /* The position with about the greatest cosine. */
    int64_t (*find_best)(const pxi_shade_test *test, const float *dots, const float *variances,
                         int64_t count);
} pxi_shades_kernels;

PXI_DECLARE_KERNELS(shades);
