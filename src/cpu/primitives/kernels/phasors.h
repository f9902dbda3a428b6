/* From angles to the fractions of a turn that a phasor scan sums, and from those to phasors. */
#pragma once

#include "core/isa.h"

typedef struct pxi_phasors_kernels {
    /* False if an angle is not ordinary; the turns are then of no use. */
    bool (*to_turns)(const double *radians, int64_t count, bool is_single, uint64_t *turns);

    /* Writes `start` times each turn's phasor, as complex64 or complex128. */
    void (*to_phasors)(const uint64_t *turns, int64_t count, const double start[2], bool is_single,
                       char *phasors);
} pxi_phasors_kernels;

PXI_DECLARE_KERNELS(phasors);
