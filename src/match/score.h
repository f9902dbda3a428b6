/* The score of one window, for C and CUDA alike. Every hit's score comes from these formulas, built
 * without fused multiply-add, so it has the same bits wherever and however it was found. */
#pragma once

#include "match/method.h"

/* What the formulas need to know of a template. Sums run over the mask. */
typedef struct pxi_scoring {
    pxh_method method;
    int32_t planes; /* channels, or 1 for a glyph */
    bool is_glyph;  /* the window's channels are summed, and the score's sign is dropped */
    bool is_float;
    int64_t pixels;

    int64_t sum[PXH_MAX_CHANNELS], sum_of_squares; /* integers only */

    /* Sums are taken of t * scale. It is a power of two, and 1 unless magnitudes are extreme. */
    double scale;
    double pivot[PXH_MAX_CHANNELS];    /* the mean; for integers, rounded */
    double residual[PXH_MAX_CHANNELS]; /* sum of (t - pivot) */
    double energy;                     /* sum of (t - pivot)^2 */
    double squares;                    /* sum of t^2 */
    double variance;                   /* pixels * sum of t'^2 */
} pxi_scoring;

typedef struct pxi_score {
    double value; /* NaN if the window holds NaN or infinity */
    double difference;
} pxi_score;

/* One window's side of the definitions. */
typedef struct pxi_terms {
    double scale;              /* of w; t has the scoring's */
    double unit;               /* the scale of w - t */
    double cross;              /* sum of wt */
    double squares;            /* sum of w^2 */
    double covariance;         /* pixels * sum of w't' */
    double variance;           /* pixels * sum of w'^2 */
    double squared_difference; /* sum of (w - t)^2 */
} pxi_terms;

PXI_INLINE double pxi_cosine(double dot, double squares_a, double squares_b, bool is_identical)
{
    if (is_identical)
        return 1;
    if (squares_a <= 0 || squares_b <= 0)
        return 0;
    const double product = squares_a * squares_b;
    const double norm = product < 0x1p-1000 ? sqrt(squares_a) * sqrt(squares_b) : sqrt(product);
    return fmax(-1.0, fmin(1.0, dot / norm));
}

/* Undoes two scales, in an order that overflows only if the result does. */
PXI_INLINE double pxi_unscale(double value, double a, double b)
{
    return (a < 1) == (b < 1) ? value / a / b : value / (a * b);
}

/* NaN for a method that is neither a product nor a distance. */
PXI_INLINE double pxi_method_value(const pxi_scoring *scoring, const pxi_terms *terms)
{
    const pxh_method method = scoring->method;
    const double unit = terms->unit;
    const bool is_identical = terms->squared_difference == 0;
    if (pxi_is_cosine(method)) {
        const double cosine =
            pxi_is_centred(method)
                ? pxi_cosine(terms->covariance, terms->variance, scoring->variance, is_identical)
                : pxi_cosine(terms->cross, terms->squares, scoring->squares, is_identical);
        return scoring->is_glyph ? fabs(cosine) : cosine;
    }
    if (pxi_is_product(method))
        return pxi_unscale(pxi_is_centred(method) ? terms->covariance / (double)scoring->pixels
                                                  : terms->cross,
                           terms->scale, scoring->scale);
    if (!pxi_is_distance(method))
        return NAN;
    if (!pxi_is_normalised(method))
        return terms->squared_difference / unit / unit;
    if (is_identical)
        return 0;
    return terms->squared_difference / sqrt(fmax(terms->squares, 0.0) * scoring->squares) *
           (terms->scale / unit) * (scoring->scale / unit);
}

PXI_INLINE pxi_score pxi_score_of_terms(const pxi_scoring *scoring, const pxi_terms *terms)
{
    pxi_score score = {NAN, NAN};
    if (terms->squared_difference < INFINITY) {
        score.value = pxi_method_value(scoring, terms);
        score.difference =
            sqrt(terms->squared_difference / (double)(scoring->pixels * scoring->planes)) /
            terms->unit;
    }
    return score;
}

/* ---- Integer pixels: exact sums, taken in any order ---- */

typedef struct pxi_integer_sums {
    int64_t cross, squares, sum[PXH_MAX_CHANNELS];
} pxi_integer_sums;

PXI_INLINE double pxi_wide_to_double(__int128 value)
{
    const __int128 size = value < 0 ? -value : value;
    const double rounded = (double)(uint64_t)(size >> 64) * 0x1p64 + (double)(uint64_t)size;
    return value < 0 ? -rounded : rounded;
}

/* pixels * product - the sum over planes of a * b, formed exactly. */
PXI_INLINE double pxi_centred(const pxi_scoring *scoring, int64_t product, const int64_t *a,
                              const int64_t *b)
{
    __int128 total = (__int128)scoring->pixels * product;
    for (int plane = 0; plane < PXH_MAX_CHANNELS; plane++)
        total -= plane < scoring->planes ? (__int128)a[plane] * b[plane] : 0;
    return pxi_wide_to_double(total);
}

PXI_INLINE pxi_score pxi_score_of_integers(const pxi_scoring *scoring, const pxi_integer_sums *sums)
{
    const pxi_terms terms = {
        1,
        1,
        (double)sums->cross,
        (double)sums->squares,
        pxi_centred(scoring, sums->cross, sums->sum, scoring->sum),
        pxi_centred(scoring, sums->squares, sums->sum, sums->sum),
        (double)(sums->squares - 2 * sums->cross + scoring->sum_of_squares),
    };
    return pxi_score_of_terms(scoring, &terms);
}

