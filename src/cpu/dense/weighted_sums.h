/* A tile's weighted sums, by FFT in double. */
#pragma once

#include "cpu/dense/spectra.h"
#include "match/weighted.h"

typedef struct pxi_weighted_spectra {
    const pxi_weighted *weighted;
    pxi_isa isa;
    pxi_spectra planes[PXH_MAX_CHANNELS];
} pxi_weighted_spectra;

/* In the context's scratch. */
pxh_status pxi_make_weighted_spectra(pxh_context *context, const pxi_weighted *weighted,
                                     const pxi_plan *plan, pxi_weighted_spectra *spectra);

/* A pixel that is NaN, or further than `clip` from its plane's pivot, is a stray, and is left out.
 * The pivots are 0 for the methods that take off no mean. */
typedef struct pxi_weighted_frame {
    double pivots[PXH_MAX_CHANNELS], clip;
} pxi_weighted_frame;

/* For each position, row by row. With u the window, less its mean by m if the method takes it off.
 */
typedef struct pxi_weighted_sums {
    int64_t width, height;
    double *cross, *squares; /* of m m u v and m m u u; NULL if they were not asked for */
    double *strays;          /* how many have weight, to within 1/2; NULL if there are none */
    double most_squares;     /* that any window could have; rounding is in proportion */
} pxi_weighted_sums;

/* `pixels` are float64 planes. The sums lie in the worker's scratch. */
pxh_status pxi_take_weighted_sums(const pxi_weighted_spectra *spectra, const pxh_image *pixels,
                                  const pxi_weighted_frame *frame, bool only_strays,
                                  const pxi_worker *worker, pxi_weighted_sums *sums);
