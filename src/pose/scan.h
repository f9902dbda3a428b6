/* The coarse scan: a few poses of the template against every cell of a shrunken image. For C and
 * CUDA alike. A position is the cell on which the template's centre lies. */
#pragma once

#include "pose/lanes.h"
#include "pose/source.h"

/* A probe's weights sum to 0 and their squares to 1. */
typedef struct pxi_probe_tap {
    int16_t x, y;
    float weight;
} pxi_probe_tap;

/* The template at one angle and scale, averaged over the poses and positions nearest to it. */
typedef struct pxi_probe {
    int32_t first_tap, taps;
    int32_t left, top, right, bottom; /* cells that must lie on each side of a position */
    float angle;
} pxi_probe;

/* A position that reaches the need, and that none of its neighbours beats for that probe. */
typedef struct pxi_seed {
    int32_t x, y, probe;
    float score;
    float dx, dy; /* from there to the top of the peak */
} pxi_seed;

/* Taps beyond the edge read the nearest cell. */
typedef struct pxi_scan {
    pxi_source cells;
    pxh_rect wanted;
    int32_t first_probe, probes;
    int32_t reach_x, reach_y; /* of the probes' taps */
    int32_t most_taps;
    float need;
    bool is_glyph;
} pxi_scan;

#define PXI_NO_SCORE (-2.0F)

/* Of the cells under a probe, less the one at its first tap. */
typedef struct pxi_probe_sums {
    pxi_reals sum, squares, dot;
} pxi_probe_sums;

PXI_INLINE void pxi_add_tap(pxi_probe_sums *sums, pxi_reals deviation, float weight)
{
    sums->sum += deviation;
    sums->squares = pxi_fma(deviation, deviation, sums->squares);
    sums->dot = pxi_fma(deviation, pxi_spread(weight), sums->dot);
}

/* Flat cells, NaN and infinity have no score. */
PXI_INLINE pxi_reals pxi_probe_score(pxi_probe_sums sums, int32_t taps, bool is_glyph)
{
    const pxi_reals variance = sums.squares - sums.sum * sums.sum * (1 / (float)taps);
    const pxi_reals dot = is_glyph ? pxi_magnitude(sums.dot) : sums.dot;
    return pxi_choose((variance > 0) & (variance < INFINITY), dot / pxi_root(variance),
                      pxi_spread(PXI_NO_SCORE));
}

PXI_INLINE pxh_rect pxi_probe_positions(const pxi_probe *probe, const pxh_image *cells)
{
    return pxi_rect(probe->left, probe->top, cells->width - probe->left - probe->right,
                    cells->height - probe->top - probe->bottom);
}

/* Whether no neighbour beats the score. Of equal ones, the first in reading order is the peak. */
PXI_INLINE pxi_wholes pxi_is_peak(const float *score, int64_t stride)
{
    const pxi_reals here = pxi_load(score);
    pxi_wholes is_peak = (here > pxi_load(score - 1)) & (here >= pxi_load(score + 1));
    for (int dx = -1; dx <= 1; dx++)
        is_peak &= (here > pxi_load(score - stride + dx)) & (here >= pxi_load(score + stride + dx));
    return is_peak;
}

/* Where the parabola through a peak and its two neighbours tops out; 0 if one has no score. */
PXI_INLINE float pxi_peak_offset(const float *peak, int64_t step)
{
    const float low = peak[-step], high = peak[step], bend = 2 * *peak - low - high;
    return low > PXI_NO_SCORE && high > PXI_NO_SCORE && bend > 0 ? (high - low) / (2 * bend) : 0;
}

PXI_INLINE pxi_seed pxi_seed_at(const float *peak, int64_t stride, int32_t x, int32_t y,
                                int32_t probe)
{
    const pxi_seed seed = {
        x, y, probe, *peak, pxi_peak_offset(peak, 1), pxi_peak_offset(peak, stride)};
    return seed;
}
