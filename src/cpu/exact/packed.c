/* Copying an image into the layout that the kernels read, unless it has that layout. */
#include "cpu/exact/packed.h"

#include "core/backend.h"
#include "core/image.h"

bool pxi_is_packed(const pxh_image *image)
{
    const int64_t size = (int64_t)pxh_type_size(image->type);
    return pxi_image_is_aligned(image) && (image->channels == 1 || image->channel_stride == size) &&
           image->pixel_stride >= image->channels * size &&
           image->pixel_stride <= PXH_MAX_CHANNELS * size && image->pixel_stride % size == 0;
}

pxh_status pxi_pack_image(pxh_context *context, const pxh_image *image, pxh_image *packed)
{
    *packed = *image;
    if (image->channels == 1)
        packed->channel_stride = (int64_t)pxh_type_size(image->type);
    if (pxi_is_packed(packed))
        return PXH_OK;
    PXI_TRY(pxi_scratch_image(context, image->width, image->height, image->channels, image->type,
                              packed));
    return pxi_cpu_device.copy(context, image, packed);
}

pxi_plane_reader pxi_read_plane(const pxh_image *image, const pxi_scoring *scoring, int plane,
                                double scale, double pivot)
{
    return (pxi_plane_reader){scoring->is_glyph ? *image : pxi_channels(image, plane, 1), scale,
                              pivot};
}
