/* A frame as tracking and registration read it, for C and CUDA alike.
 *
 * A sample is missing if it lies outside the frame, if the mask leaves it out, or if it is NaN,
 * infinite or vast. Every missing sample reads as NaN, which then spreads through the filters. */
#pragma once

#include "core/simd/lanes.h"
#include "core/source.h"

/* Sources are scaled to a spread of at most 2^20, so anything greater than this is a no-data value.
 * Its square would overflow the sums. */
#define PXI_GREATEST_SAMPLE 0x1p40F

enum { PXI_MAX_COLOURS = 3 };

typedef struct pxi_frame {
    pxi_source source; /* without alpha */
    pxh_image mask;    /* its data is NULL if every pixel counts */
} pxi_frame;

/* A frame of one plane of floats. */
PXI_INLINE pxi_frame pxi_plain_frame(pxh_image plane)
{
    pxi_frame frame = {pxi_plain_source(plane), plane};
    frame.mask.data = NULL;
    return frame;
}

PXI_INLINE bool pxi_mask_keeps(const pxh_image *mask, int64_t x, int64_t y)
{
    if (!mask->data)
        return true;
    const char *element = pxi_pixel_at(mask, x, y);
    switch (mask->type) {
    case PXH_UINT8:
    case PXH_INT8:
    case PXH_BOOL: return *element != 0;
    case PXH_UINT16:
    case PXH_INT16: return (element[0] | element[1]) != 0;
    case PXH_FLOAT32:
    case PXH_FLOAT64: return pxi_element(mask->type, element) != 0;
    default: break;
    }
    const int size = mask->type == PXH_UINT32 || mask->type == PXH_INT32 ? 4 : 8;
    int bits = 0;
    for (int i = 0; i < size; i++)
        bits |= element[i];
    return bits != 0;
}

PXI_INLINE pxi_reals pxi_drop_vast(pxi_reals samples)
{
    return pxi_choose(pxi_magnitude(samples) < PXI_GREATEST_SAMPLE, samples, pxi_spread(NAN));
}

/* Zero in place of each missing value. */
PXI_INLINE pxi_reals pxi_zero_missing(pxi_reals values)
{
    return pxi_choose(values == values, values, pxi_spread(0));
}

/* One for each value that is there, and zero for each missing one. */
PXI_INLINE pxi_reals pxi_count_present(pxi_reals values)
{
    return pxi_choose(values == values, pxi_spread(1), pxi_spread(0));
}

/* Whether it is plain, without reading them, that none of a rectangle's samples is missing. */
PXI_INLINE bool pxi_has_no_gaps(const pxi_frame *frame, pxh_rect rect)
{
    const pxh_image *image = &frame->source.image;
    return !pxi_type_is_float(image->type) && !frame->mask.data && rect.x >= 0 && rect.y >= 0 &&
           rect.x + rect.width <= image->width && rect.y + rect.height <= image->height;
}

/* One colour of one pixel. */
PXI_INLINE float pxi_frame_sample(const pxi_frame *frame, int colour, int64_t x, int64_t y)
{
    const pxi_source *source = &frame->source;
    const pxh_image *image = &source->image;
    if (!pxi_rect_contains(pxi_rect(0, 0, image->width, image->height), x, y) ||
        !pxi_mask_keeps(&frame->mask, x, y))
        return NAN;
    const double value =
        pxi_element(image->type, pxi_pixel_at(image, x, y) + colour * image->channel_stride);
    const float sample =
        (float)(source->is_rescaled ? value * source->scale - source->pivot[colour] : value);
    return fabsf(sample) < PXI_GREATEST_SAMPLE ? sample : NAN;
}

/* A sample from within a square, or 0 if none is found. Sums are taken less this pivot, so that
 * they keep their precision, and a flat square sums to 0. */
PXI_INLINE float pxi_square_pivot(const pxi_frame *frame, int colour, int64_t left, int64_t top,
                                  int64_t side)
{
    float sample = NAN;
    for (int place = 4; place < 13 && sample != sample; place++) /* the middle of 3 x 3 first */
        sample = pxi_frame_sample(frame, colour, left + place % 3 * (side - 1) / 2,
                                  top + place / 3 % 3 * (side - 1) / 2);
    return sample == sample ? sample : 0;
}

/* The pivot of a square in the middle of a rectangle. */
PXI_INLINE float pxi_tile_pivot(const pxi_frame *frame, int colour, pxh_rect rect, int64_t side)
{
    return pxi_square_pivot(frame, colour, rect.x + (rect.width - side) / 2,
                            rect.y + (rect.height - side) / 2, side);
}

/* The source whose samples are the sums of the frame's colours. */
PXI_INLINE pxi_source pxi_all_channels(pxi_source source)
{
    for (int channel = 0; channel < PXH_MAX_CHANNELS; channel++)
        source.weights[channel] = 1;
    return source;
}

/* ---- Coarse levels ---- */

/* A shrunken frame has so many missing cells all round it, for the band-pass filter to read. */
enum { PXI_BAND_REACH = 3 };

/* The mean of a cell of `factor` x `factor` pixels. It is missing unless most of them are there. */
PXI_INLINE float pxi_cell_mean(float sum, float count, int64_t factor)
{
    return 2 * count > (float)(factor * factor) ? sum / count : NAN;
}

/* The binomial mean of 3 x 3 cells less the plain mean of 7 x 7. The first lessens the aliasing of
 * the cells, and the second removes the lighting, which seldom moves with the scene. */
PXI_INLINE pxi_reals pxi_band_pass(const float *cell, int64_t pitch)
{
    const pxi_reals middle = pxi_load(cell);
    pxi_reals near = pxi_spread(0), near_count = near, wide = near, wide_count = near;
    for (int y = -PXI_BAND_REACH; y <= PXI_BAND_REACH; y++) {
        pxi_reals sum = pxi_spread(0), count = sum;
        PXI_UNROLL
        for (int x = -PXI_BAND_REACH; x <= PXI_BAND_REACH; x++) {
            const pxi_reals value = pxi_load(cell + y * pitch + x) - middle;
            sum += pxi_zero_missing(value);
            count += pxi_count_present(value);
            if (x * x <= 1 && y * y <= 1) {
                const float weight = (float)((2 - x * x) * (2 - y * y));
                near += weight * pxi_zero_missing(value);
                near_count += weight * pxi_count_present(value);
            }
        }
        wide += sum;
        wide_count += count;
    }
    return near / near_count - wide / wide_count;
}
