/* A dense tile's rows: running window sums, estimated scores, and the peaks among them.
 * Rows of doubles are padded by PXI_ROW_PADDING. */
#pragma once

#include "cpu/kernels/samples.h"
#include "match/estimate.h"

typedef struct pxi_sum_rows {
    double *cross, *squares, *sum[PXH_MAX_CHANNELS];
    double *unusable; /* how many of the window's pixels were screened out */
} pxi_sum_rows;

typedef struct pxi_rows_kernels {
    /* Moves column sums down a row. `squares` may be NULL. */
    void (*slide_columns)(const double *entering, const double *leaving, int64_t count,
                          double *sums, double *squares);

    /* The sums of each `width` neighbouring columns. columns[-1] is 0. */
    void (*slide_across)(const double *columns, int64_t width, int64_t count, double *sums);

    /* Writes `count` floats or doubles, NaN where doubtful, and says whether there is one. */
    bool (*estimate)(const pxi_estimator *estimator, int planes, const pxi_sum_rows *sums,
                     int64_t count, pxh_type type, void *scores);

    /* Lists the columns whose merit may reach `floor`, and that no neighbour surely beats.
     * The scores have a border on all sides, and a vector's padding. */
    int64_t (*list_contenders)(pxh_method method, const float *scores, int64_t pitch, int64_t count,
                               float floor, int32_t *columns);
} pxi_rows_kernels;

PXI_DECLARE_KERNELS(rows);
