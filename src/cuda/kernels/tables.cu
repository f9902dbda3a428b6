/* Summed-area tables: one pass sums each tile's edges, and after those have been run on, another
 * writes each element once. */
#include "cuda/kernels/tables.h"
#include "cuda/kernels/values.cuh"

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

template <typename Value, int TERMS, typename Rows>
PXI_DEVICE void sum_edges(const pxi_table_arguments &job)
{
    using Carry = carry_of<Value>;
    constexpr int ROWS = Rows::ROWS;
    const pxh_image &image = job.image;
    const tile at = find_tile(job);
    pxi_await_previous_kernel();
    if (at.rows <= 0)
        return;
    Value columns[TERMS][COLUMNS] = {};
    for (int row = 0; row < at.rows; row += ROWS) {
        const Rows pixels(image, at, row);
#pragma unroll
        for (int term = 0; term < TERMS; term++) {
            Value mine = 0; /* lane i keeps the sum of row i */
#pragma unroll
            for (int r = 0; r < ROWS; r++) {
                Value sum = 0;
#pragma unroll
                for (int i = 0; i < COLUMNS; i++) {
                    const Value value = term_of(term, pixels.at(r, i), at.x + i, at.y + row + r);
                    columns[term][i] += value;
                    sum += value;
                }
                if constexpr (sizeof(Value) == 4)
                    sum = __reduce_add_sync(PXI_WHOLE_WARP, sum);
                else
                    sum = pxi_warp_sum(sum);
                mine = pxi_lane() == r ? sum : mine;
            }
            const int64_t line = (at.channel * TERMS + term) * job.strips + at.strip;
            if (job.rights && pxi_lane() < ROWS && row + pxi_lane() < at.rows)
                ((Carry *)job.rights)[line * image.height + at.y + row + pxi_lane()] = mine;
        }
    }
#pragma unroll
    for (int term = 0; term < TERMS && job.bottoms; term++) {
        const int64_t line = (at.channel * TERMS + term) * job.bands + at.band;
        run_on(columns[term], (Value)0);
        pxi_pack<Carry, 2> *bottom =
            (pxi_pack<Carry, 2> *)((Carry *)job.bottoms + line * job.strips * PXI_TABLE_STRIP +
                                   at.x);
        bottom[0] = {{columns[term][0], columns[term][1]}};
        bottom[1] = {{columns[term][2], columns[term][3]}};
    }
}

PXI_DEVICE bool totals_fit(const pxi_table_arguments &job)
{
    bool fit = true;
#pragma unroll 1
    for (int64_t channel = 1; channel <= job.image.channels; channel++)
        fit &= ((const uint64_t *)job.corners)[channel * job.bands * job.strips - 1] <= UINT32_MAX;
    return fit;
}

/* The table's row above the tile. */
template <typename Value>
PXI_DEVICE void read_above(const pxi_table_arguments &job, const tile &at, int64_t plane,
                           Value (&above)[COLUMNS])
{
    using Carry = carry_of<Value>;
    const int64_t index = (plane * job.bands + at.band - 1) * job.strips + at.strip;
    const Carry corner = at.band && at.strip ? ((const Carry *)job.corners)[index - 1] : 0;
    const int64_t first = index * PXI_TABLE_STRIP + pxi_lane() * COLUMNS;
#pragma unroll
    for (int i = 0; i < COLUMNS; i++)
        above[i] = at.band ? (Value)(corner + ((const Carry *)job.bottoms)[first + i]) : 0;
}

/* A row is one element longer than the image's, so no wide store would be aligned. The lanes trade
 * elements instead, and each store takes 32 neighbours. */
