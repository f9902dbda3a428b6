/* The areas of turned boxes, and of what they share. A box's corners may run either way round. */
#pragma once

#include "pose/pose.h"

/* The corners of a rectangle of template coordinates, from its top left and then its top right. */
void pxi_map_box(pxi_linear map, pxh_point centre, pxh_range u, pxh_range v, pxh_point box[4]);

double pxi_box_area(const pxh_point box[4]);
double pxi_shared_area(const pxh_point a[4], const pxh_point b[4]);

/* The share of a box that lies on the pixels of `area`. */
double pxi_visible_share(const pxh_point box[4], pxh_rect area);
