/* The refinement of a pose and its score, for C and CUDA alike.
 *
 * Each pass pairs the points with the nearest edges of their direction, and takes the step that
 * minimises the distances along the normals, by least squares with Tukey's weights. Sums are kept
 * in PXI_POINT_LANES lanes and folded in one order, so every device gets the same bits. */
#pragma once

#include "shape/count.h"

/* The image shows a point if an edge passes this near, and its normal is within 25 degrees. */
#define PXI_SHOWN_DISTANCE 1.25F
#define PXI_SHOWN_COSINE 0.906F

/* A pair whose normals differ by this, in radians, has a quarter of the weight. */
#define PXI_USUAL_SKEW 0.1F

/* An edge whose contrast is unlike the rest of the copy's most likely belongs to what hides it: its
 * grain, or its rim. One that differs by this has a quarter of the weight. Strengths rise by 8 as a
 * gradient doubles. */
#define PXI_USUAL_CONTRAST_ERROR 6.0F

/* Edges are sought this many pixels to each side of a point. */
enum { PXI_FIT_REACH = 2 };

/* How far refinement may move the anchor along an axis; or the rim by angle, scale or stretch. */
enum { PXI_FIT_TRAVEL = 6 };

enum { PXI_FIT_X = PXI_AXES, PXI_FIT_Y, PXI_UNKNOWNS };

typedef struct pxi_shape_fit {
    pxi_shape_peak seed;
    float moves[PXI_UNKNOWNS]; /* from the seed's pose */
    int32_t shown, inside;     /* points that the image shows, and that lie within it */
    float squares;             /* the sum of the shown points' squared distances */
} pxi_shape_fit;

/* A pose as the passes use it. */
typedef struct pxi_fit_frame {
    int32_t x, y; /* a pixel nearby. Measuring from it keeps the bits alike in any part. */
    float move_x, move_y, cosine, sine;
    float along_u, along_v;   /* what multiplies a point */
    float normal_u, normal_v; /* and its normal */
} pxi_fit_frame;

/* ---- Pairing ---- */

typedef struct pxi_pairing {
    pxi_reals x, y;               /* the point, from the anchor */
    pxi_reals normal_x, normal_y; /* of unit length, or 0 for filling */
    pxi_reals stretch_rate;       /* its movement along the normal with the stretch's logarithm */
    pxi_reals distance;           /* to the edge along the normal; large if there is none */
    pxi_reals skew;               /* the sine of the angle between their normals */
    pxi_reals contrast;           /* the edge's strength less the point's */
    pxi_wholes is_inside;
} pxi_pairing;

PXI_INLINE pxi_naturals pxi_fetch_edges(const uint32_t *words, pxi_wholes index)
{
#ifdef PXI_KERNEL_ISA
#define PXI_FETCH_LANE(lane, unused) words[index[lane]]
    return (vu32){EACH_F32_LANE(PXI_FETCH_LANE, 0)};
#else
    return words[index];
#endif
}

PXI_INLINE pxi_naturals pxi_choose_word(pxi_wholes condition, pxi_naturals if_true,
                                        pxi_naturals if_false)
{
#ifdef PXI_KERNEL_ISA
    return (vu32)vf32_select(condition, (vf32)if_true, (vf32)if_false);
#else
    return condition ? if_true : if_false;
#endif
}

/* The pixel nearest to a coordinate, but no nearer to the map's ends than the reach. */
PXI_INLINE pxi_reals pxi_nearest_pixel(pxi_reals coordinate, int32_t origin, int32_t size)
{
    const pxi_reals low = pxi_spread((float)(PXI_FIT_REACH - origin));
    const pxi_reals high = pxi_spread((float)(size - 1 - PXI_FIT_REACH - origin));
    const pxi_reals pixel = pxi_to_reals(pxi_floor(coordinate + 0.5F));
    return pxi_choose(pixel < low, low, pxi_choose(pixel > high, high, pixel));
}

/* Pairs the points from `lane` of a batch. It looks along the row or column that is nearer to the
 * normal and, with a `breadth` of 1, along the two beside it. */
