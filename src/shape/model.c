/* From a template's edge points to the model that devices search with. */
#include "pose/pose.h"
#include "shape/picture.h"
#include "shape/shape.h"

/* Points of two hits this near rest on one edge. */
enum { NEARBY_PIXELS = 2 };

static pxh_rect box_around(const pxi_outline *outline)
{
    pxh_rect box = {0};
    for (int32_t i = 0; i < outline->count; i++)
        box = pxi_rect_unite(box, pxi_rect(outline->points[i].x, outline->points[i].y, 1, 1));
    return box;
}

/* A point in working pixels from the anchor. */
static pxh_edge locate(const pxi_outline *outline, int32_t index, pxh_point anchor)
{
    const pxi_outline_point *point = &outline->points[index];
    const double x = pxi_edge_byte(point->word, 0), y = pxi_edge_byte(point->word, 1);
    const pxh_point crest = pxi_crest_of(*point);
    const double unit = (double)outline->template_factor / outline->image_factor;
    const double length = sqrt(x * x + y * y);
    return (pxh_edge){.place = {(crest.x - anchor.x) * unit, (crest.y - anchor.y) * unit},
                      .normal = {x / length, y / length}};
}

/* Takes `count` points at even steps along the chains. Some repeat if there are fewer. */
static void fill_batches(const pxi_outline *outline, pxh_point anchor, int32_t count,
                         pxi_point_batch *batches)
{
    for (int32_t i = 0; i < count; i++) {
        const int32_t index = (int32_t)((2 * i + 1) * (int64_t)outline->count / (2 * count));
        const pxh_edge edge = locate(outline, index, anchor);
        pxi_point_batch *batch = &batches[i / PXI_POINT_LANES];
        const int lane = i % PXI_POINT_LANES;
        batch->u[lane] = (float)edge.place.x;
        batch->v[lane] = (float)edge.place.y;
        batch->normal_u[lane] = (float)edge.normal.x;
        batch->normal_v[lane] = (float)edge.normal.y;
        batch->strength[lane] = outline->points[index].strength;
        batch->has_sign[lane] = outline->points[index].has_sign;
    }
}

static int32_t direction_of(double radians)
{
    return (int32_t)lround(radians * (32768 / PXI_PI));
}

static void fill_tables(const pxi_shape_model *model, char *block)
{
    const pxi_axis *angles = &model->axes[PXI_ANGLE], *stretches = &model->axes[PXI_STRETCH];
    pxi_turn *turns = (pxi_turn *)(block + model->turns);
    for (int32_t i = 0; i < 2 * angles->count - 1; i++) {
        const double angle = angles->first + angles->step * 0.5 * i;
        turns[i] = (pxi_turn){(float)cos(angle), (float)sin(angle), direction_of(angle)};
    }
    int32_t *directions = (int32_t *)(block + model->directions);
    for (int32_t i = 0; i < stretches->count * PXI_PROBES; i++) {
        const pxi_point_batch *batch =
            pxi_batches_at(model, model->probes) + i % PXI_PROBES / PXI_POINT_LANES;
        const double stretch = pxi_axis_value(stretches, 2 * (i / PXI_PROBES));
        directions[i] = direction_of(atan2(batch->normal_v[i % PXI_POINT_LANES],
                                           batch->normal_u[i % PXI_POINT_LANES] / stretch));
    }
}

/* Between the directions that are tried, a probe may lie a little further. */
static int32_t find_half_reach(const pxi_shape_model *model)
{
    enum { TRIED = 32 };
    const pxi_point_batch *batches = pxi_batches_at(model, model->probes);
    const float step = model->radius / TRIED;
    int steps = 0;
    for (int i = 0; i < TRIED;) {
        const float cosine = cosf(2 * (float)PXI_PI / TRIED * (float)i),
                    sine = sinf(2 * (float)PXI_PI / TRIED * (float)i);
        int further = 0;
        for (const pxi_point_batch *batch = batches; batch < batches + PXI_PROBES / PXI_POINT_LANES;
             batch++)
            for (int lane = 0; lane < PXI_POINT_LANES; lane++)
                further += cosine * batch->u[lane] + sine * batch->v[lane] > step * (float)steps;
        if (further > PXI_PROBES / 2)
            steps++;
        else
            i++;
    }
    return (int32_t)pxi_min((int64_t)((steps + PXI_PI) / TRIED * model->reach) + 2, model->reach);
}

static int32_t take_from_block(pxi_shape_model *model, size_t size, int64_t count)
{
    const size_t start = model->bytes;
    model->bytes += (size_t)pxi_round_up((int64_t)size * count, PXI_ALIGNMENT);
    return (int32_t)start;
}

