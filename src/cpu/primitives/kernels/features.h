/* The steps of primitives/window_sums.h, a row at a time. */
#pragma once

#include "core/isa.h"
#include "primitives/window_sums.h"

/* Rows of sums are planar: each quantity is a run of `count` doubles, in its struct's order.
 * A row of columns leaves out the pivots. */
enum { PXI_COLUMN_PLANES = 3, PXI_SUMS_PLANES = 5 /* the last holds the pivots */ };

typedef struct pxi_features_kernels {
    void (*add_row)(const double *from, const double *values, const double *pivots, int64_t count,
                    double offset, double *to);

    /* Updates `upper`. */
    void (*join_rows)(double *upper, const double *lower, int64_t count, double centre);

    /* From one channel of complete columns, whose planes are `plane` apart and whose pixels are
     * `step` apart, to the sums of `count` windows. */
    void (*slide)(const pxi_window *window, const double *columns, const double *pivots,
                  int64_t plane, int64_t step, int64_t count, double *sums);

    /* Writes four features a window. */
    void (*to_features)(const pxi_window *window, const double *sums, int64_t count,
                        double *features);

    /* Extends the distances by a channel. The window is not transposed. */
    void (*to_distances)(const pxi_window *window, const pxi_target *target, int channel,
                         const double *sums, int64_t count, double *distances);
} pxi_features_kernels;

PXI_DECLARE_KERNELS(features);
