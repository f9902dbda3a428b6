#include "pose/pyramid.h"

#include "core/image.h"
#include "core/rescale.h"

pxh_status pxi_choose_source(pxh_context *context, const pxh_template *templ,
                             const pxh_image *pixels, pxi_source *source)
{
    const pxi_model *model = pxi_pose_model(templ);
    const pxi_scoring *shape = &templ->pattern.scoring;
    const pxi_scoring *colours = shape->is_glyph ? &templ->colours.scoring : shape;
    double middle[PXH_MAX_CHANNELS];
    *source = pxi_plain_source(*pixels);
    for (int channel = 0; channel < PXH_MAX_CHANNELS; channel++) {
        source->weights[channel] = model->grey[channel];
        middle[channel] = colours->pivot[channel] / colours->scale;
    }
    return pxi_rescale_source(context, middle, model->unit / shape->scale, source);
}

pxh_status pxi_open_pyramid(pxh_context *context, const pxi_source *source, int64_t x, int64_t y,
                            pxh_rect view, pxi_pose_pyramid *pyramid)
{
    const pxi_device_backend *device = PXI_BACKEND(context, device);
    const pxh_image pixels = pxi_crop(&source->image, view);
    pyramid->context = context;
    pyramid->host_mark = pxi_arena_mark(&context->scratch);
    pyramid->device_mark = pxi_arena_mark(device->scratch(context));
    pyramid->count = 1;
    pyramid->levels[0] = (pxi_cells){*source, 1, x + view.x, y + view.y};
    return device->input(context, &pixels, "the image", &pyramid->levels[0].source.image);
}

void pxi_close_pyramid(pxi_pose_pyramid *pyramid)
{
    pxi_arena_release(pyramid->device_mark);
    pxi_arena_release(pyramid->host_mark);
}

pxh_status pxi_pose_pyramid_level(pxi_pose_pyramid *pyramid, int64_t side, const pxi_cells **level)
{
    const pxi_cells *finer = pyramid->levels;
    for (const pxi_cells *other = finer; other < pyramid->levels + pyramid->count; other++)
        if (side % other->side == 0 && other->side > finer->side)
            finer = other;
    *level = finer;
    if (finer->side == side)
        return PXH_OK;

    const int64_t factor = side / finer->side;
    pxi_cells *made = &pyramid->levels[pyramid->count++];
    *made = (pxi_cells){pxi_plain_source(pxh_image_view(NULL, 0, 0, 1, PXH_FLOAT32)), side,
                        pxi_divide_up(finer->x, factor), pxi_divide_up(finer->y, factor)};
    *level = made;
    pxi_source from = finer->source;
    const int64_t left = made->x * factor - finer->x, top = made->y * factor - finer->y;
    const pxh_rect aligned = {left, top, from.image.width - left, from.image.height - top};
    if (aligned.width < factor || aligned.height < factor)
        return PXH_OK;
    from.image = pxi_crop(&from.image, aligned);
    return PXI_BACKEND(pyramid->context, pose)
        ->shrink(pyramid->context, &from, factor, &made->source.image);
}

pxi_fit pxi_fit_to(const pxi_cells *cells, const pxh_template *templ)
{
    const pxi_model *model = pxi_pose_model(templ);
    return (pxi_fit){
        .source = cells->source,
        .side = cells->side,
        .origin_x = (double)(cells->x * cells->side) + (double)(cells->side - 1) / 2,
        .origin_y = (double)(cells->y * cells->side) + (double)(cells->side - 1) / 2,
        .angle = model->angle,
        .log_scale = model->log_scale,
        .radius = model->radius,
        .anchor_u = model->anchor_u,
        .anchor_v = model->anchor_v,
        .is_glyph = templ->pattern.scoring.is_glyph,
    };
}
