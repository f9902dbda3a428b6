/* Byte dot products of a template with a block of windows, a few rows at a time. */
#include "cpu/dense/kernels/direct.h"

#include "core/simd/simd.h"

/* Each lane holds SHIFTS neighbouring pixels. A load at byte p then serves the positions p,
 * p + SHIFTS and so on, and SHIFTS loads cover a block's columns. */
enum { SHIFTS = HAS_BYTE_DOT ? 4 : 2, COLUMNS = SHIFTS * F32_LANES, ROWS = PXI_DIRECT_ROWS };

/* Each image row serves every row of sums that it lies under. */
PXI_INLINE void add_image_row(vi32 sums[ROWS][SHIFTS], const uint8_t *pixels,
                              const pxi_byte_weights *weights, int64_t row, bool serves_all)
{
    const int64_t words = weights->words;
    for (int64_t word = 0; word < words; word++, pixels += SHIFTS) {
        vi16 loaded[SHIFTS];
#pragma GCC unroll 4
        for (int shift = 0; shift < SHIFTS; shift++)
            loaded[shift] = HAS_BYTE_DOT ? vi16_load(pixels + shift) : vi16_from_u8(pixels + shift);
#pragma GCC unroll 4
        for (int y = 0; y < ROWS; y++) {
            if (!serves_all && (row < y || row - y >= weights->height))
                continue;
            int32_t some = 0;
            memcpy(&some, (const int32_t *)weights->rows + (row - y) * words + word, sizeof some);
#pragma GCC unroll 4
            for (int shift = 0; shift < SHIFTS; shift++)
                sums[y][shift] =
                    HAS_BYTE_DOT
                        ? vi32_dot_bytes(sums[y][shift], (vu8)loaded[shift], (vi8)vi32_splat(some))
                        : vi32_dot_shorts(sums[y][shift], loaded[shift], (vi16)vi32_splat(some));
        }
    }
}

#define ZIPPED_LANE(lane, half) ((lane) / 2 + (lane) % 2 * F32_LANES + (half)*F32_LANES / 2)

PXI_INLINE void zip(vi32 a, vi32 b, vi32 *low, vi32 *high)
{
    *low = SHUFFLE(vi32, a, b, EACH_F32_LANE(ZIPPED_LANE, 0));
    *high = SHUFFLE(vi32, a, b, EACH_F32_LANE(ZIPPED_LANE, 1));
}

/* COLUMNS sums in each row, in order. They are added unless `is_first`. */
PXI_INLINE void correlate_block(const uint8_t *pixels, int64_t pixel_pitch,
                                const pxi_byte_weights *weights, bool is_first, int32_t *sums,
                                int64_t pitch)
{
    vi32 shifted[ROWS][SHIFTS] = {0};
    int64_t row = 0;
    for (; row < ROWS - 1; row++)
        add_image_row(shifted, pixels + row * pixel_pitch, weights, row, false);
    for (; row < weights->height; row++)
        add_image_row(shifted, pixels + row * pixel_pitch, weights, row, true);
    for (; row < weights->height + ROWS - 1; row++)
        add_image_row(shifted, pixels + row * pixel_pitch, weights, row, false);
    const uint32_t bias = (uint32_t)(DOT_PIXEL_BIAS * weights->sum);
#pragma GCC unroll 4
    for (int64_t y = 0; y < ROWS; y++) {
        vi32 even[2] = {shifted[y][0]}, odd[2] = {shifted[y][1]};
        if (SHIFTS == 4) {
            zip(shifted[y][0], shifted[y][SHIFTS - 2], &even[0], &even[1]);
            zip(shifted[y][1], shifted[y][SHIFTS - 1], &odd[0], &odd[1]);
        }
#pragma GCC unroll 2
        for (int64_t i = 0; i < SHIFTS / 2; i++) {
            vi32 ordered[2];
            zip(even[i], odd[i], &ordered[0], &ordered[1]);
#pragma GCC unroll 2
            for (int64_t half = 0; half < 2; half++) {
                int32_t *to = sums + y * pitch + (2 * i + half) * F32_LANES;
                vu32_store(to, (vu32)ordered[half] + bias + (is_first ? (vu32){0} : vu32_load(to)));
            }
        }
    }
}

static void correlate(const uint8_t *pixels, int64_t pixel_pitch, const pxi_byte_weights *weights,
                      int64_t columns, double factor, bool is_first, double *sums, int64_t pitch)
{
    for (int64_t left = 0; left < columns; left += COLUMNS) {
        int32_t block[ROWS][COLUMNS];
        correlate_block(pixels + left, pixel_pitch, weights, true, &block[0][0], COLUMNS);
        for (int64_t y = 0; y < ROWS; y++) {
            double *row = sums + y * pitch + left;
#pragma GCC unroll 8
            for (int x = 0; x < COLUMNS; x += F64_LANES)
                vf64_store(row + x, vf64_fma(vf64_from_i32(block[y] + x), vf64_splat(factor),
                                             is_first ? vf64_splat(0) : vf64_load(row + x)));
        }
    }
}

static void correlate_words(const uint8_t *pixels, int64_t pixel_pitch,
                            const pxi_byte_weights *weights, int64_t columns, bool is_first,
                            uint32_t *sums, int64_t pitch)
{
    for (int64_t x = 0; x < columns; x += COLUMNS)
        correlate_block(pixels + x, pixel_pitch, weights, is_first, (int32_t *)sums + x, pitch);
}

const pxi_direct_kernels PXI_KERNEL_TABLE(direct) = {SHIFTS, COLUMNS, correlate, correlate_words};
