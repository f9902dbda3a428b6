/* The rule for drawn templates: a copy has the same contrast, colours and detail. */
#include "copies/rules.h"

/* Hovering changes the contrast by up to a fifth. A control that is greyed out or veiled keeps at
 * most two thirds of it. */
#define LEAST_GAIN 0.72F

/* Thin lines lose more than that in video and at other scales. */
#define LEAST_EDGE_GAIN 0.65F

/* Beside an edge that both sides have, a shift of a pixel or JPEG's coarse chroma adds up to this
 * multiple of the edge's local strength. */
#define EDGE_TOLERANCE 1.2F

/* Subpixel antialiasing tints text by up to this share of the strength of its edges in luma. */
#define FRINGE_TOLERANCE 0.2F

/* JPEG and video take up to this share of the chroma of thin strokes. They may take all of it where
 * it is faint: in the ink, or as a root mean square once it is blurred. Those two are in levels. */
#define INK_TOLERANCE 0.85
#define LEAST_INK_CHANGE 36
#define CHROMA_NOISE 4.5

/* The mean distance of the cells around each from their own local mean. */
static void measure_edges(const pxi_window *window, const float *plane, float *work, float *edges)
{
    const pxi_raster *raster = &window->reference->raster;
    window->kernels->blur(raster, plane, 2, work, edges);
    for (int32_t i = 0; i < raster->size; i++)
        edges[i] = fabsf(plane[i] - edges[i]);
    window->kernels->blur(raster, edges, 2, work, edges);
}

/* How far the local mean of a channel's chroma, or of the luma if `channel` is negative, is beyond
 * its tolerance. */
static pxi_worst measure_excess(const pxi_window *window, const float *figure, int64_t channel)
{
    const pxi_reference *reference = window->reference;
    const pxi_raster *raster = &reference->raster;
    const int32_t size = raster->size;
    float *work = window->work, *templ = work + size, *errors = templ + size,
          *excess = errors + size;
    const float *own = reference->channels + pxi_max(channel, 0) * size,
                *seen = window->channels + pxi_max(channel, 0) * size;
    if (channel < 0) {
        for (int32_t i = 0; i < size; i++) {
            templ[i] = reference->figure[i];
            errors[i] = (figure[i] - templ[i]) * window->weights[i];
        }
    } else {
        for (int32_t i = 0; i < size; i++) {
            templ[i] = own[i] - reference->figure[i];
            errors[i] = (seen[i] - figure[i] - templ[i]) * window->weights[i];
        }
    }
    const float tolerance = channel < 0 ? PXI_HOVER_LEVELS : PXI_HOVER_CHROMA;
    window->kernels->blur(raster, errors, 2, work, excess);
    for (int32_t i = 0; i < size; i++)
        excess[i] = fabsf(excess[i]) - tolerance;
    const pxi_worst worst = window->kernels->find_worst(raster, excess);
    if (worst.value == 0)
        return worst;

    float *templ_edges = excess + size, *seen_edges = templ_edges + size,
          *luma_edges = seen_edges + size;
    for (int32_t i = 0; i < size; i++)
        errors[i] += templ[i];
    measure_edges(window, templ, work, templ_edges);
    measure_edges(window, errors, work, seen_edges);
    measure_edges(window, reference->figure, work, luma_edges);
    const float edge = EDGE_TOLERANCE, fringe = FRINGE_TOLERANCE;
    for (int32_t i = 0; i < size; i++)
        excess[i] -= edge * (templ_edges[i] < seen_edges[i] ? templ_edges[i] : seen_edges[i]) +
                     fringe * luma_edges[i];
    return window->kernels->find_worst(raster, excess);
}

/* The window's contrast over the template's, averaged over the area of their edges. Unlike the
 * gain, it shows a greyed-out label beside a bold icon. */
static float measure_edge_gain(const pxi_window *window, const float *figure)
{
    const pxi_reference *reference = window->reference;
    const pxi_raster *raster = &reference->raster;
    const int32_t size = raster->size;
    float *work = window->work, *seen = work + size, *templ_edges = seen + size;
    float *seen_edges = templ_edges + size, *counts = seen_edges + size;
    for (int32_t i = 0; i < size; i++)
        seen[i] = reference->figure[i] + (figure[i] - reference->figure[i]) * window->weights[i];
    window->kernels->blur(raster, seen, 1, work, seen);
    measure_edges(window, seen, work, seen_edges);
    window->kernels->blur(raster, reference->figure, 1, work, seen);
    measure_edges(window, seen, work, templ_edges);
    const float faint = window->kernels->find_worst(raster, templ_edges).value / 6 + 1;
    for (int32_t i = 0; i < size; i++) {
        const float both = templ_edges[i] + seen_edges[i];
        counts[i] = both > 2 * faint ? window->weights[i] : 0;
        seen[i] = seen_edges[i] / (both + 1e-6F);
    }
    const pxi_plane_sums sums = window->kernels->sum(raster, counts, seen, seen);
    return sums.weight > 0 ? (float)(sums.a / (sums.weight - sums.a + 1e-6)) : 1;
}