template <typename Rows, typename Value>
PXI_DEVICE void write_row(const pxh_image &table, const tile &at, int row,
                          const Value (&sums)[COLUMNS])
{
    using Half = pxi_pack<Value, 16 / sizeof(Value)>;
    Value *traded = pxi_shared_memory<Value>() + pxi_warp() * PXI_TABLE_STRIP;
    __syncwarp();
    if constexpr (sizeof(Value) == 4) {
        ((Half *)traded)[pxi_lane()] = {{sums[0], sums[1], sums[2], sums[3]}};
    } else {
        ((Half *)traded)[2 * pxi_lane()] = {{sums[0], sums[1]}};
        ((Half *)traded)[2 * pxi_lane() + 1] = {{sums[2], sums[3]}};
    }
    __syncwarp();
    const int64_t x = at.strip * PXI_TABLE_STRIP + pxi_lane(), stride = Rows::stride_of(table);
    const int left = (int)pxi_min(table.width - x, PXI_TABLE_STRIP);
    char *to = (char *)table.data + (at.y + row) * table.row_stride + x * stride +
               at.channel * table.channel_stride;
    Value mine[COLUMNS];
#pragma unroll
    for (int i = 0; i < COLUMNS; i++)
        mine[i] = traded[32 * i + pxi_lane()];
    if (x == 0)
        *(Value *)(to - stride) = 0;
#pragma unroll
    for (int i = 0; i < COLUMNS; i++)
        if (32 * i < left)
            *(Value *)(to + 32 * i * stride) = mine[i];
}

template <typename Value, int TERMS, typename Rows>
PXI_DEVICE void write_tables(const pxi_table_arguments &job)
{
    using Carry = carry_of<Value>;
    constexpr int ROWS = Rows::ROWS;
    const pxh_image &image = job.image;
    const tile at = find_tile(job);
    pxi_await_previous_kernel();
    if (at.rows <= 0 || (job.must_check_total && !totals_fit(job)))
        return;
    Value above[TERMS][COLUMNS];
#pragma unroll
    for (int term = 0; term < TERMS; term++) {
        read_above(job, at, at.channel * TERMS + term, above[term]);
        if (at.band == 0)
            write_row<Rows>(job.tables[term], at, -1, above[term]);
    }
    for (int row = 0; row < at.rows; row += ROWS) {
        Value starts[TERMS]; /* lane i has the start of row i */
#pragma unroll
        for (int term = 0; term < TERMS; term++) {
            const int64_t line = (at.channel * TERMS + term) * job.strips + at.strip - 1;
            const int64_t index = line * image.height + at.y + row + pxi_lane();
            const bool is_held = at.strip && pxi_lane() < ROWS && row + pxi_lane() < at.rows;
            starts[term] = is_held ? (Value)((const Carry *)job.rights)[index] : 0;
        }
        const Rows pixels(image, at, row);
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
#pragma unroll
            for (int term = 0; term < TERMS && row + r < at.rows; term++) {
                Value sums[COLUMNS];
#pragma unroll
                for (int i = 0; i < COLUMNS; i++)
                    sums[i] = term_of(term, pixels.at(r, i), at.x + i, at.y + row + r);
                run_on(sums, __shfl_sync(PXI_WHOLE_WARP, starts[term], r));
#pragma unroll
                for (int i = 0; i < COLUMNS; i++)
                    above[term][i] += sums[i];
                write_row<Rows>(job.tables[term], at, row + r, above[term]);
            }
        }
    }
}

#define TABLE_KERNELS(name, Value, TERMS, rows, SUMMED_ROWS, WRITTEN_ROWS, blocks)                 \
    PXI_KERNEL(sum_edges_##name, pxi_table_arguments, job, PXI_TABLE_THREADS, blocks)              \
    {                                                                                              \
        sum_edges<Value, TERMS, rows<Value, SUMMED_ROWS>>(job);                                    \
    }                                                                                              \
    PXI_KERNEL(write_tables_##name, pxi_table_arguments, job, PXI_TABLE_THREADS, blocks)           \
    {                                                                                              \
        write_tables<Value, TERMS, rows<Value, WRITTEN_ROWS>>(job);                                \
    }

TABLE_KERNELS(uint32_1_bytes, uint32_t, 1, byte_rows, 16, 8, 8)
TABLE_KERNELS(int64_1_bytes, uint64_t, 1, byte_rows, 8, 8, 8)
TABLE_KERNELS(int64_4_bytes, uint64_t, 4, byte_rows, 4, 4, 4)
TABLE_KERNELS(uint32_1, uint32_t, 1, any_rows, 4, 4, 4)
TABLE_KERNELS(int64_1, uint64_t, 1, any_rows, 4, 4, 4)
TABLE_KERNELS(float64_1, double, 1, any_rows, 4, 4, 4)
TABLE_KERNELS(int64_4, uint64_t, 4, any_rows, 2, 2, 4)
TABLE_KERNELS(float64_4, double, 4, any_rows, 2, 2, 4)
