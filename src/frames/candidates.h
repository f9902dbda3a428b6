/* When hits may be selected from candidates that were found with no limit. */
#pragma once

#include "api/find.h"

/* Whether candidates are owned by their top left pixel, and not by their centre. */
bool pxi_is_owned_by_corner(const pxh_template *templ);

/* Whether a search with no limit gives candidates that select to exactly the hits of these options,
 * and is not expected to give one for most positions. */
bool pxi_may_select_later(pxh_context *context, const pxh_template *templ,
                          const pxh_find_options *options);

pxh_status pxi_extend_hits(pxh_hits *hits, const pxh_hit *items, size_t count);
