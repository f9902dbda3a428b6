/* Scores from a row of weighted sums. */
#pragma once

#include "core/isa.h"
#include "match/method.h"

typedef struct pxi_weighted_row {
    const double *cross, *squares;
    int64_t count;
    double energy;                        /* the template's */
    double least_squares, least_distance; /* smaller sums are uncertain */
} pxi_weighted_row;

/* `norm` is the root of the window's and the template's sums of squares. This knows nothing of
 * identical or blank windows. */
PXI_INLINE double pxi_weighted_score(pxh_method method, double cross, double distance, double norm)
{
    if (pxi_is_distance(method))
        return pxi_is_normalised(method) ? distance / norm : distance;
    if (!pxi_is_normalised(method))
        return cross;
    const double ratio = cross / norm, capped = ratio < 1 ? ratio : 1;
    return capped > -1 ? capped : -1;
}

typedef struct pxi_weighted_kernels {
    /* Writes NaN where the sums are uncertain, and says whether there is one. */
    bool (*estimate)(pxh_method method, const pxi_weighted_row *row, double *scores);
} pxi_weighted_kernels;

PXI_DECLARE_KERNELS(weighted);
