/* Rotated boxes. */
#pragma once

#include "pose/model/model.h"
#include "pose/refine/fit.h"

/* Corners run clockwise as displayed. */
double pxi_box_area(const pxh_point box[4]);
double pxi_shared_area(const pxh_point a[4], const pxh_point b[4]);

/* The share of the box around the template's mask that lies within an area of that size. */
double pxi_visible_share(const pxi_model *model, pxi_pose pose, int64_t width, int64_t height);

/* The pose moved by at most `most` on each axis, so that the box around the mask lies within. */
pxi_pose pxi_pull_inside(const pxi_model *model, pxi_pose pose, int64_t width, int64_t height,
                         double most);

/* A pose at which the template lies within an area of that size, if there is one. */
bool pxi_fitting_pose(const pxh_template *templ, int64_t width, int64_t height, pxi_pose *pose);
