/* Two-dimensional complex transforms for convolution. A vector's lanes are separate transforms, and
 * frequencies stay in the order that the butterflies leave them.
 *
 * A transform across of length n takes 2n real values: the first half as its real parts, and the
 * second as its imaginary parts. It evaluates them at the roots of x^n = i, so a product of two
 * such transforms is a negacyclic convolution of all 2n. This is Crandall's right-angle
 * convolution.
 *
 * A grid is stored as strips of `lanes` columns. A strip holds, row by row, a vector of real parts
 * and a vector of imaginary parts. */
#pragma once

#include "core/isa.h"

enum { PXI_FFT_MAX_STAGES = 20 };

/* A stage splits each run of radix * gap points into `radix` runs. The points that are k gaps into
 * a run all share one twiddle, which leaves the inner loop nothing to look up. */
typedef struct pxi_fft_stage {
    int64_t radix, gap;   /* the radix is 3, 4 or 5, or in the first stage 2 or 8 */
    const void *twiddles; /* for each run and each k from 1, a cosine and a sine; NULL for 1 */
} pxi_fft_stage;

typedef struct pxi_fft_axis {
    int64_t length; /* whole cache lines of elements, with no prime factor above 5 */
    pxi_fft_stage stages[PXI_FFT_MAX_STAGES]; /* down to a gap of 1 */
} pxi_fft_axis;

typedef struct pxi_fft_shape {
    pxi_fft_axis across, down;
    int64_t strip_pitch; /* in elements */
} pxi_fft_shape;

/* `lanes` rows of real values. They are at most twice as wide as the transform across is long. */
typedef struct pxi_fft_rows {
    void *values;
    int64_t pitch, width;
} pxi_fft_rows;

typedef struct pxi_fft_kernels {
    int element_size, lanes;

    /* Transforms the rows into the grid from row y. It reads them in whole vectors.
     * `work` holds 2 * lanes * across.length elements. */
    void (*forward_rows)(const pxi_fft_shape *shape, const pxi_fft_rows *rows, void *grid,
                         int64_t y, void *work);

    /* The inverse, unscaled; it writes whole vectors. */
    void (*inverse_rows)(const pxi_fft_shape *shape, const void *grid, int64_t y,
                         bool to_whole_numbers, const pxi_fft_rows *rows, void *work);

    /* Rows from `filled` down count as zero. Unless `next` is NULL, about a strip's bytes from
     * there are prefetched. */
    void (*forward_strip)(const pxi_fft_axis *down, int64_t filled, void *strip, const void *next);

    /* The inverse of strip * conj(weights), unscaled. Without weights it works in place. */
    void (*inverse_strip)(const pxi_fft_axis *down, const void *strip, const void *weights,
                          void *result);

    /* product = strip * conj(weights), or += unless `is_first`. It may be `strip` itself. */
    void (*multiply)(int64_t length, const void *strip, const void *weights, bool is_first,
                     void *product);

    /* In double only. forward_rows for bytes less `pivot`, with a vector's padding; and
     * inverse_rows to whole numbers modulo 2^32, up to 2 * lanes beyond. */
    void (*forward_bytes)(const pxi_fft_shape *shape, const pxi_fft_rows *rows, double pivot,
                          void *grid, int64_t y, void *work);
    void (*inverse_words)(const pxi_fft_shape *shape, const void *grid, int64_t y,
                          const pxi_fft_rows *rows, void *work);
} pxi_fft_kernels;

typedef pxi_fft_kernels pxi_float_fft_kernels;

PXI_DECLARE_KERNELS(fft);
PXI_DECLARE_KERNELS(float_fft);