PXI_INLINE pxi_pairing pxi_pair_points(const pxi_edge_map *map, const pxi_fit_frame *frame,
                                       const pxi_point_batch *batch, int lane, int breadth)
{
    const pxi_reals zero = pxi_spread(0), one = pxi_spread(1), far = pxi_spread(100);
    const pxi_reals a = frame->along_u * pxi_load(batch->u + lane);
    const pxi_reals b = frame->along_v * pxi_load(batch->v + lane);
    pxi_reals normal_a = frame->normal_u * pxi_load(batch->normal_u + lane);
    pxi_reals normal_b = frame->normal_v * pxi_load(batch->normal_v + lane);
    const pxi_reals length = normal_a * normal_a + normal_b * normal_b;
    const pxi_reals inverse = 1 / pxi_root(pxi_choose(length > zero, length, one));
    normal_a *= inverse;
    normal_b *= inverse;

    pxi_pairing pair;
    pair.x = frame->cosine * a + frame->sine * b;
    pair.y = frame->cosine * b - frame->sine * a;
    pair.normal_x = frame->cosine * normal_a + frame->sine * normal_b;
    pair.normal_y = frame->cosine * normal_b - frame->sine * normal_a;
    pair.stretch_rate = normal_a * a;
    pair.distance = far;
    const pxi_reals x = pair.x + frame->move_x, y = pair.y + frame->move_y;
    pair.is_inside = (length > zero) & (x >= -0.5F - (float)frame->x) &
                     (y >= -0.5F - (float)frame->y) & (x < (float)(map->width - frame->x) - 0.5F) &
                     (y < (float)(map->height - frame->y) - 0.5F);

    const pxi_reals column = pxi_nearest_pixel(x, frame->x, map->columns);
    const pxi_reals row = pxi_nearest_pixel(y, frame->y, map->rows);
    const pxi_wholes middle =
        (pxi_truncate(row) + frame->y) * map->columns + pxi_truncate(column) + frame->x;
    const pxi_reals to_middle = pair.normal_x * (column - x) + pair.normal_y * (row - y);
    const pxi_wholes is_across = pxi_magnitude(pair.normal_x) >= pxi_magnitude(pair.normal_y);
    const pxi_wholes step =
        pxi_truncate(pxi_choose(is_across, one, pxi_spread((float)map->columns)));
    const pxi_wholes side_step = map->columns + 1 - step;
    const pxi_reals per_step = pxi_choose(is_across, pair.normal_x, pair.normal_y);
    const pxi_reals per_side_step = pxi_choose(is_across, pair.normal_y, pair.normal_x);
    const pxi_wholes has_sign = pxi_load(batch->has_sign + lane) > zero;

    pxi_naturals nearest = (pxi_naturals)middle & 0;
    for (int side = -breadth; side <= breadth; side++)
        for (int32_t channel = 0; channel < map->channels; channel++) {
            const uint32_t *words = map->words + (size_t)channel * map->columns * map->rows;
            PXI_UNROLL
            for (int i = -PXI_FIT_REACH; i <= PXI_FIT_REACH; i++) {
                if (side != 0 && (i < -1 || i > 1))
                    continue;
                const pxi_naturals word =
                    pxi_fetch_edges(words, middle + i * step + side * side_step);
                const pxi_reals cosine =
                    pxi_edge_byte(word, 0) * pair.normal_x + pxi_edge_byte(word, 1) * pair.normal_y;
                const pxi_reals distance =
                    to_middle + (float)i * per_step + (float)side * per_side_step +
                    pxi_edge_byte(word, 2) * cosine * (1 / (PXI_OFFSET_UNIT * PXI_NORMAL_UNIT));
                const pxi_wholes is_nearer =
                    (pxi_choose(has_sign, cosine, pxi_magnitude(cosine)) >
                     PXI_SHOWN_COSINE * PXI_NORMAL_UNIT) &
                    (pxi_magnitude(distance) < pxi_magnitude(pair.distance));
                pair.distance = pxi_choose(is_nearer, distance, pair.distance);
                nearest = pxi_choose_word(is_nearer, word, nearest);
            }
        }
    pair.skew =
        (pxi_edge_byte(nearest, 0) * pair.normal_y - pxi_edge_byte(nearest, 1) * pair.normal_x) *
        (1 / PXI_NORMAL_UNIT);
    pair.contrast = pxi_to_reals((pxi_wholes)(nearest >> 24)) - pxi_load(batch->strength + lane);
    pair.distance = pxi_choose(pair.is_inside, pair.distance, far);
    return pair;
}

