/* Converts a tile of pixels to the type that they are summed in. */
#include "cpu/primitives/kernels/widen.h"

#include "core/image.h"
#include "primitives/elements.h"

/* Shorter rows are read down their columns. */
enum { SHORT_RUN = 8 };

/* `count` elements, `stride` bytes apart, go to every `step`th value. */
typedef struct run {
    int64_t count, stride, step;
} run;

PXI_INLINE void widen_one(pxh_type from_type, pxh_type type, const char *from, void *values,
                          int64_t index)
{
    switch (from_type) {
#define WIDEN(name, Element)                                                                       \
    case name: {                                                                                   \
        Element value;                                                                             \
        memcpy(&value, from, sizeof value);                                                        \
        if (type == PXH_FLOAT64)                                                                   \
            ((double *)values)[index] = (double)value;                                             \
        else if (type == PXH_INT64)                                                                \
            ((int64_t *)values)[index] = (int64_t)value;                                           \
        else                                                                                       \
            ((uint32_t *)values)[index] = (uint32_t)value;                                         \
        break;                                                                                     \
    }
        PXI_EACH_INTEGER_TYPE(WIDEN)
        PXI_EACH_FLOAT_TYPE(WIDEN)
#undef WIDEN
    default: break;
    }
}

PXI_INLINE void widen_element(pxh_type from_type, pxh_type type, const char *from, void *values,
                              int64_t index)
{
    const char truth = (char)(from_type == PXH_BOOL && *from != 0);
    if (from_type == PXH_BOOL)
        widen_one(PXH_UINT8, type, &truth, values, index);
    else
        widen_one(from_type, type, from, values, index);
}

PXI_INLINE void widen_as(pxh_type from_type, int64_t size, pxh_type type, run along,
                         const char *restrict from, void *restrict values)
{
    if (along.stride == size && along.step == 1) {
        for (int64_t i = 0; i < along.count; i++)
            widen_element(from_type, type, from + i * size, values, i);
        return;
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < along.count; i++)
        widen_element(from_type, type, from + i * along.stride, values, i * along.step);
}

PXI_INLINE void widen_from(pxh_type from_type, int64_t size, pxh_type type, run along,
                           const char *from, void *values)
{
    if (type == PXH_FLOAT64 || pxi_type_is_float(from_type))
        widen_as(from_type, size, PXH_FLOAT64, along, from, values);
    else if (type == PXH_INT64)
        widen_as(from_type, size, PXH_INT64, along, from, values);
    else
        widen_as(from_type, size, PXH_UINT32, along, from, values);
}

static void widen_run(pxh_type from_type, pxh_type type, run along, const char *from, void *values)
{
    switch (from_type) {
#define WIDEN(name, Element)                                                                       \
    case name: widen_from(name, sizeof(Element), type, along, from, values); break;
        PXI_EACH_INTEGER_TYPE(WIDEN)
        PXI_EACH_FLOAT_TYPE(WIDEN)
#undef WIDEN
    default: widen_from(PXH_BOOL, 1, type, along, from, values);
    }
}

static void widen(const pxh_image *tile, pxh_type type, void *values)
{
    const int64_t size = (int64_t)pxh_type_size(tile->type), row = tile->width * tile->channels;
    const int64_t value_size = type == PXH_UINT32 ? 4 : 8;
    run along = {tile->width, tile->pixel_stride, tile->channels};
    run across = {tile->height, tile->row_stride, row};
    int64_t channels = tile->channels;
    if (pxi_rows_are_contiguous(tile)) {
        along = (run){row, size, 1};
        channels = 1;
    }
    if (across.stride == along.count * along.stride) {
        along.count *= across.count;
        across.count = 1;
    }
    if (along.count < pxi_min(SHORT_RUN, across.count) ||
        (across.count >= 2 * SHORT_RUN &&
         pxi_magnitude(across.stride) < pxi_magnitude(along.stride))) {
        const run shorter = along;
        along = across;
        across = shorter;
    }
    for (int64_t i = 0; i < across.count; i++)
        for (int64_t c = 0; c < channels; c++)
            widen_run(tile->type, type, along,
                      (const char *)tile->data + i * across.stride + c * tile->channel_stride,
                      (char *)values + (i * across.step + c) * value_size);
}

const pxi_widen_kernels PXI_KERNEL_TABLE(widen) = {widen};
