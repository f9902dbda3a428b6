/* Laying out the edges and planes of a rectangle of the image, and having the device fill them. */
#include "core/image.h"
#include "pose/shrink.h"
#include "shape/shape.h"

static pxi_arena *device_scratch(pxh_context *context)
{
    return PXI_BACKEND(context, device)->scratch(context);
}

/* Planes for an edge map, that also hold the given cells. */
static pxh_status take_planes(pxh_context *context, const pxi_edge_map *map, int level,
                              pxh_rect cells, int32_t count, pxi_planes *planes)
{
    planes->last_live_strip = (map->width >> level) / PXI_TILE;
    planes->last_live_row = map->height >> level;
    planes->first_strip = (int32_t)pxi_min(2 * PXI_FIRST_LIVE_STRIP, cells.x >> 5);
    planes->first_row = (int32_t)pxi_min(2 * PXI_FIRST_LIVE_ROW, cells.y);
    const int64_t last_strip = pxi_max(planes->last_live_strip + 2, (cells.x + cells.width) >> 5);
    const int64_t last_row = pxi_max(planes->last_live_row + 3, cells.y + cells.height);
    planes->strips = (int32_t)last_strip + 1 - planes->first_strip;
    planes->rows = (int32_t)last_row + 1 - planes->first_row;
    PXI_TAKE(planes->words, device_scratch(context),
             (int64_t)count * planes->strips * planes->rows);
    return PXH_OK;
}

/* The tiles that meet `wanted` have their halos, unless the area ends first. */
static pxh_rect choose_rect(pxh_rect wanted, pxh_rect area, int32_t factor)
{
    const pxh_rect whole = {0, 0, area.width / factor, area.height / factor};
    wanted = pxi_rect_intersect(wanted, whole);
    const int64_t left = (wanted.x / PXI_TILE - 1) * PXI_TILE,
                  top = (wanted.y / PXI_TILE - 1) * PXI_TILE;
    const int64_t right = pxi_round_up(wanted.x + wanted.width, PXI_TILE) + PXI_EDGE_HALO;
    const int64_t bottom = pxi_round_up(wanted.y + wanted.height, PXI_TILE) + PXI_EDGE_HALO;
    return pxi_rect_intersect(pxi_rect(left, top, right - left, bottom - top), whole);
}

static pxh_status read_channel(pxh_context *context, const pxi_shape *shape,
                               const pxh_image *pixels, int channel, pxi_source *source)
{
    const int32_t factor = shape->outline.image_factor;
    *source = shape->outline.reading;
    source->image = *pixels;
    *source = pxi_one_channel(*source, channel);
    if (factor == 1)
        return PXH_OK;
    pxh_image cells;
    PXI_TRY(pxi_shrink(context, source, factor, &cells));
    *source = pxi_plain_source(cells);
    return PXH_OK;
}

pxh_status pxi_open_view(pxh_context *context, const pxi_shape *shape, const pxi_scope *scope,
                         pxh_rect wanted, pxi_shape_view *view)
{
    const int32_t factor = shape->outline.image_factor;
    const pxh_rect rect = choose_rect(wanted, scope->area, factor);
    const pxh_image crop =
        pxi_crop(&scope->part.pixels, pxi_rect(scope->area.x + rect.x * factor - scope->part.x,
                                               scope->area.y + rect.y * factor - scope->part.y,
                                               rect.width * factor, rect.height * factor));
    pxh_image pixels;
    PXI_TRY(PXI_BACKEND(context, device)->input(context, &crop, "the image", &pixels));
    pxi_edge_job *job = &view->edges;
    view->rect = rect;
    job->limits = shape->outline.limits;
    job->set = shape->model.planes;
    job->map =
        pxi_size_edge_map((int32_t)rect.width, (int32_t)rect.height, (int32_t)pixels.channels);
    for (int channel = 0; channel < pixels.channels; channel++)
        PXI_TRY(read_channel(context, shape, &pixels, channel, &job->channels[channel]));
    PXI_TAKE(job->map.words, device_scratch(context), pxi_edge_map_words(&job->map));
    PXI_TRY(take_planes(context, &job->map, 0, pxi_rect(0, 0, 0, job->map.rows), job->set.count,
                        &job->marks));
    return PXI_BACKEND(context, shape)->find_edges(context, job);
}

pxh_status pxi_prepare_scan(pxh_context *context, const pxi_shape_view *view, pxh_rect positions,
                            pxi_shape_scan *scan)
{
    const int64_t coarsest = 1 << (PXI_SHAPE_LEVELS - 1);
    positions.x -= view->rect.x;
    positions.y -= view->rect.y;
    scan->x = (int32_t)(positions.x & -coarsest);
    scan->y = (int32_t)(positions.y & -coarsest);
    scan->width = (int32_t)pxi_round_up(positions.x + positions.width - scan->x, PXI_PEAK_SIDE);
    scan->height = (int32_t)pxi_round_up(positions.y + positions.height - scan->y, PXI_PEAK_SIDE);

    pxi_plane_pyramid *pyramid = &scan->pyramid;
    pyramid->set = view->edges.set;
    pyramid->marks = view->edges.marks;
    for (int level = 0; level <= pyramid->top; level++) {
        const pxh_rect blocks = {scan->x >> level, scan->y >> level,
                                 PXI_TILE * pxi_blocks_along(scan->width, level, PXI_TILE),
                                 PXI_TILE * pxi_blocks_along(scan->height, level, PXI_TILE)};
        PXI_TRY(take_planes(context, &view->edges.map, level,
                            pxi_rect_grow(blocks, (scan->model.reach >> level) + 2),
                            pyramid->set.count * (level ? 2 : 1), &pyramid->levels[level]));
    }
    return PXI_BACKEND(context, shape)->spread(context, pyramid);
}
