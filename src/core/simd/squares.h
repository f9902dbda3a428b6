/* Gathering 2 x 2 floats for each lane, quicker than the processor's own gathers do. */
#pragma once

#include "core/simd/simd.h"

PXI_INLINE double load_pair(const float *from)
{
    double both = 0;
    memcpy(&both, from, sizeof both);
    return both;
}

/* The squares at index[0], index[4], index[8]..., each in its own four lanes. */
PXI_INLINE vf32 load_squares(const float *top, const float *bottom, const uint32_t *index)
{
#define SQUARE_HALF(lane, unused) load_pair(((lane) % 2 ? bottom : top) + index[(lane) / 2 * 4])
    return (vf32)(vf64){EACH_F64_LANE(SQUARE_HALF, 0)};
}

/* The top left, top right, bottom left and bottom right of the square at each index. Indices are
 * quickest read from memory. */
PXI_INLINE void vf32_fetch_squares(const float *from, int64_t stride, const vi32 *index,
                                   vf32 corners[4])
{
#define INTERLEAVED(lane, start)                                                                   \
    ((lane) / 4 * 4 + (start) + (lane) % 4 / 2 + (lane) % 2 * F32_LANES)
#define PAIRED(lane, start) ((lane) / 4 * 4 + (start) + (lane) % 2 + (lane) % 4 / 2 * F32_LANES)
    vf32 tops[2], bottoms[2];
    for (int i = 0; i < 2; i++) {
        const vf32 even = load_squares(from, from + stride, (const uint32_t *)index + 2 * i);
        const vf32 odd = load_squares(from, from + stride, (const uint32_t *)index + 2 * i + 1);
        tops[i] = SHUFFLE(vi32, even, odd, EACH_F32_LANE(INTERLEAVED, 0));
        bottoms[i] = SHUFFLE(vi32, even, odd, EACH_F32_LANE(INTERLEAVED, 2));
    }
    corners[0] = SHUFFLE(vi32, tops[0], tops[1], EACH_F32_LANE(PAIRED, 0));
    corners[1] = SHUFFLE(vi32, tops[0], tops[1], EACH_F32_LANE(PAIRED, 2));
    corners[2] = SHUFFLE(vi32, bottoms[0], bottoms[1], EACH_F32_LANE(PAIRED, 0));
    corners[3] = SHUFFLE(vi32, bottoms[0], bottoms[1], EACH_F32_LANE(PAIRED, 2));
}
