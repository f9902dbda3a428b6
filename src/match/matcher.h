/* A matcher is one way of finding a template. Each template is given one when it is made, and the
 * public calls reach it through this table alone. A new method is a new table, named in
 * choose_matcher of api/template.c. */
#pragma once

#include "match/search.h"

/* What a matcher is asked to search. */
typedef struct pxi_scope {
    pxh_part part; /* its pixels lie within `area`, and hold just the templates' channels */
    pxh_rect area; /* of the whole image: the region, or all of it */
    bool selects;  /* suppress and limit the hits; if not, `select` does so later */
} pxi_scope;

typedef struct pxi_matcher {
    /* Finishes a template whose pattern is ready, or refuses it or its options. */
    pxh_status (*prepare)(pxh_context *context, const pxh_template_options *options,
                          pxh_template *templ);

    /* How far beyond what it owns a part's pixels must reach. */
    int64_t (*margin)(const pxh_template *templ);

    /* Whether the template fits an area of this size, at any of its poses. */
    bool (*fits)(const pxh_template *templ, pxh_rect area);

    /* Appends to hits[i] what the part owns of the results of searches[i]. All of the searches have
     * this matcher, so it may share its work on the image. */
    pxh_status (*search)(pxh_context *context, const pxi_scope *scope, pxi_search *searches,
                         size_t count, pxh_hits *hits);

    /* Sorts the candidates of searches that did not select, drops duplicates, and applies the
     * limit. It must leave the hits that one search of the whole image would have given. */
    pxh_status (*select)(const pxh_template *templ, const pxh_find_options *options,
                         pxh_hits *candidates);

    /* Scores every position of a checked image. NULL if positions have no single score. */
    pxh_status (*score_map)(pxh_context *context, const pxh_image *image, const pxh_template *templ,
                            const pxh_image *map);

    bool refines_centres; /* if not, the `subpixel` option does it afterwards */
} pxi_matcher;

/* A matcher's `search` for searches with any matchers. Neighbours that have the same one share its
 * work. It frees their candidates. */
pxh_status pxi_run_matchers(pxh_context *context, const pxi_scope *scope, pxi_search *searches,
                            size_t count, pxh_hits *hits);
