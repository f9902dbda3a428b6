/* The last fit, which gives a hit its pose and score. For C and CUDA alike.
 *
 * The image's own pixels w are compared with the template t, resampled at the pose, in every
 * channel. A device sums the moments of each plane; everything else is here. */
#pragma once

#include "pose/model/texture.h"
#include "pose/refine/gauss_newton.h"

/* Moments are the sums of the products of every two terms. The derivatives come first. */
enum { PXI_TEMPLATE = PXI_FREEDOMS, PXI_WINDOW, PXI_ONE, PXI_TERMS };
enum { PXI_MOMENTS = PXI_TERMS * (PXI_TERMS + 1) / 2 };

/* What single precision may cost a score. An exact copy still scores exactly 1. */
#define PXI_ROUNDING 2e-6

/* How many of the derivatives a fit needs: 0, or from 3 to all. */
PXI_INLINE int pxi_freedoms_of(const pxi_fit *fit)
{
    if (fit->most_steps == 0)
        return 0;
    return !(fit->held >> PXI_STRETCH & 1) ? PXI_FREEDOMS
           : !(fit->held >> PXI_GROW & 1)  ? PXI_STRETCH
                                           : PXI_GROW;
}

/* About how many pixels a step reads of each plane. */
PXI_INLINE double pxi_pixels_under(const pxi_texture *texture, pxi_pose pose)
{
    return 4 * texture->half_width * texture->half_height *
           expf((float)(2 * pose.log_scale + pose.log_stretch));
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

/* A pose's map from pixels to template coordinates. */
typedef struct pxi_placement {
    int64_t x, y;         /* the pixel nearest to the centre; what follows is relative to it */
    float u, v;           /* of that pixel */
    float ux, uy, vx, vy; /* how they grow with x and y */
    int32_t left, top, right, bottom; /* inclusive, and clipped to the source */
    int32_t anchor_x, anchor_y;
    float inset, aspect;
    pxi_band bands[2];
} pxi_placement;

PXI_INLINE pxi_placement pxi_place(const pxi_fit *fit, const pxi_texture *texture, float inset,
                                   const pxi_iteration *iteration)
{
    const pxi_centre centre = pxi_centre_of(fit, iteration->pose);
    const pxi_frame *frame = &iteration->frame;
    const float per_area = 1 / (frame->scale * frame->scale * frame->aspect);
    const int64_t last_x = fit->source.image.width - 1, last_y = fit->source.image.height - 1;
    pxi_placement at;
    at.x = centre.x;
    at.y = centre.y;
    at.ux = frame->yv * per_area;
    at.uy = -frame->xv * per_area;
    at.vx = -frame->yu * per_area;
    at.vy = frame->xu * per_area;
    at.u = -(at.ux * centre.dx + at.uy * centre.dy);
    at.v = -(at.vx * centre.dx + at.vy * centre.dy);
    at.inset = inset;
    at.aspect = frame->aspect;
    at.bands[0] = pxi_make_band(at.u, at.ux, at.uy, texture->half_width - inset);
    at.bands[1] = pxi_make_band(at.v, at.vx, at.vy, texture->half_height - inset);

    const float width = texture->half_width, height = texture->half_height;
    const int64_t reach_x = (int64_t)(fabsf(frame->xu) * width + fabsf(frame->xv) * height + 0.5F);
    const int64_t reach_y = (int64_t)(fabsf(frame->yu) * width + fabsf(frame->yv) * height + 0.5F);
    at.left = (int32_t)pxi_max(-reach_x, -at.x);
    at.top = (int32_t)pxi_max(-reach_y, -at.y);
    at.right = (int32_t)pxi_min(reach_x, last_x - at.x);
    at.bottom = (int32_t)pxi_min(reach_y, last_y - at.y);

    const float anchor_x = frame->xu * fit->anchor_u + frame->xv * fit->anchor_v + centre.dx;
    const float anchor_y = frame->yu * fit->anchor_u + frame->yv * fit->anchor_v + centre.dy;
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
    spans.is_read = (low <= high) & (y <= at->bottom);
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
    const pxi_samples samples = {window,
                                 pxi_fma(x, pxi_spread(at->ux), pxi_spread(at->u + at->uy * y)),
                                 pxi_fma(x, pxi_spread(at->vx), pxi_spread(at->v + at->vy * y))};
    return samples;
}

/* Whether a term is among those of a fit with that many freedoms. */
PXI_INLINE bool pxi_has_term(int freedoms, int term)
{
    return term < freedoms || term >= PXI_TEMPLATE;
}

/* `freedoms` is a constant, from pxi_freedoms_of. */
PXI_INLINE void pxi_add_samples(int freedoms, pxi_reals *moments, float aspect, pxi_samples samples,
                                pxi_shade shade, pxi_wholes counts)
{
    const pxi_reals zero = pxi_spread(0);
    pxi_reals terms[PXI_ONE];
    pxi_derive(samples.u, samples.v, pxi_choose(counts, shade.slope_u, zero),
               pxi_choose(counts, shade.slope_v, zero), aspect, terms);
    terms[PXI_TEMPLATE] = pxi_choose(counts, shade.value, zero);
    terms[PXI_WINDOW] = pxi_choose(counts, samples.window, zero);
    PXI_UNROLL
    for (int high = 0; high < PXI_ONE; high++) {
        if (!pxi_has_term(freedoms, high))
            continue;
        moments[pxi_moment(high, PXI_ONE)] += terms[high];
        PXI_UNROLL
        for (int low = 0; low <= high; low++)
            if (pxi_has_term(freedoms, low))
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

/* Solves the normal equations, leaving out the freedoms whose bits are set in `held`. Slopes are
 * per texel, of which there are `density` in a template pixel. */
PXI_INLINE pxi_step pxi_regress(const pxi_evidence *evidence, double radius, double density,
                                unsigned held)
{
    enum { SIZE = PXI_WINDOW + 1 };
    const double *covariance = evidence->covariance;
    const double damping = PXI_DAMPING * (covariance[pxi_moment(PXI_ALONG_U, PXI_ALONG_U)] +
                                          covariance[pxi_moment(PXI_ALONG_V, PXI_ALONG_V)]);
    double matrix[SIZE][SIZE], inverse[SIZE], solution[SIZE];
    PXI_UNROLL
    for (int i = 0; i < SIZE; i++) {
        PXI_UNROLL
        for (int j = i; j < SIZE; j++)
            matrix[i][j] = covariance[pxi_moment(i, j)];
        matrix[i][i] += i < PXI_TURN ? damping : i < PXI_FREEDOMS ? damping * radius * radius : 0;
    }
    PXI_UNROLL
    for (int i = 0; i < PXI_WINDOW; i++) {
        inverse[i] = 0;
        if ((held >> i & 1) || !(matrix[i][i] > 0))
            continue;
        inverse[i] = 1 / matrix[i][i];
        PXI_UNROLL
        for (int j = i + 1; j < SIZE; j++) {
            PXI_UNROLL
            for (int k = j; k < SIZE; k++)
                matrix[j][k] -= matrix[i][j] * inverse[i] * matrix[i][k];
        }
    }
    PXI_UNROLL
    for (int i = PXI_TEMPLATE; i >= 0; i--) {
        solution[i] = matrix[i][PXI_WINDOW];
        PXI_UNROLL
        for (int j = i + 1; j < PXI_WINDOW; j++)
            solution[i] -= matrix[i][j] * solution[j];
        solution[i] *= inverse[i];
    }
    /* Far from the peak the gain can come out with the wrong sign, or next to nothing. */
    const double plain_gain = covariance[pxi_moment(PXI_TEMPLATE, PXI_WINDOW)] /
                              covariance[pxi_moment(PXI_TEMPLATE, PXI_TEMPLATE)];
    const double ratio = solution[PXI_TEMPLATE] / plain_gain;
    const double per_gain = 1 / (density * plain_gain * (ratio > 0.5 ? ratio : 0.5));
    pxi_step step;
    PXI_UNROLL
    for (int i = 0; i < PXI_FREEDOMS; i++)
        step.move[i] = (float)(solution[i] * per_gain);
    const double unexplained =
        matrix[PXI_WINDOW][PXI_WINDOW] / covariance[pxi_moment(PXI_WINDOW, PXI_WINDOW)];
    step.forecast = (float)sqrt(unexplained < 1 ? 1 - unexplained : 0);
    return step;
}

/* The best step that does not push against the end of a range. */
PXI_INLINE pxi_step pxi_choose_step(const pxi_fit *fit, const pxi_evidence *evidence,
                                    double density, pxi_pose pose)
{
    for (unsigned held = fit->held;;) {
        const pxi_step step = pxi_regress(evidence, fit->radius, density, held);
        const unsigned before = held;
        PXI_UNROLL
        for (int k = PXI_TURN; k < PXI_FREEDOMS; k++)
            held |=
                (unsigned)(step.move[k] != 0 && pxi_allowed_move(fit, pose, k, step.move[k]) == 0)
                << k;
        if (held == before)
            return step;
    }
}

PXI_INLINE float pxi_evidence_score(const pxi_evidence *evidence, bool is_glyph)
{
    const double *covariance = evidence->covariance;
    const double window = covariance[pxi_moment(PXI_WINDOW, PXI_WINDOW)];
    const double templ = covariance[pxi_moment(PXI_TEMPLATE, PXI_TEMPLATE)];
    if (!(window < INFINITY))
        return NAN;
    if (window <= 0 || templ <= 0)
        return 0;
    const double zncc = covariance[pxi_moment(PXI_TEMPLATE, PXI_WINDOW)] / sqrt(window * templ);
    const double score = is_glyph ? fabs(zncc) : zncc;
    return score > 1 - PXI_ROUNDING ? 1 : score < -1 ? -1 : (float)score;
}

/* Takes the evidence at the iteration's pose, and says whether there is another pose to score. */
PXI_INLINE bool pxi_step_on_pixels(const pxi_fit *fit, const pxi_texture *texture,
                                   const pxi_evidence *evidence, pxi_iteration *iteration,
                                   pxi_hypothesis *hypothesis)
{
    const float score = pxi_evidence_score(evidence, fit->is_glyph);
    const pxi_verdict verdict = pxi_accept(fit, score, iteration, hypothesis);
    if (verdict != PXI_ACCEPTED)
        return verdict == PXI_RETREATED;
    hypothesis->covariance = (float)evidence->covariance[pxi_moment(PXI_TEMPLATE, PXI_WINDOW)];
    hypothesis->window_variance = (float)evidence->covariance[pxi_moment(PXI_WINDOW, PXI_WINDOW)];
    hypothesis->template_variance =
        (float)evidence->covariance[pxi_moment(PXI_TEMPLATE, PXI_TEMPLATE)];
    hypothesis->means = evidence->means;
    if (iteration->is_last || score <= 0 || score == 1)
        return false;
    const pxi_step step = pxi_choose_step(fit, evidence, texture->density, iteration->pose);
    return pxi_take_step(fit, &step, hypothesis, iteration);
}
