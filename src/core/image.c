/* Element types, and the checks, crops and copies of views. */
#include "core/image.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/error.h"

static const struct {
    const char *name;
    size_t size;
} types[] = {
    [PXH_UINT8] = {"uint8", 1},
    [PXH_UINT16] = {"uint16", 2},
    [PXH_INT16] = {"int16", 2},
    [PXH_FLOAT32] = {"float32", 4},
    [PXH_FLOAT64] = {"float64", 8},
    [PXH_BOOL] = {"bool", 1},
    [PXH_INT8] = {"int8", 1},
    [PXH_UINT32] = {"uint32", 4},
    [PXH_INT32] = {"int32", 4},
    [PXH_UINT64] = {"uint64", 8},
    [PXH_INT64] = {"int64", 8},
    [PXH_COMPLEX64] = {"complex64", 8},
    [PXH_COMPLEX128] = {"complex128", 16},
};

/* No address space is larger, and offsets this small cannot overflow when a few are added. */
#define MAX_EXTENT (INT64_C(1) << 56)

size_t pxh_type_size(pxh_type type)
{
    return (size_t)type < PXI_LENGTH(types) ? types[type].size : 0;
}

const char *pxh_type_name(pxh_type type)
{
    return (size_t)type < PXI_LENGTH(types) ? types[type].name : "unknown";
}

pxh_image pxh_image_view(const void *data, int64_t width, int64_t height, int64_t channels,
                         pxh_type type)
{
    /* Unsigned, so that an absurd shape wraps here and is refused when it is used. */
    const uint64_t size = pxh_type_size(type), pixel_size = size * (uint64_t)channels;
    return (pxh_image){.data = (void *)data,
                       .width = width,
                       .height = height,
                       .channels = channels,
                       .row_stride = (int64_t)(pixel_size * (uint64_t)width),
                       .pixel_stride = (int64_t)pixel_size,
                       .channel_stride = (int64_t)size,
                       .type = type,
                       .memory = PXH_MEMORY_HOST};
}

typedef struct axis {
    int64_t length, stride;
} axis;

enum { AXIS_COUNT = 3 };

static void list_axes(const pxh_image *image, axis axes[AXIS_COUNT])
{
    axes[0] = (axis){image->channels, image->channel_stride};
    axes[1] = (axis){image->width, image->pixel_stride};
    axes[2] = (axis){image->height, image->row_stride};
}

/* The byte offsets [low, high) that a view touches. False if they overflow. */
static bool measure_extent(const pxh_image *image, int64_t *low, int64_t *high)
{
    axis axes[AXIS_COUNT];
    list_axes(image, axes);
    *low = 0;
    *high = (int64_t)pxh_type_size(image->type);
    for (int i = 0; i < AXIS_COUNT; i++) {
        int64_t reach = 0;
        if (__builtin_mul_overflow(axes[i].length - 1, axes[i].stride, &reach) ||
            reach > MAX_EXTENT || reach < -MAX_EXTENT)
            return false;
        *(reach < 0 ? low : high) += reach;
    }
    return true;
}

pxh_status pxi_image_bytes(const pxh_image *image, size_t *bytes)
{
    axis axes[AXIS_COUNT];
    list_axes(image, axes);
    int64_t total = (int64_t)pxh_type_size(image->type);
    for (int i = 0; i < AXIS_COUNT; i++)
        if (__builtin_mul_overflow(total, axes[i].length, &total) || total < 0 ||
            total > MAX_EXTENT)
            return PXI_FAIL(PXH_ERROR_LIMIT,
                            "a size of %" PRId64 "x%" PRId64 "x%" PRId64 " overflows", image->width,
                            image->height, image->channels);
    *bytes = (size_t)total;
    return PXH_OK;
}

bool pxi_image_is_empty(const pxh_image *image)
{
    return image->width == 0 || image->height == 0 || image->channels == 0;
}

