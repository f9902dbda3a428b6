/* Continuous refinement of a pose, for C and CUDA alike.
 *
 * The image's own samples w are compared with the template t, resampled at the pose. Regressing w
 * on t and on t's derivatives gives the step that maximises the linearised zncc. A device sums the
 * moments of each plane; everything else is here. */
#pragma once

#include "core/source.h"
#include "pose/model/texture.h"
#include "pose/pose.h"

/* Moments are the sums of the products of every two of these. The first four are the template's
 * derivatives. */
enum { PXI_ALONG_U, PXI_ALONG_V, PXI_TURN, PXI_GROW, PXI_TEMPLATE, PXI_WINDOW, PXI_ONE, PXI_TERMS };
enum { PXI_FREEDOMS = PXI_TEMPLATE, PXI_MOMENTS = PXI_TERMS * (PXI_TERMS + 1) / 2 };
enum { PXI_CURVATURES = PXI_FREEDOMS * (PXI_FREEDOMS + 1) / 2 };

/* What single precision may cost a score. An exact copy still scores exactly 1. */
#define PXI_ROUNDING 2e-6

/* Of each plane. */
typedef struct pxi_means {
    float window[PXH_MAX_CHANNELS], templ[PXH_MAX_CHANNELS];
} pxi_means;

/* One candidate on its way to a hit. It is kept small, since thousands go to a GPU and back. */
typedef struct pxi_hypothesis {
    pxi_pose pose;

    /* The search's own. */
    int32_t level;
    uint8_t stage;
    bool is_outranked;    /* in the latest ranking */
    bool is_front_runner; /* it entered the stage among the best of its neighbourhood */
    bool may_retry;

    /* For the fit. */
    uint8_t texture;
    bool skips_rows; /* a large fit reads only some */
    float inset;
    float need; /* the fit gives up once this is out of reach */

    /* Results. Variances are per pixel, and summed over the planes. */
    float score; /* zncc; NaN if there is none */
    float covariance, window_variance, template_variance;
    union {
        pxi_means means;                 /* if the fit scores its result; or else... */
        float curvature[PXI_CURVATURES]; /* of the relative error, by the template's own freedoms */
    };
} pxi_hypothesis;

typedef struct pxi_fit {
    pxi_source source;         /* each sample is the mean of side x side pixels */
    int64_t side;              /* distances below are in samples */
    double origin_x, origin_y; /* the centre of sample (0, 0) */
    pxh_range angle, log_scale;
    float radius;             /* turns an angle into a typical distance in the template */
    float anchor_u, anchor_v; /* a point well within the mask */
    float drift;              /* the furthest that a centre may move on each axis */
    float precision;          /* a shorter step ends the fit */
    int32_t most_steps;
    bool scores_result; /* else the score is that of the pose one small step earlier */
    bool is_glyph;
} pxi_fit;

/* About how many samples a step reads of each plane. */
PXI_INLINE double pxi_hypothesis_samples(const pxi_fit *fit, const pxi_texture *texture,
                                         pxi_pose pose)
{
    const double size = 2 * expf((float)pose.log_scale) / (double)fit->side;
    return size * size * texture->half_width * texture->half_height;
}

/* Where one template coordinate is within its bounds: `half` to each side of `middle` in row 0,
 * which moves by `slant` a row. */
typedef struct pxi_band {
    float middle, slant, half;
} pxi_band;

PXI_INLINE pxi_band pxi_make_band(float start, float along, float down, float bound)
{
    const pxi_band whole_row = {0, 0, 0x1p30F};
    const pxi_band band = {-start / along, -down / along, bound / fabsf(along) + 0.1F};
    return fabsf(along) < 1e-4F * fabsf(down) ? whole_row : band;
}

/* A fit that skips rows reads at least this much. */
enum { PXI_ENOUGH_SAMPLES = 4096, PXI_ENOUGH_ROWS = 32 };

/* Multiples of this spread evenly over 32 bits, and fall in step with no pattern of rows. */
#define PXI_GOLDEN_STEP 0x9E3779B9U

