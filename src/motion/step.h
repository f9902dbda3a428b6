/* One Gauss-Newton step of a window's fit, from the sums that fit.h takes. For C and CUDA alike.
 *
 * The model is moved = gain * level + offset, where `level` is the window in the first frame and
 * `moved` is the second frame where the motion takes its pixels. The step is inverse compositional:
 * it uses the first frame's gradient, the slope, which the motion does not change.
 *
 * Here x and y run from -1 to 1 across the window, so that all coefficients are in pixels. Unknown
 * number 2 * term + axis is that coefficient of the motion. The unknowns of a shift come first, and
 * the quadratic ones last, so one factorisation of the Hessian serves all three models. */
#pragma once

#include <float.h>

#include "motion/windows.h"

enum {
    PXI_UNKNOWNS = 2 * PXI_TERMS,
    PXI_AFFINE_UNKNOWNS = 2 * PXI_TERM_XX,
    PXI_MONOMIALS = 15, /* of degree up to 4, which the products of two terms reach */
    PXI_MOST_STEPS = 12,
    PXI_TRIAL_STEPS = 3, /* a fit that shows no evidence after so many is abandoned */
};

/* Under this share of its pixels, a window has no data. */
#define PXI_LEAST_PRESENT 0.35F

/* A window is a lone edge if its slopes have less than this share of their energy along it. */
#define PXI_EDGE_RATIO 0.03F

/* The spread that is expected of a gradient before any pixel is seen. It keeps a window in shape
 * where the pixels cannot, as on a single round spot. */
#define PXI_PRIOR_GRADIENT 0.1F

/* The quadratic terms double the noise of the centre's movement. They are dropped while their
 * chi-squared is under this, which noise alone reaches one time in fifty, and fade in above it. */
#define PXI_QUADRATIC_SIGNIFICANCE 15.0F

/* A step under this many pixels is the last, since it leaves an error of about a tenth of
 * itself. */
#define PXI_LAST_STEP 0.05F

/* Keeps an error finite. */
#define PXI_LEAST_COHERENCE 0.01F

/* Sums over the pixels of one colour that are present in both frames. */
enum {
    PXI_SUM_COUNT,
    PXI_SUM_LEVEL,
    PXI_SUM_MOVED,
    PXI_SUM_LEVEL_SQUARES,
    PXI_SUM_MOVED_SQUARES,
    PXI_SUM_PRODUCTS,
    PXI_LEVEL_SUMS
};

/* The entries of a symmetric 2 x 2 matrix. */
enum { PXI_XX, PXI_XY, PXI_YY, PXI_ENTRIES };

/* After the entries of slope * the error's slope come these. A pixel's weight is its slope
 * squared. */
enum {
    PXI_SUM_ROUGHNESS = PXI_ENTRIES, /* the squared differences of neighbouring errors */
    PXI_SUM_WEIGHTS,
    PXI_SUM_WEIGHT_SQUARES,
    PXI_SUM_WEIGHTED_ERRORS, /* squared */
    PXI_DETAIL_SUMS
};

/* Sums over all colours. The error is moved - gain * level - offset. */
typedef struct pxi_fit_sums {
    float levels[PXI_MAX_COLOURS][PXI_LEVEL_SUMS];
    float slopes[PXI_MONOMIALS * PXI_ENTRIES]; /* products of slopes, times each monomial */
    float errors[1 + PXI_UNKNOWNS];            /* error^2, then error * slope * term */
    float detail[PXI_DETAIL_SUMS];
} pxi_fit_sums;

/* A fit in progress. */
typedef struct pxi_fit_state {
    pxi_fit fit; /* its motion is in the coordinates of this file until the fit ends */
    pxi_motion start;
    float half; /* of the window's side, less half a pixel */
    float last_step;
    int32_t steps;
    bool is_done;
} pxi_fit_state;

/* The number of x^i y^j among the monomials. The first six are the terms. */
PXI_INLINE int pxi_monomial(int i, int j)
{
    return (i + j) * (i + j + 1) / 2 + j;
}

