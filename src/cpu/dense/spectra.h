/* A grid's shape for the FFT kernels, and the transforms of a template's weights on it. */
#pragma once

#include "core/pool.h"
#include "cpu/dense/kernels/fft.h"
#include "cpu/dense/plan.h"

/* Chooses the radices, and takes the twiddles from the context's scratch. */
pxh_status pxi_plan_fft_axis(pxh_context *context, int64_t length, bool is_across,
                             const pxi_fft_kernels *kernels, pxi_fft_axis *axis);

/* Writes one row of weights. */
typedef void (*pxi_weight_reader)(const void *source, int64_t spectrum, int64_t y, double *weights);

typedef struct pxi_spectra {
    /* Set by the caller. */
    const pxi_fft_kernels *kernels;
    int64_t width, height; /* of the weights */
    pxi_weight_reader read;
    const void *source;
    int64_t count;
    /* If so, only the rows are transformed, and pxi_spectrum_strip does the rest each time. */
    bool is_partial;

    pxi_fft_shape shape;
    double points;
    int64_t strips, strip_bytes, work_bytes;
    pxi_fft_shape stored;              /* the grids' shape */
    char *grids[PXH_MAX_CHANNELS + 1]; /* scaled, so that the inverse transform need not be */
} pxi_spectra;

/* Takes its memory from the context's scratch. */
pxh_status pxi_make_spectra(pxh_context *context, const pxi_plan *plan, pxi_spectra *spectra);

/* One strip of a spectrum. `buffer` has room for a strip, if the spectra are partial. */
const char *pxi_spectrum_strip(const pxi_spectra *spectra, int64_t spectrum, int64_t strip,
                               char *buffer);

/* If so, work on one should check in as it goes. */
PXI_INLINE bool pxi_grids_are_large(const pxi_spectra *spectra)
{
    return spectra->strips * spectra->strip_bytes > 8 << 20;
}

/* For a grid of the spectra's shape, before its first use. */
pxh_status pxi_touch_grid(const pxi_spectra *spectra, char *grid, const pxi_worker *worker);
