/* A pose says where and how a copy of a template lies. For C and CUDA alike.
 *
 * Template coordinates (u, v) are in the template's pixels, from its centre. A copy is the template
 * flipped left to right if `mirrored`, stretched along u, scaled, turned, and moved to (x, y). */
#pragma once

#include "core/common.h"

#define PXI_PI 3.14159265358979323846

/* The angle is in radians, counter-clockwise as displayed. A zeroed pose is upright. */
typedef struct pxi_pose {
    double x, y, angle, log_scale, log_stretch;
    bool mirrored;
} pxi_pose;

/* The least and greatest values of a pose's fields. */
typedef struct pxi_pose_bounds {
    pxh_range angle, log_scale, log_stretch;
} pxi_pose_bounds;

PXI_INLINE double pxi_clip(double value, pxh_range range)
{
    return value < range.low ? range.low : value > range.high ? range.high : value;
}

/* Takes (u, v) to (xu * u + xv * v, yu * u + yv * v). */
typedef struct pxi_linear {
    double xu, xv, yu, yv;
} pxi_linear;

PXI_INLINE pxi_linear pxi_make_linear(double cosine, double sine, double scale, double stretch,
                                      bool mirrored)
{
    const double along_u = (mirrored ? -scale : scale) * stretch;
    const pxi_linear map = {cosine * along_u, sine * scale, -sine * along_u, cosine * scale};
    return map;
}

/* From template coordinates to offsets from the pose's centre. */
PXI_INLINE pxi_linear pxi_pose_linear(pxi_pose pose)
{
    return pxi_make_linear(cos(pose.angle), sin(pose.angle), exp(pose.log_scale),
                           exp(pose.log_stretch), pose.mirrored);
}

/* The factor on areas; negative for a mirror image. */
PXI_INLINE double pxi_determinant(pxi_linear map)
{
    return map.xu * map.yv - map.xv * map.yu;
}

PXI_INLINE pxi_linear pxi_invert(pxi_linear map)
{
    const double factor = 1 / pxi_determinant(map);
    const pxi_linear inverse = {map.yv * factor, -map.xv * factor, -map.yu * factor,
                                map.xu * factor};
    return inverse;
}

PXI_INLINE pxh_point pxi_apply(pxi_linear map, double u, double v)
{
    const pxh_point point = {map.xu * u + map.xv * v, map.yu * u + map.yv * v};
    return point;
}
