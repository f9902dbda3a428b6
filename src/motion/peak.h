/* From a patch's scores to its movement, for C and CUDA alike. docs/tracking.md explains the flags.
 */
#pragma once

#include "motion/motion.h"

#define PXI_EDGE_RATIO 0.03F /* of the gradients' energy along an edge to that across it */
#define PXI_RIVAL_RATIO 1.35F
#define PXI_RIVAL_CEILING 1.05F /* above 1, since a peak's height is only an estimate */

#define PXI_STRONG_SCORE 0.8F
#define PXI_CERTAIN_SCORE 0.995F
#define PXI_LEAST_EVIDENCE 24.0F

enum { PXI_STENCIL = 7, PXI_STENCIL_STRIDE = 8, PXI_NEWTON_STEPS = 4 };

/* The zncc at each offset within the radius, inside a border of PXI_UNSCORED. */
typedef struct pxi_surface {
    const float *scores;
    int32_t step, stride, radius;
} pxi_surface;

PXI_INLINE const float *pxi_score_at(pxi_surface surface, int32_t x, int32_t y)
{
    return surface.scores + (ptrdiff_t)y * surface.stride + (ptrdiff_t)x * surface.step;
}

/* What a parabola along each axis makes of a peak. */
PXI_INLINE float pxi_peak_height(const float *peak, int32_t step, int32_t stride)
{
    const float height = *peak + (pxi_parabola_top(peak, step) * (peak[step] - peak[-step]) +
                                  pxi_parabola_top(peak, stride) * (peak[stride] - peak[-stride])) /
                                     4;
    return height < 1 ? height : 1;
}

/* Replaces the values at -half to half, centred in `line`, with their polynomial's coefficients. */
PXI_INLINE void pxi_to_polynomial(int half, float *line, int step)
{
    const float middle = line[3 * step];
    float odd[3], even[3];
    PXI_UNROLL
    for (int i = 0; i < 3; i++) {
        odd[i] = (line[(4 + i) * step] - line[(2 - i) * step]) / 2;
        even[i] = (line[(4 + i) * step] + line[(2 - i) * step]) / 2 - middle;
    }
    const float sixth = half > 2 ? (15 * even[0] - 6 * even[1] + even[2]) * (1.0F / 360) : 0;
    const float fifth = half > 2 ? (5 * odd[0] - 4 * odd[1] + odd[2]) * (1.0F / 120) : 0;
    const float fourth = half > 1 ? (even[1] - 4 * even[0]) * (1.0F / 12) - 5 * sixth : 0;
    const float third = half > 1 ? (odd[1] - 2 * odd[0]) * (1.0F / 6) - 5 * fifth : 0;
    line[0] = middle;
    line[step] = odd[0] - third - fifth;
    line[2 * step] = even[0] - fourth - sixth;
    line[3 * step] = third;
    line[4 * step] = fourth;
    line[5 * step] = fifth;
    line[6 * step] = sixth;
}

/* A polynomial's value, slope and half its second derivative. */
PXI_INLINE void pxi_evaluate(const float *coefficients, int step, float at, float result[3])
{
    result[0] = result[1] = result[2] = 0;
    PXI_UNROLL
    for (int i = PXI_STENCIL - 1; i >= 0; i--) {
        result[2] = result[2] * at + result[1];
        result[1] = result[1] * at + result[0];
        result[0] = result[0] * at + coefficients[i * step];
    }
}

/* Fails if one of the samples within `half` of `middle` has no score. */
PXI_INLINE bool pxi_read_stencil(const float *middle, int32_t step, int32_t stride, int half,
                                 float *stencil)
{
    bool is_whole = true;
    PXI_UNROLL
    for (int y = -3; y <= 3; y++) {
        PXI_UNROLL
        for (int x = -3; x < PXI_STENCIL_STRIDE - 3; x++) {
            const bool is_in = x >= -half && x <= half && y >= -half && y <= half;
            const float score = is_in ? middle[y * stride + x * step] : 0;
            stencil[(y + 3) * PXI_STENCIL_STRIDE + x + 3] = score;
            is_whole &= score > PXI_UNSCORED;
        }
    }
    return is_whole;
}

/* Newton's method on the polynomial through a stencil, from the sample (x, y) of it. */
PXI_INLINE pxi_motion pxi_climb_stencil(int half, float *stencil, float x, float y)
{
    PXI_UNROLL
    for (int column = 0; column < PXI_STENCIL_STRIDE; column++)
        pxi_to_polynomial(half, stencil + column, PXI_STENCIL_STRIDE);
    PXI_UNROLL
    for (int row = 0; row < PXI_STENCIL; row++)
        pxi_to_polynomial(half, stencil + row * PXI_STENCIL_STRIDE, 1);
    pxi_motion motion = {0, 0, 0, 0};
    for (int round = 0; round < PXI_NEWTON_STEPS; round++) {
        float down[3][PXI_STENCIL_STRIDE], value[3], slope[3], bend[3];
        for (int column = 0; column < PXI_STENCIL_STRIDE; column++) {
            pxi_evaluate(stencil + column, PXI_STENCIL_STRIDE, y + motion.dy, value);
            down[0][column] = value[0];
            down[1][column] = value[1];
            down[2][column] = value[2];
        }
        pxi_evaluate(down[0], 1, x + motion.dx, value);
        pxi_evaluate(down[1], 1, x + motion.dx, slope);
        pxi_evaluate(down[2], 1, x + motion.dx, bend);
        const float xx = -2 * value[2], xy = -slope[1], yy = -2 * bend[0];
        /* Where the surface does not curve down every way, this still steps uphill. */
        const bool is_cap = xx > 0 && xx * yy > 1.01F * xy * xy;
        const float lift = is_cap ? 0 : 2 * (fabsf(xx) + fabsf(yy) + fabsf(xy)) + 0x1p-20F;
        const float inverse = 1 / ((xx + lift) * (yy + lift) - xy * xy);
        float dx = ((yy + lift) * value[1] - xy * slope[0]) * inverse;
        float dy = ((xx + lift) * slope[0] - xy * value[1]) * inverse;
        const float length = fabsf(dx) > fabsf(dy) ? fabsf(dx) : fabsf(dy);
        const float shortening = length > 0.4F ? 0.4F / length : 1;
        dx *= shortening;
        dy *= shortening;
        motion.dx += dx;
        motion.dy += dy;
        motion.score = value[0] + (dx * value[1] + dy * slope[0]) / 2;
        if (length < 0.02F)
            break;
    }
    return motion;
}