PXI_INLINE int pxi_term_degree(int term)
{
    return term >= PXI_TERM_XX ? 2 : term >= PXI_TERM_X ? 1 : 0;
}

PXI_INLINE int pxi_term_power_of_y(int term)
{
    return term - pxi_monomial(pxi_term_degree(term), 0);
}

PXI_INLINE float pxi_least(float a, float b)
{
    return a < b ? a : b;
}

/* Also the bound itself, if the value is NaN. */
PXI_INLINE float pxi_at_least(float value, float bound)
{
    return value > bound ? value : bound;
}

/* The motion in coordinates whose unit is `unit` of the present ones. */
PXI_INLINE pxi_motion pxi_motion_in_units(pxi_motion motion, float unit)
{
    for (int term = PXI_TERM_X; term < PXI_TERMS; term++)
        for (int axis = 0; axis < 2; axis++)
            motion.terms[term][axis] *= term < PXI_TERM_XX ? unit : unit * unit;
    return motion;
}

/* What the sums of the levels say of the whole window. */
typedef struct pxi_contrast {
    float count, level_variance, moved_variance, gain;
    float colours; /* that have a share of the contrast: 1 for a picture in green alone */
} pxi_contrast;

PXI_INLINE pxi_contrast pxi_contrast_of(const pxi_fit_sums *sums, int colours)
{
    pxi_contrast all = {0, 0, 0, 0, 0};
    float variances[PXI_MAX_COLOURS] = {0, 0, 0};
    PXI_UNROLL
    for (int colour = 0; colour < PXI_MAX_COLOURS; colour++) {
        if (colour == colours)
            break;
        const float *sum = sums->levels[colour];
        const float per_pixel = 1 / pxi_at_least(sum[PXI_SUM_COUNT], 1);
        const float level = sum[PXI_SUM_LEVEL] * per_pixel, moved = sum[PXI_SUM_MOVED] * per_pixel;
        /* Colours are seldom independent, so they do not multiply the count. */
        all.count = pxi_at_least(all.count, sum[PXI_SUM_COUNT]);
        variances[colour] = sum[PXI_SUM_LEVEL_SQUARES] - level * sum[PXI_SUM_LEVEL];
        all.level_variance += variances[colour];
        all.moved_variance += sum[PXI_SUM_MOVED_SQUARES] - moved * sum[PXI_SUM_MOVED];
        all.gain += sum[PXI_SUM_PRODUCTS] - level * sum[PXI_SUM_MOVED];
    }
    all.gain /= all.level_variance;
    float squared_shares = 0;
    for (int colour = 0; colour < PXI_MAX_COLOURS; colour++) {
        const float share = variances[colour] / all.level_variance;
        squared_shares += share * share;
    }
    all.colours = 1 / squared_shares;
    return all;
}

/* The determinant over the squared trace: 1/4 if all directions are alike, and 0 along an edge. */
PXI_INLINE float pxi_isotropy(const float matrix[PXI_ENTRIES])
{
    const float per_trace = 1 / (matrix[PXI_XX] + matrix[PXI_YY]);
    const float xy = matrix[PXI_XY] * per_trace;
    return matrix[PXI_XX] * per_trace * (matrix[PXI_YY] * per_trace) - xy * xy;
}

PXI_INLINE bool pxi_is_lone_edge(const pxi_fit_sums *sums)
{
    return !(pxi_isotropy(sums->slopes) * (1 + PXI_EDGE_RATIO) * (1 + PXI_EDGE_RATIO) >=
             PXI_EDGE_RATIO);
}

/* Noise has slopes too, but they hold nothing in place. The coherence is the share of the slopes'
 * energy that recurs in the second frame, in the direction where that is least and most. */
typedef struct pxi_coherence {
    float least, most;
} pxi_coherence;

