/* Hits with poses: filling one in, and choosing among them. */
#pragma once

#include "match/template.h"
#include "pose/pose.h"

/* Sets the centre, angle, scale, stretch, mirrored, corners and upright box, and leaves the other
 * fields. The pose is in the whole image's pixels. It is brought within the template's ranges, and
 * onto its `angle_step`, which undoes the rounding of radians and logarithms. */
void pxi_set_hit_pose(pxh_hit *hit, const pxh_template *templ, pxi_pose pose);

/* From template coordinates to offsets from the hit's centre. Quarter turns are exact. */
pxi_linear pxi_hit_linear(const pxh_hit *hit);

/* The share, from 0 to 1, of what the smaller hit rests on that the larger rests on too. */
typedef double (*pxi_shared_support)(const pxh_template *templ, const pxh_hit *smaller,
                                     const pxh_hit *larger);

/* That share for hits that rest on the pixels under the template's mask, or on its whole box. */
double pxi_shared_pixels(const pxh_template *templ, const pxh_hit *smaller, const pxh_hit *larger);

/* Sorts the hits, best first, drops each that duplicates a better one, and stops at the limit. It
 * changes no hit. With s the shared support, hits are duplicates if s / (2 - s) exceeds `overlap`.
 * That is the intersection over union for hits of one size, and 1 for a hit within another. */
pxh_status pxi_select_poses(const pxh_template *templ, pxi_shared_support shared,
                            const pxh_find_options *options, pxh_hits *hits);
