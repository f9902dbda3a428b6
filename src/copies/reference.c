/* Making a template's reference: its planes, and the searches that propose its candidates. */
#include "copies/reference.h"

#include "copies/figure.h"
#include "core/image.h"

/* A photograph is judged in coarse cells, which average away its grain and slight turns. Other
 * kinds are judged pixel by pixel, up to a size that bounds the memory. */
enum { PHOTOGRAPH_CELLS = 400, MOST_CELLS = 1 << 20 };

/* See pxi_choose_pairs. A glyph's ground may be near its ink, and may have that very colour in
 * places. */
enum { DRAWN_WEAKENING = 2, DRAWN_LENIENCY = 19, INK_WEAKENING = 8, INK_LENIENCY = 4 };

/* How far under the matcher's default threshold a copy may score. This much makes a search take
 * about a third longer. */
#define SHORTFALL 0.03

static const char reference_kind;

static void destroy_reference(pxi_attachment *attachment)
{
    pxi_reference *reference = (pxi_reference *)attachment;
    for (int i = 0; i < reference->proposer_count; i++)
        if (reference->proposers[i].templ != reference->templ)
            pxh_template_destroy((pxh_template *)reference->proposers[i].templ);
    pxi_free(reference->figure);
    pxi_free(reference);
}

bool pxi_ink_is_neutral(const pxi_reference *reference)
{
    enum { GREATEST_TINT = 32 }; /* themes tint their greys by less */
    const uint8_t *colour = reference->appearance.ink.colour;
    int64_t low = 255, high = 0;
    for (int64_t c = 0; c < reference->templ->channels; c++) {
        low = pxi_min(low, colour[c]);
        high = pxi_max(high, colour[c]);
    }
    return high - low <= GREATEST_TINT;
}

static int64_t choose_step(const pxh_template *templ, pxh_kind kind)
{
    int64_t step = 1;
    if (kind == PXH_KIND_PHOTOGRAPHED)
        step = pxi_clamp(llround(sqrt((double)(templ->width * templ->height) / PHOTOGRAPH_CELLS)),
                         1, pxi_max(pxi_min(templ->width, templ->height) / 3, 1));
    while ((templ->width / step + 2 * PXI_RASTER_MARGIN) *
               (templ->height / step + 2 * PXI_RASTER_MARGIN) >
           MOST_CELLS)
        step++;
    return step;
}

static pxh_status make_planes(pxh_context *context, pxi_reference *reference)
{
    const pxh_template *templ = reference->templ;
    float *work = NULL;
    reference->raster = pxi_make_raster(templ->width, templ->height,
                                        (double)choose_step(templ, reference->appearance.kind));
    PXI_TAKE(work, &context->scratch, PXI_READING_PLANES * reference->raster.size);
    reference->figure =
        pxi_allocate(sizeof(float) * (size_t)(pxi_kept_planes(reference) * reference->raster.size));
    if (!reference->figure)
        return PXH_ERROR_MEMORY;
    pxi_read_template(PXI_KERNELS(context->isa, planes), reference, work);
    return PXH_OK;
}

/* The score that the template's copies reach. A photograph's are a little under the matcher's
 * default. A drawn figure loses more by being moved and drawn anew the finer its lines are, which
 * its zncc with itself a pixel along measures. */
static double choose_threshold(const pxh_context *context, const pxi_reference *reference)
{
    const double usual = reference->templ->default_threshold;
    if (reference->appearance.kind == PXH_KIND_PHOTOGRAPHED)
        return usual - SHORTFALL;
    const int32_t strides[] = {1, reference->raster.pitch};
    double smoothness = 1;
    for (size_t i = 0; i < PXI_LENGTH(strides); i++) {
        const pxi_plane_sums sums = PXI_KERNELS(context->isa, planes)
                                        ->sum(&reference->raster, reference->weights,
                                              reference->figure, reference->figure + strides[i]);
        const double spreads =
            (sums.weight * sums.aa - sums.a * sums.a) * (sums.weight * sums.bb - sums.b * sums.b);
        smoothness =
            fmin(smoothness,
                 spreads > 0 ? (sums.weight * sums.ab - sums.a * sums.b) / sqrt(spreads) : 0);
    }
    return fmin(0.5 + 0.3 * fmax(smoothness, 0.1), usual);
}

/* A template with the original's poses and the given pixels, mask and method. */
static pxh_status add_proposer(pxh_context *context, pxi_reference *reference,
                               const pxh_image *pixels, uint8_t *mask, pxh_method method,
                               pxh_alpha alpha, pxi_proposer proposer)
{
    const pxh_image mask_view = pxh_image_view(mask, pixels->width, pixels->height, 1, PXH_UINT8);
    pxh_template_options options = reference->templ->options;
    options.method = method;
    options.alpha = alpha;
    options.polarity = PXH_POLARITY_SAME;
    options.mask = mask ? &mask_view : NULL;
    pxh_template *made = NULL;
    PXI_TRY(pxh_template_create(context, pixels, &options, &made));
    proposer.templ = made;
    reference->proposers[reference->proposer_count++] = proposer;
    return PXH_OK;
}