PXI_INLINE pxi_coherence pxi_coherence_of(const pxi_fit_sums *sums, float gain, float error_width)
{
    /* Central differences see two thirds of the slope of fine noise, and all of a coarse
     * error's. */
    const float per_trace = 1 / (sums->slopes[PXI_XX] + sums->slopes[PXI_YY]);
    const float scale = (1 + 0.5F / pxi_at_least(error_width, 1)) * per_trace / gain,
                floor = PXI_EDGE_RATIO / 8;
    const float xx = sums->slopes[PXI_XX] * per_trace + floor,
                lost_xx = sums->detail[PXI_XX] * scale;
    const float yy = sums->slopes[PXI_YY] * per_trace + floor,
                lost_yy = sums->detail[PXI_YY] * scale;
    const float xy = sums->slopes[PXI_XY] * per_trace, lost_xy = sums->detail[PXI_XY] * scale;
    const float per_determinant = 1 / (xx * yy - xy * xy);
    const float mean = (xx * lost_yy + yy * lost_xx - 2 * xy * lost_xy) * per_determinant / 2;
    const float product = (lost_xx * lost_yy - lost_xy * lost_xy) * per_determinant;
    const float spread = sqrtf(pxi_at_least(mean * mean - product, 0));
    const pxi_coherence coherence = {
        pxi_least(pxi_at_least(1 + mean - spread, PXI_LEAST_COHERENCE), 1),
        pxi_least(pxi_at_least(1 + mean + spread, PXI_LEAST_COHERENCE), 1)};
    return coherence;
}

/* Neighbouring errors are alike, so this many pixels weigh as one. It is exact where the window's
 * autocorrelation and the error's are both Gaussian, with the given squared widths. A natural
 * window's slopes are much finer than its autocorrelation suggests, hence the bound on its
 * width. */
PXI_INLINE float pxi_error_area(float level_width, float error_width)
{
    const float ratio = 1 + pxi_at_least(error_width / level_width, 0.5F), least_area = 2;
    return pxi_at_least(6.2832F * error_width / (ratio * ratio), least_area);
}

/* The Hessian as L D L', with L in the lower triangle. */
typedef struct pxi_factors {
    float lower[PXI_UNKNOWNS][PXI_UNKNOWNS], diagonal[PXI_UNKNOWNS], inverse[PXI_UNKNOWNS];
} pxi_factors;

/* The Hessian is taken times `scale`, and with `prior` added to its diagonal. */
PXI_INLINE void pxi_factorise(int unknowns, const float *slopes, float scale,
                              const float prior[PXI_UNKNOWNS], pxi_factors *factors)
{
    PXI_UNROLL
    for (int i = 0; i < unknowns; i++) {
        float row[PXI_UNKNOWNS];
        PXI_UNROLL
        for (int j = 0; j <= i; j++) {
            const int power_of_y = pxi_term_power_of_y(i / 2) + pxi_term_power_of_y(j / 2);
            const int degree = pxi_term_degree(i / 2) + pxi_term_degree(j / 2);
            const int monomial = pxi_monomial(degree - power_of_y, power_of_y);
            row[j] = scale * slopes[monomial * PXI_ENTRIES + i % 2 + j % 2];
            PXI_UNROLL
            for (int k = 0; k < j; k++)
                row[j] -= row[k] * factors->lower[j][k];
            if (j < i)
                factors->lower[i][j] = row[j] * factors->inverse[j];
        }
        /* Along an exact edge the pivot is rounding error. */
        const float least_pivot = 1e-5F;
        factors->diagonal[i] = pxi_at_least(row[i] + prior[i], least_pivot);
        factors->inverse[i] = 1 / factors->diagonal[i];
    }
}

/* Replaces `values` with L^-1 times them. */
PXI_INLINE void pxi_solve_lower(int unknowns, const pxi_factors *factors, float *values)
{
    PXI_UNROLL
    for (int i = 1; i < unknowns; i++) {
        PXI_UNROLL
        for (int j = 0; j < i; j++)
            values[i] -= factors->lower[i][j] * values[j];
    }
}

