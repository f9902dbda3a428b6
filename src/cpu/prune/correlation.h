/* Correlation by an FFT in float, patch by patch, with a bound on its error. A party of templates
 * shares each patch's transform and, if they are of one size, its windows' variances. */
#pragma once

#include "cpu/dense/spectra.h"
#include "cpu/prune/kernels/quantised.h"
#include "cpu/prune/quantiser.h"

enum { PXI_MAX_PARTY = 32 };

/* (values - mean) * factor, row by row. Their sum of squares is at most about 1. */
typedef struct pxi_unit_weights {
    const float *values;
    int64_t width, height;
    double mean, factor;
} pxi_unit_weights;

/* What every patch shares. */
typedef struct pxi_correlator {
    pxi_isa isa;
    pxi_sum_kind kind;
    int count;
    int64_t greatest_width, greatest_height, greatest_area;
    pxi_spectra spectra[PXI_MAX_PARTY];
} pxi_correlator;

/* In the context's scratch. The plan is from pxi_plan_rough. */
pxh_status pxi_make_correlator(pxh_context *context, const pxi_plan *plan, pxi_sum_kind kind,
                               const pxi_unit_weights *weights, int count,
                               const pxi_correlator **correlator);

/* The windows' sums of squares about their means, for one size of template. */
typedef struct pxi_variances {
    int64_t width, height; /* of that template */
    float *values;
    int64_t rows;             /* that `values` holds: all of them in a party, else one */
    uint32_t *sums, *squares; /* down each column */
    int64_t lead, rows_slid;
} pxi_variances;

/* One patch. Its results are in shades. */
typedef struct pxi_correlation {
    const pxi_correlator *correlator;
    pxi_quantiser quantiser; /* if its scale is 0, the patch cannot be correlated */
    int16_t *shades;         /* below a row of zeros */
    int64_t pitch;           /* of the shades and the variances */
    double squares;
    char *grid, *product, *work;

    const pxi_spectra *turn;
    pxi_fft_rows rows;
    int64_t first_row; /* in `rows` */
    pxi_variances known;
} pxi_correlation;

/* `width` is the most positions that a row has for any template. */
pxh_status pxi_start_correlation(const pxi_correlator *correlator, const pxh_image *pixels,
                                 int64_t width, pxi_arena *scratch, pxi_correlation *patch);

/* Turns to the party's template number `index`. The test that it returns has no `need` yet. */
pxi_shade_test pxi_correlate_with(pxi_correlation *patch, int index);

/* A row of positions, padded by 32. Rows come in order, and may skip. */
const float *pxi_dots_at(pxi_correlation *patch, int64_t row);
const float *pxi_variances_at(pxi_correlation *patch, int64_t row);

/* Room for the bounds of a row of `width` positions. */
pxh_status pxi_take_row_bounds(pxi_arena *scratch, int64_t width, pxi_row_bounds *bounds);
