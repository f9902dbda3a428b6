/* The features of a sliding window, for C and CUDA alike.
 *
 * Every window-height-th row and window-width-th column is an anchor, so a window holds one of
 * each. Its sums run outward from the anchors, one way and then the other, and are shared with the
 * other windows there: the cost does not depend on the window's size. Nothing is ever subtracted,
 * and values are taken less the pixel at the anchor, so a result depends on its own window alone.
 * Both devices add in the same order, and so give the same bits. */
#pragma once

#include "primitives/elements.h"

typedef struct pxi_window {
    int64_t width, height;
    int64_t origin_x, origin_y; /* of the view in the whole image, which fixes the anchors */
    bool is_exact;              /* every sum is a whole or half number that a double holds */
    bool is_transposed;         /* the views are, so the two moments change places */
    double per_pixel, x_unit, y_unit;
} pxi_window;

enum { PXI_MEAN, PXI_VARIANCE, PXI_X_MOMENT, PXI_Y_MOMENT, PXI_FEATURE_COUNT };

typedef struct pxi_features {
    double of[PXI_FEATURE_COUNT];
} pxi_features;

/* A template's features in each channel. */
typedef struct pxi_target {
    pxi_features features[PXH_MAX_CHANNELS];
    pxi_features noise[PXH_MAX_CHANNELS]; /* a smaller difference is rounding, and counts as 0 */
    double if_undefined;                  /* the distance of a window with NaN or infinity */
} pxi_target;

/* The sums of value - pivot. Moments are about the anchor until a window is complete that way. */
typedef struct pxi_sums {
    double sum, squares, x_moment, y_moment;
} pxi_sums;

/* One column of a window. */
typedef struct pxi_column {
    double pivot, sum, squares, y_moment;
} pxi_column;

/* The anchor of the `index`th run of positions along an axis, which has `size` and ends there. */
PXI_INLINE int64_t pxi_anchor(int64_t index, int64_t size, int64_t origin)
{
    return (index + 1) * size - 1 - origin % size;
}

PXI_INLINE int64_t pxi_anchor_count(int64_t positions, int64_t size, int64_t origin)
{
    return pxi_divide_up(positions + origin % size, size);
}

/* `offset` is the row less the anchor. */
PXI_INLINE pxi_column pxi_add_row(pxi_column column, double value, double offset)
{
    const double deviation = value - column.pivot;
    column.sum += deviation;
    column.squares += deviation * deviation;
    column.y_moment += offset * deviation;
    return column;
}

/* `centre` is the window's middle row less the anchor. */
PXI_INLINE pxi_column pxi_join_rows(pxi_column upper, pxi_column lower, double centre)
{
    upper.sum += lower.sum;
    upper.squares += lower.squares;
    upper.y_moment = (upper.y_moment + lower.y_moment) - centre * upper.sum;
    return upper;
}

PXI_INLINE pxi_sums pxi_add_column(pxi_sums sums, pxi_column column, double height, double pivot,
                                   double offset)
{
    const double shift = column.pivot - pivot, sum = column.sum + height * shift;
    sums.sum += sum;
    sums.squares += column.squares + shift * (column.sum + sum);
    sums.x_moment += offset * sum;
    sums.y_moment += column.y_moment;
    return sums;
}

PXI_INLINE pxi_sums pxi_join_columns(pxi_sums left, pxi_sums right, double centre)
{
    left.sum += right.sum;
    left.squares += right.squares;
    left.x_moment = (left.x_moment + right.x_moment) - centre * left.sum;
    left.y_moment += right.y_moment;
    return left;
}

PXI_INLINE pxi_features pxi_features_of(const pxi_window *window, pxi_sums sums, double pivot)
{
    const double count = (double)(window->width * window->height), rounder = 0x1.8p52;
    double mean = (window->is_exact ? sums.sum + count * pivot : sums.sum) / count;

    /* Exact sums move to the rounded mean, which leaves no trace of where the anchors were. */
    const double shift = window->is_exact ? ((mean + rounder) - rounder) - pivot : 0;
    const double sum = sums.sum - count * shift, squares = sums.squares - shift * (sums.sum + sum);
    mean += window->is_exact ? 0 : pivot;

    const double rest = sum * window->per_pixel;
    const double variance = squares * window->per_pixel - rest * rest;
    const double nan_or_zero = mean - mean;
    const double x = sums.x_moment * window->x_unit, y = sums.y_moment * window->y_unit;
    const pxi_features features = {{
        mean + nan_or_zero,
        (variance < 0          ? 0
         : variance < INFINITY ? variance
                               : INFINITY) +
            nan_or_zero,
        (window->is_transposed ? y : x) + nan_or_zero,
        (window->is_transposed ? x : y) + nan_or_zero,
    }};
    return features;
}

/* The distance over the channels so far, given that over the earlier ones; NaN stays NaN. */
PXI_INLINE double pxi_extend_distance(double earlier, pxi_features features,
                                      const pxi_features *target, const pxi_features *noise)
{
    double gaps[PXI_FEATURE_COUNT], total = earlier;
    for (int i = 0; i < PXI_FEATURE_COUNT; i++) {
        const double gap = fabs(features.of[i] - target->of[i]);
        gaps[i] = gap <= noise->of[i] ? 0 : gap;
        total += gaps[i];
    }
    const double scale = total > 0x1p400 ? 0x1p-600 : total < 0x1p-400 ? 0x1p600 : 1;
    const double undo = total > 0x1p400 ? 0x1p600 : total < 0x1p-400 ? 0x1p-600 : 1;
    double squares = (earlier * scale) * (earlier * scale);
    for (int i = 0; i < PXI_FEATURE_COUNT; i++)
        squares += (gaps[i] * scale) * (gaps[i] * scale);
    return sqrt(squares) * undo;
}

/* Whether a float64 map's distance lies in (low, high], and no neighbour's is less. */
PXI_INLINE bool pxi_is_minimum(const pxh_image *map, int64_t x, int64_t y, pxh_range distances)
{
    const double distance = *(const double *)pxi_pixel_at(map, x, y);
    if (!(distance > distances.low && distance <= distances.high))
        return false;
    for (int64_t row = pxi_max(y - 1, 0); row < pxi_min(y + 2, map->height); row++)
        for (int64_t column = pxi_max(x - 1, 0); column < pxi_min(x + 2, map->width); column++)
            if (*(const double *)pxi_pixel_at(map, column, row) < distance)
                return false;
    return true;
}