/* Row i of L' times `values`, less values[i]. */
PXI_INLINE float pxi_upper_row(int unknowns, const pxi_factors *factors, int i, const float *values)
{
    float sum = 0;
    PXI_UNROLL
    for (int j = unknowns - 1; j > i; j--)
        sum += factors->lower[j][i] * values[j];
    return sum;
}

/* The variance of the centre's movement, for errors of unit variance. */
PXI_INLINE float pxi_centre_variance(int unknowns, const pxi_factors *factors,
                                     float quadratic_share)
{
    float variance = 0;
    PXI_UNROLL
    for (int axis = 0; axis < 2; axis++) {
        float column[PXI_UNKNOWNS] = {0};
        column[axis] = 1;
        pxi_solve_lower(unknowns, factors, column);
        PXI_UNROLL
        for (int i = 0; i < unknowns; i++)
            variance += column[i] * column[i] * factors->inverse[i] *
                        (i < PXI_AFFINE_UNKNOWNS ? 1 : quadratic_share);
    }
    return variance;
}

/* The derivative of a pixel's place in the second frame by its place in the first. */
PXI_INLINE void pxi_linear_part(const pxi_fit_state *state, float linear[2][2])
{
    for (int axis = 0; axis < 2; axis++)
        for (int by = 0; by < 2; by++)
            linear[axis][by] =
                state->fit.motion.terms[PXI_TERM_X + by][axis] / state->half + (float)(axis == by);
}

/* Coefficients of the motion, as a step in the first frame that would undo them. */
PXI_INLINE void pxi_to_first_frame(float linear[2][2], float x, float y, float *step)
{
    const float per_determinant = 1 / (linear[0][0] * linear[1][1] - linear[0][1] * linear[1][0]);
    step[0] = (linear[1][1] * x - linear[0][1] * y) * per_determinant;
    step[1] = (linear[0][0] * y - linear[1][0] * x) * per_determinant;
}

/* Changes the quadratic part of the step, so that the motion keeps only as much of its quadratic
 * terms as stands out from noise of the given variance. Returns that share. */
PXI_INLINE float pxi_shrink_quadratic(const pxi_factors *factors, const float *undoing,
                                      float noise_variance, float *step)
{
    float fitted[PXI_UNKNOWNS], squares = 0;
    PXI_UNROLL
    for (int i = PXI_UNKNOWNS - 1; i >= PXI_AFFINE_UNKNOWNS; i--) {
        fitted[i] = undoing[i] - step[i];
        const float whitened = fitted[i] + pxi_upper_row(PXI_UNKNOWNS, factors, i, fitted);
        squares += factors->diagonal[i] * whitened * whitened;
    }
    const float ratio = PXI_QUADRATIC_SIGNIFICANCE * noise_variance / squares;
    const float share = pxi_at_least(1 - ratio * ratio, 0);
    PXI_UNROLL
    for (int i = PXI_AFFINE_UNKNOWNS; i < PXI_UNKNOWNS; i++)
        step[i] = undoing[i] - share * fitted[i];
    return share;
}

/* A step, and what it is expected to do. Squares are in pixels of displacement. */
typedef struct pxi_step {
    float changes[PXI_UNKNOWNS];
    float length, squares_left, weighted_squares, centre_variance, unknowns_used;
} pxi_step;

/* The sums are scaled so that a shift by one pixel leaves a unit sum of squares, `squares` is the
 * present sum, and the variance of an unknown is the sum that is left times `noise_share`. Errors
 * count for more where the slopes are steep, and there they are `concentration` times their
 * mean. */