pxh_status pxi_check_view(const pxh_image *image, const char *name)
{
    if (!image)
        return PXI_FAIL(PXH_ERROR_VALUE, "%s is NULL", name);
    if (!pxh_type_size(image->type))
        return PXI_FAIL(PXH_ERROR_TYPE, "%s has an unknown type (%d)", name, (int)image->type);
    if (image->memory != PXH_MEMORY_HOST && image->memory != PXH_MEMORY_CUDA)
        return PXI_FAIL(PXH_ERROR_VALUE, "%s is in an unknown kind of memory", name);
    if (image->width < 0 || image->height < 0 || image->channels < 0)
        return PXI_FAIL(PXH_ERROR_VALUE, "%s has a negative size", name);
    if (pxi_image_is_empty(image))
        return PXH_OK;
    if (!image->data)
        return PXI_FAIL(PXH_ERROR_VALUE, "%s has NULL data", name);
    size_t bytes = 0;
    int64_t low = 0, high = 0;
    if (pxi_image_bytes(image, &bytes) != PXH_OK || !measure_extent(image, &low, &high))
        return PXI_FAIL(PXH_ERROR_LIMIT, "the size or strides of %s overflow", name);
    return PXH_OK;
}

pxh_status pxi_check_pixels(const pxh_image *image, const char *name)
{
    PXI_TRY(pxi_check_view(image, name));
    if (pxi_image_is_empty(image))
        return PXI_FAIL(PXH_ERROR_VALUE, "%s is empty", name);
    if (image->type > PXH_FLOAT64)
        return PXI_FAIL(PXH_ERROR_TYPE,
                        "%s is %s; matching takes uint8, uint16, int16, float32 or float64", name,
                        pxh_type_name(image->type));
    if (image->channels > PXH_MAX_CHANNELS)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "%s has %" PRId64 " channels; matching takes 1 to 4, as the last axis",
                        name, image->channels);
    if (image->width > PXH_MAX_IMAGE_SIDE || image->height > PXH_MAX_IMAGE_SIDE)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "%s is %" PRId64 "x%" PRId64 "; the limit is %" PRId64 " pixels a side",
                        name, image->width, image->height, PXH_MAX_IMAGE_SIDE);
    return PXH_OK;
}

/* True unless each axis steps over everything that the axes with shorter strides span. */
static bool overlaps_itself(const pxh_image *image)
{
    axis axes[AXIS_COUNT];
    list_axes(image, axes);
    for (int i = 0; i < AXIS_COUNT; i++) {
        int64_t span = (int64_t)pxh_type_size(image->type);
        if (axes[i].length < 2)
            continue;
        for (int j = 0; j < AXIS_COUNT; j++)
            if (j != i && axes[j].length > 1 && llabs(axes[j].stride) <= llabs(axes[i].stride))
                span += (axes[j].length - 1) * llabs(axes[j].stride);
        if (llabs(axes[i].stride) < span)
            return true;
    }
    return false;
}

pxh_status pxi_check_mask(const pxh_image *mask, const pxh_image *pixels, const char *name)
{
    PXI_TRY(pxi_check_view(mask, "the mask"));
    if (mask->type == PXH_COMPLEX64 || mask->type == PXH_COMPLEX128)
        return PXI_FAIL(PXH_ERROR_TYPE, "the mask is complex");
    if (mask->channels != 1)
        return PXI_FAIL(PXH_ERROR_VALUE, "the mask has %" PRId64 " channels but must have one",
                        mask->channels);
    if (mask->width != pixels->width || mask->height != pixels->height)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the mask is %" PRId64 "x%" PRId64 " but %s is %" PRId64 "x%" PRId64,
                        mask->width, mask->height, name, pixels->width, pixels->height);
    return PXH_OK;
}

