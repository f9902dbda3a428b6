/* Making a template: its arguments, its mask, and the choice of its matcher. */
#include <inttypes.h>

#include "copies/kind.h"
#include "core/image.h"
#include "core/runs.h"
#include "match/kernels/totals.h"
#include "match/mask.h"
#include "match/moments.h"
#include "match/upright.h"
#include "pose/matcher.h"
#include "pose/quarter_turns.h"
#include "pose/ranges.h"
#include "shape/shape.h"

static bool has_alpha(const pxh_image *pixels, pxh_alpha alpha)
{
    return (pixels->channels == 4 && alpha != PXH_ALPHA_NONE) ||
           (pixels->channels == 2 && alpha == PXH_ALPHA_LAST);
}

static pxh_status check_arguments(const pxh_image *pixels, const pxh_template_options *options)
{
    PXI_TRY(pxi_check_pixels(pixels, "the template"));
    if (pixels->width * pixels->height > PXH_MAX_TEMPLATE_PIXELS)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "the template is %" PRId64 "x%" PRId64 "; the limit is %" PRId64 " pixels",
                        pixels->width, pixels->height, PXH_MAX_TEMPLATE_PIXELS);
    if (!pxh_method_name(options->method))
        return PXI_FAIL(PXH_ERROR_VALUE, "method %d does not exist", (int)options->method);
    if ((unsigned)options->alpha > PXH_ALPHA_NONE)
        return PXI_FAIL(PXH_ERROR_VALUE, "alpha mode %d does not exist", (int)options->alpha);
    if ((unsigned)options->polarity > PXH_POLARITY_LOCAL)
        return PXI_FAIL(PXH_ERROR_VALUE, "polarity %d does not exist", (int)options->polarity);
    if (!(options->contrast >= 0 && options->contrast < INFINITY))
        return PXI_FAIL(PXH_ERROR_VALUE, "contrast must be a positive number, not %g",
                        options->contrast);
    if (options->contrast != 0 && options->method != PXH_SHAPE)
        return PXI_FAIL(PXH_ERROR_VALUE, "contrast is for the method shape, not %s",
                        pxh_method_name(options->method));
    if (options->polarity != PXH_POLARITY_SAME && options->method != PXH_SHAPE &&
        !(options->polarity == PXH_POLARITY_EITHER && pxi_is_correlation(options->method)))
        return PXI_FAIL(PXH_ERROR_VALUE,
                        options->polarity == PXH_POLARITY_LOCAL
                            ? "local polarity is for method shape, not %s"
                            : "either polarity is for methods zncc and shape, not %s",
                        pxh_method_name(options->method));
    return options->mask ? pxi_check_mask(options->mask, pixels, "the template") : PXH_OK;
}

static pxh_status copy_to_scratch(pxh_context *context, const pxh_image *from, pxh_image *copy)
{
    PXI_TRY(
        pxi_scratch_image(context, from->width, from->height, from->channels, from->type, copy));
    return pxh_copy(context, from, copy);
}

/* `mask` may be NULL. */
static pxh_status make_pattern(const pxh_context *context, const pxh_image *pixels,
                               const uint8_t *mask, pxh_method method, pxi_pattern *pattern)
{
    const size_t area = (size_t)(pixels->width * pixels->height);
    pattern->pixels =
        pxh_image_view(NULL, pixels->width, pixels->height, pixels->channels, pixels->type);
    pattern->pixels.data = pxi_allocate(area * (size_t)pattern->pixels.pixel_stride);
    if (!pattern->pixels.data)
        return PXH_ERROR_MEMORY;
    pxi_copy_pixels(pixels, &pattern->pixels);
    if (mask) {
        pattern->mask = pxi_allocate(area);
        if (!pattern->mask)
            return PXH_ERROR_MEMORY;
        memcpy(pattern->mask, mask, area);
    }
    return pxi_finish_pattern(context->isa, method, pattern);
}

static pxh_status keep_alpha(pxh_context *context, const pxh_image *pixels, const uint8_t *mask,
                             const uint8_t *opaque, pxh_template *templ)
{
    const pxh_image alpha = pxi_channels(pixels, templ->channels, 1);
    PXI_TRY(make_pattern(context, &alpha, mask, PXH_ZNCC, &templ->alpha));
    uint8_t *unshaded = NULL;
    const size_t area = (size_t)(pixels->width * pixels->height);
    PXI_TAKE(unshaded, &context->scratch, area);
    pxi_hide_shadows(pixels, opaque, templ->alpha.peak, memcpy(unshaded, mask, area));
    if (memcmp(unshaded, mask, area) == 0)
        return PXH_OK;
    pxi_free_pattern(&templ->alpha);
    templ->alpha = (pxi_pattern){0};
    return make_pattern(context, &alpha, unshaded, PXH_ZNCC, &templ->alpha);
}

