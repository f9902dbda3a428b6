/* Reading a pxi_source a vector at a time. A sample has the same bits by every path. */
#pragma once

#include "core/simd/lanes.h"
#include "core/source.h"

#define ALTERNATE(lane, start) (2 * (lane) + (start))

typedef enum source_layout {
    LAYOUT_ANY,
    LAYOUT_BYTES,
    LAYOUT_FLOATS,
    LAYOUT_SHORTS,
    LAYOUT_THREE_BYTES, /* a pixel's channels lie within that many */
    LAYOUT_FOUR_BYTES,
} source_layout;

PXI_INLINE vi32 lanes_below(int64_t count)
{
    return (vi32){EACH_F32_LANE(LANE_NUMBER, 0)} < (int32_t)count;
}

/* The next vectors of a workspace of which `bytes` are taken; NULL while it is only being sized. */
PXI_INLINE void *take_vectors(char *memory, size_t *bytes, int64_t count)
{
    const size_t start = *bytes;
    *bytes += (size_t)count * VECTOR_BYTES;
    return memory ? memory + start : NULL;
}

/* Lane i of the result is the sum of vector i, as integers or as floats. `sums` is spoiled. */
PXI_INLINE vi32 sum_each(bool are_integers, vi32 sums[F32_LANES])
{
    PXI_UNROLL
    for (int count = F32_LANES / 2; count > 0; count /= 2) {
        PXI_UNROLL
        for (int i = 0; i < count; i++) {
            const vi32 even =
                SHUFFLE(vi32, sums[2 * i], sums[2 * i + 1], EACH_F32_LANE(ALTERNATE, 0));
            const vi32 odd =
                SHUFFLE(vi32, sums[2 * i], sums[2 * i + 1], EACH_F32_LANE(ALTERNATE, 1));
            sums[i] = are_integers ? even + odd : (vi32)((vf32)even + (vf32)odd);
        }
    }
    return sums[0];
}

PXI_INLINE source_layout layout_of(const pxi_source *source)
{
    const pxh_image *image = &source->image;
    const int64_t stride = image->pixel_stride;
    if (image->channels == 1 && image->type == PXH_UINT8 && stride == 1)
        return LAYOUT_BYTES;
    if (image->channels == 1 && image->type == PXH_UINT16 && stride == 2)
        return LAYOUT_SHORTS;
    if (image->channels == 1 && image->type == PXH_FLOAT32 && stride == 4 && !source->is_rescaled)
        return LAYOUT_FLOATS;
    if (image->channels == 3 && image->type == PXH_UINT8 && image->channel_stride == 1)
        return stride == 3 ? LAYOUT_THREE_BYTES : stride == 4 ? LAYOUT_FOUR_BYTES : LAYOUT_ANY;
    return LAYOUT_ANY;
}

/* Pixels from its first that a layout's vector load touches. */
PXI_INLINE int64_t layout_reach(source_layout layout)
{
    return layout == LAYOUT_THREE_BYTES  ? VECTOR_BYTES / 3 + 1
           : layout == LAYOUT_FOUR_BYTES ? F32_LANES + 1
                                         : F32_LANES;
}

PXI_INLINE vf32 mix_three_bytes(const pxi_source *source, vi32 pixels)
{
    return source->weights[0] * __builtin_convertvector(pixels & 255, vf32) +
           source->weights[1] * __builtin_convertvector(pixels >> 8 & 255, vf32) +
           source->weights[2] * __builtin_convertvector(pixels >> 16 & 255, vf32);
}

PXI_INLINE vi32 spread_triples(vu32 words)
{
#define TRIPLE_WORD(lane, next) (3 * (lane) / 4 + (next))
#define TRIPLE_SHIFT(lane, unused) (8 * (3 * (lane) % 4))
    const vu32 shifts = {EACH_F32_LANE(TRIPLE_SHIFT, 0)};
    const vu32 low = SHUFFLE(vi32, words, words, EACH_F32_LANE(TRIPLE_WORD, 0));
    const vu32 high = SHUFFLE(vi32, words, words, EACH_F32_LANE(TRIPLE_WORD, 1));
    return (vi32)(low >> shifts | high << 1 << (31 - shifts));
}

PXI_INLINE void read_each(pxh_type type, const pxi_source *source, int64_t x, int64_t y,
                          float *samples)
{
    for (int64_t i = pxi_max(-x, 0); i < pxi_min(source->image.width - x, F32_LANES); i++)
        samples[i] = pxi_read_typed(type, source, x + i, y);
}

/* Any layout. Lanes beyond either end of the row are `outside`. */
static __attribute__((noinline)) vf32 read_slowly(const pxi_source *source, int64_t x, int64_t y,
                                                  float outside)
{
    float samples[F32_LANES];
    vf32_store(samples, vf32_splat(outside));
    PXI_FOR_PIXEL_TYPE(source->image.type, read_each, source, x, y, samples);
    return vf32_load(samples);
}

/* The samples from (x, y) rightwards; 0 past the end of the row. */
PXI_INLINE vf32 read_samples(source_layout layout, const pxi_source *source, int64_t x, int64_t y)
{
    if (layout == LAYOUT_ANY || x + layout_reach(layout) > source->image.width)
        return read_slowly(source, x, y, 0);
    const char *from = pxi_pixel_at(&source->image, x, y);
    switch (layout) {
    case LAYOUT_BYTES:
        return source->weights[0] * __builtin_convertvector(vi32_from_u8(from), vf32);
    case LAYOUT_SHORTS:
        return source->weights[0] * __builtin_convertvector(vi32_from_u16(from), vf32);
    case LAYOUT_FLOATS: return source->weights[0] * vf32_load(from);
    case LAYOUT_THREE_BYTES: return mix_three_bytes(source, spread_triples(vu32_load(from)));
    default: return mix_three_bytes(source, vi32_load(from));
    }
}
