/* A template's cells at each level, in the form that bounds.h tests. */
#pragma once

#include "match/bounds.h"
#include "match/template.h"

enum { PXI_MAX_LEVELS = 5, PXI_QUARTERS = 4 };

typedef struct pxi_tap {
    int16_t x, y;
} pxi_tap;

/* Weights sum to zero over the taps. For a cosine they and their `level` form a unit vector. */
typedef struct pxi_level {
    pxi_level_shape shape;
    pxi_tap *taps;

    float *group_weights; /* [tap]: the phases' mean */
    float group_level, group_energy;

    float *weights;                         /* [tap][phase] */
    float *level, *energy, *share, *spread; /* [phase] */

    /* For a side above 1: one direction for each quarter of the phases, in reading order. */
    float *quarter_weights; /* [tap][quarter] */
    float quarter_level[PXI_QUARTERS], quarter_energy[PXI_QUARTERS];
    float *quarter_spread; /* [phase] */
} pxi_level;

PXI_INLINE int pxi_quarter_of_phase(int side, int phase)
{
    return (phase >= side * side / 2) * 2 + ((phase & side / 2) != 0);
}

/* The levels with at most PXI_MAX_TAPS taps, coarsest first. There are none where no bound applies.
 * Every array lies in the `bytes` at `memory`, so that one copy takes them to a GPU. */
typedef struct pxi_levels {
    pxi_attachment attachment;
    int count;
    pxi_level level[PXI_MAX_LEVELS];
    void *memory;
    size_t bytes;
} pxi_levels;

/* Bounds work in float, whose range extreme magnitudes would leave. */
PXI_INLINE bool pxi_suits_float_bounds(const pxi_pattern *pattern)
{
    const pxi_scoring *scoring = &pattern->scoring;
    const bool is_faint = scoring->energy > 0 && scoring->energy < 1e-24 * (double)scoring->pixels;
    return !scoring->is_float ||
           (scoring->scale == 1 && !is_faint && pattern->peak > 1e-12 && pattern->peak < 1e12);
}

/* Builds them on first use; the template owns them. It borrows `scratch` for the call. */
pxh_status pxi_template_levels(const pxh_template *templ, pxi_isa isa, pxi_arena *scratch,
                               const pxi_levels **levels);

/* The shape of the level of one side, which may be 1. It has no taps if there is no such level. A
 * linear method has only the level of side 1, whose weights are its unit vector. */
pxi_level_shape pxi_shape_level(const pxh_template *templ, int32_t side);

/* Builds that level alone, on first use. It must have taps. The level of side 1 is large and
 * quickly made, so it lies in `scratch` and is not kept. */
pxh_status pxi_template_level(const pxh_template *templ, int32_t side, pxi_isa isa,
                              pxi_arena *scratch, const pxi_level **level);
