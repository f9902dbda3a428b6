/* Exact correlation of bytes on the tensor cores.
 *
 * A warp owns 32 x 64 positions. Column n of its pixel fragments is row 8n + j of the tile, so that
 * each row of pixels that it loads serves eight rows of positions. */
#pragma once

#include "cuda/kernels/pixels.cuh"

constexpr int PXI_RUN = 8, PXI_SPANS = 2;

/* A thread's 64 sums. */
struct pxi_tile_sums {
    uint32_t values[PXI_RUN][PXI_SPANS][4];

    /* Calls function(sum, x, y) for each, with its place in the tile. */
    template <typename Function> __device__ __forceinline__ void each(Function function)
    {
        const int x = 32 * pxi_warp() + pxi_lane() / 4, y = 2 * PXI_RUN * (pxi_lane() % 4);
#pragma unroll
        for (int i = 0; i < PXI_RUN * PXI_SPANS * 4; i++)
            function(values[i / 8][i / 4 % 2][i % 4], x + i / 4 % 2 * 16 + i / 2 % 2 * 8,
                     y + i % 2 * PXI_RUN + i / 8);
    }
};

struct pxi_byte_plane {
    const char *bytes;
    int64_t stride;
    int width, height;
};

/* Sixteen bytes from any address. It reads the aligned words that hold them, and the word after. */
PXI_DEVICE uint4 pxi_unaligned_words(const char *bytes)
{
    const uint32_t skew = (uint32_t)(uintptr_t)bytes % 4;
    uint32_t words[5];
#pragma unroll
    for (int i = 0; i < 5; i++)
        words[i] = __ldg((const uint32_t *)(bytes - skew) + i);
    const auto word = [&](int i) { return __funnelshift_r(words[i], words[i + 1], 8 * skew); };
    return make_uint4(word(0), word(1), word(2), word(3));
}

/* The first `count` of sixteen, and zeros. */
PXI_DEVICE uint4 pxi_gather_bytes(const char *bytes, int count)
{
    uint32_t words[4] = {};
#pragma unroll
    for (int i = 0; i < 16; i++)
        words[i / 4] |= i < count ? (uint32_t)__ldg((const uint8_t *)bytes + i) << i % 4 * 8 : 0;
    return make_uint4(words[0], words[1], words[2], words[3]);
}

/* The block loads the pixels for `halves` half steps of `rows` rows. No window holds those past the
 * edges, which are zeros or the next row's. */
PXI_DEVICE void pxi_load_tile(const pxi_byte_plane &plane, int left, int top, int halves, int rows,
                              uint8_t *tile)
{
    const int pitch = pxi_tile_pitch(halves), across = pitch / 16;
    const int step = PXI_TILE_THREADS / across, first = (int)threadIdx.x / across;
    const int column = 16 * ((int)threadIdx.x - first * across), x = left + column;
    const int end = first < step ? PXI_TILE_HEIGHT + rows - 1 : 0;
    const int present = x < plane.width ? min(end, plane.height - top) : 0;
    const char *from = plane.bytes + (top + first) * plane.stride + x;
    const int64_t stride = step * plane.stride;
    const auto place = [&](int y) { return (uint4 *)(tile + pxi_tile_row(y, pitch) + column); };
    int y = first;
    if (((uintptr_t)plane.bytes | plane.stride) % 16 == 0 && x + 16 <= plane.width) {
        for (; y < present; y += step, from += stride)
            pxi_copy_async(place(y), from);
    }
    /* Unbroken rows may be read past their ends, but for the first and the last. */
    const bool is_unbroken = plane.stride == plane.width && plane.width >= 32;
    const bool fits = pxi_words_fit(x, 16, plane.width);
    if (!fits && top + y == 0 && y < present) {
        *place(y) = pxi_gather_bytes(from, plane.width - x);
        y += step;
    }
    const int safe = fits ? present : is_unbroken ? min(present, plane.height - top - 1) : 0;
    const auto row_at = [&](int row) { return plane.bytes + (top + row) * plane.stride + x; };
    pxi_in_batches<4>(
        y, safe, step, [&](int row) { return pxi_unaligned_words(row_at(row)); },
        [&](int row, uint4 words) {
            *place(row) = words;
            y = row + step;
        });
    for (; y < end; y += step)
        *place(y) =
            y < present ? pxi_gather_bytes(row_at(y), plane.width - x) : make_uint4(0, 0, 0, 0);
    pxi_await_copies();
    __syncthreads();
}

