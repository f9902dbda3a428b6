/* What the rest of the library calls for `angle`, `scale` and `subpixel`. */
#pragma once

#include "match/matcher.h"

extern const pxi_matcher pxi_pose_matcher;

/* Checks the options' ranges, if there are any, and gives the template its poses. */
pxh_status pxi_prepare_poses(pxh_context *context, const pxh_template_options *options,
                             pxh_template *templ);

/* How far beyond what it owns a part's pixels must reach. */
int64_t pxi_pose_margin(const pxh_template *templ);

/* Whether the template fits `area` at some pose in its ranges. */
bool pxi_some_pose_fits(const pxh_template *templ, pxh_rect area);

/* Appends the hits whose centres the part owns, suppressed and limited if `selects`. `area` is what
 * is searched of the whole image; the part's pixels lie in it and hold just the template's
 * channels. */
pxh_status pxi_search_poses(pxh_context *context, const pxh_part *part, pxh_rect area,
                            const pxi_search *search, bool selects, pxh_hits *hits);

/* Sorts hits, suppresses among their rotated boxes, and stops at the limit unless that is 0. */
pxh_status pxi_select_poses(pxh_hits *hits, pxh_method method, double overlap, int64_t limit);

/* Refines the centres of upright hits that lie in the part. */
pxh_status pxi_refine_centres(pxh_context *context, const pxh_part *part, const pxh_template *templ,
                              pxh_hit *hits, size_t count);
