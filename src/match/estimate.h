/* How dense engines turn their sums into scores, for C and CUDA alike.
 *
 * An engine takes three kinds of sum about pivots, perhaps with rounding error. Every method is a
 * linear form of them, over the root of a quadratic one if it is normalised. Where the error bounds
 * cannot vouch for the result the window is uncertain, and the engine scores it by
 * score.h instead. */
#pragma once

#include "match/score.h"

/* A result that is not uncertain is within this of the definition: absolutely for zncc and ncc, and
 * relatively for the other methods. */
#define PXI_ESTIMATE_ERROR 1e-6
#define PXI_FLOAT_ESTIMATE_ERROR 8e-6

/* How the sums were taken: u = w * scale - pivot, and v = t * scoring.scale - template_pivot. */
typedef struct pxi_frame {
    double scale, pivot[PXH_MAX_CHANNELS];
    double template_pivot[PXH_MAX_CHANNELS]; /* whole numbers for integer pixels, as is pivot */
    double most_squares;                     /* no window's sum of u^2 is greater */
    double cross_error, squares_error, sum_error; /* 0 where the sums are exact */
} pxi_frame;

/* The scale that serves both w and t. */
PXI_INLINE double pxi_difference_scale(const pxi_scoring *scoring, double window_scale)
{
    return fmin(scoring->scale, window_scale);
}

typedef struct pxi_window_sums {
    double cross;                 /* of uv, over all planes */
    double squares;               /* of u^2, over all planes */
    double sum[PXH_MAX_CHANNELS]; /* of u */
} pxi_window_sums;

PXI_INLINE bool pxi_frame_is_exact(const pxi_scoring *scoring, const pxi_frame *frame)
{
    return !scoring->is_float && frame->cross_error + frame->squares_error + frame->sum_error == 0;
}

/* The sums that score.h takes, from an exact frame's. */
PXI_INLINE pxi_integer_sums pxi_undo_pivots(const pxi_scoring *scoring, const pxi_frame *frame,
                                            const pxi_window_sums *sums)
{
    pxi_integer_sums whole = {(int64_t)sums->cross, (int64_t)sums->squares, {0, 0, 0, 0}};
    for (int plane = 0; plane < scoring->planes; plane++) {
        const int64_t sum = (int64_t)sums->sum[plane], pivot = (int64_t)frame->pivot[plane];
        whole.sum[plane] = sum + scoring->pixels * pivot;
        whole.squares += pivot * (sum + whole.sum[plane]);
        whole.cross += (int64_t)frame->template_pivot[plane] * sum + pivot * scoring->sum[plane];
    }
    return whole;
}

typedef struct pxi_form {
    double cross, squares, sum[PXH_MAX_CHANNELS], sum_squared, constant;
    double least; /* a smaller magnitude is uncertain */
} pxi_form;

typedef struct pxi_estimator {
    pxi_form top, bottom;
    double top_factor, bottom_factor; /* they also keep both within float's range */
    double most; /* a greater magnitude is uncertain: it may be a perfect score */
    double bottom_error;
    double blank_limit, blank_score; /* a window with a lesser bottom has that score */
    bool is_normalised, is_absolute;
} pxi_estimator;

PXI_INLINE double pxi_form_value(const pxi_form *form, int planes, const pxi_window_sums *sums)
{
    double value = form->cross * sums->cross + (form->squares * sums->squares + form->constant);
    for (int plane = 0; plane < planes; plane++)
        value += (form->sum_squared * sums->sum[plane] + form->sum[plane]) * sums->sum[plane];
    return value;
}

/* The score, or NaN if it is uncertain. `in_float` trades the last digits for speed. */
PXI_INLINE double pxi_estimate_ratio(const pxi_estimator *estimator, double top, double bottom,
                                     bool in_float)
{
    const double above = top * estimator->top_factor, below = bottom * estimator->bottom_factor;
    const double ratio =
        in_float ? (float)above / sqrtf((float)below + 0x1p-126F) : above / sqrt(below + 0x1p-1022);
    const bool is_sure = (bottom >= estimator->bottom.least) & (fabs(top) >= estimator->top.least) &
                         (fabs(ratio) <= estimator->most);
    return is_sure ? (estimator->is_absolute ? fabs(ratio) : ratio) : NAN;
}

PXI_INLINE double pxi_estimate(const pxi_estimator *estimator, int planes, bool is_normalised,
                               bool in_float, const pxi_window_sums *sums)
{
    const double top = pxi_form_value(&estimator->top, planes, sums);
    if (is_normalised)
        return pxi_estimate_ratio(estimator, top, pxi_form_value(&estimator->bottom, planes, sums),
                                  in_float);
    return fabs(top) >= estimator->top.least ? top * estimator->top_factor : NAN;
}

