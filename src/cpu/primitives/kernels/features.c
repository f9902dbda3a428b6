/* Runs the formulas of primitives/window_sums.h over rows of windows. */
#include "cpu/primitives/kernels/features.h"

/* The planes of a row never overlap, which the compiler cannot see. */
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

PXI_INLINE pxi_column get_column(const double *planes, int64_t plane, int64_t index, double pivot)
{
    return (pxi_column){pivot, planes[index], planes[plane + index], planes[2 * plane + index]};
}

PXI_INLINE void set_column(double *planes, int64_t plane, int64_t index, pxi_column column)
{
    planes[index] = column.sum;
    planes[plane + index] = column.squares;
    planes[2 * plane + index] = column.y_moment;
}

PXI_INLINE pxi_sums get_sums(const double *planes, int64_t plane, int64_t index)
{
    return (pxi_sums){planes[index], planes[plane + index], planes[2 * plane + index],
                      planes[3 * plane + index]};
}

PXI_INLINE void set_sums(double *planes, int64_t plane, int64_t index, pxi_sums sums)
{
    planes[index] = sums.sum;
    planes[plane + index] = sums.squares;
    planes[2 * plane + index] = sums.x_moment;
    planes[3 * plane + index] = sums.y_moment;
}

static void add_row(const double *from, const double *values, const double *pivots, int64_t count,
                    double offset, double *to)
{
    INDEPENDENT
    for (int64_t i = 0; i < count; i++)
        set_column(to, count, i,
                   pxi_add_row(get_column(from, count, i, pivots[i]), values[i], offset));
}

static void join_rows(double *upper, const double *lower, int64_t count, double centre)
{
    INDEPENDENT
    for (int64_t i = 0; i < count; i++)
        set_column(
            upper, count, i,
            pxi_join_rows(get_column(upper, count, i, 0), get_column(lower, count, i, 0), centre));
}

static void slide(const pxi_window *window, const double *columns, const double *pivots,
                  int64_t plane, int64_t step, int64_t count, double *sums)
{
    const int64_t width = window->width;
    const double height = (double)window->height;
    for (int64_t anchor = pxi_anchor(0, width, window->origin_x); anchor - width + 1 < count;
         anchor += width) {
        const int64_t first = pxi_max(0, anchor - width + 1), end = pxi_min(anchor + 1, count);
        const double pivot = pivots[anchor * step];
        pxi_sums left = {0}, right = {0};
        for (int64_t x = anchor; x >= first; x--) {
            left = pxi_add_column(left, get_column(columns, plane, x * step, pivots[x * step]),
                                  height, pivot, (double)(x - anchor));
            if (x < end)
                set_sums(sums, count, x, left);
        }
        for (int64_t last = anchor; last - width + 1 < end; last++) {
            const int64_t x = last - width + 1;
            if (last > anchor)
                right = pxi_add_column(right,
                                       get_column(columns, plane, last * step, pivots[last * step]),
                                       height, pivot, (double)(last - anchor));
            if (x < first)
                continue;
            const double centre = (double)(x + last - 2 * anchor) / 2;
            set_sums(sums, count, x, pxi_join_columns(get_sums(sums, count, x), right, centre));
            sums[4 * count + x] = pivot;
        }
    }
}

/* The loops below vectorise only if the window's flags are constants. */
PXI_INLINE pxi_window with_flags(const pxi_window *given, bool is_exact, bool is_transposed)
{
    pxi_window window = *given;
    window.is_exact = is_exact;
    window.is_transposed = is_transposed;
    return window;
}

PXI_INLINE void write_features(pxi_window window, const double *sums, int64_t count,
                               double *features)
{
    INDEPENDENT
    for (int64_t i = 0; i < count; i++) {
        const pxi_features found =
            pxi_features_of(&window, get_sums(sums, count, i), sums[4 * count + i]);
        for (int feature = 0; feature < PXI_FEATURE_COUNT; feature++)
            features[PXI_FEATURE_COUNT * i + feature] = found.of[feature];
    }
}

static void to_features(const pxi_window *window, const double *sums, int64_t count,
                        double *features)
{
    if (window->is_exact && window->is_transposed)
        write_features(with_flags(window, true, true), sums, count, features);
    else if (window->is_exact)
        write_features(with_flags(window, true, false), sums, count, features);
    else if (window->is_transposed)
        write_features(with_flags(window, false, true), sums, count, features);
    else
        write_features(with_flags(window, false, false), sums, count, features);
}

PXI_INLINE void extend_distances(pxi_window window, pxi_features wanted, pxi_features noise,
                                 const double *sums, int64_t count, double *distances)
{
    INDEPENDENT
    for (int64_t i = 0; i < count; i++)
        distances[i] = pxi_extend_distance(
            distances[i], pxi_features_of(&window, get_sums(sums, count, i), sums[4 * count + i]),
            &wanted, &noise);
}

static void to_distances(const pxi_window *window, const pxi_target *target, int channel,
                         const double *sums, int64_t count, double *distances)
{
    const pxi_features wanted = target->features[channel], noise = target->noise[channel];
    if (window->is_exact)
        extend_distances(with_flags(window, true, false), wanted, noise, sums, count, distances);
    else
        extend_distances(with_flags(window, false, false), wanted, noise, sums, count, distances);
}

const pxi_features_kernels PXI_KERNEL_TABLE(features) = {add_row, join_rows, slide, to_features,
                                                         to_distances};
