/* One window's score under weights, summed directly over the whole range of doubles. A first pass
 * finds the means and the sizes of the terms, and a second sums the terms at those scales. */
#include "cpu/dense/weighted_window.h"

#include "cpu/dense/kernels/weighted.h"

/* Pixels are taken at a quarter, so that no difference of them overflows. */
#define QUARTER 0.25

typedef struct window_plane {
    const double *pixels;
    int64_t pitch;
    double base, mean; /* at a quarter; the mean is of the pixels less the base */
} window_plane;

typedef struct totals {
    double spread, peak, gap_peak;
    bool differs;
    double scale, gap_scale;
    double cross, squares, distance;
} totals;

static double gap_at(const pxi_weighted_plane *plane, double pixel, int64_t i)
{
    return QUARTER * (pixel - plane->pivot - plane->residue) - QUARTER * plane->values[i];
}

static void measure_plane(const pxi_weighted *weighted, const pxi_weighted_plane *plane,
                          window_plane *window, double first, totals *all)
{
    const bool is_centred = pxi_is_centred(weighted->method) && plane->weight_sum > 0;
    const double per_weight = is_centred ? 1 / plane->weight_sum : 0;
    window->base = is_centred ? QUARTER * first : 0;
    for (int64_t y = 0, i = 0; y < weighted->height; y++) {
        for (int64_t x = 0; x < weighted->width; x++, i++) {
            if (plane->weights[i] == 0)
                continue;
            const double pixel = window->pixels[y * window->pitch + x];
            const double weight = plane->weights[i] * weighted->weight_scale;
            const double term = weight * (QUARTER * pixel - window->base);
            const double gap = gap_at(plane, pixel, i);
            window->mean += per_weight * term;
            all->differs |= gap != 0;
            all->peak = pxi_greater(fabs(term), all->peak);
            all->gap_peak = pxi_greater(fabs(weight * gap), all->gap_peak);
            all->spread = pxi_greater(fabs(pixel - first), all->spread);
        }
    }
}

static void add_plane(const pxi_weighted *weighted, const pxi_weighted_plane *plane,
                      const window_plane *window, totals *all)
{
    for (int64_t y = 0, i = 0; y < weighted->height; y++) {
        for (int64_t x = 0; x < weighted->width; x++, i++) {
            if (plane->weights[i] == 0)
                continue;
            const double pixel = window->pixels[y * window->pitch + x];
            const double weight = plane->weights[i] * weighted->weight_scale;
            const double term =
                weight * (QUARTER * pixel - window->base - window->mean) * all->scale;
            const double gap = weight * gap_at(plane, pixel, i) * all->gap_scale;
            all->cross += term * (weight * plane->values[i] * weighted->value_scale);
            all->squares += term * term;
            all->distance += gap * gap;
        }
    }
}

static double score_of(const pxi_weighted *weighted, const totals *all)
{
    const pxh_method method = weighted->method;
    const double scale = QUARTER * all->scale, gap_scale = QUARTER * all->gap_scale;
    if (!isfinite(all->squares))
        return NAN;
    if (!pxi_is_normalised(method))
        return pxi_weighted_score(
            method, pxi_weighted_unscale(weighted, all->cross, scale, weighted->value_scale),
            pxi_weighted_unscale(weighted, all->distance, gap_scale, gap_scale), 0);
    const double norm = sqrt(all->squares * weighted->scaled_energy);
    if (!all->differs)
        return pxi_is_distance(method) ? 0 : 1;
    if (!(norm > 0))
        return pxi_is_distance(method) ? INFINITY : 0;
    const int shift = ilogb(scale) + ilogb(weighted->value_scale) - 2 * ilogb(gap_scale);
    return pxi_weighted_score(method, all->cross / norm, ldexp(all->distance / norm, shift), 1);
}

pxi_weighted_window pxi_sum_weighted_window(const pxi_weighted *weighted, const pxh_image *pixels,
                                            int64_t x, int64_t y)
{
    const int64_t pitch = pixels->row_stride / (int64_t)sizeof(double), width = weighted->width;
    pxi_weighted_window summed = {0};
    window_plane windows[PXH_MAX_CHANNELS];
    totals all = {0};
    for (int64_t c = 0; c < weighted->channels; c++) {
        const pxi_weighted_plane *plane = &weighted->planes[c];
        const double *start =
            (const double *)(pxi_pixel_at(pixels, x, y) + c * pixels->channel_stride);
        windows[c] = (window_plane){.pixels = start, .pitch = pitch};
        summed.firsts[c] = start[plane->anchor / width * pitch + plane->anchor % width];
        measure_plane(weighted, plane, &windows[c], summed.firsts[c], &all);
    }
    all.scale = pxi_scale_for(all.peak);
    all.gap_scale = pxi_scale_for(all.gap_peak);
    for (int64_t c = 0; c < weighted->channels; c++)
        add_plane(weighted, &weighted->planes[c], &windows[c], &all);
    summed.score = score_of(weighted, &all);
    summed.spread = all.spread;
    return summed;
}
