/* The moments method: the distance between the window features of the image and the template. */
#pragma once

#include "match/matcher.h"

/* The upright matcher, with these three functions as its engine. */
extern const pxi_matcher pxi_moments_matcher;

/* Finishes a template whose pattern is ready, or refuses it. */
pxh_status pxi_prepare_moments(pxh_context *context, const pxh_template_options *options,
                               pxh_template *templ);

/* As the match back end's. */
pxh_status pxi_moments_map(pxh_context *context, const pxh_image *image, const pxh_template *templ,
                           const pxh_image *map);
pxh_status pxi_moments_search(pxh_context *context, const pxh_image *image, pxi_search *search);

typedef struct pxi_moments_backend {
    pxi_arena *(*scratch)(pxh_context *context); /* of the device's memory */

    /* Gives the image in the form that `offer_minima` reads. */
    pxh_status (*place)(pxh_context *context, const pxh_image *image, pxh_image *placed);

    /* Offers the wanted positions that pass pxi_is_minimum, each with its difference. */
    pxh_status (*offer_minima)(pxh_context *context, const pxh_image *image, const pxh_image *map,
                               pxh_range distances, pxi_search *search);
} pxi_moments_backend;

PXI_DECLARE_BACKEND(moments);