/* ---- The sums of a pass ---- */

/* A fitting pass has the lower triangle of the normal equations, row by row with the right side as
 * a last row, and then the three below. A scoring pass has the first three alone. */
enum {
    PXI_SUM_WEIGHT = PXI_UNKNOWNS * (PXI_UNKNOWNS + 3) / 2,
    PXI_SUM_DISTANCE,
    PXI_SUM_CONTRAST,
    PXI_FIT_SUMS
};
enum { PXI_SUM_SHOWN, PXI_SUM_INSIDE, PXI_SUM_SQUARES, PXI_SCORE_SUMS };

/* A fit in progress. A device repeats: sum what pxi_add_points gives for `batch_count` batches at
 * `batches`, in each lane; fold the lanes, halving them each time; and call pxi_finish_pass. */
typedef struct pxi_fitter {
    pxi_shape_fit fit;
    pxi_fit_frame frame;
    int32_t batches, batch_count; /* an offset in the model's block */
    float cutoff;                 /* the distance at which a point's weight falls to 0 */
    float contrast;               /* the mean of the pairs in the last pass */
    float per_contrast;           /* scales a pair's departure from that; 0 in the first pass */
    int32_t passes;               /* over these batches, so far */
    bool is_scoring;
} pxi_fitter;

PXI_INLINE pxi_wholes pxi_is_shown(pxi_pairing pair)
{
    return pxi_magnitude(pair.distance) <= PXI_SHOWN_DISTANCE;
}

PXI_INLINE void pxi_add_points(const pxi_edge_map *map, const pxi_fitter *fitter,
                               const pxi_point_batch *batch, int lane, pxi_reals sums[PXI_FIT_SUMS])
{
    const pxi_reals zero = pxi_spread(0), one = pxi_spread(1);
    if (fitter->is_scoring) {
        const pxi_pairing pair = pxi_pair_points(map, &fitter->frame, batch, lane, 1);
        sums[PXI_SUM_SHOWN] += pxi_choose(pxi_is_shown(pair), one, zero);
        sums[PXI_SUM_INSIDE] += pxi_choose(pair.is_inside, one, zero);
        sums[PXI_SUM_SQUARES] +=
            pxi_choose(pxi_is_shown(pair), pair.distance * pair.distance, zero);
        return;
    }
    const pxi_pairing pair = pxi_pair_points(map, &fitter->frame, batch, lane, 0);
    const pxi_reals slack =
        1 - pair.distance * pair.distance * (1 / (fitter->cutoff * fitter->cutoff));
    /* Where another edge meets this one it bends the normal, and moves the crest. */
    const pxi_reals bend = 1 + pair.skew * pair.skew * (1 / (PXI_USUAL_SKEW * PXI_USUAL_SKEW));
    const pxi_reals departure = (pair.contrast - fitter->contrast) * fitter->per_contrast;
    const pxi_reals doubt = bend * (1 + departure * departure);
    const pxi_reals weight = pxi_choose(slack > zero, slack * slack / (doubt * doubt), zero);
    const pxi_reals rates[PXI_UNKNOWNS + 1] = {pair.normal_x * pair.y - pair.normal_y * pair.x,
                                               pair.normal_x * pair.x + pair.normal_y * pair.y,
                                               pair.stretch_rate,
                                               pair.normal_x,
                                               pair.normal_y,
                                               pair.distance};
    PXI_UNROLL
    for (int i = 0; i <= PXI_UNKNOWNS; i++) {
        PXI_UNROLL
        for (int j = 0; j < PXI_UNKNOWNS; j++)
            if (j <= i)
                sums[i * (i + 1) / 2 + j] += weight * rates[i] * rates[j];
    }
    sums[PXI_SUM_WEIGHT] += weight;
    sums[PXI_SUM_CONTRAST] += weight * pair.contrast;
    sums[PXI_SUM_DISTANCE] += weight * pxi_magnitude(pair.distance);
}

