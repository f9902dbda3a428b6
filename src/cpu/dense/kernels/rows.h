/* A dense tile's rows: running window sums, estimated scores, and the peaks among them.
 * Rows of doubles are padded by PXI_ROW_PADDING. */
#pragma once

#include "cpu/exact/kernels/samples.h"
#include "match/estimate.h"

typedef struct pxi_sum_rows {
    double *cross, *squares, *sum[PXH_MAX_CHANNELS];
    double *unusable; /* how many of the window's pixels were screened out */
    int64_t rows, pitch;
} pxi_sum_rows;

PXI_INLINE pxi_window_sums pxi_sums_at(const pxi_sum_rows *rows, int planes, int64_t at)
{
    pxi_window_sums sums = {rows->cross[at], rows->squares[at], {0}};
    for (int plane = 0; plane < planes; plane++)
        sums.sum[plane] = rows->sum[plane][at];
    return sums;
}

typedef struct pxi_rows_kernels {
    /* For two rows, the sums of each `width` neighbouring columns. Each row follows
     * width + PXI_ROW_PADDING / 4 zeros. */
    void (*slide_across)(const double *const columns[2], int64_t width, int64_t count,
                         double *const sums[2]);

    /* Writes the scores from row y, NaN where uncertain, and says whether there may be one. */
    bool (*estimate)(const pxi_estimator *estimator, int planes, const pxi_sum_rows *sums,
                     const pxh_image *scores, int64_t y);

    /* Lists the columns whose similarity may reach `floor`, and that no neighbour surely beats.
     * The scores have a border on all sides, and a vector's padding. Each is within `slack` of the
     * truth, which is relative unless the method is a cosine. */
    int64_t (*list_peaks)(pxh_method method, double slack, const float *scores, int64_t pitch,
                          int64_t count, float floor, int32_t *columns);
} pxi_rows_kernels;

PXI_DECLARE_KERNELS(rows);
