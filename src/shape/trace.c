/* Which of a shape's points the image shows at a hit. */
#include "core/image.h"
#include "pose/hits.h"
#include "shape/shape.h"

static void place_edges(const pxi_shape *shape, const pxh_hit *hit, pxh_edge *edges)
{
    const pxi_linear map = pxi_hit_linear(hit), normal_map = pxi_normal_map(map);
    for (int32_t i = 0; i < shape->model.point_count; i++) {
        const pxh_edge edge = pxi_shape_point(shape, i);
        const pxh_point offset = pxi_apply(map, edge.place.x, edge.place.y);
        const pxh_point normal = pxi_apply(normal_map, edge.normal.x, edge.normal.y);
        const pxh_point tangent = pxi_apply(map, -edge.normal.y, edge.normal.x);
        const double length = hypot(normal.x, normal.y);
        edges[i] = (pxh_edge){.place = {hit->center.x + offset.x, hit->center.y + offset.y},
                              .normal = {normal.x / length, normal.y / length},
                              .length = edge.length * hypot(tangent.x, tangent.y)};
    }
}

static pxh_status bring_to_host(pxh_context *context, pxi_edge_map *map)
{
    pxh_image words =
        pxh_image_view(map->words, map->columns, (int64_t)map->rows * map->channels, 1, PXH_UINT32);
    words.memory = PXI_BACKEND(context, device)->memory;
    if (words.memory == PXH_MEMORY_HOST)
        return PXH_OK;
    pxh_image copy;
    PXI_TRY(pxi_scratch_image(context, words.width, words.height, 1, words.type, &copy));
    map->words = copy.data;
    return pxh_copy(context, &words, &copy);
}

/* Returns how many points are shown, and marks them unless `edges` is NULL. */
static int32_t mark_shown(const pxi_shape_model *model, const pxi_edge_map *map,
                          pxi_fit_frame frame, bool is_inverted, pxh_edge *edges)
{
    frame.normal_u *= is_inverted ? -1 : 1;
    frame.normal_v *= is_inverted ? -1 : 1;
    int32_t shown = 0;
    for (int32_t i = 0; i < model->point_count; i++) {
        const pxi_point_batch *batch = pxi_batches_at(model, model->points) + i / PXI_POINT_LANES;
        const bool is_shown =
            pxi_is_shown(pxi_pair_points(map, &frame, batch, i % PXI_POINT_LANES, 1));
        shown += is_shown;
        if (edges)
            edges[i].is_shown = is_shown;
    }
    return shown;
}

pxh_status pxi_trace_shape(pxh_context *context, const pxh_image *image, const pxi_shape *shape,
                           const pxh_hit *hit, pxh_edge *edges)
{
    const pxi_shape_model *model = &shape->model;
    const int32_t factor = shape->outline.image_factor;
    place_edges(shape, hit, edges);
    const pxh_point offset = pxi_apply(pxi_hit_linear(hit), shape->anchor.x, shape->anchor.y);
    const double x = (hit->center.x + offset.x + 0.5) / factor - 0.5;
    const double y = (hit->center.y + offset.y + 0.5) / factor - 0.5;
    const pxh_rect wanted =
        pxi_rect_grow(pxi_rect(llround(x), llround(y), 1, 1), model->reach + PXI_FIT_REACH + 1);
    if (pxi_rect_is_empty(pxi_rect_intersect(
            wanted, pxi_rect(0, 0, image->width / factor, image->height / factor))))
        return PXH_OK;

    const pxi_scope scope = {.part.pixels = *image, .area = {0, 0, image->width, image->height}};
    pxi_shape_view view;
    PXI_TRY(pxi_open_view(context, shape, &scope, wanted, &view));
    pxi_edge_map *map = &view.edges.map;
    PXI_TRY(bring_to_host(context, map));
    const double angle = hit->angle * (PXI_PI / 180),
                 stretch = hit->mirrored ? -hit->stretch : hit->stretch;
    const pxi_fit_frame frame = {.x = (int32_t)(llround(x) - view.rect.x),
                                 .y = (int32_t)(llround(y) - view.rect.y),
                                 .move_x = (float)(x - round(x)),
                                 .move_y = (float)(y - round(y)),
                                 .cosine = (float)cos(angle),
                                 .sine = (float)sin(angle),
                                 .along_u = (float)(hit->scale * stretch),
                                 .along_v = (float)hit->scale,
                                 .normal_u = (float)(1 / stretch),
                                 .normal_v = 1};
    /* A hit does not say whether it is inverted, but the better reading of a place wins. */
    const bool is_inverted =
        model->readings[model->reading_count - 1] & PXI_INVERTED &&
        mark_shown(model, map, frame, true, NULL) > mark_shown(model, map, frame, false, NULL);
    mark_shown(model, map, frame, is_inverted, edges);
    return PXH_OK;
}
