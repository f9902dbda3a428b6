/* Confirming deferred candidates. A smooth picture has thousands of peaks for each hit, and a large
 * template's exact score is costly. So the peaks are taken best first, by their upper bounds, and
 * only one that no hit so far suppresses is scored. */
#pragma once

#include "match/search.h"

/* The `confirm` of pxi_match_backend. It leaves just the hits among the search's candidates. */
pxh_status pxi_confirm_deferred(pxh_context *context, const pxh_part *part, pxi_search *search);
