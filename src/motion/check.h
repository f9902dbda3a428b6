/* The neighbour check, which decides whether a good fit is a valid vector.
 *
 * A fit can be good and yet wrong in three ways. The window may have met a chance likeness, which
 * the windows that do not overlap it will not share. It may have slipped along a repeated pattern.
 * Or its content may move in two ways, as where a texture slides under the fixed edge of a shadow.
 * Then it fits far worse than windows nearby, and is right only if it moves as they do. */
#pragma once

#include "motion/lattice.h"

typedef enum pxi_verdict {
    PXI_REFUTED,
    PXI_ALONE, /* unconfirmed, but beyond chance unless a likeness lies within reach */
    PXI_CONFIRMED,
} pxi_verdict;

/* For a good fit of the window at `place`, which need not be a node. */
pxi_verdict pxi_check_neighbours(const pxi_lattice *lattice, pxi_place place, const pxi_fit *fit);
