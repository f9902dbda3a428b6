/* A warp's tile of an image, as both passes over it in tables.cu see it. */
#pragma once

#include "cuda/primitives/kernels/tables.h"
#include "cuda/primitives/kernels/values.cuh"

constexpr int COLUMNS = PXI_TABLE_LANE_COLUMNS;

template <typename Value>
using carry_of = typename pxi_choose<pxi_is_real<Value>, double, uint64_t>::Type;

struct tile {
    int64_t channel, strip, band;
    int64_t x, y; /* of the lane's first pixel */
    int rows;     /* 0 or less past the last tile */
    int columns;  /* of the lane's that the image has; may be less than 0 */
};

PXI_DEVICE tile find_tile(const pxi_table_arguments &job)
{
    tile at;
    /* The shuffle tells the compiler that the whole warp goes the same way. */
    at.band =
        (int64_t)blockIdx.x * (PXI_TABLE_THREADS / 32) + __shfl_sync(PXI_WHOLE_WARP, pxi_warp(), 0);
    at.channel = pxi_split_off(at.band, job.image.channels);
    at.strip = pxi_split_off(at.band, job.strips);
    at.x = at.strip * PXI_TABLE_STRIP + pxi_lane() * COLUMNS;
    at.y = at.band * job.band_height;
    at.rows = (int)pxi_min(job.band_height, job.image.height - at.y);
    at.columns = (int)pxi_min(COLUMNS, job.image.width - at.x);
    return at;
}

/* A lane's pixels in some rows of an image of any type and layout. */
template <typename Value, int COUNT> struct any_rows {
    static constexpr int ROWS = COUNT;
    static constexpr bool READS_AHEAD = false;
    Value values[ROWS * COLUMNS];

    __device__ any_rows(const pxh_image &image, const tile &at, int row)
    {
        const char *first =
            pxi_pixel_at(&image, at.x, at.y + row) + at.channel * image.channel_stride;
        pxi_read_values(
            image.type,
            [&](int i, const char *&address) {
                address = first + i / COLUMNS * image.row_stride + i % COLUMNS * image.pixel_stride;
                return row + i / COLUMNS < at.rows && i % COLUMNS < at.columns;
            },
            values);
    }
    __device__ Value at(int row, int column) const
    {
        return values[row * COLUMNS + column];
    }
    PXI_DEVICE int64_t stride_of(const pxh_image &table)
    {
        return table.pixel_stride;
    }
};

/* The same for bytes in whole, aligned words, when the tables' rows are contiguous. */
template <typename Value, int COUNT> struct byte_rows {
    static constexpr int ROWS = COUNT;
    static constexpr bool READS_AHEAD = true;
    uint32_t words[ROWS];

    __device__ byte_rows(const pxh_image &image, const tile &at, int row)
    {
        const char *from = (const char *)image.data + (at.y + row) * image.row_stride + at.x;
        const int rows = at.columns > 0 ? at.rows - row : 0;
#pragma unroll
        for (int i = 0; i < ROWS; i++, from += image.row_stride)
            words[i] = i < rows ? *(const uint32_t *)from : 0;
    }
    __device__ Value at(int row, int column) const
    {
        return (words[row] >> column * 8) & 255;
    }
    PXI_DEVICE int64_t stride_of(const pxh_image &)
    {
        return sizeof(Value);
    }
};

template <typename Value> PXI_DEVICE Value term_of(int term, Value value, int64_t x, int64_t y)
{
    return term == 0 ? value : value * (term == 1 ? value : term == 2 ? (Value)x : (Value)y);
}

/* Turns the warp's row into its running sums. */
template <typename Value> PXI_DEVICE void run_on(Value (&row)[COLUMNS], Value start)
{
#pragma unroll
    for (int i = 1; i < COLUMNS; i++)
        row[i] += row[i - 1];
    const Value lower = __shfl_up_sync(PXI_WHOLE_WARP, pxi_warp_scan(row[COLUMNS - 1]), 1);
    start += pxi_lane() ? lower : 0;
#pragma unroll
    for (int i = 0; i < COLUMNS; i++)
        row[i] += start;
}

/* The index in `rights` of the row that is this lane's among those from `row`. */
PXI_DEVICE int64_t right_index(const pxi_table_arguments &job, const tile &at, int64_t plane,
                               int64_t strip, int row)
{
    return (plane * job.strips + strip) * job.image.height + at.y + row + pxi_lane();
}
