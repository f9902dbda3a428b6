/* Reducing a row of blocks: first its rows into one, then each block's columns. Accumulators are
 * keys, whose maximum is taken, or int64 or float64, which are summed; all start as zero bytes. */
#pragma once

#include "core/isa.h"
#include "primitives/keys.h"

typedef struct pxi_fold_steps {
    /* Folds rows of `count` elements into `columns`. A maximum ranks the elements first. */
    void (*rows)(const char *first, int64_t row_stride, int64_t rows, int64_t count,
                 pxi_ranking ranking, void *columns);

    /* Folds each `width` pixels of `columns` into one, for `count` blocks. Returns where the
     * results are: in `columns` or in `spare`, which is as large. */
    void *(*columns)(void *columns, int64_t count, int64_t width, int64_t channels, void *spare);

    /* Turns keys back into elements; NULL for sums. */
    void (*unrank)(void *keys, int64_t count, pxi_ranking ranking);
} pxi_fold_steps;

typedef struct pxi_fold_kernels {
    const pxi_fold_steps *(*steps_for)(pxh_type accumulator);
} pxi_fold_kernels;

PXI_DECLARE_KERNELS(fold);