/* ---- From one pass to the next ---- */

PXI_INLINE float pxi_bounded(float value, float low, float high)
{
    return value < low ? low : value > high ? high : value;
}

PXI_INLINE float pxi_fitted_value(const pxi_shape_model *model, const pxi_shape_fit *fit, int axis)
{
    return pxi_axis_value(&model->axes[axis], 2 * fit->seed.pose.index[axis]) + fit->moves[axis];
}

PXI_INLINE pxi_fit_frame pxi_frame_of_fit(const pxi_shape_model *model, const pxi_shape_fit *fit)
{
    /* Series, since the devices' own sines differ. They are good for the half radian allowed. */
    const float angle = fit->moves[PXI_ANGLE], square = angle * angle;
    const float cosine = 1 - square / 2 * (1 - square / 12 * (1 - square / 30));
    const float sine = angle * (1 - square / 6 * (1 - square / 20));
    const pxi_turn turn = pxi_turn_at(model, 2 * fit->seed.pose.index[PXI_ANGLE]);
    const float scale = pxi_fitted_value(model, fit, PXI_SCALE);
    const float stretch = pxi_fitted_value(model, fit, PXI_STRETCH) *
                          (fit->seed.pose.reading & PXI_MIRRORED ? -1.0F : 1.0F);
    const float sign = fit->seed.pose.reading & PXI_INVERTED ? -1.0F : 1.0F;
    const pxi_fit_frame frame = {fit->seed.x,
                                 fit->seed.y,
                                 fit->moves[PXI_FIT_X],
                                 fit->moves[PXI_FIT_Y],
                                 turn.cosine * cosine - turn.sine * sine,
                                 turn.sine * cosine + turn.cosine * sine,
                                 scale * stretch,
                                 scale,
                                 sign / stretch,
                                 sign};
    return frame;
}

PXI_INLINE pxi_fitter pxi_start_fit(const pxi_shape_model *model, pxi_shape_peak seed)
{
    pxi_fitter fitter;
    memset(&fitter, 0, sizeof fitter);
    fitter.fit.seed = seed;
    fitter.frame = pxi_frame_of_fit(model, &fitter.fit);
    fitter.batches = model->probes;
    fitter.batch_count = PXI_PROBES / PXI_POINT_LANES;
    fitter.cutoff = PXI_FIT_REACH + 1;
    return fitter;
}

/* Solves the normal equations for a step within the bounds. Unknowns are scaled by `units`, so that
 * each is a movement of the rim in pixels. One that meets a bound is held there. */
PXI_INLINE void pxi_solve_step(const float *sums, const float *units, const float *low,
                               const float *high, float *steps)
{
    enum { N = PXI_UNKNOWNS };
    /* Damping keeps a circle from turning, and a line from sliding, on noise alone. */
    const float damping = 1e-4F * sums[PXI_SUM_WEIGHT] + 1e-2F;
    bool is_held[N], is_settled = false;
    PXI_UNROLL
    for (int i = 0; i < N; i++) {
        is_held[i] = !(low[i] < high[i]);
        steps[i] = 0;
    }
    while (!is_settled) {
        float rows[N][N + 1];
        PXI_UNROLL
        for (int i = 0; i < N; i++) {
            PXI_UNROLL
            for (int j = 0; j < N; j++) {
                const float sum = sums[j <= i ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i];
                rows[i][j] = is_held[i] ? (float)(i == j)
                                        : sum * units[i] * units[j] + (i == j ? damping : 0);
            }
            rows[i][N] = is_held[i] ? steps[i] : sums[N * (N + 1) / 2 + i] * units[i];
        }
        PXI_UNROLL
        for (int i = 0; i < N; i++) {
            const float inverse = 1 / rows[i][i];
            PXI_UNROLL
            for (int j = 0; j < N; j++) {
                const float factor = rows[j][i] * inverse;
                PXI_UNROLL
                for (int k = N; k > i; k--)
                    if (j != i)
                        rows[j][k] -= factor * rows[i][k];
            }
        }
        is_settled = true;
        PXI_UNROLL
        for (int i = 0; i < N; i++) {
            const float wanted = rows[i][N] / rows[i][i];
            steps[i] = pxi_bounded(wanted, low[i], high[i]);
            if (!is_held[i] && steps[i] != wanted) {
                is_held[i] = true;
                is_settled = false;
            }
        }
    }
}

