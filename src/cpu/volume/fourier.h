/* Correlating a block of a volume with the template or its mask, by FFT in double.
 *
 * A grid is that of cpu/dense/kernels/fft.h, but each strip holds every slice, one after another.
 * So all of the work along y and z reads one strip, in order. */
#pragma once

#include "core/pool.h"
#include "cpu/dense/kernels/fft.h"
#include "volume/job.h"

typedef struct pxi_volume_grid {
    pxi_fft_shape shape;
    int64_t slice_rows; /* from one slice to the next */
    double *values;
} pxi_volume_grid;

/* Leaves the sum of every window of the task in a new grid in scratch, still transformed along x.
 * `totals` may be NULL. */
pxh_status pxi_correlate_block(const pxi_volume_job *job, const pxi_volume_task *task,
                               const pxi_volume_pass *pass, pxi_volume_sum sum,
                               pxi_volume_grid *grid, pxi_volume_totals *totals);
