/* Kernels on a quantised tile, whose cells are scaled and rounded to small whole numbers, or
 * quanta. Running sums of quanta are exact, so a window's variance suffers no cancellation. */
#pragma once

#include "cpu/prune/kernels/groups.h"

typedef struct pxi_value_range {
    float least, greatest;
    bool has_nan;
} pxi_value_range;

/* A row of windows: each one's dot product with unit weights, its sum of squares about its mean,
 * and that mean. A bound reads only those that it needs. */
typedef struct pxi_quantised_row {
    const float *dots, *variances, *means;
    int64_t count;
} pxi_quantised_row;

/* What pxi_cell_similarity needs to know of a tile and a level, with lengths in quanta. */
typedef struct pxi_quantised_test {
    pxi_bound bound; /* PXI_BOUND_NONE makes the dot product itself the similarity */
    float error;     /* as in pxi_cell_window */
    bool is_exact;   /* a variance of 0 then means flat cells */
    float root_taps;
    float offset;     /* that the quanta lack */
    float dot_factor; /* the length of the level's own weights */
    float level, energy;
} pxi_quantised_test;

/* Rows are padded: by 64 elements where they are written, else by 32. */
typedef struct pxi_quantised_kernels {
    /* It may overwrite the padding. */
    void (*widen_range)(float *values, int64_t count, pxi_value_range *range);

    /* Writes value * scale - offset, or 0 for NaN, and its nearest whole number to `quanta` unless
     * that is NULL. Zeros fill the last vector. Returns their sum of squares, a
     * little inexactly. */
    float (*rescale)(float *values, int64_t count, float scale, float offset, float *scaled,
                     int16_t *quanta);

    /* Moves column sums down a row. They wrap around. */
    void (*slide_down)(const int16_t *entering, const int16_t *leaving, int64_t count,
                       uint32_t *sums, uint32_t *squares);

    /* Writes the variances and, unless that is NULL, the means of a pxi_quantised_row. The columns
     * follow width + 32 zeros. */
    void (*find_variances)(const uint32_t *sums, const uint32_t *squares, int64_t width,
                           int64_t height, int64_t count, float *work, float *variances,
                           float *means);

    /* Bounds each window's cell similarity from above or from below. It also writes -infinity just
     * before the first and after the last. */
    void (*bound_row)(const pxi_quantised_test *test, const pxi_quantised_row *row, bool from_above,
                      float *similarities);

    /* Clears the bits of the windows whose centred or absolute cosine is below a positive
     * threshold, and says whether a bit is left. It is quicker than bounding them. */
    bool (*test_cosines)(const pxi_quantised_test *test, const pxi_quantised_row *row,
                         float threshold, uint16_t *open);

    /* Clears the bits, in `count` spans, of the positions whose upper bound is below one of the
     * three nearest lower bounds. Those are of the same row, or of one beside it. */
    void (*reject_beaten)(const float *upper, const float *lower, int64_t count, uint16_t *open);
} pxi_quantised_kernels;

PXI_DECLARE_KERNELS(quantised);
