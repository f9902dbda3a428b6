/* Packed images, which the kernels read: see kernels/samples.h. */
#pragma once

#include "cpu/exact/kernels/samples.h"
#include "match/template.h"

bool pxi_is_packed(const pxh_image *image);

/* The image itself if it is packed, else a copy in the context's scratch. */
pxh_status pxi_pack_image(pxh_context *context, const pxh_image *image, pxh_image *packed);

/* The image's channels that make up one of the pattern's planes. */
pxi_plane_reader pxi_read_plane(const pxh_image *image, const pxi_scoring *scoring, int plane,
                                double scale, double pivot);

/* Bytes from the first of `count` pixels in a row to the end of the last one's channels. */
PXI_INLINE int64_t pxi_bytes_spanned(const pxh_image *image, int64_t count)
{
    return (count - 1) * image->pixel_stride + image->channels * image->channel_stride;
}