/* ---- Building an estimator, once for each frame ---- */

/* The error of a correlation by FFT, in units of rounding, given the sums of squares of its two
 * inputs. Percival's bound (Math. Comp. 72, 2003) is about 13 log2(points) times the two norms; 24
 * leaves room for radix 3 and 5, and for rounding in the roots and the weights. */
PXI_INLINE double pxi_fft_roundings(double points, double squares, double weight_squares)
{
    return 24 * log2(points) * sqrt(squares) * sqrt(weight_squares);
}

/* The same for an FFT in double, whose sums of integers are rounded. */
PXI_INLINE double pxi_fft_error(double points, double squares, double weight_squares, bool is_float)
{
    const double error = 0x1p-53 * pxi_fft_roundings(points, squares, weight_squares);
    if (is_float)
        return error + 0x1p-500;
    return error < 0.5 ? 0 : error + 1;
}

/* The template's sums about the frame's pivots. */
typedef struct pxi_pivoted_template {
    double sum[PXH_MAX_CHANNELS], squares;
} pxi_pivoted_template;

PXI_INLINE pxi_pivoted_template pxi_pivot_template(const pxi_scoring *scoring,
                                                   const pxi_frame *frame)
{
    pxi_pivoted_template pivoted = {{0, 0, 0, 0}, scoring->energy};
    for (int plane = 0; plane < scoring->planes; plane++) {
        const double shift = scoring->pivot[plane] - frame->template_pivot[plane];
        pivoted.sum[plane] = scoring->residual[plane] + (double)scoring->pixels * shift;
        pivoted.squares += shift * (scoring->residual[plane] + pivoted.sum[plane]);
    }
    return pivoted;
}

PXI_INLINE void pxi_choose_forms(const pxi_scoring *scoring, const pxi_frame *frame,
                                 const pxi_pivoted_template *pivoted, pxi_form *top,
                                 pxi_form *bottom)
{
    const pxh_method method = scoring->method;
    const bool is_centred = pxi_is_centred(method);
    const bool is_distance = pxi_is_distance(method);
    const double count = (double)scoring->pixels;
    const double unit = pxi_difference_scale(scoring, frame->scale);
    const double of_window = unit / frame->scale, of_template = unit / scoring->scale;

    top->cross = is_centred ? count : is_distance ? -2 * of_window * of_template : 1;
    top->squares = is_distance ? of_window * of_window : 0;
    top->constant = is_distance ? of_template * of_template * pivoted->squares : 0;
    bottom->squares = is_centred ? count : 1;
    bottom->sum_squared = is_centred ? -1 : 0;
    for (int plane = 0; plane < scoring->planes; plane++) {
        const double a = frame->pivot[plane], b = frame->template_pivot[plane];
        const double sum = pivoted->sum[plane], gap = a * of_window - b * of_template;
        if (is_centred) {
            top->sum[plane] = -sum;
            continue;
        }
        top->sum[plane] = is_distance ? 2 * gap * of_window : b;
        top->constant +=
            is_distance ? gap * (count * gap - 2 * of_template * sum) : a * (sum + count * b);
        bottom->sum[plane] = 2 * a;
        bottom->constant += count * a * a;
    }
}

typedef struct pxi_form_limits {
    double size, error;
} pxi_form_limits;

PXI_INLINE pxi_form_limits pxi_limit_form(const pxi_form *form, const pxi_scoring *scoring,
                                          const pxi_frame *frame, double template_squares)
{
    const double most_sum = sqrt((double)scoring->pixels * frame->most_squares);
    double slope = 0;
    for (int plane = 0; plane < scoring->planes; plane++)
        slope += fabs(form->sum[plane]);
    pxi_form_limits limits;
    limits.size = fabs(form->cross) * sqrt(frame->most_squares * template_squares) +
                  form->squares * frame->most_squares + fabs(form->constant) +
                  (slope + fabs(form->sum_squared) * most_sum) * most_sum;
    limits.error = fabs(form->cross) * frame->cross_error + form->squares * frame->squares_error +
                   (slope + 4 * fabs(form->sum_squared) * most_sum) * frame->sum_error;
    if (scoring->is_float || limits.size >= 0x1p52)
        limits.error += 0x1p-50 * limits.size;
    return limits;
}