pxh_status pxi_check_output(const pxh_image *output, const char *name, int64_t width,
                            int64_t height, int64_t channels, pxh_type type)
{
    PXI_TRY(pxi_check_view(output, name));
    if (output->type != type)
        return PXI_FAIL(PXH_ERROR_TYPE, "%s is %s but must be %s", name,
                        pxh_type_name(output->type), pxh_type_name(type));
    if (output->width != width || output->height != height || output->channels != channels)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "%s has %" PRId64 " rows, %" PRId64 " columns and %" PRId64
                        " channels but must have %" PRId64 ", %" PRId64 " and %" PRId64,
                        name, output->height, output->width, output->channels, height, width,
                        channels);
    if (!pxi_image_is_empty(output) && overlaps_itself(output))
        return PXI_FAIL(PXH_ERROR_VALUE, "the strides of %s make its elements overlap", name);
    return PXH_OK;
}

pxh_status pxi_check_apart(const pxh_image *output, const char *output_name, const pxh_image *input,
                           const char *input_name)
{
    if (output->memory != input->memory || pxi_image_is_empty(output) || pxi_image_is_empty(input))
        return PXH_OK;
    int64_t output_low = 0, output_high = 0, input_low = 0, input_high = 0;
    measure_extent(output, &output_low, &output_high);
    measure_extent(input, &input_low, &input_high);
    const int64_t apart = (int64_t)((uintptr_t)output->data - (uintptr_t)input->data);
    if (apart + output_low < input_high && input_low < apart + output_high)
        return PXI_FAIL(PXH_ERROR_VALUE, "%s overlaps %s in memory", output_name, input_name);
    return PXH_OK;
}

bool pxi_image_is_aligned(const pxh_image *image)
{
    axis axes[AXIS_COUNT];
    list_axes(image, axes);
    uintptr_t bits = (uintptr_t)image->data;
    for (int i = 0; i < AXIS_COUNT; i++)
        bits |= axes[i].length > 1 ? (uintptr_t)axes[i].stride : 0;
    return (bits & (pxh_type_size(image->type) - 1)) == 0;
}

bool pxi_rows_are_contiguous(const pxh_image *image)
{
    const int64_t size = (int64_t)pxh_type_size(image->type);
    return (image->channels == 1 || image->channel_stride == size) &&
           (image->width == 1 || image->pixel_stride == size * image->channels);
}

PXI_INLINE void copy_elements(size_t size, const char *from, int64_t from_stride, char *to,
                              int64_t to_stride, int64_t count)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, size);
}

static void copy_strided(size_t size, const char *from, int64_t from_stride, char *to,
                         int64_t to_stride, int64_t count)
{
    switch (size) {
    case 1: copy_elements(1, from, from_stride, to, to_stride, count); break;
    case 2: copy_elements(2, from, from_stride, to, to_stride, count); break;
    case 4: copy_elements(4, from, from_stride, to, to_stride, count); break;
    case 8: copy_elements(8, from, from_stride, to, to_stride, count); break;
    default: copy_elements(size, from, from_stride, to, to_stride, count);
    }
}

void pxi_copy_pixels(const pxh_image *from, const pxh_image *to)
{
    if (pxi_image_is_empty(from))
        return;
    const size_t size = pxh_type_size(from->type);
    if (pxi_rows_are_contiguous(from) && pxi_rows_are_contiguous(to)) {
        const int64_t row_size = (int64_t)size * from->width * from->channels;
        if (from->row_stride == row_size && to->row_stride == row_size)
            memcpy(to->data, from->data, (size_t)(row_size * from->height));
        else
            copy_strided((size_t)row_size, from->data, from->row_stride, to->data, to->row_stride,
                         from->height);
        return;
    }
    /* Narrow strips keep a transposed view's cache lines alive from one row to the next. */
    enum { STRIP = 256 };
    for (int64_t x = 0; x < from->width; x += STRIP)
        for (int64_t y = 0; y < from->height; y++)
            for (int64_t c = 0; c < from->channels; c++)
                copy_strided(size, pxi_pixel_at(from, x, y) + c * from->channel_stride,
                             from->pixel_stride, pxi_pixel_at(to, x, y) + c * to->channel_stride,
                             to->pixel_stride, pxi_min(STRIP, from->width - x));
}
