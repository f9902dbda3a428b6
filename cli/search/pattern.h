/* Template files, prepared for each form of image that they meet. */
#pragma once

#include <math.h>

#include "command.h"
#include "search/pairing.h"

typedef struct pattern_settings {
    pxh_method method;
    pxh_alpha alpha;
    const char *mask;                /* or NULL */
    pxh_range angle, scale, stretch; /* NaN unless given */
    double angle_step, contrast;     /* 0 unless given */
    bool mirror;
    pxh_polarity polarity;
} pattern_settings;

/* The first table sets the method, mask and alpha; the second, what only a search takes. */
extern pattern_settings template_settings;
extern const command_option template_options[], pose_options[];

/* Start it zeroed, and close it whether or not reading succeeds. */
typedef struct pattern {
    picture file;
    pxh_form form;
    GArray *variants;
} pattern;

/* Reads the templates and the mask, and prepares each once, so that a fault in one shows now.
 * Messages name the file. */
bool read_patterns(pxh_context *context, char *const *paths, size_t count, pattern *patterns);
void close_patterns(pattern *patterns, size_t count);

/* The image's form, as far as matching these patterns needs it. */
bool measure_for_patterns(pxh_context *context, picture *image, const pattern *patterns,
                          size_t count, pxh_form *form);

/* The template for an image of this form, which lasts until the patterns are closed. */
bool template_for(pxh_context *context, pattern *source, const pxh_form *image_form,
                  const pxh_template **templ);

/* The same under other settings. The caller destroys it. */
bool make_template(pxh_context *context, const pattern *source, const pxh_form *image_form,
                   const pattern_settings *settings, pxh_template **templ);

/* The template as its file has it. */
const pxh_template *own_template(const pattern *source);

static inline pxh_template_info describe_pattern(const pattern *source)
{
    return pxh_template_describe(own_template(source));
}

static inline bool has_pose(void)
{
    return !isnan(template_settings.angle.low) || !isnan(template_settings.scale.low) ||
           !isnan(template_settings.stretch.low) || template_settings.angle_step > 0 ||
           template_settings.mirror;
}
