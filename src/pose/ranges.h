/* The poses that a template may take: checking the options that give them, and questions about
 * them that every matcher with poses asks. */
#pragma once

#include "match/template.h"
#include "pose/pose.h"

/* Whether the options ask for anything but the template as it is. */
bool pxi_wants_poses(const pxh_template_options *options);

/* Checks `angle`, `angle_step`, `scale`, `stretch` and `mirror`, and sets the template's `ranges`
 * and `has_poses`. Without any of them, the ranges hold just the upright pose. */
pxh_status pxi_set_ranges(const pxh_template_options *options, pxh_template *templ);

/* The ranges in the units of a pxi_pose. A full turn is unbounded. With an `angle_step`, a pose
 * must also keep the angle that it started from. */
pxi_pose_bounds pxi_bounds_of(const pxi_ranges *ranges);

/* With an `angle_step`: how many angles there are, which is at least one, and each in degrees. */
int32_t pxi_stepped_angle_count(const pxi_ranges *ranges);
double pxi_stepped_angle(const pxi_ranges *ranges, int32_t index);

/* Whether the template lies within `area` at some pose. It is a matcher's `fits`. */
bool pxi_some_pose_fits(const pxh_template *templ, pxh_rect area);

/* Gives such a pose, in the middle of an area of that size. */
bool pxi_fitting_pose(const pxh_template *templ, int64_t width, int64_t height, pxi_pose *pose);
