/* How much of a pose lies within the area. */
#pragma once
#include "pose/boxes.h"
#include "pose/model/model.h"
/* The share of the box around the template's mask that lies within an area of that size. */
double pxi_model_visible_share(const pxi_model *model, pxi_pose pose, int64_t width,
                               int64_t height);

/* The pose moved by at most `most` on each axis, so that the box around the mask lies within. */
pxi_pose pxi_pull_inside(const pxi_model *model, pxi_pose pose, int64_t width, int64_t height,
                         double most);