static pxi_verdict judge_contrast(const pxi_window *window, float gain, float least,
                                  pxi_exposure exposure)
{
    const pxi_raster *raster = &window->reference->raster;
    if (gain > least && gain < 1 / least)
        return (pxi_verdict){PXH_FLAW_NONE, 0, 0};
    /* If the channels together correlate as well as the luma alone, the hues are the same. */
    const bool is_same_hue = gain > 0 && window->score > 0.95 * exposure.correlation;
    return (pxi_verdict){is_same_hue ? PXH_FLAW_CONTRAST : PXH_FLAW_COLOUR,
                         fminf(fabsf(1 - gain), 1), pxi_middle_cell(raster)};
}

static double covariance(pxi_plane_sums sums)
{
    return (sums.ab - sums.a * sums.b / sums.weight) / sums.weight;
}

/* Local means dilute the colour of thin strokes. So each channel's chroma is also regressed on the
 * template's blurred luma, which gives the ink's chroma less the ground's. Compression keeps most of
 * that, and the fringes of subpixel antialiasing cancel in it. */
static pxi_verdict judge_ink(const pxi_window *window, const float *figure)
{
    const pxi_reference *reference = window->reference;
    const pxi_planes_kernels *kernels = window->kernels;
    const pxi_raster *raster = &reference->raster;
    const float *weights = window->weights;
    float *blurred = window->work + raster->size;
    kernels->blur(raster, reference->figure, 3, window->work, blurred);
    const pxi_plane_sums sums = kernels->sum(raster, weights, blurred, reference->figure);
    const double own_luma = covariance(sums),
                 seen_luma = covariance(kernels->sum(raster, weights, blurred, figure));
    double strongest = 0, change = 0;
    for (int64_t at = 0; at < reference->templ->channels * raster->size; at += raster->size) {
        const double own =
            covariance(kernels->sum(raster, weights, blurred, reference->channels + at)) - own_luma;
        const double seen =
            covariance(kernels->sum(raster, weights, blurred, window->channels + at)) - seen_luma;
        strongest = fmax(strongest, fmax(fabs(own), fabs(seen)));
        change = fmax(change, fabs(seen - own));
    }
    const double levels = change / own_luma * reference->range;
    const double deviation = sqrt((sums.aa - sums.a * sums.a / sums.weight) / sums.weight);
    if (change > INK_TOLERANCE * strongest && levels > LEAST_INK_CHANGE &&
        change > CHROMA_NOISE * deviation)
        return (pxi_verdict){PXH_FLAW_COLOUR, (float)fmin(levels / 255, 1),
                             pxi_middle_cell(raster)};
    return (pxi_verdict){PXH_FLAW_NONE, 0, 0};
}

static pxi_verdict judge_colour(const pxi_window *window, const float *figure)
{
    const int64_t channels = window->reference->templ->channels;
    for (int64_t channel = channels > 1 ? channels - 1 : -1; channel >= -1; channel--) {
        const pxi_worst excess = measure_excess(window, figure, channel);
        if (excess.value > 0)
            return (pxi_verdict){PXH_FLAW_COLOUR, fminf((excess.value + PXI_HOVER_CHROMA) / 255, 1),
                                 excess.cell};
    }
    return channels > 1 ? judge_ink(window, figure) : (pxi_verdict){PXH_FLAW_NONE, 0, 0};
}

/* Hovering changes a widget's ground and leaves what is drawn on it, so each cell may have moved by
 * any part of what the ground has. This takes that much back. */
static void undo_hover(const pxi_window *window, const float *seen, float *figure)
{
    const pxi_reference *reference = window->reference;
    const float *templ = reference->figure, noise = 4;
    for (int32_t i = 0; i < reference->raster.size; i++)
        window->work[i] = fabsf(templ[i] - reference->ground) < noise ? window->weights[i] : 0;
    const pxi_plane_sums sums = window->kernels->sum(&reference->raster, window->work, templ, seen);
    const float moved = sums.weight > 0 ? (float)((sums.b - sums.a) / sums.weight) : 0;
    const bool is_hovered = fabsf(moved) > 2 * noise && fabsf(moved) < PXI_HOVER_LEVELS &&
                            reference->templ->options.polarity == PXH_POLARITY_SAME;
    const float low = is_hovered ? fminf(moved, 0) : 0, high = is_hovered ? fmaxf(moved, 0) : 0;
    for (int32_t i = 0; i < reference->raster.size; i++) {
        const float change = seen[i] - templ[i];
        figure[i] = seen[i] - (change < low ? low : change > high ? high : change);
    }
}

/* Most look-alikes fail on contrast or detail, so those come first. */
pxi_verdict pxi_judge_drawn(const pxi_window *window)
{
    const pxi_reference *reference = window->reference;
    float *figure = window->work + PXI_DETAIL_PLANES * reference->raster.size;
    float *luma = figure + reference->raster.size;
    pxi_mix_figure(reference, window->channels, luma);
    undo_hover(window, luma, figure);
    const pxi_exposure exposure = pxi_fit_exposure(window, figure);
    const bool is_any_ink = reference->templ->options.polarity == PXH_POLARITY_EITHER;
    pxi_verdict paint =
        judge_contrast(window, is_any_ink ? 1 : exposure.gain, LEAST_GAIN, exposure);
    if (paint.flaw && !window->is_explained)
        return paint;
    const pxi_verdict detail = pxi_judge_detail(window, figure, exposure);
    if (detail.flaw || is_any_ink)
        return detail;
    if (!paint.flaw)
        paint =
            judge_contrast(window, measure_edge_gain(window, figure), LEAST_EDGE_GAIN, exposure);
    if (!paint.flaw)
        paint = judge_colour(window, luma);
    return paint.flaw ? paint : detail;
}
