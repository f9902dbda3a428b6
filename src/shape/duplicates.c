/* Telling when two hits of a shape rest on the same edges. */
#include "pose/hits.h"
#include "shape/shape.h"

/* The nearest sixteenth of a turn. */
static int nearest_direction(pxh_point normal)
{
    const double x = fabs(normal.x), y = fabs(normal.y);
    const int in_quarter =
        (y > 0.1989 * x) + (y > 0.6682 * x) + (y > 1.4966 * x) + (y > 5.0273 * x);
    const int in_half = normal.x < 0 ? PXI_DIRECTIONS / 2 - in_quarter : in_quarter;
    return (normal.y < 0 ? PXI_DIRECTIONS - in_half : in_half) % PXI_DIRECTIONS;
}

/* The directions of the template's edges near a place, in its shrunk pixels from the anchor. */
static uint32_t directions_near(const pxi_shape *shape, double x, double y)
{
    x += 0.5 - (double)shape->box.x;
    y += 0.5 - (double)shape->box.y;
    return x >= 0 && y >= 0 && x < (double)shape->box.width && y < (double)shape->box.height
               ? shape->nearby[(int64_t)y * shape->box.width + (int64_t)x]
               : 0;
}

/* The points that lie on the other hit's outline are taken to be among those that are shown. */
static double shared_edges(const pxh_template *templ, const pxh_hit *smaller, const pxh_hit *larger)
{
    const pxi_shape *shape = pxi_shape_of(templ);
    const pxi_linear out = pxi_hit_linear(smaller), back = pxi_invert(pxi_hit_linear(larger));
    const pxh_point across = pxi_apply(back, out.xu, out.yu),
                    down = pxi_apply(back, out.xv, out.yv);
    const pxi_linear map = {across.x, down.x, across.y, down.y};
    const pxi_linear normal_map = pxi_normal_map(map);
    const pxh_point shift =
        pxi_apply(back, smaller->center.x - larger->center.x, smaller->center.y - larger->center.y);
    const pxh_point anchor = pxi_apply(map, shape->anchor.x, shape->anchor.y);
    const double per_pixel = 1.0 / shape->outline.template_factor,
                 unit = shape->outline.image_factor * per_pixel;
    const pxh_point start = {(anchor.x + shift.x - shape->anchor.x) * per_pixel,
                             (anchor.y + shift.y - shape->anchor.y) * per_pixel};
    const pxi_point_batch *batch = pxi_batches_at(&shape->model, shape->model.probes);
    int shared = 0;
    for (int first = 0; first < PXI_PROBES; first += PXI_POINT_LANES, batch++)
        for (int i = 0; i < PXI_POINT_LANES; i++) {
            const pxh_point place = pxi_apply(map, unit * batch->u[i], unit * batch->v[i]);
            const uint32_t directions =
                directions_near(shape, start.x + place.x, start.y + place.y);
            if (directions)
                shared += directions >> nearest_direction(pxi_apply(normal_map, batch->normal_u[i],
                                                                    batch->normal_v[i])) &
                          1;
        }
    return fmin(1, shared / (PXI_PROBES * fmin(smaller->score, larger->score)));
}

pxh_status pxi_select_shapes(const pxh_template *templ, const pxh_find_options *options,
                             pxh_hits *candidates)
{
    return pxi_select_poses(templ, shared_edges, options, candidates);
}