/* ---- Float pixels: sums in double, in a fixed order ----
 * In each plane, template pixel (x, y) goes to lane 8 * (y % 4) + x % 8, and a lane takes its
 * pixels in reading order. Then lane i absorbs lane i + 16, then i + 8, and so on down to i + 1.
 * The window's pivot is its first pixel under the mask, so a flat window sums to exactly 0.
 * A glyph's sample is the pxi_channel_sum of the channels, first to last. */

enum { PXI_LANE_COLUMNS = 8, PXI_LANE_ROWS = 4 };

/* A float pixel's sum over its channels. Where offsets of opposite sign cancel, it is far less than
 * a channel. So what each addition loses is kept, by Knuth's two-sum. */
typedef struct pxi_channel_sum {
    double rounded, lost;
} pxi_channel_sum;

PXI_INLINE pxi_channel_sum pxi_add_channel(pxi_channel_sum sum, double value)
{
    const double rounded = sum.rounded + value, taken = rounded - sum.rounded;
    sum.lost += (sum.rounded - (rounded - taken)) + (value - taken);
    sum.rounded = rounded;
    return sum;
}

/* An overflow stays infinite. */
PXI_INLINE double pxi_total_of_channels(pxi_channel_sum sum)
{
    return sum.rounded + (sum.lost == sum.lost ? sum.lost : 0);
}

/* Magnitudes, which choose the scales. */
typedef struct pxi_extents {
    double first;  /* of the first pixel */
    double spread; /* the greatest of w less that */
    double gap;    /* the greatest of w - t */
} pxi_extents;

typedef struct pxi_float_sums {
    double sum, squares, cross; /* of (w - first) * scale */
    double squared_difference;
    double spread, gap;
} pxi_float_sums;

/* Starts as pxi_start_float_window leaves it, and takes each plane, first to last. */
typedef struct pxi_float_window {
    pxi_terms terms;
    pxi_extents extents;
} pxi_float_window;

PXI_INLINE double pxi_greater(double a, double b)
{
    return a > b ? a : b;
}

PXI_INLINE pxi_float_window pxi_start_float_window(double scale, double unit)
{
    const pxi_float_window window = {{scale, unit, 0, 0, 0, 0, 0}, {0, 0, 0}};
    return window;
}

/* `first`, `w` and `t` are not scaled. */
PXI_INLINE void pxi_add_float_sample(pxi_float_sums *sums, const pxi_scoring *scoring, int plane,
                                     const pxi_terms *scales, double first, double w, double t)
{
    const double deviation = w * scales->scale - first * scales->scale;
    const double difference = w * scales->unit - t * scales->unit;
    sums->sum += deviation;
    sums->squares += deviation * deviation;
    sums->cross += deviation * (t * scoring->scale - scoring->pivot[plane]);
    sums->squared_difference += difference * difference;
    sums->spread = pxi_greater(fabs(w - first), sums->spread);
    sums->gap = pxi_greater(fabs(w - t), sums->gap);
}

PXI_INLINE void pxi_absorb_float_sums(pxi_float_sums *sums, const pxi_float_sums *other)
{
    sums->sum += other->sum;
    sums->squares += other->squares;
    sums->cross += other->cross;
    sums->squared_difference += other->squared_difference;
    sums->spread = pxi_greater(other->spread, sums->spread);
    sums->gap = pxi_greater(other->gap, sums->gap);
}

PXI_INLINE void pxi_add_float_plane(pxi_float_window *window, const pxi_scoring *scoring, int plane,
                                    double first, const pxi_float_sums *sums)
{
    pxi_terms *terms = &window->terms;
    const double count = (double)scoring->pixels, pivot = first * terms->scale;
    const double mean = scoring->pivot[plane], residual = scoring->residual[plane];
    terms->cross += sums->cross + mean * sums->sum + pivot * (residual + count * mean);
    terms->squares += sums->squares + pivot * (2 * sums->sum + count * pivot);
    terms->covariance += count * sums->cross - sums->sum * residual;
    terms->variance += count * sums->squares - sums->sum * sums->sum;
    terms->squared_difference += sums->squared_difference;
    window->extents.first = pxi_greater(fabs(first), window->extents.first);
    window->extents.spread = pxi_greater(sums->spread, window->extents.spread);
    window->extents.gap = pxi_greater(sums->gap, window->extents.gap);
}

/* `scale` if it keeps the squares of differences up to `spread` well inside double's range, else
 * one that does. The values themselves, up to `peak`, may be far greater, as in a flat channel that
 * holds a no-data value. They stay finite. */
PXI_INLINE double pxi_safe_scale(double scale, double spread, double peak)
{
    const double size = fmin(spread > 0 ? fmax(spread, peak * 0x1p-850) : peak, 0x1p1023);
    if (size == 0 || (size * scale > 0x1p-150 && size * scale < 0x1p150))
        return scale;
    int exponent = 0;
    frexp(size, &exponent);
    return ldexp(1.0, exponent < -1000 ? 1000 : exponent > 1000 ? -1000 : -exponent);
}

/* For the sums that the method takes of values within `spread` of one up to `first`. */
PXI_INLINE double pxi_scale_for_method(pxh_method method, double scale, double first, double spread)
{
    const double peak = fmax(first, spread);
    return pxi_safe_scale(scale, pxi_is_centred(method) ? spread : peak, peak);
}

/* A window is first summed at the scoring's scale. If that does not suit it, this starts it again
 * at scales that do, and returns true. */
PXI_INLINE bool pxi_rescale_float_window(pxi_float_window *window, const pxi_scoring *scoring)
{
    const pxi_extents seen = window->extents;
    const double scale =
        pxi_scale_for_method(scoring->method, scoring->scale, seen.first, seen.spread);
    const double unit = pxi_safe_scale(scoring->scale, seen.gap, fmax(seen.first, seen.spread));
    if (scale == window->terms.scale && unit == window->terms.unit)
        return false;
    *window = pxi_start_float_window(scale, unit);
    return true;
}
