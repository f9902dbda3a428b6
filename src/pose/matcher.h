/* What the rest of the library calls for `angle`, `scale` and `subpixel`. */
#pragma once

#include "match/matcher.h"

extern const pxi_matcher pxi_pose_matcher;

/* How far beyond what it owns a part's pixels must reach. */
int64_t pxi_pose_margin(const pxh_template *templ);

/* Appends the hits whose centres the part owns, suppressed and limited if `selects`. `area` is what
 * is searched of the whole image; the part's pixels lie in it and hold just the template's
 * channels. */
pxh_status pxi_search_poses(pxh_context *context, const pxh_part *part, pxh_rect area,
                            const pxi_search *search, bool selects, pxh_hits *hits);

/* Refines the centres of upright hits that lie in the part. */
pxh_status pxi_refine_centres(pxh_context *context, const pxh_part *part, const pxh_template *templ,
                              pxh_hit *hits, size_t count);
