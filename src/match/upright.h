/* The search for templates without poses, cut into views that bound its memory. */
#pragma once

#include "match/search.h"

/* Sets a search up. `threshold` is the least similarity to accept. Free its `found.items`
 * afterwards. */
pxi_search pxi_start_search(const pxh_template *templ, const pxh_find_options *options,
                            double threshold);

/* Collects the candidates whose top left pixel the part owns. Windows lie within `part->pixels`,
 * which holds just the templates' channels. */
pxh_status pxi_search_upright(pxh_context *context, const pxh_part *part, pxi_search *searches,
                              size_t count);
