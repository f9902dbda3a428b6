/* The checks and helpers that the array operations share. */
#include "primitives/primitives.h"

#include "core/image.h"

pxh_status pxi_check_operand(const pxh_context *context, const pxh_image *image, const char *name)
{
    PXI_REQUIRE(context);
    PXI_TRY(pxi_check_view(image, name));
    return pxi_check_reachable(context, image, name);
}

pxh_status pxi_check_real(const pxh_context *context, const pxh_image *image, const char *name)
{
    PXI_TRY(pxi_check_operand(context, image, name));
    if (image->type == PXH_COMPLEX64 || image->type == PXH_COMPLEX128)
        return PXI_FAIL(PXH_ERROR_TYPE, "%s is %s but must be real", name,
                        pxh_type_name(image->type));
    return PXH_OK;
}

pxh_status pxi_check_one_type(const pxh_image *a, const pxh_image *b)
{
    if (a->type != b->type)
        return PXI_FAIL(PXH_ERROR_VALUE, "a is %s but b is %s", pxh_type_name(a->type),
                        pxh_type_name(b->type));
    return PXH_OK;
}

pxh_status pxi_check_result(const pxh_context *context, const pxh_image *output, const char *name,
                            pxh_image shape, const pxh_image *input, const char *input_name)
{
    PXI_TRY(pxi_check_output(output, name, shape.width, shape.height, shape.channels, shape.type));
    PXI_TRY(pxi_check_reachable(context, output, name));
    return pxi_check_apart(output, name, input, input_name);
}

pxh_status pxi_fill_with_zeros(pxh_context *context, const pxh_image *image)
{
    static const double zero[2];
    pxh_image zeros =
        pxh_image_view(zero, image->width, image->height, image->channels, image->type);
    zeros.row_stride = zeros.pixel_stride = zeros.channel_stride = 0;
    return pxh_copy(context, &zeros, image);
}
