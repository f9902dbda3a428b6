#include "pose/report.h"

#include "match/select/hits.h"
#include "pose/hits.h"

double pxi_implied_zncc(const pxi_scoring *scoring, double similarity)
{
    if (scoring->method == PXH_ZNCC)
        return similarity;
    const double ncc = scoring->method == PXH_NCC ? similarity : 1 + similarity / 2;
    const double distance = scoring->method == PXH_SSD
                                ? -similarity * scoring->scale * scoring->scale
                            : ncc > 0 ? scoring->squares * (1 - ncc * ncc)
                                      : INFINITY;
    return sqrt(fmin(fmax(1 - distance * (double)scoring->pixels / scoring->variance, 0), 1));
}

/* Sums are scaled to the template's own number of pixels, so that they do not grow with its size in
 * the image. `unit` is a texel's. */
static pxi_score score_of(const pxi_scoring *pattern, double unit, const pxi_source *source,
                          const pxi_hypothesis *hypothesis)
{
    const double count = (double)pattern->pixels, gain = pattern->scale / source->scale;
    const double window_variance = gain * gain * hypothesis->window_variance;
    const double template_variance = unit * unit * hypothesis->template_variance;
    const double covariance = gain * unit * hypothesis->covariance;
    double cross = covariance, window_squares = window_variance, squares = template_variance;
    double difference = fmax(window_variance - 2 * covariance + template_variance, 0);
    for (int plane = 0; plane < pattern->planes; plane++) {
        const double window = gain * (hypothesis->means.window[plane] + source->pivot[plane]);
        const double templ = unit * hypothesis->means.templ[plane] + pattern->pivot[plane];
        cross += window * templ;
        window_squares += window * window;
        squares += templ * templ;
        difference += (window - templ) * (window - templ);
    }
    if (difference < 2 * PXI_ROUNDING * template_variance)
        difference = 0;
    pxi_scoring scoring = *pattern;
    scoring.squares = count * squares;
    const pxi_terms terms = {.scale = pattern->scale,
                             .unit = pattern->scale,
                             .cross = count * cross,
                             .squares = count * window_squares,
                             .squared_difference = count * difference};
    pxi_score score = pxi_score_of_terms(&scoring, &terms);
    if (isnan(score.difference))
        score.difference = INFINITY;
    if (pattern->method == PXH_ZNCC)
        score.value = hypothesis->score;
    return score;
}

static pxh_hit make_hit(const pxi_pose_report *report, pxi_pose pose, pxi_score score)
{
    const pxh_template *templ = report->search->templ;
    pxh_hit hit = {.score = score.value, .difference = score.difference, .mismatch = NAN};
    pose.x += (double)report->area.x;
    pose.y += (double)report->area.y;
    pxi_set_hit_pose(&hit, templ, pose);
    return hit;
}

/* A glyph's `difference` comes from its colours, at the poses that its shape has found. */
static pxh_status measure_tints(const pxi_pose_report *report, const pxi_hypotheses *hypotheses,
                                pxi_hypothesis **tints)
{
    pxh_context *context = report->pyramid->context;
    pxi_fit fit = pxi_fit_to(&report->pyramid->pixels, report->search->templ);
    PXI_TAKE(*tints, &context->scratch, hypotheses->count);
    for (size_t i = 0; i < hypotheses->count; i++)
        (*tints)[i] = (pxi_hypothesis){.pose = hypotheses->items[i].pose,
                                       .reference = PXI_TINT_TEXTURE,
                                       .inset = PXI_LEAST_INSET,
                                       .means.window = {NAN}};
    return pxi_fit_pixels(context, report->search->templ, &fit, *tints, hypotheses->count);
}

/* A centre beyond the area belongs to the nearest pixel. */
static bool owns_pose(pxh_rect area, pxh_rect owned, pxi_pose pose)
{
    return pxi_rect_contains(owned, pxi_clamp(llround(pose.x), 0, area.width - 1),
                             pxi_clamp(llround(pose.y), 0, area.height - 1));
}

pxh_status pxi_report_hypotheses(const pxi_pose_report *report, const pxi_hypotheses *hypotheses,
                                 pxh_hits *hits)
{
    const pxh_template *templ = report->search->templ;
    const pxi_scoring *scoring = &templ->pattern.scoring;
    const pxi_source *source = &report->pyramid->pixels.source;
    pxi_hypothesis *tints = NULL;
    if (scoring->is_glyph && hypotheses->count > 0)
        PXI_TRY(measure_tints(report, hypotheses, &tints));
    PXI_TRY(pxi_reserve_hits(hits, hypotheses->count));
    for (size_t i = 0; i < hypotheses->count; i++) {
        const pxi_hypothesis *hypothesis = &hypotheses->items[i];
        pxi_score score = score_of(scoring, pxi_pose_model(templ)->unit, source, hypothesis);
        if (tints)
            score.difference = score_of(&templ->colours.scoring, 1, source, &tints[i]).difference;
        if (owns_pose(report->area, report->owned, hypothesis->pose) &&
            pxi_similarity(scoring->method, score.value) >= report->search->threshold &&
            score.difference <= report->search->tolerance)
            hits->items[hits->count++] = make_hit(report, hypothesis->pose, score);
    }
    if (hits->count > (size_t)PXH_MAX_CANDIDATES)
        return PXI_FAIL(PXH_ERROR_LIMIT, "too many poses meet the threshold: tighten it");
    return PXH_OK;
}
