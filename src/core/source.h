/* An image as the pose search and tracking read it: floats of a safe magnitude. For C and CUDA. */
#pragma once

#include "core/common.h"

/* A pixel reads as the sum over its channels of weight * (value * scale - pivot). */
typedef struct pxi_source {
    pxh_image image;
    float weights[PXH_MAX_CHANNELS];
    bool is_rescaled; /* else the scale is 1 and the pivots are 0 */
    double scale, pivot[PXH_MAX_CHANNELS];
} pxi_source;

/* A GPU's views are aligned; the CPU's need not be. */
PXI_INLINE double pxi_element(pxh_type type, const char *at)
{
#ifdef __CUDACC__
    return pxi_sample(at, 0, type);
#else
    union {
        uint16_t unsigned_short;
        int16_t signed_short;
        float single;
        double twice;
    } copy;
    switch (type) {
    case PXH_UINT8: return *(const uint8_t *)at;
    case PXH_UINT16: memcpy(&copy, at, 2); return copy.unsigned_short;
    case PXH_INT16: memcpy(&copy, at, 2); return copy.signed_short;
    case PXH_FLOAT32: memcpy(&copy, at, 4); return copy.single;
    default: memcpy(&copy, at, 8); return copy.twice;
    }
#endif
}

PXI_INLINE float pxi_read_typed(pxh_type type, const pxi_source *source, int64_t x, int64_t y)
{
    const char *pixel = pxi_pixel_at(&source->image, x, y);
    float sum = 0;
    for (int channel = 0; channel < PXH_MAX_CHANNELS; channel++) {
        if (channel == source->image.channels)
            break;
        const double value = pxi_element(type, pixel + channel * source->image.channel_stride);
        sum += source->weights[channel] *
               (pxi_type_is_float(type) && source->is_rescaled
                    ? (float)(value * source->scale - source->pivot[channel])
                    : (float)value);
    }
    return sum;
}

PXI_INLINE float pxi_read(const pxi_source *source, int64_t x, int64_t y)
{
    return PXI_FOR_PIXEL_TYPE(source->image.type, pxi_read_typed, source, x, y);
}

PXI_INLINE int64_t pxi_clamp(int64_t value, int64_t low, int64_t high)
{
    return pxi_min(pxi_max(value, low), high);
}

PXI_INLINE pxi_source pxi_one_channel(pxi_source source, int chosen)
{
    for (int channel = 0; channel < PXH_MAX_CHANNELS; channel++)
        source.weights[channel] = channel == chosen ? 1.0F : 0.0F;
    return source;
}

/* One channel of floats, read as they are. */
PXI_INLINE pxi_source pxi_plain_source(pxh_image image)
{
    const pxi_source source = {image, {1, 0, 0, 0}, false, 1, {0, 0, 0, 0}};
    return source;
}
