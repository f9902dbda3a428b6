/* The tests of bounds.h for the members of a group: its quarters and its phases. */
#pragma once

#include "cpu/prune/kernels/groups.h"

/* Bit x of row y stands for the phase at (x, y). */
typedef struct pxi_phase_set {
    uint32_t rows[PXI_MAX_CELL_SIDE];
} pxi_phase_set;

typedef struct pxi_members_kernels {
    /* A bit for each of the span's groups with a quarter that is not rejected. */
    uint16_t (*test_span_quarters)(const pxi_placed_level *placed, int64_t span,
                                   const pxi_needs *needs, uint16_t groups);

    /* The same for phases. Quicker than testing the groups one by one if there are several. */
    uint16_t (*test_span_phases)(const pxi_placed_level *placed, int64_t span,
                                 const pxi_needs *needs, uint16_t groups);

    /* Removes the rejected phases of the group at `offset`. Returns how many it had to measure.
     * `closeness` gets the measured ones', and is padded by a span. */
    int64_t (*test_phases)(const pxi_placed_level *placed, int64_t offset, const pxi_needs *needs,
                           pxi_phase_set *phases, float *closeness);
} pxi_members_kernels;

PXI_DECLARE_KERNELS(members);