PXI_INLINE pxi_step pxi_solve_step(int unknowns, const pxi_fit_state *state,
                                   const pxi_fit_sums *sums, float gain, float squares,
                                   float noise_share, float concentration)
{
    const float scale = 2 / (sums->slopes[PXI_XX] + sums->slopes[PXI_YY]);
    const float prior_spread = PXI_PRIOR_GRADIENT * state->half;
    float linear[2][2], undoing[PXI_UNKNOWNS], prior[PXI_UNKNOWNS], pull[PXI_UNKNOWNS];
    pxi_linear_part(state, linear);
    PXI_UNROLL
    for (int term = 0; term < unknowns / 2; term++) {
        /* The prior draws the gradient to where it started, and the quadratic terms to 0. */
        const float *now = state->fit.motion.terms[term], *start = state->start.terms[term];
        const float kept = term < PXI_TERM_XX ? 1 : 0;
        pxi_to_first_frame(linear, now[0] - kept * start[0], now[1] - kept * start[1],
                           &undoing[2 * term]);
        for (int i = 2 * term; i < 2 * term + 2; i++) {
            prior[i] =
                term == PXI_TERM_1 ? 0 : squares * noise_share / (prior_spread * prior_spread);
            pull[i] = sums->errors[1 + i] * (scale / gain) + prior[i] * undoing[i];
        }
    }
    pxi_factors factors;
    pxi_factorise(unknowns, sums->slopes, scale, prior, &factors);
    pxi_solve_lower(unknowns, &factors, pull);

    /* The linear model is not trusted to remove more than this share of the squares. */
    const float most_removed = 0.97F;
    float removed = 0, quadratic_share = 0;
    PXI_UNROLL
    for (int i = 0; i < unknowns; i++)
        removed += pull[i] * pull[i] * factors.inverse[i];
    const float left = 1 - pxi_least(removed / pxi_at_least(squares, FLT_MIN), most_removed);

    /* The errors that the step removes are those that lie on the slopes. */
    pxi_step step = {{0}, 0, 0, squares * left * (1 + (concentration - 1) * left), 0, 0};
    const float noise = step.weighted_squares * noise_share;
    PXI_UNROLL
    for (int i = unknowns - 1; i >= 0; i--) {
        step.changes[i] =
            pull[i] * factors.inverse[i] - pxi_upper_row(unknowns, &factors, i, step.changes);
        if (i == PXI_AFFINE_UNKNOWNS)
            quadratic_share = pxi_shrink_quadratic(&factors, undoing, noise, step.changes);
    }
    removed = 0;
    PXI_UNROLL
    for (int i = 0; i < unknowns; i++) {
        const float whitened = step.changes[i] + pxi_upper_row(unknowns, &factors, i, step.changes);
        step.length += factors.diagonal[i] * whitened * whitened;
        removed += whitened * (2 * pull[i] - factors.diagonal[i] * whitened);
    }
    step.length = sqrtf(step.length);
    step.squares_left = squares - pxi_least(removed, most_removed * squares);
    step.centre_variance = noise * pxi_centre_variance(unknowns, &factors, quadratic_share);
    step.unknowns_used = (float)pxi_min(unknowns, PXI_AFFINE_UNKNOWNS) +
                         quadratic_share * (PXI_UNKNOWNS - PXI_AFFINE_UNKNOWNS);
    return step;
}

PXI_INLINE void pxi_apply_step(int unknowns, const pxi_step *step, float size, pxi_fit_state *state)
{
    float linear[2][2];
    pxi_linear_part(state, linear);
    for (int term = 0; term < unknowns / 2; term++)
        for (int axis = 0; axis < 2; axis++)
            state->fit.motion.terms[term][axis] -=
                size * (linear[axis][0] * step->changes[2 * term] +
                        linear[axis][1] * step->changes[2 * term + 1]);
}

/* The evidence of a correlation between so many independent samples, less what fitting the unknowns
 * to chance would give. A smooth or small window has too few samples for that to say much, and then
 * its `precision`, the width of its peak over the error, says more. */
PXI_INLINE float pxi_evidence(float unexplained, float samples, float unknowns, float precision)
{
    const float rounding = 1e-6F, precision_by_chance = 4.5F, samples_of_precision = 6;
    const float of_correlation =
        -pxi_at_least(samples - unknowns / 2, 1) * logf(pxi_at_least(unexplained, rounding)) -
        unknowns;
    const float ratio = pxi_least(precision / precision_by_chance, 1 / rounding);
    return pxi_at_least(samples_of_precision * logf(ratio * ratio), of_correlation);
}

/* Improves the motion, rates it, and ends the fit if no further step is worth taking. The gain is
 * positive. */
