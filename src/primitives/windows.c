/* pxh_window_features. */
#include "primitives/windows.h"

#include <inttypes.h>

#include "core/image.h"
#include "primitives/primitives.h"

static bool sums_are_exact(pxh_type type, double width, double height)
{
    if (pxi_type_is_float(type))
        return false;
    const double range = ldexp(1, 8 * (int)pxh_type_size(type));
    return range * fmax(range, 2 * fmax(width, height)) * width * height <= 0x1p52;
}

pxi_window pxi_window_of(pxh_type type, int64_t width, int64_t height)
{
    const double count = (double)width * (double)height;
    return (pxi_window){.width = width,
                        .height = height,
                        .is_exact = sums_are_exact(type, (double)width, (double)height),
                        .per_pixel = 1 / count,
                        .x_unit = 1 / (count * (double)width),
                        .y_unit = 1 / (count * (double)height)};
}

pxi_window pxi_transposed_window(const pxi_window *window)
{
    return (pxi_window){.width = window->height,
                        .height = window->width,
                        .origin_x = window->origin_y,
                        .origin_y = window->origin_x,
                        .is_exact = window->is_exact,
                        .is_transposed = !window->is_transposed,
                        .per_pixel = window->per_pixel,
                        .x_unit = window->y_unit,
                        .y_unit = window->x_unit};
}

static pxh_status check_window(const pxh_image *image, int64_t width, int64_t height)
{
    if (width < 1 || height < 1)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the window has %" PRId64 " rows and %" PRId64
                        " columns but needs at least one of each",
                        height, width);
    if ((width > image->width && image->width > 0) || (height > image->height && image->height > 0))
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the window (%" PRId64 " rows, %" PRId64
                        " columns) is larger than the image (%" PRId64 " rows, %" PRId64
                        " columns)",
                        height, width, image->height, image->width);
    return PXH_OK;
}

pxh_status pxh_window_features(pxh_context *context, const pxh_image *image, int64_t window_width,
                               int64_t window_height, const pxh_image *features)
{
    enum { NARROW = 16 };
    PXI_TRY(pxi_check_real(context, image, "the image"));
    PXI_TRY(check_window(image, window_width, window_height));
    const pxh_image shape = {.width = pxi_max(0, image->width - window_width + 1),
                             .height = pxi_max(0, image->height - window_height + 1),
                             .channels = (int64_t)(PXI_FEATURE_COUNT * (uint64_t)image->channels),
                             .type = PXH_FLOAT64};
    PXI_TRY(pxi_check_result(context, features, "the output", shape, image, "the image"));
    if (pxi_image_is_empty(image))
        return PXH_OK;

    pxi_window window = pxi_window_of(image->type, window_width, window_height);
    pxh_image from = *image, to = *features;
    if (pxi_is_narrow(image, NARROW)) {
        window = pxi_transposed_window(&window);
        from = pxi_transposed(image);
        to = pxi_transposed(features);
    }
    PXI_TRY(pxi_begin_call(context));
    return pxi_end_call(
        context, PXI_BACKEND(context, primitives)->windows(context, &from, &window, NULL, &to));
}
