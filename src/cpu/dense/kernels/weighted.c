/* Scores from a row of weighted sums, as one loop for each kind of method. */
#include "cpu/dense/kernels/weighted.h"

PXI_INLINE bool estimate_by(pxh_method method, pxi_weighted_row row, double *restrict scores)
{
    /* A blank template has the cosine 0 with any other window. */
    const double root_energy =
        row.energy == 0 && pxi_is_cosine(method) ? INFINITY : sqrt(row.energy);
    int64_t uncertain = 0;
    for (int64_t x = 0; x < row.count; x++) {
        const double cross = row.cross[x], squares = row.squares[x];
        const double distance = squares + row.energy - 2 * cross;
        const double score =
            pxi_weighted_score(method, cross, distance, sqrt(squares) * root_energy);
        const double if_large = distance > row.least_distance ? score : NAN;
        const double if_finite = distance < INFINITY ? if_large : NAN;
        scores[x] = squares > row.least_squares ? if_finite : NAN;
    }
    for (int64_t x = 0; x < row.count; x++)
        uncertain += scores[x] != scores[x] ? 1 : 0;
    return uncertain > 0;
}

/* The sums are already centred for the methods that take off a mean. */
static bool estimate(pxh_method method, const pxi_weighted_row *row, double *scores)
{
    if (pxi_is_distance(method))
        return pxi_is_normalised(method) ? estimate_by(PXH_SSD_NORMED, *row, scores)
                                         : estimate_by(PXH_SSD, *row, scores);
    return pxi_is_normalised(method) ? estimate_by(PXH_NCC, *row, scores)
                                     : estimate_by(PXH_CCORR, *row, scores);
}

const pxi_weighted_kernels PXI_KERNEL_TABLE(weighted) = {estimate};