/* One step of every row, with the rows of pixels and of bands that are in hand. */
template <bool is_half> struct pxi_band_step {
    static constexpr int WORDS = PXI_SPANS + !is_half;
    uint32_t pixels[PXI_RUN][WORDS];
    uint4 bands[PXI_BAND_LOOKAHEAD];

    __device__ __forceinline__ void load_pixels(const uint8_t *rows, int pitch, int row)
    {
#pragma unroll
        for (int i = 0; i < WORDS; i++)
            pixels[row % PXI_RUN][i] =
                *(const uint32_t *)(rows + pxi_tile_row(row, pitch) + 16 * i);
    }

    __device__ __forceinline__ void multiply_row(pxi_tile_sums &sums, int row)
    {
#pragma unroll
        for (int j = 0; j < PXI_RUN; j++) {
            const uint32_t *words = pixels[(row + j) % PXI_RUN];
#pragma unroll
            for (int span = 0; span < PXI_SPANS; span++) {
                if constexpr (is_half)
                    pxi_multiply_half_bytes(sums.values[j][span], bands[row % PXI_BAND_LOOKAHEAD],
                                            words[span]);
                else
                    pxi_multiply_bytes(sums.values[j][span], bands[row % PXI_BAND_LOOKAHEAD],
                                       words[span], words[span + 1]);
            }
        }
    }

    __device__ __forceinline__ void run(pxi_tile_sums &sums, const uint8_t *rows, int pitch,
                                        const uint4 *table, int count)
    {
#pragma unroll
        for (int row = 0; row < PXI_BAND_LOOKAHEAD; row++)
            bands[row] = __ldg(table + row * PXI_BAND_ENTRIES);
#pragma unroll
        for (int row = 0; row < PXI_RUN - 1; row++)
            load_pixels(rows, pitch, row);
        const auto take_row = [&](int row) {
            load_pixels(rows, pitch, row + PXI_RUN - 1);
            multiply_row(sums, row);
            bands[row % PXI_BAND_LOOKAHEAD] =
                __ldg(table + (row + PXI_BAND_LOOKAHEAD) * PXI_BAND_ENTRIES);
        };
#pragma unroll 1
        for (; count >= PXI_RUN; count -= PXI_RUN) {
#pragma unroll
            for (int row = 0; row < PXI_RUN; row++)
                take_row(row);
            rows += pxi_tile_row(PXI_RUN, pitch);
            table += PXI_RUN * PXI_BAND_ENTRIES;
        }
#pragma unroll
        for (int row = 0; row < PXI_RUN - 1; row++)
            if (row < count)
                take_row(row);
    }
};

/* Adds the loaded tile's correlation with `rows` rows of a table that has `table_rows`. */
PXI_DEVICE void pxi_correlate_tile(pxi_tile_sums &sums, const uint8_t *tile, const uint4 *table,
                                   int table_rows, int halves, int rows)
{
    const int pitch = pxi_tile_pitch(halves), group = pxi_lane() / 4, member = pxi_lane() % 4;
    tile += pxi_tile_row(PXI_RUN * group, pitch) + 32 * pxi_warp() + 4 * member;
    table += 4 * member - group + 7;
#pragma unroll 1
    for (; halves >= 2; halves -= 2, tile += 32, table += table_rows * PXI_BAND_ENTRIES)
        pxi_band_step<false>().run(sums, tile, pitch, table, rows);
    if (halves)
        pxi_band_step<true>().run(sums, tile, pitch, table, rows);
}