/* A pose's map from samples to template coordinates. */
typedef struct pxi_placement {
    int64_t x, y;       /* the sample nearest to the centre; what follows is relative to it */
    float u, v;         /* of that sample */
    float cosine, sine; /* u grows by cosine * dx - sine * dy, and v by sine * dx + cosine * dy */
    int32_t left, top, right, bottom; /* inclusive, and clipped to the source */
    int32_t anchor_x, anchor_y;
    float inset;
    pxi_band bands[2];
    uint32_t row_draw, row_quota; /* a row is read if its draw is within the quota */
} pxi_placement;

PXI_INLINE pxi_placement pxi_place(const pxi_fit *fit, const pxi_texture *texture,
                                   const pxi_hypothesis *hypothesis, pxi_pose pose)
{
    const double x = (pose.x - fit->origin_x) / (double)fit->side;
    const double y = (pose.y - fit->origin_y) / (double)fit->side;
    const float size = expf((float)pose.log_scale) / (float)fit->side;
    const float cosine = cosf((float)pose.angle), sine = sinf((float)pose.angle);
    const int64_t last_x = fit->source.image.width - 1, last_y = fit->source.image.height - 1;
    pxi_placement at;
    at.x = (int64_t)floor(x + 0.5);
    at.y = (int64_t)floor(y + 0.5);
    at.cosine = cosine / size;
    at.sine = sine / size;
    const float dx = (float)((double)at.x - x), dy = (float)((double)at.y - y);
    at.u = at.cosine * dx - at.sine * dy;
    at.v = at.sine * dx + at.cosine * dy;
    const float inset = at.inset = hypothesis->inset;
    const double samples = pxi_hypothesis_samples(fit, texture, pose);
    const double share = fmax(PXI_ENOUGH_SAMPLES / samples, PXI_ENOUGH_ROWS / sqrt(samples));
    at.row_quota =
        hypothesis->skips_rows && share < 1 ? (uint32_t)(share * UINT32_MAX) : UINT32_MAX;
    at.row_draw = (uint32_t)(at.y + (int64_t)fit->origin_y / fit->side) * PXI_GOLDEN_STEP;
    at.bands[0] = pxi_make_band(at.u, at.cosine, -at.sine, texture->half_width - inset);
    at.bands[1] = pxi_make_band(at.v, at.sine, at.cosine, texture->half_height - inset);

    const float width = texture->half_width * size, height = texture->half_height * size;
    const int64_t reach_x = (int64_t)(fabsf(cosine) * width + fabsf(sine) * height + 0.5F);
    const int64_t reach_y = (int64_t)(fabsf(sine) * width + fabsf(cosine) * height + 0.5F);
    at.left = (int32_t)pxi_max(-reach_x, -at.x);
    at.top = (int32_t)pxi_max(-reach_y, -at.y);
    at.right = (int32_t)pxi_min(reach_x, last_x - at.x);
    at.bottom = (int32_t)pxi_min(reach_y, last_y - at.y);

    const float anchor_x = size * (cosine * fit->anchor_u + sine * fit->anchor_v) - dx;
    const float anchor_y = size * (cosine * fit->anchor_v - sine * fit->anchor_u) - dy;
    at.anchor_x = (int32_t)pxi_clamp((int64_t)floorf(anchor_x + 0.5F), -at.x, last_x - at.x);
    at.anchor_y = (int32_t)pxi_clamp((int64_t)floorf(anchor_y + 0.5F), -at.y, last_y - at.y);
    return at;
}

/* The samples of a row that may count, inclusive. They mean nothing unless the row is read. */
typedef struct pxi_spans {
    pxi_wholes is_read, first, last;
} pxi_spans;