static pxh_status prepare_with_alpha(pxh_context *context, const pxh_image *pixels,
                                     const uint8_t *mask, const pxh_template_options *options,
                                     pxh_template *templ)
{
    const size_t area = (size_t)(pixels->width * pixels->height);
    uint8_t *opaque = NULL;
    PXI_TAKE(opaque, &context->scratch, area);
    memcpy(opaque, mask, area);
    const pxi_alpha_kind kind = pxi_hide_transparent(pixels, opaque);
    if (kind == PXI_ALPHA_IS_LIKE_DATA && options->alpha == PXH_ALPHA_AUTO)
        return PXI_FAIL(
            PXH_ERROR_VALUE,
            "the template's fourth channel looks like data, not alpha: set alpha to false "
            "if it is data, or to true to mask by it");

    /* Screen grabbers pad their pixels with zeros, so only a declared alpha is taken at its word.
     */
    if (kind == PXI_ALPHA_IS_ZERO && options->alpha == PXH_ALPHA_LAST)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the template is wholly transparent: set alpha to false to ignore that");

    const pxh_image colours = pxi_channels(pixels, 0, templ->channels);
    const pxh_image alpha = pxi_channels(pixels, templ->channels, 1);
    const bool has_shape = kind != PXI_ALPHA_IS_CONSTANT && kind != PXI_ALPHA_IS_ZERO &&
                           pxi_is_correlation(options->method);
    if (has_shape)
        PXI_TRY(keep_alpha(context, pixels, mask, opaque, templ));
    if (!has_shape || !pxi_has_one_colour(pixels, opaque))
        return make_pattern(context, &colours, opaque, options->method, &templ->pattern);

    PXI_TRY(make_pattern(context, &colours, opaque, PXH_SSD, &templ->colours));
    PXI_TRY(make_pattern(context, &alpha, mask, PXH_ZNCC, &templ->pattern));
    templ->pattern.scoring.is_glyph = true;
    return PXH_OK;
}

/* A glyph's score ignores the colour and the sign of its copy. So a template in either polarity is
 * scored as a glyph whose alpha is its grey. */
static pxh_status allow_either_polarity(pxh_context *context, pxh_template *templ)
{
    pxi_pattern own = templ->pattern;
    if (own.scoring.is_glyph || own.scoring.variance == 0)
        return PXH_OK;
    pxh_image grey;
    PXI_TRY(pxi_scratch_image(context, templ->width, templ->height, 1, own.pixels.type, &grey));
    for (int64_t y = 0; y < templ->height; y++) {
        for (int64_t x = 0; x < templ->width; x += PXI_RUN) {
            const int64_t count = pxi_min(PXI_RUN, templ->width - x);
            double run[PXI_RUN], means[PXI_RUN] = {0};
            for (int64_t c = 0; c < templ->channels; c++) {
                pxi_load_run(&own.pixels, x, y, c, count, run);
                for (int64_t i = 0; i < count; i++)
                    means[i] += run[i] / (double)templ->channels;
            }
            pxi_store_run(&grey, x, y, 0, count, means);
        }
    }
    templ->pattern = (pxi_pattern){0};
    pxh_status status = make_pattern(context, &own.pixels, own.mask, PXH_SSD, &templ->colours);
    if (status == PXH_OK)
        status = make_pattern(context, &grey, own.mask, PXH_ZNCC, &templ->pattern);
    templ->pattern.scoring.is_glyph = true;
    pxi_free_pattern(&own);
    return status;
}

static void keep_options(const pxh_template_options *options, pxh_template *templ)
{
    templ->options = *options;
    templ->options.mask = NULL;
    const pxh_range **ranges[] = {&templ->options.angle, &templ->options.scale,
                                  &templ->options.stretch};
    for (size_t i = 0; i < PXI_LENGTH(ranges); i++) {
        if (*ranges[i]) {
            templ->given_ranges[i] = **ranges[i];
            *ranges[i] = &templ->given_ranges[i];
        }
    }
}

