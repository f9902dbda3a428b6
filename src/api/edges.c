/* The public calls that list a shape's edges, in the template and at a hit. */
#include "shape/shape.h"

size_t pxh_template_edges(const pxh_template *templ, pxh_edge *edges)
{
    const pxi_shape *shape = templ ? pxi_shape_of(templ) : NULL;
    if (!shape)
        return 0;
    for (int32_t i = 0; edges && i < shape->model.point_count; i++) {
        edges[i] = pxi_shape_point(shape, i);
        edges[i].place.x += (double)(templ->width - 1) / 2;
        edges[i].place.y += (double)(templ->height - 1) / 2;
    }
    return (size_t)shape->model.point_count;
}

static bool is_within(double value, pxh_range range)
{
    return value >= range.low && value <= range.high;
}

pxh_status pxh_trace_edges(pxh_context *context, const pxh_image *image, const pxh_template *templ,
                           const pxh_hit *hit, pxh_edge *edges)
{
    pxh_image view;
    PXI_TRY(pxi_image_for_template(context, image, templ, &view));
    PXI_REQUIRE(hit);
    PXI_REQUIRE(edges);
    const pxi_shape *shape = pxi_shape_of(templ);
    if (!shape)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "only a template with the method shape has edges to trace");
    const pxh_range places = {-2.0 * PXH_MAX_IMAGE_SIDE, 2.0 * PXH_MAX_IMAGE_SIDE};
    if (!is_within(hit->center.x, places) || !is_within(hit->center.y, places) ||
        !is_within(hit->angle, (pxh_range){-360, 360}) ||
        !is_within(hit->scale, templ->ranges.scale) ||
        !is_within(hit->stretch, templ->ranges.stretch))
        return PXI_FAIL(PXH_ERROR_VALUE, "the hit's pose is not one that this template can take");
    PXI_TRY(pxi_begin_call(context));
    return pxi_end_call(context, pxi_trace_shape(context, &view, shape, hit, edges));
}
