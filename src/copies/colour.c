/* Whether a window has the colours of a drawn template: in its fills, in the strokes of each word,
 * and in the ink as a whole. Chroma is a channel less the luma. */
#include "copies/rules.h"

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

/* In levels. JPEG and video move the mean chroma around a word by up to the first, and hovering
 * moves the chroma of its ink against its ground by up to the second. */
#define WORD_CHROMA 8.5F
#define HOVER_CHROMA_CONTRAST 30

/* In levels. An even area has weaker edges than the first, and compression seldom moves its chroma
 * by the second. */
#define EVEN_EDGES 3
#define GROUND_CHROMA 8

/* Compression moves a word's mean chroma more, by this multiple of the chroma's local spread, where
 * both sides have that. */
#define SPREAD_TOLERANCE 1.5F

void pxi_measure_edges(const pxi_window *window, const float *plane, float *work, float *edges)
{
    const pxi_raster *raster = &window->reference->raster;
    window->kernels->blur(raster, plane, 2, work, edges);
    for (int32_t i = 0; i < raster->size; i++)
        edges[i] = fabsf(plane[i] - edges[i]);
    window->kernels->blur(raster, edges, 2, work, edges);
}

/* Writes the template's chroma in a channel, or its luma if `channel` is negative, and the window's
 * less that. */
static void compare_channel(const pxi_window *window, const float *figure, int64_t channel,
                            float *templ, float *errors)
{
    const pxi_reference *reference = window->reference;
    const int32_t size = reference->raster.size;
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
}

/* How far the local mean of a channel's chroma, or of the luma, is beyond its tolerance. It also
 * gives the most that it has moved. */
static pxi_worst measure_excess(const pxi_window *window, const float *figure, int64_t channel,
                                float *moved)
{
    const pxi_reference *reference = window->reference;
    const pxi_raster *raster = &reference->raster;
    const int32_t size = raster->size;
    float *work = window->work, *templ = work + size, *errors = templ + size,
          *excess = errors + size;
    compare_channel(window, figure, channel, templ, errors);
    const float tolerance = channel < 0 ? PXI_HOVER_LEVELS : PXI_HOVER_CHROMA;
    window->kernels->blur(raster, errors, 2, work, excess);
    for (int32_t i = 0; i < size; i++)
        excess[i] = fabsf(excess[i]);
    *moved = window->kernels->find_worst(raster, excess).value;
    if (*moved <= tolerance)
        return (pxi_worst){0};

    float *templ_edges = excess + size, *seen_edges = templ_edges + size,
          *luma_edges = seen_edges + size;
    for (int32_t i = 0; i < size; i++)
        errors[i] += templ[i];
    pxi_measure_edges(window, templ, work, templ_edges);
    pxi_measure_edges(window, errors, work, seen_edges);
    pxi_measure_edges(window, reference->figure, work, luma_edges);
    const float edge = EDGE_TOLERANCE, fringe = FRINGE_TOLERANCE;
    for (int32_t i = 0; i < size; i++)
        excess[i] -= tolerance +
                     edge * (templ_edges[i] < seen_edges[i] ? templ_edges[i] : seen_edges[i]) +
                     fringe * luma_edges[i];
    return window->kernels->find_worst(raster, excess);
}

/* A word in another colour moves the local mean of the chroma no more than hovering does, and the
 * chroma of the strokes against their ground no more than compression does. But it moves both. */
