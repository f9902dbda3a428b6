/* The bounds that prove where a template is not, for C and CUDA alike. docs/search.md has the
 * proof.
 *
 * At a level of side b, cell (X, Y) is the sum, over all channels, of the b x b pixels whose top
 * left is (bX + b - 1, bY + b - 1). Group (X, Y) is the b x b positions from (bX, bY); every window
 * in it wholly covers the cells (X, Y) + tap. Position (bX + px, bY + py) has phase py * b + px.
 *
 * A window's cells have a cell similarity to each phase, and to the phases' mean. The search's
 * threshold gives each of those a bound threshold. A cell similarity below its bound threshold
 * proves that the window is below the search's; NaN proves nothing. All rounding is outward, for
 * float sums taken in any order, with or without fused multiply-add. */
#pragma once

#include "match/score.h"

typedef enum pxi_bound {
    PXI_BOUND_NONE,
    PXI_BOUND_CENTRED,  /* zncc */
    PXI_BOUND_ABSOLUTE, /* zncc of a glyph */
    PXI_BOUND_RAW,      /* ncc */
    PXI_BOUND_DISTANCE, /* ssd */
} pxi_bound;

enum { PXI_MAX_CELL_SIDE = 32, PXI_MAX_TAPS = 1536 };

typedef struct pxi_level_shape {
    pxi_bound bound;
    int32_t side, taps;
    int32_t columns, rows; /* every tap lies within these */
    int32_t cell_samples;  /* side * side * channels */
    float root_taps;
    float arithmetic_error; /* relative, of a float sum over the taps */
    float cell_error;       /* relative, of a cell; 0 where cells are exact */
    float underflow;        /* absolute; 0 for integer pixels */
} pxi_level_shape;

/* The cells of a window, less the cell at its first tap. */
typedef struct pxi_cell_sums {
    float pivot, sum, squares;
} pxi_cell_sums;

typedef struct pxi_cell_window {
    float level;   /* root_taps * the cells' mean */
    float squares; /* at most the squared norm that the bound uses */
    float error;   /* of a dot product with a unit vector, or of the distance */
} pxi_cell_window;

PXI_INLINE pxi_cell_window pxi_describe_cells(pxi_bound bound, const pxi_level_shape *shape,
                                              pxi_cell_sums sums)
{
    const float mean = sums.sum * (1.0F / (float)shape->taps), spread = sqrtf(sums.squares);
    const float size = shape->root_taps * fabsf(sums.pivot) + spread;
    pxi_cell_window window;
    window.level = shape->root_taps * (sums.pivot + mean);
    window.squares = sums.squares - sums.sum * mean - 4 * shape->arithmetic_error * sums.squares;
    window.squares += bound == PXI_BOUND_RAW ? window.level * window.level : 0;
    window.error =
        2 * (shape->arithmetic_error * spread + shape->cell_error * size) + shape->underflow;
    if (bound == PXI_BOUND_RAW || bound == PXI_BOUND_DISTANCE) /* the level's square may overflow */
        window.error += size < 0x1p62F ? 0 : NAN;
    return window;
}

/* `dot` is the sum over the taps of weight * (cell - pivot). `level` and `energy` go with those
 * weights. The cosine, or minus the distance, rounded up. */
PXI_INLINE float pxi_cell_similarity(pxi_bound bound, const pxi_level_shape *shape,
                                     pxi_cell_window window, float dot, float level, float energy)
{
    if (bound == PXI_BOUND_DISTANCE) {
        const float gap = window.level - level;
        const float squared = window.squares +
                              (energy + gap * gap) * (1 - shape->arithmetic_error) -
                              2 * (dot + window.error * sqrtf(energy));
        return window.error - sqrtf(squared < 0 ? 0 : squared);
    }
    const float along = bound == PXI_BOUND_ABSOLUTE ? fabsf(dot)
                        : bound == PXI_BOUND_RAW    ? dot + level * window.level
                                                    : dot;
    return (along + window.error) / (sqrtf(window.squares < 0 ? 0 : window.squares) + 0x1p-100F);
}

/* Covers rounding in the template's cells, inside the image's cells, and in the score itself. */
#define PXI_THRESHOLD_SLACK 1e-5F

/* The bound threshold of one phase, for the similarity `threshold`. For a cosine, `share` is
 * the part of the template's energy that the phase's cells hold; for a distance it is the
 * template's norm. */
PXI_INLINE float pxi_phase_threshold(pxi_bound bound, const pxi_level_shape *shape, float threshold,
                                     float share)
{
    if (bound == PXI_BOUND_DISTANCE)
        return -(sqrtf(threshold < 0 ? -threshold : 0) * (1 + 2 * PXI_THRESHOLD_SLACK) +
                 PXI_THRESHOLD_SLACK * share) *
               sqrtf((float)shape->cell_samples);
    const float least = threshold - PXI_THRESHOLD_SLACK;
    const float squared = 1 - (1 - least) * (1 + least) / share;
    return least > 0 && squared > 0x1p-20F ? sqrtf(squared - 0x1p-21F) : -INFINITY;
}

/* The bound threshold for the phases' mean that keeps every window which meets `threshold` with a
 * phase at the distance `spread` from that mean. A group takes the least over its phases. */
PXI_INLINE float pxi_widen_threshold(pxi_bound bound, float threshold, float spread)
{
    if (bound == PXI_BOUND_DISTANCE)
        return (threshold - spread) * (1 + 0x1p-22F);
    const float cosine = 1 - spread * spread / 2, sine = spread * sqrtf(1 - spread * spread / 4);
    const float capped = threshold < 1 ? threshold : 1;
    const float widened = capped * cosine - sqrtf((1 - capped) * (1 + capped)) * sine - 0x1p-20F;
    return threshold > 0 && widened > 0 ? widened : -INFINITY;
}
