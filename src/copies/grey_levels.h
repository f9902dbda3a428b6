/* Verification measures every pixel type in the same units, for C and CUDA alike.
 *
 * A grey level is a value on the scale of a byte, from 0 for black to 255 for white. Luma is a
 * pixel's brightness in levels. It weighs the first and third of three channels alike, so it does
 * not matter which of them is red. */
#pragma once

#include "core/source.h"

/* level = (value - origin) * gain */
typedef struct pxi_grey_levels {
    double origin, gain;
} pxi_grey_levels;

PXI_INLINE float pxi_grey_level(pxi_grey_levels levels, double value)
{
    return (float)((value - levels.origin) * levels.gain);
}

/* Rounded and clipped. NaN gives 0. */
PXI_INLINE uint8_t pxi_level_byte(float level)
{
    const float low = level > 0 ? level : 0;
    return (uint8_t)(int32_t)((low < 255 ? low : 255) + 0.5F);
}

PXI_INLINE uint8_t pxi_byte_at(pxh_type type, const pxh_image *image, pxi_grey_levels levels,
                               const char *pixel, int64_t channel)
{
    const char *sample = pixel + channel * image->channel_stride;
    return type == PXH_UINT8 ? *(const uint8_t *)sample
                             : pxi_level_byte(pxi_grey_level(levels, pxi_element(type, sample)));
}

/* (a + 2b + c) / 4, rounded as two of the processor's byte averages round it. */
PXI_INLINE uint8_t pxi_binomial(uint8_t a, uint8_t b, uint8_t c)
{
    return (uint8_t)(((uint8_t)((a + c + 1) >> 1) + b + 1) >> 1);
}

/* Luma is the binomial mean of channel 0, channel `middle` and the last, whatever their number. */
PXI_INLINE int64_t pxi_middle_channel(int64_t channels)
{
    return channels / 2;
}

PXI_INLINE uint8_t pxi_luma_at(pxh_type type, const pxh_image *image, pxi_grey_levels levels,
                               int64_t x, int64_t y)
{
    const char *pixel = pxi_pixel_at(image, x, y);
    return pxi_binomial(
        pxi_byte_at(type, image, levels, pixel, 0),
        pxi_byte_at(type, image, levels, pixel, pxi_middle_channel(image->channels)),
        pxi_byte_at(type, image, levels, pixel, image->channels - 1));
}

/* The one colour of a glyph. */
typedef struct pxi_ink {
    pxi_grey_levels levels;
    uint8_t colour[PXH_MAX_CHANNELS];
} pxi_ink;

/* The root of a distance from the ink, from 0 to 255. The root evens out a ground of many colours,
 * and keeps ink and ground apart. */
PXI_INLINE uint8_t pxi_ink_root(float distance)
{
    return pxi_level_byte(sqrtf(255 * distance));
}

PXI_INLINE uint8_t pxi_ink_distance_at(pxh_type type, const pxh_image *image, const pxi_ink *ink,
                                       int64_t x, int64_t y)
{
    const char *pixel = pxi_pixel_at(image, x, y);
    int distance = 0;
    for (int64_t c = 0; c < image->channels; c++) {
        const int apart = pxi_byte_at(type, image, ink->levels, pixel, c) - ink->colour[c];
        distance = (int)pxi_max(distance, pxi_max(apart, -apart));
    }
    return pxi_ink_root((float)distance);
}