PXI_INLINE void pxi_take_step(int unknowns, const pxi_fit_sums *sums, pxi_contrast contrast,
                              pxi_fit_state *state)
{
    const float *detail = sums->detail;
    const float trace = sums->slopes[PXI_XX] + sums->slopes[PXI_YY], gain = contrast.gain;
    const float level_width = 2 * contrast.level_variance / trace; /* both are squared */
    const float error_width = pxi_at_least(2 * sums->errors[0] / detail[PXI_SUM_ROUGHNESS], 0);
    const float area = pxi_error_area(level_width, error_width);
    const float to_values = gain * gain * trace / 2; /* from squared pixels */
    const pxi_coherence coherence = pxi_coherence_of(sums, gain, error_width);

    /* Where a few pixels hold all the slopes, the rest add no samples. This count of them is a half
     * on even texture and a quarter on particles. Slopes on the border are not in it. */
    const float weights = detail[PXI_SUM_WEIGHTS], per_colour = 1 / contrast.colours;
    const float steep =
        weights * (weights / detail[PXI_SUM_WEIGHT_SQUARES]) * pxi_least(weights / trace, 1);
    const float pixels = pxi_least(pxi_at_least(5 * steep * per_colour, 1), contrast.count);
    const float concentration =
        pxi_at_least(detail[PXI_SUM_WEIGHTED_ERRORS] / weights *
                         (contrast.count * contrast.colours / sums->errors[0]),
                     1);
    const float freedom = contrast.count * pixels / (pixels + area * (float)unknowns / 2);
    const pxi_step step = pxi_solve_step(unknowns, state, sums, gain, sums->errors[0] / to_values,
                                         area / freedom, concentration);

    /* Near the peak, noise makes a step fall short by the coherence. Far from it, a step is cut to
     * the width of the peak, beyond which the slopes say nothing. */
    const float width = sqrtf(level_width), most_lengthening = 3;
    const bool is_near = pxi_at_least(step.length, state->last_step) < width / 4;
    const float size = is_near ? pxi_least(1 / coherence.most, most_lengthening)
                               : pxi_least(width / step.length, 1);
    pxi_apply_step(unknowns, &step, size, state);
    state->last_step = size * step.length;

    pxi_fit *fit = &state->fit;
    const float squares = step.squares_left * to_values;
    const float unexplained = pxi_least(squares / contrast.moved_variance, 1);
    const float samples = pixels * (coherence.least + coherence.most) *
                          sqrtf(pxi_at_least(pxi_isotropy(sums->slopes), 0)) /
                          (3.1416F * level_width);
    fit->score = sqrtf(1 - unexplained);
    /* The fit has sought out whatever coherence chance offers, which is about this much. */
    const float by_chance = 2 * sqrtf(area / contrast.count) * (1 - coherence.least);
    fit->error = sqrtf(step.centre_variance) /
                 pxi_at_least(coherence.least - by_chance, PXI_LEAST_COHERENCE);
    fit->evidence = pxi_evidence(unexplained, samples, step.unknowns_used, width / fit->error);
    fit->residual = sqrtf(step.weighted_squares * to_values / (contrast.count * contrast.colours));
    fit->misfit = sqrtf(step.weighted_squares);
    fit->grain = sqrtf(error_width);

    /* Nor is a step worth taking if it is lost in the noise. Noise can keep the steps circling, so
     * more is allowed for it each time. */
    const float noise_allowance = (float)(++state->steps + 1) / 4;
    const bool has_converged =
        state->last_step < PXI_LAST_STEP + noise_allowance * sqrtf(step.centre_variance);
    const bool is_hopeless = state->steps >= PXI_TRIAL_STEPS && fit->evidence < 0;
    state->is_done = has_converged || is_hopeless || state->steps == PXI_MOST_STEPS;
    fit->flags = pxi_is_lone_edge(sums) ? PXH_TRACK_EDGE : has_converged ? 0 : PXH_TRACK_AMBIGUOUS;
}