/* A glyph's own ink is sought on any ground in the image's distance from that ink. Where another
 * ink will do, its alpha is sought in the image too. */
static pxh_status propose_glyph(pxh_context *context, pxi_reference *reference, double threshold)
{
    const pxh_template *templ = reference->templ;
    const pxi_pattern *alpha = &templ->alpha;
    pxh_image pixels;
    PXI_TRY(pxi_scratch_image(context, templ->width, templ->height, 1, PXH_UINT8, &pixels));
    for (int64_t i = 0; i < templ->width * templ->height; i++)
        ((uint8_t *)pixels.data)[i] = pxi_ink_root(
            (float)(255 - 255 * fmax(pxi_sample(alpha->pixels.data, i, alpha->pixels.type), 0) /
                              alpha->peak));
    PXI_TRY(add_proposer(context, reference, &pixels, alpha->mask, PXH_ZNCC, PXH_ALPHA_NONE,
                         (pxi_proposer){NULL, fmin(threshold, templ->has_poses ? 0.7 : 0.62)}));
    if (!templ->has_poses)
        PXI_TRY(pxi_choose_pairs(context, &reference->proposers->templ->pattern,
                                 (pxi_grey_levels){0, 1}, INK_WEAKENING, INK_LENIENCY,
                                 &reference->pairs));
    if (!pxi_ink_is_neutral(reference) && templ->options.polarity == PXH_POLARITY_SAME)
        return PXH_OK;

    /* Pixels that are all alike under an alpha make a template that scores the alpha. */
    PXI_TRY(pxi_scratch_image(context, templ->width, templ->height, templ->channels + 1,
                              alpha->pixels.type, &pixels));
    memset(pixels.data, 0, (size_t)(pixels.height * pixels.row_stride));
    const pxh_image last = pxi_channels(&pixels, templ->channels, 1);
    pxi_copy_pixels(&alpha->pixels, &last);
    return add_proposer(context, reference, &pixels, alpha->mask, PXH_ZNCC, PXH_ALPHA_LAST,
                        (pxi_proposer){NULL, templ->default_threshold - SHORTFALL});
}

static pxh_status propose_swatch(pxh_context *context, pxi_reference *reference)
{
    const pxi_pattern *pattern = pxi_colours_of(reference->templ);
    const double tolerance = PXI_SWATCH_TOLERANCE / reference->appearance.levels.gain;
    const double samples = (double)(pattern->scoring.pixels * pattern->scoring.planes);
    return add_proposer(context, reference, &pattern->pixels, pattern->mask, PXH_SSD,
                        PXH_ALPHA_NONE, (pxi_proposer){NULL, -tolerance * tolerance * samples});
}

static pxh_status fill_reference(pxh_context *context, pxi_reference *reference)
{
    const pxh_template *templ = reference->templ;
    const pxi_appearance *appearance = &reference->appearance;
    PXI_TRY(pxi_classify(context, templ, &reference->appearance));
    if (appearance->kind == PXH_KIND_SWATCH)
        return propose_swatch(context, reference);
    PXI_TRY(make_planes(context, reference));
    const double threshold = choose_threshold(context, reference);
    if (appearance->kind == PXH_KIND_GLYPH)
        return propose_glyph(context, reference, threshold);
    reference->proposers[reference->proposer_count++] = (pxi_proposer){templ, threshold};

    if (appearance->kind == PXH_KIND_DRAWN && !templ->has_poses &&
        templ->options.polarity == PXH_POLARITY_SAME &&
        appearance->channel_count == templ->channels)
        PXI_TRY(pxi_choose_pairs(context, pxi_colours_of(templ), appearance->levels,
                                 DRAWN_WEAKENING, DRAWN_LENIENCY, &reference->pairs));
    return PXH_OK;
}

pxh_status pxi_reference_of(pxh_context *context, const pxh_template *templ,
                            const pxi_reference **reference)
{
    *reference = (const pxi_reference *)pxi_find_attachment(templ, &reference_kind, 0);
    if (*reference)
        return PXH_OK;
    pxi_reference *made = pxi_allocate_zeroed(sizeof *made);
    if (!made)
        return PXH_ERROR_MEMORY;
    made->attachment = (pxi_attachment){.kind = &reference_kind, .destroy = destroy_reference};
    made->templ = templ;
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    const pxh_status status = fill_reference(context, made);
    pxi_arena_release(mark);
    if (status != PXH_OK) {
        destroy_reference(&made->attachment);
        return status;
    }
    pxi_attach(templ, &made->attachment);
    *reference = made;
    return PXH_OK;
}