static pxi_worst measure_word_excess(const pxi_window *window, const float *figure, int64_t channel)
{
    const pxi_reference *reference = window->reference;
    const pxi_planes_kernels *kernels = window->kernels;
    const pxi_raster *raster = &reference->raster;
    const int32_t size = raster->size;
    float *work = window->work, *templ = work + size, *errors = templ + size,
          *excess = errors + size, *shared = excess + size, *strokes = shared + size;
    compare_channel(window, figure, channel, templ, errors);
    kernels->blur(raster, errors, 3, work, excess);
    for (int32_t i = 0; i < size; i++) {
        errors[i] -= excess[i];
        excess[i] = fabsf(excess[i]) - WORD_CHROMA;
    }
    const pxi_worst worst = kernels->find_worst(raster, excess);
    if (worst.value == 0)
        return worst;

    /* Local covariances: of the two chromas, of the errors with the luma, and of that itself. */
    kernels->blur(raster, templ, 3, work, shared);
    kernels->blur(raster, reference->figure, 3, work, strokes);
    for (int32_t i = 0; i < size; i++) {
        const float chroma = templ[i] - shared[i];
        const float luma = (reference->figure[i] - strokes[i]) * window->weights[i];
        shared[i] = chroma * (chroma + errors[i]);
        errors[i] *= luma;
        strokes[i] = luma * luma;
    }
    kernels->blur(raster, shared, 3, work, shared);
    kernels->blur(raster, errors, 3, work, errors);
    kernels->blur(raster, strokes, 3, work, strokes);
    const float range = reference->range, faint = range * range / 400;
    for (int32_t i = 0; i < size; i++)
        excess[i] = fabsf(errors[i]) * range > HOVER_CHROMA_CONTRAST * (strokes[i] + faint)
                        ? excess[i] - SPREAD_TOLERANCE * sqrtf(shared[i] > 0 ? shared[i] : 0)
                        : 0;
    return kernels->find_worst(raster, excess);
}

static double covariance(pxi_plane_sums sums)
{
    return (sums.ab - sums.a * sums.b / sums.weight) / sums.weight;
}

/* Local means dilute the colour of a hairline. So each channel's chroma is also regressed on the
 * template's blurred luma, which gives the ink's chroma less the ground's. Compression keeps most
 * of that, and the fringes of subpixel antialiasing cancel in it. */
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

static pxi_verdict verdict_on(pxi_worst excess)
{
    if (excess.value == 0)
        return (pxi_verdict){PXH_FLAW_NONE, 0, 0};
    return (pxi_verdict){PXH_FLAW_COLOUR, fminf((excess.value + PXI_HOVER_CHROMA) / 255, 1),
                         excess.cell};
}

/* Whether some even area, away from all strokes, has changed its chroma, as under the pointer. */
static bool ground_is_tinted(const pxi_window *window, const float *figure)
{
    const pxi_reference *reference = window->reference;
    const int32_t size = reference->raster.size;
    float *work = window->work, *edges = work + size, *templ = edges + size, *errors = templ + size;
    pxi_measure_edges(window, reference->figure, work, edges);
    for (int64_t channel = 0; channel < reference->templ->channels; channel++) {
        int32_t even = 0, tinted = 0;
        compare_channel(window, figure, channel, templ, errors);
        for (int32_t i = 0; i < size; i++) {
            const int32_t is_even = (edges[i] < EVEN_EDGES) & (window->weights[i] > 0);
            even += is_even;
            tinted += is_even & (fabsf(errors[i]) > GROUND_CHROMA);
        }
        if (16 * tinted > even)
            return true;
    }
    return false;
}

/* Against another ground every stroke has another tint, so the tests of strokes then say nothing.
 */
pxi_verdict pxi_judge_colour(const pxi_window *window, const float *figure)
{
    const int64_t channels = window->reference->templ->channels;
    const pxi_verdict none = {PXH_FLAW_NONE, 0, 0};
    pxi_verdict strokes = none;
    for (int64_t channel = channels > 1 ? channels - 1 : -1; channel >= -1; channel--) {
        float moved = 0;
        const pxi_worst excess = measure_excess(window, figure, channel, &moved);
        if (excess.value > 0)
            return verdict_on(excess);
        if (channel >= 0 && moved > WORD_CHROMA && !strokes.flaw)
            strokes = verdict_on(measure_word_excess(window, figure, channel));
    }
    if (channels > 1 && !strokes.flaw)
        strokes = judge_ink(window, figure);
    return strokes.flaw && ground_is_tinted(window, figure) ? none : strokes;
}
