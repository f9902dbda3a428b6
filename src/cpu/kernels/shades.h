/* Shades: pixels' channel sums as small whole numbers, and the test of their correlation. */
#pragma once

#include "cpu/isa.h"

/* Rejects where (max(dot, 0) + margin)^2 <= need * the window's sum of squares about its mean. */
typedef struct pxi_shade_test {
    int64_t width;
    int32_t area;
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

    /* Clears the bits of rejected positions. Returns the most promising of the rest, open or not,
     * or -1. The columns follow width + 32 zeros. */
    int64_t (*test_row)(const pxi_shade_test *test, const uint32_t *sums, const uint32_t *squares,
                        const float *dots, int64_t count, uint32_t *open);
} pxi_shades_kernels;

PXI_DECLARE_KERNELS(shades);