PXI_INLINE pxi_spans pxi_row_spans(const pxi_placement *at, pxi_wholes y)
{
    pxi_reals low = pxi_spread((float)at->left), high = pxi_spread((float)at->right);
    for (int i = 0; i < 2; i++) {
        const pxi_reals middle = at->bands[i].middle + at->bands[i].slant * pxi_to_reals(y);
        low = pxi_choose(middle - at->bands[i].half > low, middle - at->bands[i].half, low);
        high = pxi_choose(middle + at->bands[i].half < high, middle + at->bands[i].half, high);
    }
    pxi_spans spans;
    spans.is_read = (low <= high) & (y <= at->bottom) &
                    (at->row_draw + (pxi_naturals)y * PXI_GOLDEN_STEP <= at->row_quota);
    spans.first = -pxi_floor(pxi_choose(spans.is_read, -low, pxi_spread(0)));
    spans.last = pxi_floor(pxi_choose(spans.is_read, high, pxi_spread(0)));
    return spans;
}

/* Samples are summed less this one, so that an offset costs no precision. */
PXI_INLINE float pxi_read_anchor(const pxi_source *source, const pxi_placement *at)
{
    return pxi_read(source, at->x + at->anchor_x, at->y + at->anchor_y);
}

/* A texture of several planes meets the image channel by channel. */
PXI_INLINE pxi_source pxi_plane_source(const pxi_fit *fit, const pxi_texture *texture, int plane)
{
    return texture->planes > 1 ? pxi_one_channel(fit->source, plane) : fit->source;
}

/* For low <= high. */
PXI_INLINE int pxi_moment(int low, int high)
{
    return high * (high + 1) / 2 + low;
}

/* Image samples, less the anchor's, and where they lie in the template. */
typedef struct pxi_samples {
    pxi_reals window, u, v;
} pxi_samples;

PXI_INLINE pxi_samples pxi_samples_at(const pxi_placement *at, pxi_reals x, float y,
                                      pxi_reals window)
{
    const pxi_samples samples = {
        window, pxi_fma(x, pxi_spread(at->cosine), pxi_spread(at->u - at->sine * y)),
        pxi_fma(x, pxi_spread(at->sine), pxi_spread(at->v + at->cosine * y))};
    return samples;
}

PXI_INLINE void pxi_add_samples(pxi_reals moments[PXI_MOMENTS], pxi_samples samples,
                                pxi_shade shade, pxi_wholes counts)
{
    const pxi_reals u = samples.u, v = samples.v;
    const pxi_reals zero = pxi_spread(0);
    const pxi_reals along_u = pxi_choose(counts, shade.slope_u, zero);
    const pxi_reals along_v = pxi_choose(counts, shade.slope_v, zero);
    const pxi_reals terms[PXI_ONE] = {along_u,
                                      along_v,
                                      pxi_fma(u, along_v, -v * along_u),
                                      pxi_fma(u, along_u, v * along_v),
                                      pxi_choose(counts, shade.value, zero),
                                      pxi_choose(counts, samples.window, zero)};
    PXI_UNROLL
    for (int high = 0; high < PXI_ONE; high++) {
        moments[pxi_moment(high, PXI_ONE)] += terms[high];
        PXI_UNROLL
        for (int low = 0; low <= high; low++)
            moments[pxi_moment(low, high)] =
                pxi_fma(terms[low], terms[high], moments[pxi_moment(low, high)]);
    }
    moments[PXI_MOMENTS - 1] += pxi_choose(counts, pxi_spread(1), zero);
}

/* The planes of one pose together. Start it zeroed. */
typedef struct pxi_evidence {
    double covariance[PXI_MOMENTS - PXI_TERMS]; /* indexed as moments are */
    pxi_means means;
} pxi_evidence;

PXI_INLINE void pxi_add_plane(pxi_evidence *evidence, int plane, float anchor_sample,
                              const double moments[PXI_MOMENTS])
{
    const double *sums = moments + pxi_moment(0, PXI_ONE);
    const double per_sample = 1 / sums[PXI_ONE];
    PXI_UNROLL
    for (int high = 0; high < PXI_ONE; high++) {
        PXI_UNROLL
        for (int low = 0; low <= high; low++)
            evidence->covariance[pxi_moment(low, high)] +=
                (moments[pxi_moment(low, high)] - sums[low] * sums[high] * per_sample) * per_sample;
    }
    evidence->means.window[plane] = (float)(anchor_sample + sums[PXI_WINDOW] * per_sample);
    evidence->means.templ[plane] = (float)(sums[PXI_TEMPLATE] * per_sample);
}