/* Its results are within `error`, or uncertain. */
PXI_INLINE pxi_estimator pxi_estimator_within(const pxi_scoring *scoring, const pxi_frame *frame,
                                              double error)
{
    const double tolerance = error / 4; /* top, bottom and float's rounding share it */
    const pxh_method method = scoring->method;
    const bool is_centred = pxi_is_centred(method), is_distance = pxi_is_distance(method);
    const double unit = pxi_difference_scale(scoring, frame->scale);
    const pxi_pivoted_template pivoted = pxi_pivot_template(scoring, frame);
    pxi_estimator made;
    memset(&made, 0, sizeof made);
    pxi_choose_forms(scoring, frame, &pivoted, &made.top, &made.bottom);
    const pxi_form_limits top = pxi_limit_form(&made.top, scoring, frame, pivoted.squares);
    const pxi_form_limits bottom = pxi_limit_form(&made.bottom, scoring, frame, pivoted.squares);

    made.is_normalised = pxi_is_normalised(method);
    made.is_absolute = scoring->is_glyph;
    made.top.least = top.error / tolerance;
    made.bottom.least = bottom.error / (2 * tolerance);
    made.bottom_factor = bottom.size > 0 ? 1 / bottom.size : 1;
    made.bottom_error = bottom.error;
    made.blank_limit = -INFINITY;
    made.most = INFINITY;
    if (!(top.size + bottom.size < 0x1p900)) { /* the sums may have overflowed */
        made.top.least = NAN;
        return made;
    }
    if (!made.is_normalised) {
        made.top_factor = is_distance ? 1 / unit / unit : 1 / frame->scale / scoring->scale;
        made.top_factor /= is_centred ? (double)scoring->pixels : 1;
        if (!(made.top_factor > 0 && made.top_factor < INFINITY))
            made.top.least = NAN;
        if (is_centred && scoring->variance == 0)
            made.top_factor = made.top.least = 0;
        return made;
    }

    const double norm = sqrt(is_centred ? scoring->variance : scoring->squares);
    made.top_factor = sqrt(made.bottom_factor) / norm;
    if (is_distance) {
        made.top_factor *= (frame->scale / unit) * (scoring->scale / unit);
        made.most = norm > 0 ? 0x1p60 : INFINITY;
    } else if (norm > 0) { /* the top's error is judged against the denominator */
        const double least_root = made.top.least / norm;
        made.bottom.least = fmax(made.bottom.least, least_root * least_root);
        made.top.least = 0;
        made.most = 1 - error;
    } else {
        made.top_factor = made.top.least = 0;
    }
    if (is_distance || norm == 0 || scoring->is_float) /* 0/0 needs the full rule */
        made.bottom.least = fmax(made.bottom.least, 0x1p-1022);
    return made;
}

PXI_INLINE pxi_estimator pxi_make_estimator(const pxi_scoring *scoring, const pxi_frame *frame)
{
    return pxi_estimator_within(scoring, frame,
                                scoring->is_float ? PXI_FLOAT_ESTIMATE_ERROR : PXI_ESTIMATE_ERROR);
}

/* The error for estimates in double that must tell close scores apart. It is well above the
 * rounding in score.h's own sums, which grows with the square of their number. */
PXI_INLINE double pxi_fine_error(const pxi_scoring *scoring)
{
    return fmax(1e-10, 0x1p-55 * (double)scoring->pixels * (double)scoring->pixels);
}

/* A blank window is one whose bottom is truly 0: flat, or for the uncentred methods black. Rounding
 * makes it uncertain, unless different values, 0 included, are known to be at least `gap` apart. */
PXI_INLINE void pxi_recognise_blanks(const pxi_scoring *scoring, const pxi_frame *frame, double gap,
                                     pxi_estimator *estimator)
{
    const pxh_method method = scoring->method;
    const bool is_centred = pxi_is_centred(method);
    const double least = (is_centred ? (double)scoring->pixels / 2 : 1) * (gap * frame->scale) *
                         (gap * frame->scale);
    if ((pxi_is_distance(method) && !pxi_is_normalised(method)) ||
        (is_centred ? scoring->variance : scoring->squares) == 0 ||
        !(least > 4 * estimator->bottom_error))
        return;
    estimator->blank_limit = least / 2;
    estimator->blank_score = pxi_is_distance(method) ? INFINITY : 0;
}

/* The most that an estimate can differ from a score or similarity near `value`, float
 * storage included. */
PXI_INLINE double pxi_estimate_slack(pxh_method method, double value)
{
    const double size = pxi_is_cosine(method) ? 1 : fmin(fabs(value), 0x1p1000);
    return 1.25 * PXI_FLOAT_ESTIMATE_ERROR * size + 0x1p-126;
}
