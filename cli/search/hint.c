#include "search/hint.h"

/* A miss may take this much longer for the sake of its hint. */
enum { MOST_MICROSECONDS = 1000000 };

static bool is_late(void *deadline)
{
    return g_get_monotonic_time() > *(const gint64 *)deadline;
}

/* A template or a method that takes no poses finds nothing. */
static bool finds(pxh_context *context, const pattern *source, const pxh_form *image_form,
                  const pattern_settings *settings, const pxh_image *pixels,
                  const pxh_find_options *options, pxh_hit *hit)
{
    pxh_template *templ = NULL;
    pxh_hits hits = {0};
    const bool is_found = make_template(context, source, image_form, settings, &templ) &&
                          pxh_find(context, pixels, templ, options, &hits) == PXH_OK &&
                          hits.count > 0;
    if (is_found)
        *hit = hits.items[0];
    pxh_hits_free(&hits);
    pxh_template_destroy(templ);
    forget_failure();
    return is_found;
}

char *hint_at_poses(pxh_context *context, const pattern *source, const pxh_form *image_form,
                    const pxh_image *pixels, pxh_find_options options)
{
    pattern_settings resized = template_settings, turned = template_settings;
    resized.scale = (pxh_range){0.5, 2};
    turned.angle = (pxh_range){-180, 180};
    options.limit = 1;
    gint64 deadline = g_get_monotonic_time() + MOST_MICROSECONDS;
    pxh_context_set_interrupt(context, is_late, &deadline);
    pxh_hit hit;
    char *hint = NULL;
    /* Poses have a looser default threshold, so they also find what is upright and poor. */
    if (finds(context, source, image_form, &resized, pixels, &options, &hit) &&
        fabs(hit.scale - 1) > 0.02)
        hint = g_strdup_printf("--scale 0.5:2 finds it at scale %.2f.", hit.scale);
    else if (finds(context, source, image_form, &turned, pixels, &options, &hit) &&
             fabs(hit.angle) > 1)
        hint = g_strdup_printf("--angle -180:180 finds it turned by %.0f degrees.", hit.angle);
    else if (is_late(&deadline))
        hint = g_strdup("Turned or resized copies need --angle or --scale.");
    pxh_context_set_interrupt(context, NULL, NULL);
    return hint;
}
