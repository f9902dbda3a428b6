#include "pose/pyramid.h"

#include "core/image.h"
#include "core/rescale.h"
#include "pose/model/colour_tests.h"
#include "pose/shrink.h"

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
    for (int size = 0; size < PXI_CELL_SIZES; size++)
        pyramid->cells[size].side = 0;
    memset(pyramid->tints, 0, sizeof pyramid->tints);
    pyramid->pixels = (pxi_cells){*source, 1, x + view.x, y + view.y};
    return device->input(context, &pixels, "the image", &pyramid->pixels.source.image);
}

void pxi_close_pyramid(pxi_pose_pyramid *pyramid)
{
    pxi_arena_release(pyramid->device_mark);
    pxi_arena_release(pyramid->host_mark);
}

pxh_status pxi_shrink(pxh_context *context, const pxi_source *from, double factor, pxh_image *cells)
{
    return PXI_BACKEND(context, pose)->shrink(context, from, factor, cells);
}

/* Makes them from the coarsest cells that they are a whole number of. */
static pxh_status make_size(pxi_pose_pyramid *pyramid, int size)
{
    const double side = pxi_cell_side(size);
    const pxi_cells *finer = &pyramid->pixels;
    for (const pxi_cells *other = pyramid->cells; other < pyramid->cells + size; other++)
        if (other->side > 0 && (other->side == 1 || fmod(side, other->side) == 0))
            finer = other;

    /* With a factor of 1.5, it takes two cells for the grids to meet again. */
    const double factor = side / finer->side;
    const int64_t group = factor == floor(factor) ? 1 : 2, span = llround((double)group * factor);
    const int64_t x = pxi_divide_up(finer->x, span), y = pxi_divide_up(finer->y, span);
    pxi_cells *made = &pyramid->cells[size];
    *made = (pxi_cells){pxi_plain_source(pxh_image_view(NULL, 0, 0, 1, PXH_FLOAT32)), side,
                        x * group, y * group};
    pxi_source from = finer->source;
    const int64_t left = x * span - finer->x, top = y * span - finer->y;
    const pxh_rect aligned = {left, top, from.image.width - left, from.image.height - top};
    if ((double)aligned.width < factor || (double)aligned.height < factor)
        return PXH_OK;
    from.image = pxi_crop(&from.image, aligned);
    return pxi_shrink(pyramid->context, &from, factor, &made->source.image);
}

pxh_status pxi_make_cells(pxi_pose_pyramid *pyramid, uint64_t sizes)
{
    for (int size = 0; size < PXI_CELL_SIZES; size++)
        if (sizes >> size & 1)
            PXI_TRY(make_size(pyramid, size));
    return PXH_OK;
}

pxh_status pxi_make_tints(pxi_pose_pyramid *pyramid, uint64_t sizes)
{
    for (int tint = 0; tint < PXI_TINTS && sizes; tint++) {
        pxi_pose_pyramid tinted = {.context = pyramid->context, .pixels = pyramid->pixels};
        memcpy(tinted.pixels.source.weights, pxi_tint_weights[tint], sizeof *pxi_tint_weights);
        PXI_TRY(pxi_make_cells(&tinted, sizes));
        for (int size = 0; size < PXI_CELL_SIZES; size++)
            pyramid->tints[size][tint] = tinted.cells[size].source.image.data;
    }
    return PXH_OK;
}

pxi_fit pxi_fit_to(const pxi_cells *cells, const pxh_template *templ)
{
    const pxi_model *model = pxi_pose_model(templ);
    return (pxi_fit){
        .source = cells->source,
        .side = cells->side,
        .origin_x = ((double)cells->x + 0.5) * cells->side - 0.5,
        .origin_y = ((double)cells->y + 0.5) * cells->side - 0.5,
        .bounds = model->bounds,
        .held = model->held,
        .radius = model->radius,
        .anchor_u = model->anchor_u,
        .anchor_v = model->anchor_v,
        .is_glyph = templ->pattern.scoring.is_glyph,
    };
}
