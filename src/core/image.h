/* Checking and reshaping image views. */
#pragma once

#include "core/common.h"

/* Checks that the view is well formed and that its extent fits in memory; it may be empty.
 * `name` is what messages call it. */
pxh_status pxi_check_view(const pxh_image *image, const char *name);

/* Also requires a view that matching takes: not empty, a pixel type, and within the limits. */
pxh_status pxi_check_pixels(const pxh_image *image, const char *name);

/* Requires one real channel, of the size of the pixels. `name` is what messages call those. */
pxh_status pxi_check_mask(const pxh_image *mask, const pxh_image *pixels, const char *name);

/* Requires an output's shape and type, and that no two of its elements share memory. */
pxh_status pxi_check_output(const pxh_image *output, const char *name, int64_t width,
                            int64_t height, int64_t channels, pxh_type type);

/* Refuses an output that may share memory with an input. */
pxh_status pxi_check_apart(const pxh_image *output, const char *output_name, const pxh_image *input,
                           const char *input_name);

/* Bytes that the shape takes with no padding; refused if that overflows. */
pxh_status pxi_image_bytes(const pxh_image *image, size_t *bytes);

bool pxi_image_is_empty(const pxh_image *image);

/* Whether every element's address is a multiple of its size. */
bool pxi_image_is_aligned(const pxh_image *image);

/* Whether each row is an unbroken run of interleaved channels. */
bool pxi_rows_are_contiguous(const pxh_image *image);

PXI_INLINE pxh_image pxi_crop(const pxh_image *image, pxh_rect rect)
{
    pxh_image crop = *image;
    crop.data = pxi_pixel_at(image, rect.x, rect.y);
    crop.width = rect.width;
    crop.height = rect.height;
    return crop;
}

PXI_INLINE pxh_image pxi_channels(const pxh_image *image, int64_t first, int64_t count)
{
    pxh_image chosen = *image;
    chosen.data = (char *)image->data + first * image->channel_stride;
    chosen.channels = count;
    return chosen;
}

/* Copies between host views of one shape and type, on the calling thread. */
void pxi_copy_pixels(const pxh_image *from, const pxh_image *to);
