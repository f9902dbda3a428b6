/* Lists of hits. */
#pragma once

#include "match/search.h"

/* Makes room for `extra` more. */
pxh_status pxi_reserve_hits(pxh_hits *hits, size_t extra);

/* Sets an upright hit's centre, and the corners that follow from it. */
void pxi_place_hit(pxh_hit *hit, const pxh_template *templ, pxh_point center);

/* Appends the search's candidates as upright hits. */
pxh_status pxi_append_hits(pxh_hits *hits, const pxi_search *search);

/* Puts hits in the order of their candidates. */
void pxi_sort_hits(pxh_hits *hits, pxh_method method);

/* Suppresses among sorted upright hits, and stops at the limit. */
pxh_status pxi_suppress_hits(pxh_hits *hits, const pxh_template *templ,
                             const pxh_find_options *options);