/* Takes a step, and returns the most that it moves the rim along any unknown. */
PXI_INLINE float pxi_take_step(const pxi_shape_model *model, const float *sums, pxi_shape_fit *fit)
{
    const float scale = pxi_fitted_value(model, fit, PXI_SCALE);
    const float stretch = pxi_fitted_value(model, fit, PXI_STRETCH);
    const float unit = 1 / (model->radius * scale * (stretch > 1 ? stretch : 1));
    const float units[PXI_UNKNOWNS] = {unit, unit, unit, 1, 1};
    const float per_pixel[PXI_UNKNOWNS] = {unit, unit * scale, unit * stretch, 1, 1};
    float low[PXI_UNKNOWNS], high[PXI_UNKNOWNS], steps[PXI_UNKNOWNS], most = 0;
    PXI_UNROLL
    for (int i = 0; i < PXI_UNKNOWNS; i++) {
        low[i] = -PXI_FIT_TRAVEL;
        high[i] = PXI_FIT_TRAVEL;
        if (i < PXI_AXES) {
            const pxi_axis *axis = &model->axes[i];
            const float start = pxi_axis_value(axis, 2 * fit->seed.pose.index[i]);
            const float travel =
                axis->low < axis->high ? pxi_bounded(PXI_FIT_TRAVEL * per_pixel[i], 0, 0.5F) : 0;
            low[i] = pxi_bounded(axis->low - start, -travel, 0);
            high[i] = pxi_bounded(axis->high - start, 0, travel);
        }
        low[i] = (low[i] - fit->moves[i]) / per_pixel[i];
        high[i] = (high[i] - fit->moves[i]) / per_pixel[i];
    }
    pxi_solve_step(sums, units, low, high, steps);
    PXI_UNROLL
    for (int i = 0; i < PXI_UNKNOWNS; i++) {
        fit->moves[i] += steps[i] * per_pixel[i];
        most = fabsf(steps[i]) > most ? fabsf(steps[i]) : most;
    }
    return most;
}

/* Returns whether the fit is finished. The probes alone bring it near, then all the points refine
 * it, and a last pass scores it. */
PXI_INLINE bool pxi_finish_pass(const pxi_shape_model *model, const float *sums, pxi_fitter *fitter)
{
    enum { MOST_PASSES = 10 };
    if (fitter->is_scoring) {
        fitter->fit.shown = (int32_t)sums[PXI_SUM_SHOWN];
        fitter->fit.inside = (int32_t)sums[PXI_SUM_INSIDE];
        fitter->fit.squares = sums[PXI_SUM_SQUARES];
        return true;
    }
    const bool has_all = fitter->batches == model->points;
    const float moved = pxi_take_step(model, sums, &fitter->fit);
    const float spread = sums[PXI_SUM_DISTANCE] / (sums[PXI_SUM_WEIGHT] + 1e-6F);
    fitter->frame = pxi_frame_of_fit(model, &fitter->fit);
    /* The cutoff narrows where most pairs agree closely. For a copy that differs all over it stays
     * wide, so that the fit settles on no one side of it. */
    const float cutoff = pxi_bounded(spread * (3 + 12 * spread), 0.25F, PXI_FIT_REACH + 1);
    const bool is_narrowing = cutoff < 0.8F * fitter->cutoff;
    fitter->cutoff = cutoff;
    fitter->contrast = sums[PXI_SUM_CONTRAST] / (sums[PXI_SUM_WEIGHT] + 1e-6F);
    fitter->per_contrast = 1 / PXI_USUAL_CONTRAST_ERROR;
    /* Points that agree less well than the step is long gain nothing from another. */
    if (++fitter->passes == MOST_PASSES ||
        (has_all ? !is_narrowing && moved < 0.004F + spread / 10 : moved < 0.15F)) {
        fitter->is_scoring = has_all;
        fitter->batches = model->points;
        fitter->batch_count = (model->point_count + PXI_POINT_LANES - 1) / PXI_POINT_LANES;
        fitter->passes = 0;
    }
    return false;
}
