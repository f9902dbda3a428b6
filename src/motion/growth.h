/* Finding the motion at the nodes of a lattice.
 *
 * A few nodes, the seeds, start from a coarser level's prediction or from a search. Growth then
 * starts the neighbours of each good node from its motion, and theirs in turn. So one seed is
 * enough for a whole region that moves smoothly, however far it has turned or travelled. Nodes that
 * remain open become seeds of dearer kinds. Last, regions that have slipped along a repeated
 * pattern are grown again. */
#pragma once

#include "motion/backend.h"

/* A search this wide costs about as much as a fit, and less than another level. */
enum { PXI_CHEAP_REACH = 24 };

/* Tries the nodes that are used. `coarser` may be NULL. With a near reach, every one gets a fit. */
pxh_status pxi_solve_lattice(pxh_context *context, const pxi_lattice *lattice,
                             const pxi_lattice *coarser, pxi_reach reach);
