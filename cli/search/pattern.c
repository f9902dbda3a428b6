#include "search/pattern.h"

#include <inttypes.h>

#include "files/array.h"
#include "search/mask.h"

pattern_settings template_settings = {
    .angle = {NAN, NAN}, .scale = {NAN, NAN}, .stretch = {NAN, NAN}};

const command_option template_options[] = {
    {"method", 'm', "NAME", parse_method, &template_settings.method,
     "Score by zncc (the default), ncc, ccoeff, ccorr, ssd, ssd_normed, moments or shape"},
    {"mask", 0, "FILE", parse_text, &template_settings.mask,
     "Count only the template's pixels where FILE is neither black nor transparent"},
    {"alpha", 0, "BOOL", parse_alpha, &template_settings.alpha,
     "false ignores a file's transparency, and takes an array's fourth channel as data; true takes "
     "an array's second or fourth as alpha"},
    {0},
};

const command_option pose_options[] = {
    {"angle", 'a', "LOW:HIGH", parse_range, &template_settings.angle,
     "Also find copies turned by these degrees, counter-clockwise; -180:180 is every angle"},
    {"scale", 's', "LOW:HIGH", parse_range, &template_settings.scale,
     "Also find copies of these sizes, as multiples of the template's"},
    {"stretch", 0, "LOW:HIGH", parse_range, &template_settings.stretch,
     "Also find copies whose scale along the template's x axis is this multiple of --scale"},
    {"angle-step", 0, "DEGREES", parse_positive, &template_settings.angle_step,
     "Try only multiples of this angle, within --angle or a full turn"},
    {"mirror", 0, NULL, NULL, &template_settings.mirror, "Also find mirror images"},
    {"polarity", 0, "NAME", parse_polarity, &template_settings.polarity,
     "same (the default); either, for the same figure in any ink on any ground; or, for shapes, "
     "local, which lets each edge choose"},
    {"contrast", 0, "STEP", parse_positive, &template_settings.contrast,
     "For shapes, the least step of an edge in pixel values (default: from the noise)"},
    {0},
};

typedef struct variant {
    pxh_form form;
    pxh_template *templ;
} variant;

static pxh_image mask; /* no data if there is none */

static bool prepare(pxh_context *context, const pattern *source, const pattern_settings *settings,
                    variant *made)
{
    adapted pixels = {0};
    const bool has_alpha =
        source->file.pixels.channels > source->form.colours && settings->alpha != PXH_ALPHA_NONE;
    bool is_made =
        adapt_pixels(context, &source->file.pixels, &source->form, &made->form, has_alpha, &pixels);
    const bool may_be_data =
        (source->file.is_array || source->file.last_channel == PXI_LAST_MAY_BE_ALPHA) &&
        pixels.view.channels == 4;
    const bool is_all_data =
        !source->file.is_array && source->file.last_channel == PXI_LAST_IS_DATA;

    pxh_template_options options = PXH_TEMPLATE_OPTIONS_INIT;
    options.method = settings->method;
    options.alpha = has_alpha && !may_be_data                          ? PXH_ALPHA_LAST
                    : is_all_data && settings->alpha == PXH_ALPHA_AUTO ? PXH_ALPHA_NONE
                                                                       : settings->alpha;
    options.mask = mask.data ? &mask : NULL;
    options.angle = isnan(settings->angle.low) ? NULL : &settings->angle;
    options.scale = isnan(settings->scale.low) ? NULL : &settings->scale;
    options.stretch = isnan(settings->stretch.low) ? NULL : &settings->stretch;
    options.angle_step = settings->angle_step;
    options.mirror = settings->mirror;
    options.polarity = settings->polarity;
    options.contrast = settings->contrast;
    is_made =
        is_made && succeeded(pxh_template_create(context, &pixels.view, &options, &made->templ));
    destroy_array(&pixels.copy);
    return is_made;
}

bool template_for(pxh_context *context, pattern *source, const pxh_form *image_form,
                  const pxh_template **templ)
{
    variant wanted = {.form = form_for_pair(&source->form, image_form)};
    for (guint i = 0; i < source->variants->len; i++) {
        const variant *known = &g_array_index(source->variants, variant, i);
        *templ = known->templ;
        if (is_same_form(&known->form, &wanted.form))
            return true;
    }
    if (!prepare(context, source, &template_settings, &wanted))
        return false;
    g_array_append_val(source->variants, wanted);
    *templ = wanted.templ;
    return true;
}

bool make_template(pxh_context *context, const pattern *source, const pxh_form *image_form,
                   const pattern_settings *settings, pxh_template **templ)
{
    variant wanted = {.form = form_for_pair(&source->form, image_form)};
    const bool is_made = prepare(context, source, settings, &wanted);
    *templ = wanted.templ;
    return is_made;
}

static void clear_variant(void *item)
{
    pxh_template_destroy(((variant *)item)->templ);
}

static bool read_pattern(pxh_context *context, const char *path, pattern *source)
{
    source->variants = g_array_new(FALSE, FALSE, sizeof(variant));
    g_array_set_clear_func(source->variants, clear_variant);
    if (!open_picture(path, 0, &source->file))
        return false;
    const pxh_image *pixels = &source->file.pixels;
    if (pixels->width * pixels->height > PXH_MAX_TEMPLATE_PIXELS)
        return FAIL("%" PRId64 "x%" PRId64 " is past a template's limit of %" PRId64
                    " pixels; the template comes first, and then the images",
                    pixels->width, pixels->height, PXH_MAX_TEMPLATE_PIXELS);
    const pxh_template *templ = NULL;
    return decode_picture(&source->file) &&
           measure_picture(context, &source->file, template_settings.alpha, &source->form) &&
           template_for(context, source, &source->form, &templ);
}

bool read_patterns(pxh_context *context, char *const *paths, size_t count, pattern *patterns)
{
    if (template_settings.mask && !read_mask(template_settings.mask, &mask))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!about_file(paths[i], read_pattern(context, paths[i], &patterns[i])))
            return false;
    return true;
}

void close_patterns(pattern *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        close_picture(&patterns[i].file);
        g_clear_pointer(&patterns[i].variants, g_array_unref);
    }
    destroy_array(&mask);
}

static bool is_float(pxh_type type)
{
    return type == PXH_FLOAT32 || type == PXH_FLOAT64;
}

bool measure_for_patterns(pxh_context *context, picture *image, const pattern *patterns,
                          size_t count, pxh_form *form)
{
    bool are_all_floats = is_float(image->pixels.type);
    for (size_t i = 0; i < count; i++)
        are_all_floats &= is_float(patterns[i].file.pixels.type);
    return are_all_floats ? assume_form(context, image, template_settings.alpha, form)
                          : measure_picture(context, image, template_settings.alpha, form);
}

const pxh_template *own_template(const pattern *source)
{
    return g_array_index(source->variants, variant, 0).templ;
}