/* The top of the peak at (x, y), relative to it, through the widest stencil that has scores. */
PXI_INLINE pxi_motion pxi_refine_peak(pxi_surface surface, int32_t x, int32_t y)
{
    const int32_t side = 2 * surface.radius + 1;
    const pxi_motion on_border = {0, 0, *pxi_score_at(surface, x, y), PXH_TRACK_BORDER};
    if (x == 0 || y == 0 || x == side - 1 || y == side - 1)
        return on_border;
    for (int half = side < PXI_STENCIL ? side / 2 : 3; half > 0; half--) {
        const int32_t middle_x = (int32_t)pxi_clamp(x, half, side - 1 - half);
        const int32_t middle_y = (int32_t)pxi_clamp(y, half, side - 1 - half);
        const int32_t off_x = x - middle_x, off_y = y - middle_y;
        float stencil[PXI_STENCIL * PXI_STENCIL_STRIDE];
        if (off_x * off_x > 1 || off_y * off_y > 1 ||
            !pxi_read_stencil(pxi_score_at(surface, middle_x, middle_y), surface.step,
                              surface.stride, half, stencil))
            continue;
        const pxi_motion exact = {0, 0, 1, 0};
        return on_border.score >= 1 - 0x1p-21F
                   ? exact
                   : pxi_climb_stencil(half, stencil, (float)off_x, (float)off_y);
    }
    return on_border;
}

PXI_INLINE bool pxi_is_lone_edge(const pxi_patch *patch)
{
    const float per_trace = 1 / (patch->xx + patch->yy);
    const float xy = patch->xy * per_trace;
    const float determinant = patch->xx * per_trace * patch->yy * per_trace - xy * xy;
    return !(determinant * (1 + PXI_EDGE_RATIO) * (1 + PXI_EDGE_RATIO) >= PXI_EDGE_RATIO);
}

/* Compares the peaks on Fisher's scale, where chance weighs alike at any correlation. */
PXI_INLINE bool pxi_is_ambiguous(float best, float rival)
{
    return best <= 0 ||
           (PXI_RIVAL_CEILING - rival) * (PXI_RIVAL_CEILING + best) <
               PXI_RIVAL_RATIO * (PXI_RIVAL_CEILING - best) * (PXI_RIVAL_CEILING + rival);
}

/* A smooth patch has few independent samples, so unrelated content can match it closely. Their
 * number follows from its gradients, to which Scharr's filter gives a gain of 3.2. */
PXI_INLINE uint32_t pxi_doubts(const pxi_patch *patch, int32_t window, float score)
{
    const float xx = patch->xx / patch->variance, yy = patch->yy / patch->variance;
    const float xy = patch->xy / patch->variance;
    const float samples =
        (float)(window * window) * sqrtf(xx * yy - xy * xy) / (3.2F * 3.2F * 3.14F);
    const bool is_like_chance =
        score < PXI_CERTAIN_SCORE && -samples * logf(1 - score * score) < PXI_LEAST_EVIDENCE;
    return (score < PXI_STRONG_SCORE ? PXI_TRACK_WEAK : 0) |
           (is_like_chance ? PXI_TRACK_LIKE_CHANCE : 0);
}

PXI_INLINE pxi_motion pxi_no_motion(pxh_track_flag flag)
{
    const pxi_motion motion = {NAN, NAN, flag == PXH_TRACK_FLAT ? 0 : NAN, (uint32_t)flag};
    return motion;
}

/* `best` is the highest sample, the first if there are several. `rival` is the greatest
 * pxi_peak_height of the other peaks, or PXI_UNSCORED. */
PXI_INLINE pxi_motion pxi_read_surface(const pxi_patch *patch, int32_t window, pxi_surface surface,
                                       pxi_surface_peak best, float rival)
{
    if (patch->variance <= 0)
        return pxi_no_motion(PXH_TRACK_FLAT);
    if (!(patch->variance < INFINITY) || !(best.score > PXI_UNSCORED))
        return pxi_no_motion(PXH_TRACK_NO_DATA);
    pxi_motion motion = pxi_refine_peak(surface, best.x, best.y);
    motion.dx += (float)(best.x - surface.radius);
    motion.dy += (float)(best.y - surface.radius);
    motion.score = motion.score > 1 ? 1 : motion.score;
    if (pxi_is_lone_edge(patch))
        motion.flags |= PXH_TRACK_EDGE;
    if (pxi_is_ambiguous(
            pxi_peak_height(pxi_score_at(surface, best.x, best.y), surface.step, surface.stride),
            rival))
        motion.flags |= PXH_TRACK_AMBIGUOUS;
    if (!motion.flags)
        motion.flags = pxi_doubts(patch, window, motion.score);
    return motion;
}
