/* The quick fit, for C and CUDA alike. It samples a level of cells at fixed points of the template,
 * so the template's side of the normal equations is solved ahead. This is the inverse compositional
 * form of Gauss-Newton. Points outside the image, or on NaN, are left out. */
#pragma once

#include "pose/model/texture.h"
#include "pose/refine/gauss_newton.h"

/* A point set has these rows of floats. The first hold the derivative by each freedom, less what an
 * offset and a gain explain. Rows are padded with points whose u is NaN. */
enum { PXI_ROW_U = PXI_FREEDOMS, PXI_ROW_V, PXI_ROW_VALUE, PXI_POINT_ROWS };
enum { PXI_POINT_PADDING = 16, PXI_POINT_ROOM = 256 };

typedef struct pxi_point_set {
    int32_t first, count, stride;              /* among the model's point values */
    float cell, inset;                         /* as pxi_choose_sites takes them */
    float share, resolved;                     /* as pxi_sites gives them */
    float closeness;                           /* the correlation to expect of an exact copy */
    float energy;                              /* the sum of the squared values */
    float inverse[PXI_FREEDOMS][PXI_FREEDOMS]; /* of the normal matrix; 0 for held freedoms */
} pxi_point_set;

/* A pose's map from points to cells, relative to the cell nearest to its centre. */
typedef struct pxi_point_map {
    const float *cells;
    int32_t stride, centre; /* the index of that cell */
    float x, y, xu, xv, yu, yv;
    float left, top, right, bottom; /* a point needs cells on both sides */
    float pivot; /* taken from each sample, so that an offset costs no precision */
} pxi_point_map;

/* The source is one channel of floats, at least two each way. */
PXI_INLINE pxi_point_map pxi_map_points(const pxi_fit *fit, const pxi_iteration *iteration)
{
    const pxh_image *cells = &fit->source.image;
    const pxi_centre centre = pxi_centre_of(fit, iteration->pose);
    const pxi_frame *frame = &iteration->frame;
    const float per_side = 1 / (float)fit->side;
    const int64_t stride = cells->row_stride / (int64_t)sizeof(float);
    const float pivot = *(const float *)pxi_pixel_at(
        cells, pxi_clamp(centre.x, 0, cells->width - 1), pxi_clamp(centre.y, 0, cells->height - 1));
    const pxi_point_map map = {(const float *)cells->data,
                               (int32_t)stride,
                               (int32_t)(centre.y * stride + centre.x),
                               centre.dx,
                               centre.dy,
                               frame->xu * per_side,
                               frame->xv * per_side,
                               frame->yu * per_side,
                               frame->yv * per_side,
                               (float)-centre.x,
                               (float)-centre.y,
                               (float)(cells->width - 1 - centre.x),
                               (float)(cells->height - 1 - centre.y),
                               fabsf(pivot) < INFINITY ? pivot : 0};
    return map;
}

/* Where points fall among the cells. Those that do not count lie on the first. */
PXI_INLINE pxi_spots pxi_locate_points(const pxi_point_map *map, pxi_reals u, pxi_reals v)
{
    const pxi_reals x =
        pxi_fma(u, pxi_spread(map->xu), pxi_fma(v, pxi_spread(map->xv), pxi_spread(map->x)));
    const pxi_reals y =
        pxi_fma(u, pxi_spread(map->yu), pxi_fma(v, pxi_spread(map->yv), pxi_spread(map->y)));
    pxi_spots spots;
    spots.counts = (x >= map->left) & (x < map->right) & (y >= map->top) & (y < map->bottom);
    const pxi_wholes column = pxi_floor(pxi_choose(spots.counts, x, pxi_spread(map->left)));
    const pxi_wholes row = pxi_floor(pxi_choose(spots.counts, y, pxi_spread(map->top)));
    spots.index = row * map->stride + column + map->centre;
    spots.across = x - pxi_to_reals(column);
    spots.down = y - pxi_to_reals(row);
    return spots;
}

/* NaN for the points that do not count. */
PXI_INLINE pxi_reals pxi_sample_points(const pxi_point_map *map, const pxi_spots *spots)
{
    const pxi_reals sample = pxi_interpolate(map->cells, map->stride, spots).value - map->pivot;
    return pxi_choose(spots->counts & (pxi_magnitude(sample) < INFINITY), sample, pxi_spread(NAN));
}

/* Sums over the points that count, with w the sample and t the template. */
enum { PXI_SUM_ONE, PXI_SUM_W, PXI_SUM_T, PXI_SUM_WW, PXI_SUM_WT, PXI_SUM_TT, PXI_POINT_SUMS };

