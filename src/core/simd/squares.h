/* Gathering four floats for each lane, quicker than the processor's own gathers do. */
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

/* Exchanges the number of each of four vectors with the number of a lane among each four. */
PXI_INLINE void vf32_transpose_fours(const vf32 rows[4], vf32 columns[4])
{
#define INTERLEAVED(lane, start)                                                                   \
    ((lane) / 4 * 4 + (start) + (lane) % 4 / 2 + (lane) % 2 * F32_LANES)
#define PAIRED(lane, start) ((lane) / 4 * 4 + (start) + (lane) % 2 + (lane) % 4 / 2 * F32_LANES)
    vf32 lows[2], highs[2];
    for (int64_t i = 0; i < 2; i++) {
        lows[i] = SHUFFLE(vi32, rows[2 * i], rows[2 * i + 1], EACH_F32_LANE(INTERLEAVED, 0));
        highs[i] = SHUFFLE(vi32, rows[2 * i], rows[2 * i + 1], EACH_F32_LANE(INTERLEAVED, 2));
    }
    columns[0] = SHUFFLE(vi32, lows[0], lows[1], EACH_F32_LANE(PAIRED, 0));
    columns[1] = SHUFFLE(vi32, lows[0], lows[1], EACH_F32_LANE(PAIRED, 2));
    columns[2] = SHUFFLE(vi32, highs[0], highs[1], EACH_F32_LANE(PAIRED, 0));
    columns[3] = SHUFFLE(vi32, highs[0], highs[1], EACH_F32_LANE(PAIRED, 2));
}

/* The top left, top right, bottom left and bottom right of the square at each index. Indices are
 * quickest read from memory. */
PXI_INLINE void vf32_fetch_squares(const float *from, int64_t stride, const vi32 *index,
                                   vf32 corners[4])
{
    vf32 squares[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        squares[i] = load_squares(from, from + stride, (const uint32_t *)index + i);
    vf32_transpose_fours(squares, corners);
}

/* Lane i of vector k is from[i][offset + k]. */
PXI_INLINE void vf32_fetch_fours(const float *const from[F32_LANES], int64_t offset, vf32 fours[4])
{
    vf32 rows[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        rows[i] = vf32_load_fours(from + i, offset);
    vf32_transpose_fours(rows, fours);
}
