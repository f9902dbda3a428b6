#include "shape/picture.h"

#include "core/image.h"

PXI_INLINE void fill_cells(pxh_type type, const pxi_source *source, int32_t factor,
                           const pxh_image *cells)
{
    const int64_t right = source->image.width - 1, bottom = source->image.height - 1;
    for (int64_t y = 0; y < cells->height; y++)
        for (int64_t x = 0; x < cells->width; x++) {
            const int64_t left = (x - PXI_PICTURE_MARGIN) * factor,
                          top = (y - PXI_PICTURE_MARGIN) * factor;
            float sum = 0;
            for (int64_t row = top; row < top + factor; row++)
                for (int64_t column = left; column < left + factor; column++)
                    sum += pxi_read_typed(type, source, pxi_clamp(column, 0, right),
                                          pxi_clamp(row, 0, bottom));
            pxi_floats(cells)[y * cells->width + x] = sum / (float)(factor * factor);
        }
}

static pxh_status shrink(pxh_context *context, pxi_source source, int32_t factor,
                         const pxi_shape_picture *made, pxh_image *cells)
{
    PXI_TRY(pxi_scratch_image(context, made->width, made->height, 1, PXH_FLOAT32, cells));
    PXI_FOR_PIXEL_TYPE(source.image.type, fill_cells, &source, factor, cells);
    return pxi_poll_interrupt(context);
}

pxh_range pxi_range_of_floats(const pxh_image *plane)
{
    pxh_range range = {INFINITY, -INFINITY};
    for (int64_t i = 0; i < plane->width * plane->height; i++) {
        const float value = pxi_floats(plane)[i];
        range.low = value < range.low && isfinite(value) ? value : range.low;
        range.high = value > range.high && isfinite(value) ? value : range.high;
    }
    return range;
}

static void normalise(pxh_image *plane)
{
    const pxh_range range = pxi_range_of_floats(plane);
    if (!(range.low < range.high && range.high > 0)) {
        plane->data = NULL;
        return;
    }
    for (int64_t i = 0; i < plane->width * plane->height; i++)
        pxi_floats(plane)[i] =
            pxi_floats(plane)[i] > 0 ? pxi_floats(plane)[i] / (float)range.high : 0;
}

/* Whatever lies under clear pixels is no part of the shape. */
static void lay_on_mean(const pxh_image *alpha, const pxh_image *colour)
{
    const int64_t area = alpha->width * alpha->height;
    double sum = 0, weight = 0;
    for (int64_t i = 0; i < area; i++)
        if (isfinite(pxi_floats(colour)[i])) {
            sum += pxi_floats(alpha)[i] * pxi_floats(colour)[i];
            weight += pxi_floats(alpha)[i];
        }
    const float mean = weight > 0 ? (float)(sum / weight) : 0;
    for (int64_t i = 0; i < area; i++)
        pxi_floats(colour)[i] = pxi_floats(alpha)[i] > 0
                                    ? mean + pxi_floats(alpha)[i] * (pxi_floats(colour)[i] - mean)
                                    : mean;
}

pxh_status pxi_make_shape_picture(pxh_context *context, const pxh_template *templ, bool has_mask,
                                  const pxi_source *reading, int32_t factor,
                                  pxi_shape_picture *made)
{
    *made = (pxi_shape_picture){
        .width = (int32_t)pxi_divide_up(templ->width, factor) + 2 * PXI_PICTURE_MARGIN,
        .height = (int32_t)pxi_divide_up(templ->height, factor) + 2 * PXI_PICTURE_MARGIN,
        .channels = (int32_t)templ->channels,
        .factor = factor,
        .end = {(double)templ->width / factor + PXI_PICTURE_MARGIN - 0.5,
                (double)templ->height / factor + PXI_PICTURE_MARGIN - 0.5}};
    if (templ->given.channels > templ->channels) {
        const pxh_image alpha = pxi_channels(&templ->given, templ->channels, 1);
        PXI_TRY(shrink(context, pxi_plain_source(alpha), factor, made, &made->alpha));
        normalise(&made->alpha);
    }
    if (templ->pattern.mask && (has_mask || !made->alpha.data)) {
        const pxh_image mask =
            pxh_image_view(templ->pattern.mask, templ->width, templ->height, 1, PXH_UINT8);
        PXI_TRY(shrink(context, pxi_plain_source(mask), factor, made, &made->mask));
        normalise(&made->mask);
    }
    for (int channel = 0; channel < made->channels; channel++) {
        PXI_TRY(shrink(context, pxi_one_channel(*reading, channel), factor, made,
                       &made->colours[channel]));
        if (made->alpha.data)
            lay_on_mean(&made->alpha, &made->colours[channel]);
    }
    return PXH_OK;
}
