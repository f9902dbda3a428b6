/* A template under OpenCV's masks, which may hold weights and differ between channels. */
#pragma once

#include "match/template.h"

/* With m the weights, and v the template less the pivot and then the residue. */
typedef struct pxi_weighted_plane {
    double *weights, *values;            /* m and v; v is 0 where m is */
    double pivot;                        /* near the mean by m, or 0 */
    double residue;                      /* the rest of that mean */
    double weight_sum;                   /* of m times weight_scale */
    double per_weight;                   /* 1 over the sum of m */
    double square_weight_sum, value_sum; /* of m m and m m v */
    int64_t anchor;                      /* a pixel that has weight */
} pxi_weighted_plane;

/* The square of a double may be out of range, so terms are first scaled by powers of two. */
typedef struct pxi_weighted {
    pxh_method method;
    int64_t width, height, channels;
    double weight_scale;  /* brings the greatest m near 1 */
    double value_scale;   /* then brings the greatest m v near 1 */
    double scaled_energy; /* the sum of the squares of m v under both */
    pxi_weighted_plane planes[PXH_MAX_CHANNELS];
} pxi_weighted;

/* The power of two that brings `peak` near 1. */
static inline double pxi_scale_for(double peak)
{
    return ldexp(1, -ilogb(fmin(fmax(peak, 0x1p-1022), 0x1p1022)));
}

/* A sum of products of terms that were under the weights' scale, and under `a` and `b`. */
static inline double pxi_weighted_unscale(const pxi_weighted *weighted, double sum, double a,
                                          double b)
{
    return ldexp(sum, -2 * ilogb(weighted->weight_scale) - ilogb(a) - ilogb(b));
}

/* The views are checked against `plain`, a template of the same size and pixels. */
pxh_status pxi_cpu_weighted_map(pxh_context *context, const pxh_image *image,
                                const pxi_weighted *weighted, const pxh_template *plain,
                                const pxh_image *map);
