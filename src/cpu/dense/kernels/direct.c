/* Byte dot products of a template with a block of windows, a few rows at a time. */
#include "cpu/dense/kernels/direct.h"

#include "core/simd/simd.h"

/* A load at byte p serves the positions p, p + 4, p + 8 and so on, so four loads cover a vector's
 * width. With few registers the shifts take turns. */
enum { SHIFTS = 4, ROWS = PXI_DIRECT_ROWS, SHIFTS_AT_ONCE = VECTOR_REGISTERS / 8 };

/* Each image row serves every row of sums that it lies under. */
PXI_INLINE void add_image_row(vi32 sums[ROWS][SHIFTS_AT_ONCE], const uint8_t *pixels,
                              const pxi_byte_weights *weights, int64_t row, bool serves_all)
{
    const int64_t quads = weights->quads;
    for (int64_t quad = 0; quad < quads; quad++) {
        vu8 loaded[SHIFTS_AT_ONCE];
#pragma GCC unroll 4
        for (int shift = 0; shift < SHIFTS_AT_ONCE; shift++)
            loaded[shift] = vu8_load(pixels + 4 * quad + shift);
#pragma GCC unroll 4
        for (int y = 0; y < ROWS; y++) {
            if (!serves_all && (row < y || row - y >= weights->height))
                continue;
            int32_t four = 0;
            memcpy(&four, weights->rows + 4 * ((row - y) * quads + quad), sizeof four);
#pragma GCC unroll 4
            for (int shift = 0; shift < SHIFTS_AT_ONCE; shift++)
                sums[y][shift] =
                    vi32_dot_bytes(sums[y][shift], loaded[shift], (vi8)vi32_splat(four));
        }
    }
}

#define ZIPPED_LANE(lane, half) ((lane) / 2 + (lane) % 2 * F32_LANES + (half)*F32_LANES / 2)

PXI_INLINE void zip(vi32 a, vi32 b, vi32 *low, vi32 *high)
{
    *low = SHUFFLE(vi32, a, b, EACH_F32_LANE(ZIPPED_LANE, 0));
    *high = SHUFFLE(vi32, a, b, EACH_F32_LANE(ZIPPED_LANE, 1));
}

/* One vector's width of sums in each row, in order. */
PXI_INLINE void correlate_block(const uint8_t *pixels, int64_t pixel_pitch,
                                const pxi_byte_weights *weights, int32_t *sums, int64_t pitch)
{
    vi32 done[ROWS][SHIFTS];
    for (int first = 0; first < SHIFTS; first += SHIFTS_AT_ONCE) {
        vi32 partial[ROWS][SHIFTS_AT_ONCE] = {0};
        const uint8_t *column = pixels + first;
        int64_t row = 0;
        for (; row < ROWS - 1; row++)
            add_image_row(partial, column + row * pixel_pitch, weights, row, false);
        for (; row < weights->height; row++)
            add_image_row(partial, column + row * pixel_pitch, weights, row, true);
        for (; row < weights->height + ROWS - 1; row++)
            add_image_row(partial, column + row * pixel_pitch, weights, row, false);
#pragma GCC unroll 4
        for (int y = 0; y < ROWS; y++)
#pragma GCC unroll 4
            for (int shift = 0; shift < SHIFTS_AT_ONCE; shift++)
                done[y][first + shift] = partial[y][shift];
    }
    const uint32_t bias = (uint32_t)(DOT_PIXEL_BIAS * weights->sum);
#pragma GCC unroll 4
    for (int64_t y = 0; y < ROWS; y++) {
        vi32 even[2], odd[2], ordered[SHIFTS];
        zip(done[y][0], done[y][2], &even[0], &even[1]);
        zip(done[y][1], done[y][3], &odd[0], &odd[1]);
        zip(even[0], odd[0], &ordered[0], &ordered[1]);
        zip(even[1], odd[1], &ordered[2], &ordered[3]);
#pragma GCC unroll 4
        for (int64_t i = 0; i < SHIFTS; i++)
            vu32_store(sums + y * pitch + i * F32_LANES, (vu32)ordered[i] + bias);
    }
}

static void correlate(const uint8_t *pixels, int64_t pixel_pitch, const pxi_byte_weights *weights,
                      int64_t columns, double factor, bool is_first, double *sums, int64_t pitch)
{
    for (int64_t left = 0; left < columns; left += VECTOR_BYTES) {
        int32_t block[ROWS][VECTOR_BYTES];
        correlate_block(pixels + left, pixel_pitch, weights, &block[0][0], VECTOR_BYTES);
        for (int64_t y = 0; y < ROWS; y++) {
            double *row = sums + y * pitch + left;
#pragma GCC unroll 8
            for (int x = 0; x < VECTOR_BYTES; x += F64_LANES)
                vf64_store(row + x, vf64_fma(vf64_from_i32(block[y] + x), vf64_splat(factor),
                                             is_first ? vf64_splat(0) : vf64_load(row + x)));
        }
    }
}

static void correlate_words(const uint8_t *pixels, int64_t pixel_pitch,
                            const pxi_byte_weights *weights, int64_t columns, uint32_t *sums,
                            int64_t pitch)
{
    for (int64_t x = 0; x < columns; x += VECTOR_BYTES)
        correlate_block(pixels + x, pixel_pitch, weights, (int32_t *)sums + x, pitch);
}

const pxi_direct_kernels PXI_KERNEL_TABLE(direct) = {correlate, correlate_words};
