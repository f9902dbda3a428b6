/* Images that the library allocates, and copies between devices. */
#include "core/backend.h"
#include "core/image.h"

pxh_status pxh_image_create(pxh_context *context, int64_t width, int64_t height, int64_t channels,
                            pxh_type type, pxh_image *image)
{
    PXI_REQUIRE(image);
    *image = (pxh_image){0};
    pxh_image made = pxh_image_view(image, width, height, channels, type);
    size_t bytes = 0;
    PXI_TRY(pxi_check_view(&made, "the image"));
    PXI_TRY(pxi_image_bytes(&made, &bytes));
    PXI_TRY(pxi_begin_call(context));
    made.memory = PXI_BACKEND(context, device)->memory;
    made.data = PXI_BACKEND(context, device)->allocate(context, bytes ? bytes : 1);
    if (made.data)
        *image = made;
    return pxi_end_call(context, made.data ? PXH_OK : PXH_ERROR_MEMORY);
}

void pxh_image_destroy(pxh_context *context, pxh_image *image)
{
    if (!image || !image->data || pxi_begin_call(context) != PXH_OK)
        return;
    PXI_BACKEND(context, device)->release(context, image->data);
    *image = (pxh_image){0};
    pxi_end_call(context, PXH_OK);
}

pxh_status pxh_copy(pxh_context *context, const pxh_image *from, const pxh_image *to)
{
    PXI_REQUIRE(context);
    PXI_TRY(pxi_check_view(from, "the source"));
    PXI_TRY(pxi_check_output(to, "the destination", from->width, from->height, from->channels,
                             from->type));
    PXI_TRY(pxi_check_apart(to, "the destination", from, "the source"));
    PXI_TRY(pxi_check_reachable(context, from, "the source"));
    PXI_TRY(pxi_check_reachable(context, to, "the destination"));
    if (pxi_image_is_empty(from))
        return PXH_OK;
    PXI_TRY(pxi_begin_call(context));
    const bool on_host = from->memory == PXH_MEMORY_HOST && to->memory == PXH_MEMORY_HOST;
    const pxi_device_backend *device = on_host ? &pxi_cpu_device : PXI_BACKEND(context, device);
    return pxi_end_call(context, device->copy(context, from, to));
}