static pxh_status prepare(pxh_context *context, const pxh_image *given,
                          const pxh_template_options *options, pxh_template *templ)
{
    const bool with_alpha = has_alpha(given, options->alpha);
    templ->width = given->width;
    templ->height = given->height;
    templ->channels = given->channels - with_alpha;
    templ->may_skip_alpha =
        has_alpha(&(pxh_image){.channels = templ->channels + 1}, options->alpha);

    pxh_image pixels;
    PXI_TRY(copy_to_scratch(context, given, &pixels));
    templ->given = pixels;
    const bool has_nan = pxi_type_is_float(pixels.type) &&
                         isnan(PXI_KERNELS(context->isa, totals)->peak_of_floats(&pixels));
    if (!with_alpha && !options->mask && !has_nan)
        return make_pattern(context, &pixels, NULL, options->method, &templ->pattern);

    uint8_t *mask = NULL;
    PXI_TAKE(mask, &context->scratch, pixels.width * pixels.height);
    memset(mask, 255, (size_t)(pixels.width * pixels.height));
    if (options->mask) {
        pxh_image given_mask;
        PXI_TRY(copy_to_scratch(context, options->mask, &given_mask));
        pxi_hide_zeros(&given_mask, mask);
    }
    if (has_nan)
        pxi_hide_nans(&pixels, mask);
    return with_alpha ? prepare_with_alpha(context, &pixels, mask, options, templ)
                      : make_pattern(context, &pixels, mask, options->method, &templ->pattern);
}

static const pxi_matcher *choose_matcher(const pxh_template_options *options)
{
    if (options->method == PXH_SHAPE)
        return &pxi_shape_matcher;
    if (pxi_wants_only_quarter_turns(options))
        return &pxi_quarter_turn_matcher;
    if (pxi_wants_poses(options))
        return &pxi_pose_matcher;
    return options->method == PXH_MOMENTS ? &pxi_moments_matcher : &pxi_upright_matcher;
}

pxh_status pxh_template_create(pxh_context *context, const pxh_image *pixels,
                               const pxh_template_options *options, pxh_template **templ)
{
    PXI_REQUIRE(templ);
    *templ = NULL;
    pxh_template_options chosen = PXH_TEMPLATE_OPTIONS_INIT;
    PXI_TRY(pxi_read_options(options, &chosen));
    PXI_TRY(check_arguments(pixels, &chosen));
    PXI_TRY(pxi_begin_call(context));
    pxh_template *made = pxi_allocate_zeroed(sizeof *made);
    pxh_status status = made ? prepare(context, pixels, &chosen, made) : PXH_ERROR_MEMORY;
    if (status == PXH_OK && chosen.polarity == PXH_POLARITY_EITHER &&
        pxi_is_correlation(chosen.method))
        status = allow_either_polarity(context, made);
    if (status == PXH_OK) {
        keep_options(&chosen, made);
        made->matcher = choose_matcher(&chosen);
        made->default_threshold = NAN;
        status = made->matcher->prepare(context, &chosen, made);
    }
    status = pxi_end_call(context, status);
    if (status == PXH_OK)
        *templ = made;
    else
        pxh_template_destroy(made);
    return status;
}

void pxh_template_destroy(pxh_template *templ)
{
    if (!templ)
        return;
    pxi_destroy_attachments(templ);
    pxi_free_pattern(&templ->pattern);
    pxi_free_pattern(&templ->colours);
    pxi_free_pattern(&templ->alpha);
    pxi_free(templ);
}

pxh_status pxh_template_kind(pxh_context *context, const pxh_template *templ, pxh_kind *kind)
{
    PXI_REQUIRE(templ);
    PXI_REQUIRE(kind);
    PXI_TRY(pxi_begin_call(context));
    pxi_appearance appearance;
    const pxh_status status = pxi_classify(context, templ, &appearance);
    *kind = appearance.kind;
    return pxi_end_call(context, status);
}

pxh_template_info pxh_template_describe(const pxh_template *templ)
{
    if (!templ)
        return (pxh_template_info){0};
    const pxh_method method = templ->pattern.scoring.method;
    return (pxh_template_info){
        .width = templ->width,
        .height = templ->height,
        .channels = templ->channels,
        .type = templ->pattern.pixels.type,
        .method = method,
        .lower_is_better = pxi_lower_is_better(method),
        .default_threshold = templ->default_threshold,
        .margin = templ->matcher->margin(templ),
    };
}
