/* Checking a pair of frames, bringing them to the device, and shrinking them. */
#include "motion/frames.h"

#include <inttypes.h>

#include "core/image.h"
#include "core/rescale.h"

static int64_t colour_channels(const pxh_image *frame)
{
    return pxi_min(frame->channels, PXI_MAX_COLOURS);
}

pxh_status pxi_check_frames(const pxh_context *context, const pxh_image *before,
                            const pxh_image *after, const pxh_image *mask)
{
    PXI_TRY(pxi_check_pixels(before, "the first frame"));
    PXI_TRY(pxi_check_pixels(after, "the second frame"));
    PXI_TRY(pxi_check_reachable(context, before, "the first frame"));
    PXI_TRY(pxi_check_reachable(context, after, "the second frame"));
    if (before->type != after->type)
        return PXI_FAIL(PXH_ERROR_VALUE, "the first frame is %s but the second is %s",
                        pxh_type_name(before->type), pxh_type_name(after->type));
    if (colour_channels(before) != colour_channels(after))
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the channels differ: the first frame has %" PRId64
                        " but the second has %" PRId64,
                        before->channels, after->channels);
    if (!mask)
        return PXH_OK;
    PXI_TRY(pxi_check_mask(mask, before, "the first frame"));
    return pxi_check_reachable(context, mask, "the mask");
}

static pxh_status open_frame(pxh_context *context, const pxh_image *image, const char *name,
                             pxi_frame *frame)
{
    const pxh_image colours = pxi_channels(image, 0, colour_channels(image));
    *frame = pxi_plain_frame(colours);
    PXI_TRY(pxi_rescale_source(context, NULL, 1, &frame->source));
    return PXI_BACKEND(context, device)->input(context, &colours, name, &frame->source.image);
}

pxh_status pxi_open_frames(pxh_context *context, const pxh_image *before, const pxh_image *after,
                           const pxh_image *mask, pxi_pair *pair)
{
    PXI_TRY(open_frame(context, before, "before", &pair->before));
    PXI_TRY(open_frame(context, after, "after", &pair->after));
    if (!mask)
        return PXH_OK;
    PXI_TRY(PXI_BACKEND(context, device)->input(context, mask, "mask", &pair->before.mask));
    if (after->width == mask->width && after->height == mask->height)
        pair->after.mask = pair->before.mask;
    return PXH_OK;
}

static pxh_status take_plane(pxh_context *context, int64_t width, int64_t height, pxh_image *plane)
{
    const pxi_device_backend *device = PXI_BACKEND(context, device);
    const int64_t pitch = pxi_round_up(width, PXI_PLANE_PADDING) + PXI_PLANE_PADDING;
    float *samples = NULL;
    PXI_TAKE(samples, device->scratch(context), pitch * height);
    *plane = pxh_image_view(samples, pitch, height, 1, PXH_FLOAT32);
    plane->width = width;
    plane->memory = device->memory;
    return PXH_OK;
}

pxh_status pxi_shrink_frame(pxh_context *context, const pxi_frame *frame, int32_t factor,
                            pxi_coarse_frame *coarse)
{
    const pxh_rect inside = {PXI_BAND_REACH, PXI_BAND_REACH, frame->source.image.width / factor,
                             frame->source.image.height / factor};
    const pxh_rect bordered = pxi_rect_grow(inside, PXI_BAND_REACH);
    pxh_image cells, band;
    PXI_TRY(take_plane(context, bordered.width, bordered.height, &cells));
    PXI_TRY(take_plane(context, inside.width, inside.height, &band));
    PXI_TRY(PXI_BACKEND(context, motion)->shrink(context, frame, factor, &cells));
    PXI_TRY(PXI_BACKEND(context, motion)->band_pass(context, &cells, &band));
    coarse->means = pxi_plain_frame(pxi_crop(&cells, inside));
    coarse->band = pxi_plain_frame(band);
    return PXH_OK;
}