static pxh_status fill_block(const pxi_outline *outline, pxh_point anchor, pxi_shape_model *model)
{
    model->point_count = (int32_t)pxi_min(outline->count, PXI_MOST_POINTS);
    model->probes = take_from_block(model, sizeof(pxi_point_batch), PXI_PROBES / PXI_POINT_LANES);
    model->points = take_from_block(model, sizeof(pxi_point_batch),
                                    pxi_divide_up(model->point_count, PXI_POINT_LANES));
    model->turns = take_from_block(model, sizeof(pxi_turn), 2 * model->axes[PXI_ANGLE].count);
    model->directions =
        take_from_block(model, sizeof(int32_t), PXI_PROBES * model->axes[PXI_STRETCH].count);
    char *block = pxi_allocate_zeroed(model->bytes);
    if (!block)
        return PXH_ERROR_MEMORY;
    model->block = block;
    fill_batches(outline, anchor, PXI_PROBES, (pxi_point_batch *)(block + model->probes));
    fill_batches(outline, anchor, model->point_count, (pxi_point_batch *)(block + model->points));
    fill_tables(model, block);
    model->half_reach = find_half_reach(model);
    return PXH_OK;
}

static pxh_status map_nearby(const pxi_outline *outline, pxh_rect box, bool ignores_sign,
                             pxi_shape *shape)
{
    shape->nearby = pxi_allocate_zeroed(sizeof *shape->nearby * (size_t)(box.width * box.height));
    if (!shape->nearby)
        return PXH_ERROR_MEMORY;
    for (int32_t i = 0; i < outline->count; i++) {
        const pxi_outline_point *point = &outline->points[i];
        uint32_t directions = pxi_edge_directions(point->word);
        if (ignores_sign || !point->has_sign)
            directions |= directions << PXI_DIRECTIONS / 2 | directions >> PXI_DIRECTIONS / 2;
        for (int64_t y = point->y - NEARBY_PIXELS; y <= point->y + NEARBY_PIXELS; y++)
            for (int64_t x = point->x - NEARBY_PIXELS; x <= point->x + NEARBY_PIXELS; x++)
                shape->nearby[(y - box.y) * box.width + x - box.x] |= (uint16_t)directions;
    }
    return PXH_OK;
}

pxh_status pxi_build_shape(const pxh_template *templ, pxh_polarity polarity,
                           const pxi_outline *outline, pxi_shape *shape)
{
    const pxh_rect box = pxi_rect_grow(box_around(outline), NEARBY_PIXELS);
    const int64_t anchor_x = box.x + box.width / 2, anchor_y = box.y + box.height / 2;
    const pxh_point anchor = {(double)anchor_x, (double)anchor_y};
    const double factor = outline->template_factor;
    shape->outline = *outline;
    shape->outline.points = NULL;
    shape->anchor = (pxh_point){
        (anchor.x - PXI_PICTURE_MARGIN) * factor + (factor - (double)templ->width) / 2,
        (anchor.y - PXI_PICTURE_MARGIN) * factor + (factor - (double)templ->height) / 2};
    shape->box = pxi_rect(box.x - anchor_x, box.y - anchor_y, box.width, box.height);

    pxi_shape_model *model = &shape->model;
    double radius = 0, half_width = 0;
    bool has_signs[2] = {false, false};
    for (int32_t i = 0; i < outline->count; i++) {
        const pxh_point place = locate(outline, i, anchor).place;
        radius = fmax(radius, sqrt(place.x * place.x + place.y * place.y));
        half_width = fmax(half_width, fabs(place.x));
        has_signs[outline->points[i].has_sign] = true;
    }
    model->radius = (float)radius;
    model->planes.with_sign = has_signs[true] ? PXI_DIRECTIONS : 0;
    model->planes.count = model->planes.with_sign + (has_signs[false] ? PXI_DIRECTIONS / 2 : 0);
    PXI_TRY(pxi_plan_grid(&templ->ranges, polarity, half_width, model));
    PXI_TRY(fill_block(outline, anchor, model));
    return map_nearby(outline, box, polarity != PXH_POLARITY_SAME, shape);
}

pxh_edge pxi_shape_point(const pxi_shape *shape, int32_t index)
{
    const pxi_point_batch *batch =
        pxi_batches_at(&shape->model, shape->model.points) + index / PXI_POINT_LANES;
    const int lane = index % PXI_POINT_LANES;
    const double factor = shape->outline.image_factor;
    return (pxh_edge){.place = {shape->anchor.x + factor * batch->u[lane],
                                shape->anchor.y + factor * batch->v[lane]},
                      .normal = {batch->normal_u[lane], batch->normal_v[lane]},
                      .length = shape->outline.template_factor *
                                ((double)shape->outline.count / shape->model.point_count) /
                                fmaxf(fabsf(batch->normal_u[lane]), fabsf(batch->normal_v[lane])),
                      .is_shown = true};
}
