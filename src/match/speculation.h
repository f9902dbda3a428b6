/* A search for the best position alone first speculates: it acts as if it will find a copy of the
 * template, since bounds reject quickly at a copy's zncc. It starts again if it does not. */
#pragma once

#include "match/search.h"

/* A sought copy mostly has this zncc. */
#define PXI_SPECULATIVE_THRESHOLD 0.97

PXI_INLINE bool pxi_may_speculate(const pxi_search *search, double threshold)
{
    return pxi_is_correlation(search->templ->pattern.scoring.method) &&
           pxi_wants_only_best(search) && !search->exhaustive &&
           threshold < PXI_SPECULATIVE_THRESHOLD - 0.01;
}

/* The threshold on which the search speculates on a CPU, or -infinity. The cleaner the template,
 * the higher it is. */
double pxi_choose_speculation(const pxi_search *search);
