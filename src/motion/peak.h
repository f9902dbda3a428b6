/* From a search's sums to its peaks, for C and CUDA alike.
 *
 * Missing samples count as the mean of the rest, which only dilutes a score. A surface holds the
 * score of each offset, inside a border of PXI_UNSCORED. */
#pragma once

#include "motion/windows.h"

/* Under a ten-thousandth of the mean variance in the area that is searched, a window counts as
 * flat, since its score would be rounding error. */
PXI_INLINE float pxi_least_variance(float area_variance, int64_t window, pxh_rect area)
{
    return 1e-4F * area_variance * (float)(window * window) / (float)(area.width * area.height);
}

/* Variances are sums of squares about the mean. A flat patch gives NaN, which is never a peak. */
PXI_INLINE pxi_reals pxi_offset_score(pxi_reals covariance, pxi_reals variance,
                                      float least_variance, float patch_variance)
{
    const pxi_reals bounded =
        pxi_choose(variance > least_variance, variance, pxi_spread(least_variance));
    return covariance / (pxi_root(bounded) * sqrtf(patch_variance));
}

/* Whether no neighbour beats the score. Of equal ones, the first in reading order counts. */
PXI_INLINE pxi_wholes pxi_is_local_maximum(const float *score, int64_t pitch)
{
    const pxi_reals here = pxi_load(score);
    pxi_wholes is_peak = (here > pxi_load(score - 1)) & (here >= pxi_load(score + 1));
    for (int64_t dx = -1; dx <= 1; dx++)
        is_peak &= (here > pxi_load(score - pitch + dx)) & (here >= pxi_load(score + pitch + dx));
    return is_peak;
}

PXI_INLINE bool pxi_tile_owns(const pxi_search_tile *tile, int32_t column, int32_t row)
{
    const uint32_t edges = (column == 0 ? PXI_LEFT_EDGE : 0) | (row == 0 ? PXI_TOP_EDGE : 0) |
                           (column == tile->columns - 1 ? PXI_RIGHT_EDGE : 0) |
                           (row == tile->rows - 1 ? PXI_BOTTOM_EDGE : 0);
    return column < tile->columns && row < tile->rows && !(edges & tile->shared_edges);
}

/* Where the parabola through a peak and its two neighbours tops out; 0 if one has no score. */
PXI_INLINE float pxi_parabola_top(const float *peak, int64_t step)
{
    const float low = peak[-step], high = peak[step], bend = 2 * *peak - low - high;
    return low > PXI_UNSCORED && high > PXI_UNSCORED && bend > 0 ? (high - low) / (2 * bend) : 0;
}

PXI_INLINE pxi_peaks pxi_no_peaks(void)
{
    const pxi_peaks none = {0, 0, PXI_UNSCORED, PXI_UNSCORED};
    return none;
}

/* The local maximum at the offset (x, y), by a parabola along each axis. */
PXI_INLINE pxi_peaks pxi_peak_at(const float *score, int64_t pitch, int32_t x, int32_t y)
{
    const float dx = pxi_parabola_top(score, 1), dy = pxi_parabola_top(score, pitch);
    const float height =
        *score + (dx * (score[1] - score[-1]) + dy * (score[pitch] - score[-pitch])) / 4;
    const pxi_peaks peak = {(float)x + dx, (float)y + dy, height < 1 ? height : 1, PXI_UNSCORED};
    return peak;
}

/* The two highest peaks of both. */
PXI_INLINE pxi_peaks pxi_merge_peaks(pxi_peaks a, pxi_peaks b)
{
    pxi_peaks merged = b.height > a.height ? b : a;
    const float lower = b.height > a.height ? a.height : b.height;
    merged.rival = lower > merged.rival ? lower : merged.rival;
    return merged;
}

/* Whether a rival is nearly as high as the best: 0.98 against 1, or 0.37 against 0.5. They are
 * compared on Fisher's scale, where chance weighs alike at any correlation. In a large window
 * chance is slight, so a faint peak is clear at twice its rival. */
PXI_INLINE bool pxi_is_ambiguous(float best, float rival)
{
    const float ceiling = 1.05F; /* above 1, since a peak's height is only an estimate */
    const float least_ratio = 1.35F;
    return best <= 0 ||
           (2 * rival > best && (ceiling - rival) * (ceiling + best) <
                                    least_ratio * (ceiling - best) * (ceiling + rival));
}
