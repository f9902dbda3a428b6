/* The matcher for templates without poses. It cuts an image into views that bound its memory. */
#pragma once

#include "match/matcher.h"

extern const pxi_matcher pxi_upright_matcher;

/* A search that has found nothing yet. `threshold` is a similarity. It borrows the options. */
pxi_search pxi_start_search(const pxh_template *templ, const pxh_find_options *options,
                            double threshold);

/* Leaves in each search the candidates that the part owns. The caller frees them. */
pxh_status pxi_search_upright(pxh_context *context, const pxh_part *part, pxi_search *searches,
                              size_t count);
