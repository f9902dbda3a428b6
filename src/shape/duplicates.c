/* Telling when two hits of a shape rest on the same edges. */
#include "pose/hits.h"
#include "shape/shape.h"

/* Whether the template has an edge of that direction near a place in template coordinates. */
static bool has_edge_near(const pxi_shape *shape, pxh_point place, pxh_point normal)
{
    const double per_pixel = 1.0 / shape->outline.template_factor;
    const double x = (place.x - shape->anchor.x) * per_pixel - (double)shape->box.x + 0.5;
    const double y = (place.y - shape->anchor.y) * per_pixel - (double)shape->box.y + 0.5;
    if (!(x >= 0 && y >= 0 && x < (double)shape->box.width && y < (double)shape->box.height))
        return false;
    const uint32_t directions = shape->nearby[(int64_t)y * shape->box.width + (int64_t)x];
    if (!directions)
        return false;
    const double nearest =
        atan2f((float)normal.y, (float)normal.x) * (PXI_DIRECTIONS / 2.0 / PXI_PI);
    return directions >> (int)(nearest + PXI_DIRECTIONS + 0.5) % PXI_DIRECTIONS & 1;
}

/* The points that lie on the other hit's outline are taken to be among those that are shown. */
static double shared_edges(const pxh_template *templ, const pxh_hit *smaller, const pxh_hit *larger)
{
    const pxi_shape *shape = pxi_shape_of(templ);
    const pxi_linear out = pxi_hit_linear(smaller), back = pxi_invert(pxi_hit_linear(larger));
    const pxh_point across = pxi_apply(back, out.xu, out.yu),
                    down = pxi_apply(back, out.xv, out.yv);
    const pxi_linear map = {across.x, down.x, across.y, down.y}, inverse = pxi_invert(map);
    const pxi_linear normal_map = {inverse.xu, inverse.yu, inverse.xv, inverse.yv};
    const pxh_point shift =
        pxi_apply(back, smaller->center.x - larger->center.x, smaller->center.y - larger->center.y);
    int shared = 0;
    for (int32_t i = 0; i < PXI_PROBES; i++) {
        const pxh_edge probe = pxi_shape_point(shape, shape->model.probes, i);
        const pxh_point place = pxi_apply(map, probe.place.x, probe.place.y);
        shared += has_edge_near(shape, (pxh_point){place.x + shift.x, place.y + shift.y},
                                pxi_apply(normal_map, probe.normal.x, probe.normal.y));
    }
    return fmin(1, shared / (PXI_PROBES * fmin(smaller->score, larger->score)));
}

pxh_status pxi_select_shapes(const pxh_template *templ, const pxh_find_options *options,
                             pxh_hits *candidates)
{
    return pxi_select_poses(templ, shared_edges, options, candidates);
}
