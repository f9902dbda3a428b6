/* The rule for drawn templates: a copy has the same contrast, colours and detail. */
#include "copies/rules.h"

/* Hovering changes the contrast by up to a fifth. A control that is greyed out or veiled keeps at
 * most two thirds of it. */
#define LEAST_GAIN 0.72F

/* Thin lines lose more than that in video and at other scales. */
#define LEAST_EDGE_GAIN 0.65F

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
    pxi_measure_edges(window, seen, work, seen_edges);
    window->kernels->blur(raster, reference->figure, 1, work, seen);
    pxi_measure_edges(window, seen, work, templ_edges);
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
        paint = pxi_judge_colour(window, luma);
    return paint.flaw ? paint : detail;
}