PXI_INLINE void pxi_add_points(pxi_reals *sums, pxi_reals sample, pxi_reals value)
{
    const pxi_wholes counts = pxi_magnitude(sample) < INFINITY;
    const pxi_reals w = pxi_choose(counts, sample, pxi_spread(0)),
                    t = pxi_choose(counts, value, pxi_spread(0));
    sums[PXI_SUM_ONE] += pxi_choose(counts, pxi_spread(1), pxi_spread(0));
    sums[PXI_SUM_W] += w;
    sums[PXI_SUM_T] += t;
    sums[PXI_SUM_WW] = pxi_fma(w, w, sums[PXI_SUM_WW]);
    sums[PXI_SUM_WT] = pxi_fma(w, t, sums[PXI_SUM_WT]);
    sums[PXI_SUM_TT] = pxi_fma(t, t, sums[PXI_SUM_TT]);
}

/* The least-squares line from t to w. */
typedef struct pxi_point_line {
    float score, gain, offset, variance;
} pxi_point_line;

/* There is no score unless a quarter of the points count. */
PXI_INLINE pxi_point_line pxi_fit_line(const float *sums, const pxi_point_set *set, bool is_glyph)
{
    const float per_point = 1 / sums[PXI_SUM_ONE];
    const float mean_w = sums[PXI_SUM_W] * per_point, mean_t = sums[PXI_SUM_T] * per_point;
    const float covariance = sums[PXI_SUM_WT] - sums[PXI_SUM_W] * mean_t;
    const float window = sums[PXI_SUM_WW] - sums[PXI_SUM_W] * mean_w;
    const float templ = sums[PXI_SUM_TT] - sums[PXI_SUM_T] * mean_t;
    const float zncc = window > 0 && templ > 0 ? covariance / sqrtf(window * templ) : 0;
    const float gain = covariance / templ;
    const pxi_point_line line = {4 * sums[PXI_SUM_ONE] < (float)set->count ? NAN
                                 : is_glyph                                ? fabsf(zncc)
                                                                           : zncc,
                                 gain, mean_w - gain * mean_t, window};
    return line;
}

/* Adds the products of the line's residuals with the derivatives of the points at `values`. */
PXI_INLINE void pxi_add_residuals(pxi_reals *products, const pxi_point_line *line, pxi_reals sample,
                                  const float *values, int64_t stride)
{
    const pxi_reals value = pxi_load(values + PXI_ROW_VALUE * stride);
    const pxi_reals residual =
        pxi_choose(pxi_magnitude(sample) < INFINITY, sample - line->offset - value * line->gain,
                   pxi_spread(0));
    PXI_UNROLL
    for (int k = 0; k < PXI_FREEDOMS; k++)
        products[k] = pxi_fma(residual, pxi_load(values + k * stride), products[k]);
}

/* Steps from an accepted pose, and says whether there is another to score. A last short step is
 * taken on trust. */
PXI_INLINE bool pxi_step_on_points(const pxi_fit *fit, const pxi_point_set *set,
                                   const pxi_point_line *line, const float *products,
                                   pxi_iteration *iteration, pxi_hypothesis *hypothesis)
{
    const float per_gain = 1 / line->gain, handedness = iteration->pose.mirrored ? -1.0F : 1.0F;
    pxi_step step;
    PXI_UNROLL
    for (int i = 0; i < PXI_FREEDOMS; i++) {
        float sum = 0;
        PXI_UNROLL
        for (int j = 0; j < PXI_FREEDOMS; j++)
            sum += set->inverse[i][j] * products[j];
        step.move[i] = sum * per_gain;
    }
    /* A freedom that meets its bound stops there, and the others make up for it. */
    PXI_UNROLL
    for (int k = PXI_TURN; k < PXI_FREEDOMS; k++) {
        const float sign = k == PXI_TURN ? handedness : 1;
        const float excess =
            step.move[k] - sign * pxi_allowed_move(fit, iteration->pose, k, sign * step.move[k]);
        if (excess == 0 || !(set->inverse[k][k] > 0))
            continue;
        PXI_UNROLL
        for (int i = 0; i < PXI_FREEDOMS; i++)
            step.move[i] -= set->inverse[i][k] * (excess / set->inverse[k][k]);
    }
    float explained = 0;
    PXI_UNROLL
    for (int i = 0; i < PXI_FREEDOMS; i++)
        explained += step.move[i] * products[i];
    const float squared = line->score * line->score + explained * line->gain / line->variance;
    step.forecast = squared > 1                           ? 1
                    : squared > line->score * line->score ? sqrtf(squared)
                                                          : line->score;
    step.move[PXI_TURN] *= handedness;
    if (pxi_take_step(fit, &step, hypothesis, iteration))
        return true;
    hypothesis->pose = iteration->pose;
    return false;
}
