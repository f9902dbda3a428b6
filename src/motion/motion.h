/* Tracking's sums and scores, for C and CUDA alike. */
#pragma once

#include "core/simd/lanes.h"
#include "core/source.h"

/* Below every zncc. It marks an offset whose window leaves the frame or lacks data. */
#define PXI_UNSCORED (-2.0F)

/* A sample of a surface of scores. */
typedef struct pxi_surface_peak {
    int32_t x, y;
    float score;
} pxi_surface_peak;

/* Whether no neighbour beats the score. Of equal ones, the first in reading order counts. */
PXI_INLINE pxi_wholes pxi_is_local_maximum(const float *score, int64_t step, int64_t stride)
{
    const pxi_reals here = pxi_load(score);
    pxi_wholes is_peak = (here > pxi_load(score - step)) & (here >= pxi_load(score + step));
    for (int64_t dx = -1; dx <= 1; dx++)
        is_peak &= (here > pxi_load(score - stride + dx * step)) &
                   (here >= pxi_load(score + stride + dx * step));
    return is_peak;
}

/* Where the parabola through a peak and its two neighbours tops out; 0 if one has no score. */
PXI_INLINE float pxi_parabola_top(const float *peak, int64_t step)
{
    const float low = peak[-step], high = peak[step], bend = 2 * *peak - low - high;
    return low > PXI_UNSCORED && high > PXI_UNSCORED && bend > 0 ? (high - low) / (2 * bend) : 0;
}

/* Up to this, sums of byte products fit 32 bits, and sums of bytes are exact in a float. */
enum { PXI_WIDEST_BYTE_WINDOW = 128 };

/* A patch's top left pixel, and the offset on which its search is centred. */
typedef struct pxi_corner {
    int32_t x, y;
    int16_t shift_x, shift_y;
} pxi_corner;

/* Doubts about a motion that has no public flag. support.h settles them. */
enum { PXI_TRACK_WEAK = 1 << 16, PXI_TRACK_LIKE_CHANCE = 1 << 17 };

typedef struct pxi_motion {
    float dx, dy, score;
    uint32_t flags;
} pxi_motion;

typedef struct pxi_tracking {
    pxi_source before, after;
    int32_t window, radius;
} pxi_tracking;

PXI_INLINE bool pxi_tracks_bytes(const pxi_tracking *tracking)
{
    return tracking->before.image.type == PXH_UINT8 && tracking->window <= PXI_WIDEST_BYTE_WINDOW;
}

/* The work of following one patch. */
PXI_INLINE double pxi_patch_products(const pxi_tracking *tracking)
{
    const double root = (double)tracking->window * (2 * tracking->radius + 1);
    return root * root * (double)tracking->before.image.channels;
}

PXI_INLINE bool pxi_patch_fits(const pxi_tracking *tracking, pxi_corner corner)
{
    return corner.x >= 0 && corner.x + tracking->window <= tracking->before.image.width &&
           corner.y >= 0 && corner.y + tracking->window <= tracking->before.image.height;
}

/* Samples are summed less the one at the patch's middle, so that a flat patch sums to 0. */
PXI_INLINE float pxi_track_pivot(const pxi_source *source, pxi_corner corner, int32_t window)
{
    const float pivot = pxi_read(source, corner.x + window / 2, corner.y + window / 2);
    return fabsf(pivot) < INFINITY ? pivot : 0;
}

/* Sums over one plane of a patch. Gradients are taken within its outermost pixels. */
enum { PXI_SUM, PXI_SQUARES, PXI_SLOPE_X, PXI_SLOPE_Y, PXI_XX, PXI_XY, PXI_YY, PXI_PATCH_SUMS };

/* Scharr's gradient, which is true to an edge's direction. */
PXI_INLINE void pxi_add_gradient(pxi_reals sums[PXI_PATCH_SUMS], pxi_reals near[3][3],
                                 pxi_wholes counts)
{
    const pxi_reals falling = near[2][2] - near[0][0], rising = near[0][2] - near[2][0];
    const pxi_reals across = 0.3F * (falling + rising) + (near[1][2] - near[1][0]);
    const pxi_reals down = 0.3F * (falling - rising) + (near[2][1] - near[0][1]);
    const pxi_reals x = pxi_choose(counts, across, pxi_spread(0));
    const pxi_reals y = pxi_choose(counts, down, pxi_spread(0));
    sums[PXI_SLOPE_X] += x;
    sums[PXI_SLOPE_Y] += y;
    sums[PXI_XX] = pxi_fma(x, x, sums[PXI_XX]);
    sums[PXI_XY] = pxi_fma(x, y, sums[PXI_XY]);
    sums[PXI_YY] = pxi_fma(y, y, sums[PXI_YY]);
}

