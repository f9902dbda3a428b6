/* The sieve's side of the rough pass: one patch's transform in float, and each template's turn on
 * it. */
#pragma once

#include "cpu/match/sieve.h"
#include "cpu/match/spectra.h"

/* A template's channel sums, less their mean, over the norm of the whole template. */
typedef struct pxi_rough_template {
    pxi_spectra spectra;
    double share; /* their sum of squares */
} pxi_rough_template;

typedef struct pxi_rough_party {
    pxi_rough_template members[PXI_MAX_PARTY];
    int count;
    pxi_isa isa;
    int64_t greatest_width, greatest_area;
} pxi_rough_party;

/* With g the dot product over the window's norm, zncc^2 <= 1 - share + g^2. This is the least g^2
 * that reaches the bar. It is negative if any window may, whatever the rounding in `share`. */
PXI_INLINE double pxi_rough_need(double share, const pxi_ladder *ladder)
{
    const double least = fmax(pxi_pruning_bar(ladder) - PXI_BAR_SLACK, 0);
    return (share - 1 + least * least - 0x1p-22) * (1 - 0x1p-12);
}

/* Sets the sieve's functions. */
void pxi_sieve_by_correlation(const pxi_rough_party *party, pxi_sieve *sieve);
