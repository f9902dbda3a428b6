/* The matcher that finds turned and scaled copies by correlation, and `subpixel`, which uses its
 * last fit. */
#pragma once

#include "match/matcher.h"

extern const pxi_matcher pxi_pose_matcher;

/* Its `margin`, and its `search` for one template. A part owns the hits whose centres it owns. */
int64_t pxi_pose_margin(const pxh_template *templ);
pxh_status pxi_search_poses(pxh_context *context, const pxi_scope *scope, const pxi_search *search,
                            pxh_hits *hits);

/* Refines the centres of hits that lie in the part, upright or at quarter turns. */
pxh_status pxi_refine_centres(pxh_context *context, const pxh_part *part, const pxh_template *templ,
                              pxh_hit *hits, size_t count);
