/* The coarse scan: a few poses of the template against every cell of a shrunken image. For C and
 * CUDA alike. A position is the cell on which the template's centre lies. */
#pragma once

#include "core/simd/lanes.h"
#include "core/source.h"

/* A probe's weights sum to 0 and their squares to 1. */
typedef struct pxi_tap {
    int16_t x, y;
    float weight;
} pxi_tap;

/* A level's probes are scanned in batches of this many, which share the sums of the cells that all
 * of them cover. */
enum { PXI_COARSE_BATCH = 4 };

/* The template at one angle and scale, averaged over the poses and positions nearest to it. */
typedef struct pxi_coarse_template {
    int32_t first_tap, taps;
    int32_t shared_taps; /* the first so many lie on the same cells throughout its batch */
    int32_t left, top, right, bottom; /* cells that must lie on each side of a position */
    float angle;
} pxi_coarse_template;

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
    int32_t plot_side; /* if not 0, squares of so many positions each report their best... */
    pxh_rect plots;    /* ...from this position, for so many columns and rows of them */
} pxi_scan;

/* What a scan finds. */
typedef struct pxi_harvest {
    pxi_seed *seeds; /* in any order; of no use unless there is room for all */
    size_t room, count;
    uint64_t *leaders; /* the greatest pxi_leader_key of each plot, or 0 */
} pxi_harvest;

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

/* The same for the taps that a batch shares. */
typedef struct pxi_batch_sums {
    pxi_reals sum, squares, dots[PXI_COARSE_BATCH];
} pxi_batch_sums;

/* For several rows of positions. This order holds one weight at a time, which spares registers. */
PXI_INLINE void pxi_add_shared_tap(int rows, pxi_batch_sums *sums, const pxi_reals *deviations,
                                   const pxi_tap *const taps[PXI_COARSE_BATCH], int64_t index)
{
    PXI_UNROLL
    for (int row = 0; row < rows; row++) {
        sums[row].sum += deviations[row];
        sums[row].squares = pxi_fma(deviations[row], deviations[row], sums[row].squares);
    }
    PXI_UNROLL
    for (int member = 0; member < PXI_COARSE_BATCH; member++) {
        const pxi_reals weight = pxi_spread(taps[member][index].weight);
        PXI_UNROLL
        for (int row = 0; row < rows; row++)
            sums[row].dots[member] = pxi_fma(deviations[row], weight, sums[row].dots[member]);
    }
}

PXI_INLINE pxi_probe_sums pxi_member_sums(const pxi_batch_sums *batch, int member)
{
    const pxi_probe_sums sums = {batch->sum, batch->squares, batch->dots[member]};
    return sums;
}

/* Flat cells, NaN and infinity have no score. */
PXI_INLINE pxi_reals pxi_probe_score(pxi_probe_sums sums, int32_t taps, bool is_glyph)
{
    const pxi_reals variance = sums.squares - sums.sum * sums.sum * (1 / (float)taps);
    const pxi_reals dot = is_glyph ? pxi_magnitude(sums.dot) : sums.dot;
    return pxi_choose((variance > 0) & (variance < INFINITY), dot / pxi_root(variance),
                      pxi_spread(PXI_NO_SCORE));
}

PXI_INLINE pxh_rect pxi_probe_positions(const pxi_coarse_template *probe, const pxh_image *cells)
{
    return pxi_rect(probe->left, probe->top, cells->width - probe->left - probe->right,
                    cells->height - probe->top - probe->bottom);
}

/* Whether no neighbour beats the score. Of equal ones, the first in reading order is the peak. */
PXI_INLINE pxi_wholes pxi_is_peak(const float *score, int64_t step, int64_t stride)
{
    const pxi_reals here = pxi_load(score);
    pxi_wholes is_peak = (here > pxi_load(score - step)) & (here >= pxi_load(score + step));
    for (int64_t dx = -1; dx <= 1; dx++)
        is_peak &= (here > pxi_load(score - stride + dx * step)) &
                   (here >= pxi_load(score + stride + dx * step));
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

/* ---- Plots ---- */

enum { PXI_WIDEST_PLOT = 1 << 16, PXI_GRADES_PER_SCORE = 1 << 13 };

PXI_INLINE size_t pxi_plot_count(const pxi_scan *scan)
{
    return (size_t)(scan->plots.width * scan->plots.height);
}

/* A score and its probe in one number that orders them. It is under 2^16 if there is no score. */
PXI_INLINE pxi_wholes pxi_grade(pxi_reals score, int32_t probe)
{
    return pxi_truncate((score - PXI_NO_SCORE) * (float)PXI_GRADES_PER_SCORE) << 16 | probe;
}

/* A grade and its position within its plot. */
PXI_INLINE uint64_t pxi_leader_key(int32_t grade, int32_t x, int32_t y)
{
    return (uint64_t)grade << 32 | (uint64_t)y << 16 | (uint64_t)x;
}

PXI_INLINE pxi_seed pxi_leader_of(const pxi_scan *scan, int64_t plot, uint64_t key)
{
    const int64_t left = scan->plots.x + plot % scan->plots.width * scan->plot_side;
    const int64_t top = scan->plots.y + plot / scan->plots.width * scan->plot_side;
    const pxi_seed seed = {(int32_t)left + (int32_t)(key & 0xFFFF),
                           (int32_t)top + (int32_t)(key >> 16 & 0xFFFF),
                           (int32_t)(key >> 32 & 0xFFFF),
                           (float)(key >> 48) / (float)PXI_GRADES_PER_SCORE + PXI_NO_SCORE,
                           0,
                           0};
    return seed;
}
