/* A prepared template's insides. Nothing in it changes after creation, except that attachments
 * grow. */
#pragma once

#include "core/context.h"
#include "match/score.h"

/* Host pixels with their mask and sums. */
typedef struct pxi_pattern {
    pxh_image pixels;    /* unpadded, scoring.planes channels, zero outside the mask */
    uint8_t *mask;       /* a byte a pixel, 255 or 0; NULL if every pixel counts */
    int64_t first_pixel; /* the first under the mask, as y * width + x */
    double peak;         /* the greatest magnitude */
    pxi_scoring scoring;
} pxi_pattern;

/* Something derived from a template on first use, such as its copy on a GPU. It is the first member
 * of the struct that holds the rest. */
typedef struct pxi_attachment {
    const void *kind; /* the address of something private to the attachment's module */
    int64_t variant;  /* such as a device number */
    void (*destroy)(struct pxi_attachment *attachment);
    struct pxi_attachment *next;
} pxi_attachment;

/* The poses to search, checked and clipped. */
typedef struct pxi_ranges {
    pxh_range
        angle; /* degrees; it starts within half a turn of 0, and a full turn is -180 to 180 */
    pxh_range scale, stretch;
    double angle_step; /* unless 0, only its multiples count, and `angle` starts and ends on one */
    bool mirror;
} pxi_ranges;

struct pxh_template {
    const struct pxi_matcher *matcher;
    double default_threshold; /* NaN if there is none */
    int64_t width, height;
    int64_t channels;    /* of the image that are read */
    bool may_skip_alpha; /* an image may have one more */
    pxi_pattern
        pattern; /* what is scored: for a glyph its alpha, and for either polarity its grey */
    pxi_pattern colours; /* the pixels, if `pattern` holds something else */
    pxi_pattern alpha;   /* a zncc template's alpha without its shadows, unless it is constant */
    pxh_template_options options; /* as given, but without the mask */
    pxh_range given_ranges[3];    /* what they point to */
    pxh_image given;              /* a host copy with nothing cleared; only while `prepare` runs */
    bool has_poses;
    pxi_ranges ranges; /* set by the matchers that take poses */
    pxi_attachment *PXI_ATOMIC attachments;
};

/* Takes a pattern whose `pixels` and `mask` are set: clears the pixels outside the mask, drops a
 * mask that hides nothing, and fills in the rest. */
pxh_status pxi_finish_pattern(pxi_isa isa, pxh_method method, pxi_pattern *pattern);
void pxi_free_pattern(pxi_pattern *pattern);

/* NULL if there is none yet. */
pxi_attachment *pxi_find_attachment(const pxh_template *templ, const void *kind, int64_t variant);

/* The template owns it from now on. Threads that race may each attach their own. */
void pxi_attach(const pxh_template *templ, pxi_attachment *attachment);
void pxi_destroy_attachments(pxh_template *templ);

/* Checks that `templ` can be sought in `image`, and gives the view of it without alpha. It does not
 * compare their sizes. */
pxh_status pxi_image_for_template(const pxh_context *context, const pxh_image *image,
                                  const pxh_template *templ, pxh_image *view);

/* Refuses a template larger than `area`, which `name` names. */
pxh_status pxi_check_template_fits(const pxh_template *templ, pxh_rect area, const char *name);

/* Every position at which the template lies within the image. */
PXI_INLINE pxh_rect pxi_positions(const pxh_image *image, const pxh_template *templ)
{
    return pxi_rect(0, 0, image->width - templ->width + 1, image->height - templ->height + 1);
}

/* The pixels that the windows at those positions cover. */
PXI_INLINE pxh_rect pxi_footprint(pxh_rect positions, const pxh_template *templ)
{
    return pxi_rect(positions.x, positions.y, positions.width + templ->width - 1,
                    positions.height + templ->height - 1);
}
