#include "cpu/dense/weighted_window.h"

#include "cpu/dense/kernels/weighted.h"

typedef struct totals {
    long double cross, squares, distance;
    double spread;
} totals;

static void add_plane(const pxi_weighted *weighted, const pxi_weighted_plane *plane,
                      const double *window, int64_t pitch, double first, totals *all)
{
    const bool is_centred = pxi_is_centred(weighted->method);
    const long double base = is_centred ? first : 0;
    long double once = 0, twice = 0, squares = 0, cross = 0, distance = 0;
    double spread = all->spread;
    for (int64_t y = 0, i = 0; y < weighted->height; y++, window += pitch) {
        for (int64_t x = 0; x < weighted->width; x++, i++) {
            if (plane->weights[i] == 0)
                continue;
            const long double weight = plane->weights[i], u = weight * (window[x] - base);
            const double as_template = window[x] - plane->pivot - plane->residue;
            const long double gap = weight * ((long double)as_template - plane->values[i]);
            once += u;
            twice += weight * u;
            squares += u * u;
            cross += u * weight * plane->values[i];
            distance += gap * gap;
            spread = pxi_greater(fabs(window[x] - first), spread);
        }
    }
    const long double mean = is_centred && plane->weight_sum > 0 ? once / plane->weight_sum : 0;
    all->cross += cross - mean * plane->value_sum;
    all->squares += squares + mean * (mean * plane->square_weight_sum - 2 * twice);
    all->distance += distance;
    all->spread = spread;
}

static double score_of(const pxi_weighted *weighted, const totals *all)
{
    const pxh_method method = weighted->method;
    if (!isfinite(all->squares))
        return NAN;
    if (!pxi_is_normalised(method))
        return pxi_weighted_score(method, (double)all->cross, (double)all->distance, 0);
    const long double norm = sqrtl(all->squares) * sqrtl(weighted->energy);
    if (all->distance == 0)
        return pxi_is_distance(method) ? 0 : 1;
    if (!(norm > 0))
        return pxi_is_distance(method) ? INFINITY : 0;
    return pxi_weighted_score(method, (double)(all->cross / norm), (double)(all->distance / norm),
                              1);
}

pxi_weighted_window pxi_sum_weighted_window(const pxi_weighted *weighted, const pxh_image *pixels,
                                            int64_t x, int64_t y)
{
    const int64_t pitch = pixels->row_stride / (int64_t)sizeof(double), width = weighted->width;
    pxi_weighted_window summed = {0};
    totals all = {0};
    for (int64_t c = 0; c < weighted->channels; c++) {
        const pxi_weighted_plane *plane = &weighted->planes[c];
        const double *window =
            (const double *)(pxi_pixel_at(pixels, x, y) + c * pixels->channel_stride);
        summed.firsts[c] = window[plane->anchor / width * pitch + plane->anchor % width];
        add_plane(weighted, plane, window, pitch, summed.firsts[c], &all);
    }
    summed.score = score_of(weighted, &all);
    summed.spread = all.spread;
    return summed;
}
