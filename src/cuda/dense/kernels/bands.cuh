/* Exact correlation of bytes on the tensor cores.
 *
 * Warp i owns the tile's rows 4n + i. All four warps multiply the same pixels, each by the band of
 * another row of the template. */
#pragma once

#include "cuda/dense/kernels/pixels.cuh"

/* A thread's 64 sums. */
struct pxi_tile_sums {
    uint32_t values[2][8][4]; /* [y / 32][x / 16] */

    /* Calls function(sum, x, y) for each, with its place in the tile. */
    template <typename Function> __device__ __forceinline__ void each(Function function)
    {
        const int x = pxi_lane() / 4, y = 8 * (pxi_lane() % 4) + pxi_warp();
#pragma unroll
        for (int i = 0; i < 64; i++)
            function(values[i / 32][i / 4 % 8][i % 4], x + i / 2 % 16 * 8,
                     y + i % 2 * 4 + i / 32 * 32);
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

/* The block loads the pixels for `steps` steps of `rows` rows. No window holds those past the
 * edges, which are zeros or the next row's. */
PXI_DEVICE void pxi_load_tile(const pxi_byte_plane &plane, int left, int top, int steps, int rows,
                              uint8_t *tile)
{
    const pxi_tile_layout layout = pxi_lay_out_tile(steps, rows);
    const int across = layout.columns;
    const int step = PXI_TILE_THREADS / across, first = (int)threadIdx.x / across;
    const int column = 16 * ((int)threadIdx.x - first * across), x = left + column;
    const int end = first < step ? PXI_TILE_HEIGHT + rows - 1 : 0;
    const int present = x < plane.width ? min(end, plane.height - top) : 0;
    const char *from = plane.bytes + (top + first) * plane.stride + x;
    const int64_t stride = step * plane.stride;
    const auto place = [&](int y) { return (uint4 *)(tile + pxi_tile_place(layout, column, y)); };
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
    pxi_publish_shared();
    __syncthreads();
}

/* A warp's bands for four rows of pixels. */
struct pxi_band_batch {
    uint4 bands[4];
};

/* Goes through each step's rows, four at a time. */
struct pxi_band_walk {
    int batches, step_stride, steps_left;
    int batch, offset;

    __device__ __forceinline__ void advance(int batch_stride)
    {
        offset += batch_stride;
        if (++batch == batches) {
            offset += step_stride - batches * batch_stride;
            batch = 0;
            steps_left--;
        }
    }
};

/* Adds the loaded tile's correlation with `rows` rows of a table that has `table_rows`. Bands come
 * from the L2 cache, so they are loaded a batch ahead. */
PXI_DEVICE void pxi_correlate_tile(pxi_tile_sums &sums, const uint8_t *tile, const uint4 *table,
                                   int table_rows, int steps, int rows)
{
    const pxi_tile_layout layout = pxi_lay_out_tile(steps, rows);
    pxi_band_walk bands = {(rows + 6) / 4, table_rows * PXI_BAND_ENTRIES, steps};
    pxi_band_walk pixels = {(rows + 6) / 4, 2 * layout.column_bytes, steps};
    table += 4 * (pxi_lane() % 4) - pxi_lane() / 4 + 7 - pxi_warp() * PXI_BAND_ENTRIES;
    const auto load = [&](pxi_band_batch &batch) {
        const unsigned first = 4 * bands.batch - pxi_warp(), end = bands.steps_left > 0 ? rows : 0;
        const uint4 *from = table + bands.offset;
#pragma unroll
        for (int i = 0; i < 4; i++)
            batch.bands[i] =
                first + i < end ? __ldg(from + i * PXI_BAND_ENTRIES) : make_uint4(0, 0, 0, 0);
        bands.advance(4 * PXI_BAND_ENTRIES);
    };
    const auto multiply = [&](const pxi_band_batch &batch, pxi_band_batch &spare) {
        load(spare);
        pxi_begin_products();
#pragma unroll
        for (int i = 0; i < 8; i++)
            pxi_start_products(sums.values[i % 2], batch.bands[i / 2],
                               tile + pixels.offset + pxi_tile_place(layout, 0, i / 2 + i % 2 * 32),
                               layout.column_bytes);
        pixels.advance(pxi_tile_place(layout, 0, 4));
        pxi_await_products(sums.values);
        return pixels.steps_left > 0;
    };
    pxi_band_batch a, b;
    load(a);
#pragma unroll 1
    while (multiply(a, b) && multiply(b, a))
        ;
}
