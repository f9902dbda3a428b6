/* Element types and views as the array operations see them, for C and CUDA alike. */
#pragma once

#include "core/common.h"

/* Expands X(type, C type) for each integer type but bool, or for each float type. */
#define PXI_EACH_INTEGER_TYPE(X)                                                                   \
    X(PXH_UINT8, uint8_t)                                                                          \
    X(PXH_INT8, int8_t)                                                                            \
    X(PXH_UINT16, uint16_t)                                                                        \
    X(PXH_INT16, int16_t)                                                                          \
    X(PXH_UINT32, uint32_t)                                                                        \
    X(PXH_INT32, int32_t)                                                                          \
    X(PXH_UINT64, uint64_t)                                                                        \
    X(PXH_INT64, int64_t)
#define PXI_EACH_FLOAT_TYPE(X)                                                                     \
    X(PXH_FLOAT32, float)                                                                          \
    X(PXH_FLOAT64, double)

PXI_INLINE bool pxi_type_is_signed(pxh_type type)
{
    return type == PXH_INT8 || type == PXH_INT16 || type == PXH_INT32 || type == PXH_INT64;
}

PXI_INLINE uint64_t pxi_bits_of(double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

PXI_INLINE double pxi_double_from(uint64_t bits)
{
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

PXI_INLINE int64_t pxi_magnitude(int64_t value)
{
    return value < 0 ? -value : value;
}

PXI_INLINE pxh_image pxi_transposed(const pxh_image *image)
{
    pxh_image turned = *image;
    turned.width = image->height;
    turned.height = image->width;
    turned.row_stride = image->pixel_stride;
    turned.pixel_stride = image->row_stride;
    return turned;
}

/* Whether a step down is shorter in memory than a step to the right. */
PXI_INLINE bool pxi_is_column_major(const pxh_image *image)
{
    return image->height > 1 && (image->width == 1 || pxi_magnitude(image->row_stride) <
                                                          pxi_magnitude(image->pixel_stride));
}

/* Whether rows are too short to share out among vector lanes, and columns are longer. */
PXI_INLINE bool pxi_is_narrow(const pxh_image *image, int64_t lanes)
{
    return image->width < lanes && image->height > image->width;
}

/* A running sum that keeps what rounding drops, so that its error does not grow with the count. */
typedef struct pxi_long_sum {
    double high, low;
} pxi_long_sum;

/* `addend` includes the previous `low`. */
PXI_INLINE pxi_long_sum pxi_long_sum_of(double high, double addend)
{
    const double sum = high + addend, taken = sum - high;
    const double dropped = (high - (sum - taken)) + (addend - taken);
    const pxi_long_sum result = {sum, dropped == dropped ? dropped : 0};
    return result;
}
