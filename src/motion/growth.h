/* Finding the motion at the nodes of a lattice.
 *
 * A few nodes, the seeds, start from a coarser level's prediction or from a search. Growth then
 * starts the neighbours of each good node from its motion, and theirs in turn. So one seed is
 * enough for a whole region that moves smoothly, however far it has turned or travelled. Nodes that
 * remain open become seeds of dearer kinds. */
#pragma once

#include "motion/lattice.h"

/* A search this wide costs about as much as a fit, and less than another level. */
enum { PXI_CHEAP_REACH = 24 };

/* How far searches reach, in a level's pixels. */
typedef struct pxi_reach {
    int32_t near;           /* any window may be searched this far; 0 for none */
    int32_t wide_x, wide_y; /* a few may be searched this far; 0 for none */
    int32_t searched;       /* the side of the square that stands for a window in a search */
} pxi_reach;

/* Tries the nodes that are used. `coarser` may be NULL. With a near reach, every one gets a fit. */
pxh_status pxi_solve_lattice(pxh_context *context, pxi_lattice *lattice, const pxi_lattice *coarser,
                             pxi_reach reach);

/* Whether another start might mend a fit that is not good. One that is imprecise, but far beyond
 * chance, is already at the peak that a search would find. */
PXI_INLINE bool pxi_fit_may_improve(const pxi_fit *fit)
{
    const float ample_evidence = 30;
    return !(fit->flags & (PXH_TRACK_FLAT | PXH_TRACK_EDGE | PXH_TRACK_NO_DATA)) &&
           (fit->flags || fit->evidence < ample_evidence);
}