/* All the planes of a patch, each less its means. Start it zeroed. */
typedef struct pxi_patch {
    float variance, xx, xy, yy;
} pxi_patch;

PXI_INLINE void pxi_add_patch_plane(pxi_patch *patch, const float sums[PXI_PATCH_SUMS],
                                    int32_t window)
{
    const float per_gradient = 1 / (float)((window - 2) * (window - 2));
    patch->variance += sums[PXI_SQUARES] - sums[PXI_SUM] * sums[PXI_SUM] / (float)(window * window);
    patch->xx += sums[PXI_XX] - sums[PXI_SLOPE_X] * sums[PXI_SLOPE_X] * per_gradient;
    patch->xy += sums[PXI_XY] - sums[PXI_SLOPE_X] * sums[PXI_SLOPE_Y] * per_gradient;
    patch->yy += sums[PXI_YY] - sums[PXI_SLOPE_Y] * sums[PXI_SLOPE_Y] * per_gradient;
}

/* The sums of `count` runs of `length` values, or of their squares, each starting one value later.
 * Nothing is subtracted, so NaN and huge values stay within their runs. */
PXI_INLINE void pxi_sum_runs(const float *values, int32_t step, bool squares, int32_t length,
                             int32_t count, float *sums, int32_t sum_step)
{
    for (int32_t first = 0; first < count; first += length) {
        pxi_reals head = pxi_spread(0), tail = pxi_spread(0);
        for (int32_t i = first + length - 1; i >= first; i--) {
            const pxi_reals value = pxi_load(values + (ptrdiff_t)i * step);
            head += squares ? value * value : value;
            if (i < count)
                pxi_store(sums + (ptrdiff_t)i * sum_step, head);
        }
        for (int32_t i = first + 1; i < first + length && i < count; i++) {
            const pxi_reals value = pxi_load(values + (ptrdiff_t)(i + length - 1) * step);
            float *sum = sums + (ptrdiff_t)i * sum_step;
            tail += squares ? value * value : value;
            pxi_store(sum, pxi_load(sum) + tail);
        }
    }
}

/* Bytes are multiplied as (after - bias) * (before - 128). This gives the sum of the products of
 * both less their pivots, from their sums less their pivots. No term passes 2^30. */
PXI_INLINE pxi_reals pxi_unbias(pxi_wholes dot, int32_t bias, int32_t window, pxi_wholes patch_sum,
                                pxi_wholes patch_pivot, pxi_wholes area_sum, pxi_wholes area_pivot)
{
    const pxi_wholes level = patch_pivot - 128, weights = patch_sum + window * window * level;
    return pxi_to_reals(dot - (area_pivot - bias) * weights - level * area_sum);
}

/* Adds one plane of the window at some offset. Its sums are NaN where it has no data. */
PXI_INLINE void pxi_add_window_plane(pxi_reals *covariance, pxi_reals *variance, pxi_reals cross,
                                     pxi_reals sum, pxi_reals squares, pxi_reals patch_sum,
                                     int32_t window)
{
    const pxi_reals mean = sum * (1 / (float)(window * window));
    const pxi_reals spread = squares - sum * mean;
    *covariance += cross - mean * patch_sum;
    *variance += pxi_choose(spread < 0x1p-18F * squares, pxi_spread(0), spread);
}

/* `patch_deviation` is the root of the patch's variance. */
PXI_INLINE pxi_reals pxi_offset_score(pxi_reals covariance, pxi_reals variance,
                                      pxi_reals patch_deviation)
{
    const pxi_reals zncc = covariance / (pxi_root(variance) * patch_deviation);
    return pxi_choose(variance < INFINITY, pxi_choose(variance > 0, zncc, pxi_spread(0)),
                      pxi_spread(PXI_UNSCORED));
}
