/* Rows of bytes made from an image's pixels, and the pair test of pairs.h on them. */
#pragma once

#include "copies/pairs.h"
#include "core/isa.h"

/* Rows that these kernels read or write have this many bytes to spare. */
enum { PXI_LUMA_PADDING = 128 };

/* A pair as offsets in a plane of smoothed luma. */
typedef struct pxi_pair_test {
    int32_t light, dark;
    int8_t least;
} pxi_pair_test;

typedef struct pxi_luma_kernels {
    /* pxi_luma_at, or pxi_ink_distance_at, for a row of the image. `work` has room for four bytes a
     * pixel. */
    void (*luma_row)(const pxh_image *image, pxi_grey_levels levels, int64_t y, uint8_t *work,
                     uint8_t *luma);
    void (*ink_distance_row)(const pxh_image *image, const pxi_ink *ink, int64_t y, uint8_t *work,
                             uint8_t *distances);

    /* pxi_smooth_luma of the 3 x 3 pixels at each of `count` places along three rows of luma. */
    void (*smooth_row)(const uint8_t *const rows[3], int64_t count, uint8_t *work, int8_t *smooth);

    /* Writes the offsets, from 0 to `count`, that fail at most `spare` tests, and returns their
     * number. `passed` and `work` each have room for `count` and the padding. */
    int64_t (*test_pairs)(const int8_t *smooth, int64_t count, const pxi_pair_test *tests,
                          int test_count, int spare, int32_t *work, int32_t *passed);
} pxi_luma_kernels;

PXI_DECLARE_KERNELS(luma);
