/* The scan: a level's coarse templates against every cell of a shrunken image. For C and CUDA
 * alike. A position is the cell on which the template's centre lies.
 *
 * A seed is a peak in the scores of one coarse template that reaches the cutoff, and that comes
 * near the best score of any of them around it. So however low the cutoff is, a place gives few
 * seeds unless the template really looks alike there at many poses. */
#pragma once

#include "core/simd/lanes.h"
#include "core/source.h"
#include "pose/detect/colour_test.h"
#include "pose/tuning.h"

/* A coarse template's weights sum to 0 and their squares to 1. */
typedef struct pxi_tap {
    int16_t x, y;
    float weight;
} pxi_tap;

/* Coarse templates are scanned in batches, which share the sums of the cells that all of them
 * cover. A seed's rivals lie within so many positions each way. */
enum { PXI_COARSE_BATCH = 4, PXI_RIVAL_CELLS = 3 };

/* No coarse template has more taps. */
enum { PXI_TAP_ROOM = 512 };

/* The template at one pose, averaged over the positions nearest to it. */
typedef struct pxi_coarse_template {
    int32_t first_tap, taps;
    int32_t shared_taps; /* the first so many lie on the same cells throughout its batch */
    int32_t left, top, right, bottom; /* how far the taps reach */
    float angle, log_stretch;
    bool mirrored;
} pxi_coarse_template;

typedef struct pxi_seed {
    int32_t x, y, coarse;
    float score;
    float dx, dy; /* from there to the top of the peak */
} pxi_seed;

typedef struct pxi_scan {
    pxh_image cells; /* one channel of floats. Taps beyond the edge read the nearest */
    pxh_rect wanted;
    int32_t odd_x, odd_y; /* whether the first column and row are odd ones of the whole area */
    int32_t first_coarse, coarse_count;
    int32_t reach_x, reach_y; /* of the taps */
    int32_t most_taps;
    float inside; /* the share of a coarse template's reach that must lie within the cells */
    float cutoff, rival_share;
    bool is_glyph;

    /* Unless these are NULL, a position that fails its coarse template's test has no score. */
    const pxi_colour_test *colour_tests; /* one for each coarse template, in the host's memory */
    const float *tints[PXI_TINTS];       /* laid out as the cells are; NULL if no test reads them */
} pxi_scan;

/* What a scan finds. */
typedef struct pxi_seeds {
    pxi_seed *items; /* in any order; of no use unless there is room for all */
    size_t room, count;
} pxi_seeds;

#define PXI_NO_SCORE (-2.0F)

/* Of the cells under a coarse template, less the one at its first tap. */
typedef struct pxi_tap_sums {
    pxi_reals sum, squares, dot;
} pxi_tap_sums;

PXI_INLINE void pxi_add_tap(pxi_tap_sums *sums, pxi_reals deviation, float weight)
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

PXI_INLINE pxi_tap_sums pxi_member_sums(const pxi_batch_sums *batch, int member)
{
    const pxi_tap_sums sums = {batch->sum, batch->squares, batch->dots[member]};
    return sums;
}

/* Flat cells, NaN and infinity have no score. */
PXI_INLINE pxi_reals pxi_coarse_score(pxi_tap_sums sums, int32_t taps, bool is_glyph)
{
    const pxi_reals variance = sums.squares - sums.sum * sums.sum * (1 / (float)taps);
    const pxi_reals dot = is_glyph ? pxi_magnitude(sums.dot) : sums.dot;
    return pxi_choose((variance > 0) & (variance < INFINITY), dot / pxi_root(variance),
                      pxi_spread(PXI_NO_SCORE));
}

PXI_INLINE pxh_rect pxi_coarse_positions(const pxi_scan *scan, const pxi_coarse_template *coarse)
{
    const int64_t left = (int64_t)((float)coarse->left * scan->inside);
    const int64_t top = (int64_t)((float)coarse->top * scan->inside);
    return pxi_rect(left, top,
                    scan->cells.width - left - (int64_t)((float)coarse->right * scan->inside),
                    scan->cells.height - top - (int64_t)((float)coarse->bottom * scan->inside));
}

/* What is added to a position's scores. It puts a peak on every other cell of a level ridge, along
 * which only finer cells can tell where a copy lies. */
PXI_INLINE float pxi_tie_break(const pxi_scan *scan, int64_t x, int64_t y)
{
    return PXI_TIE_BREAK * (float)(2 - ((x + scan->odd_x) & 1) - ((y + scan->odd_y) & 1));
}

/* The greatest of the best scores around a position. */
PXI_INLINE float pxi_best_rival(const float *best, int64_t stride)
{
    float rival = PXI_NO_SCORE;
    for (int64_t y = -PXI_RIVAL_CELLS; y <= PXI_RIVAL_CELLS; y++)
        for (int64_t x = -PXI_RIVAL_CELLS; x <= PXI_RIVAL_CELLS; x++)
            rival = best[y * stride + x] > rival ? best[y * stride + x] : rival;
    return rival;
}

/* The least score of a seed that has this rival. */
PXI_INLINE pxi_reals pxi_seed_cutoff(const pxi_scan *scan, pxi_reals rival)
{
    const pxi_reals lead = rival - scan->cutoff;
    return pxi_choose(lead > 0, lead * scan->rival_share, pxi_spread(0)) + scan->cutoff;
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
                                int32_t coarse)
{
    const pxi_seed seed = {
        x, y, coarse, *peak, pxi_peak_offset(peak, 1), pxi_peak_offset(peak, stride)};
    return seed;
}
