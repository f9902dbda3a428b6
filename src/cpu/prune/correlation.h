/* Correlating cells with levels by an FFT in float, tile by tile, with a bound on its error. A
 * batch of levels shares each tile's transform and, if they are of one size, its windows'
 * variances. */
#pragma once

#include "cpu/dense/spectra.h"
#include "cpu/prune/kernels/quantised.h"
#include "cpu/prune/quantiser.h"
#include "cpu/prune/state.h"

/* A level whose taps fill their rectangle. */
typedef struct pxi_correlated_level {
    const pxi_level *level;
    bool is_linear; /* the dot product with the level's whole unit vector is the similarity */
} pxi_correlated_level;

/* What every tile shares. */
typedef struct pxi_correlator {
    pxi_isa isa;
    pxi_sum_kind kind;
    int count;
    int64_t greatest_width, greatest_height, greatest_area;
    bool needs_means;
    pxi_correlated_level levels[PXI_MAX_BATCH];
    pxi_spectra spectra[PXI_MAX_BATCH];
} pxi_correlator;

/* It lies in the context's scratch. The plan is from pxi_plan_filter. */
pxh_status pxi_make_correlator(pxh_context *context, const pxi_plan *plan, pxi_sum_kind kind,
                               const pxi_correlated_level *levels, int count,
                               const pxi_correlator **correlator);

/* The variances and means of a tile's windows of one size. */
typedef struct pxi_variances {
    int64_t width, height; /* of a window */
    float *values, *means;
    int64_t rows;             /* that those hold: all of them in a batch, else one */
    uint32_t *sums, *squares; /* down each column */
    int64_t lead, rows_slid;
} pxi_variances;

/* One tile. */
typedef struct pxi_correlation {
    const pxi_correlator *correlator;
    pxi_quantiser quantiser;
    int16_t *quanta; /* below a row of zeros */
    int64_t pitch;   /* of the quanta and the variances */
    double squares;
    char *grid, *product, *work;

    int index; /* of the level in hand, or -1 */
    pxi_fft_rows rows;
    int64_t first_row; /* in `rows` */
    pxi_variances known;
} pxi_correlation;

/* Starts on the cells under the windows at `groups`, in the worker's scratch. A tile cannot be
 * correlated if a value is infinite, or is a sum of several pixels and NaN. */
pxh_status pxi_start_correlation(const pxi_correlator *correlator, const pxh_image *cells,
                                 pxh_rect groups, const pxi_worker *worker, pxi_correlation *tile,
                                 bool *can_correlate);

/* Turns to the level number `index`, and gives its test. False if its magnitudes are too far from
 * the tile's for float. */
bool pxi_correlate_with(pxi_correlation *tile, int index, pxi_quantised_test *test);

/* `count` windows from (x, y) in the tile, padded by a span. Rows come in order, and may skip. */
pxi_quantised_row pxi_correlated_row(pxi_correlation *tile, int64_t x, int64_t y, int64_t count);
