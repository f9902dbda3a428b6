/* Summed-area tables: one pass sums each tile's edges, and after those have been run on, another
 * writes each element once. */
#include "cuda/primitives/kernels/table_tiles.cuh"

template <typename Value>
PXI_DEVICE void write_bottom(const pxi_table_arguments &job, const tile &at, int64_t plane,
                             Value (&columns)[COLUMNS])
{
    using Pair = pxi_pack<carry_of<Value>, 2>;
    run_on(columns, (Value)0);
    const int64_t index = (plane * job.bands + at.band) * job.strips + at.strip;
    Pair *bottom = (Pair *)job.bottoms + (index * 32 + pxi_lane()) * 2;
    bottom[0] = {{columns[0], columns[1]}};
    bottom[1] = {{columns[2], columns[3]}};
}

template <typename Value, int TERMS, int ROWS>
PXI_DEVICE void sum_edges(const pxi_table_arguments &job)
{
    const tile at = find_tile(job);
    pxi_await_previous_kernel();
    if (at.rows <= 0)
        return;
    Value columns[TERMS][COLUMNS] = {};
    for (int row = 0; row < at.rows; row += ROWS) {
        const any_rows<Value, ROWS> pixels(job.image, at, row);
#pragma unroll
        for (int term = 0; term < TERMS; term++) {
            Value mine = 0;
#pragma unroll
            for (int r = 0; r < ROWS; r++) {
                Value sum = 0;
#pragma unroll
                for (int i = 0; i < COLUMNS; i++) {
                    const Value value = term_of(term, pixels.at(r, i), at.x + i, at.y + row + r);
                    columns[term][i] += value;
                    sum += value;
                }
                if (job.rights)
                    sum = pxi_warp_sum(sum);
                mine = pxi_lane() == r ? sum : mine;
            }
            if (job.rights && pxi_lane() < ROWS && row + pxi_lane() < at.rows)
                ((carry_of<Value> *)
                     job.rights)[right_index(job, at, at.channel * TERMS + term, at.strip, row)] =
                    mine;
        }
    }
#pragma unroll
    for (int term = 0; term < TERMS && job.bottoms; term++)
        write_bottom(job, at, at.channel * TERMS + term, columns[term]);
}

/* The same for plain bytes, whose sums fit 32 bits while x and y count from the tile's corner. */
template <int TERMS> PXI_DEVICE void sum_byte_edges(const pxi_table_arguments &job)
{
    constexpr int ROWS = 16;
    const tile at = find_tile(job);
    const uint32_t xs = 0x03020100 + pxi_lane() * 0x04040404;
    pxi_await_previous_kernel();
    if (at.rows <= 0)
        return;
    uint32_t sums[COLUMNS] = {}, squares[COLUMNS] = {}, moments[COLUMNS] = {};
    for (int row = 0; row < at.rows; row += ROWS) {
        const byte_rows<uint32_t, ROWS> pixels(job.image, at, row);
        uint32_t mine[3] = {};
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            const uint32_t word = pixels.words[r], weights[] = {0x01010101, word, xs};
#pragma unroll
            for (int term = 0; term < TERMS && term < 3; term++) {
                const uint32_t sum =
                    __reduce_add_sync(PXI_WHOLE_WARP, __dp4a(word, weights[term], 0U));
                mine[term] = pxi_lane() == r ? sum : mine[term];
            }
#pragma unroll
            for (int i = 0; i < COLUMNS; i++) {
                sums[i] += pixels.at(r, i);
                squares[i] += pixels.at(r, i) * pixels.at(r, i);
                moments[i] += pixels.at(r, i) * (row + r);
            }
        }
        const uint64_t left = at.strip * PXI_TABLE_STRIP, y = at.y + row + pxi_lane();
        const uint64_t rights[] = {mine[0], mine[1], mine[2] + left * mine[0], y * mine[0]};
#pragma unroll
        for (int term = 0; term < TERMS; term++)
            if (job.rights && pxi_lane() < ROWS && row + pxi_lane() < at.rows)
                ((uint64_t *)job.rights)[right_index(job, at, term, at.strip, row)] = rights[term];
    }
#pragma unroll
    for (int term = 0; term < TERMS && job.bottoms; term++) {
        uint64_t columns[COLUMNS];
#pragma unroll
        for (int i = 0; i < COLUMNS; i++)
            columns[i] = term == 1 ? squares[i]
                                   : term_of(term, (uint64_t)sums[i], at.x + i, at.y) +
                                         (term == 3 ? moments[i] : 0);
        write_bottom(job, at, term, columns);
    }
}

PXI_DEVICE bool post_total(const pxi_table_arguments &job)
{
    int64_t total = 0;
#pragma unroll 1
    for (int64_t channel = 1; channel <= job.image.channels; channel++)
        total =
            pxi_max(total, ((const int64_t *)job.corners)[channel * job.bands * job.strips - 1]);
    if (pxi_global_thread() == 0)
        *job.posted_total = total;
    return total <= UINT32_MAX;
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

/* Leaves the warp's row in shared memory. */
template <typename Value> PXI_DEVICE const Value *share_row(const Value (&sums)[COLUMNS])
{
    using Pack = pxi_pack<Value, 16 / sizeof(Value)>;
    Value *row = pxi_shared_memory<Value>() + pxi_warp() * PXI_TABLE_STRIP;
    __syncwarp();
    if constexpr (sizeof(Value) == 4) {
        ((Pack *)row)[pxi_lane()] = {{sums[0], sums[1], sums[2], sums[3]}};
    } else {
        ((Pack *)row)[2 * pxi_lane()] = {{sums[0], sums[1]}};
        ((Pack *)row)[2 * pxi_lane() + 1] = {{sums[2], sums[3]}};
    }
    __syncwarp();
    return row;
}

/* A table's rows are one element longer than the image's, so no wide store would be aligned. Each
 * store takes 32 neighbours instead. */
template <typename Rows, typename Value>
PXI_DEVICE void write_row(const pxh_image &table, const tile &at, int row,
                          const Value (&sums)[COLUMNS])
{
    const Value *shared = share_row(sums) + pxi_lane();
    const int64_t x = at.strip * PXI_TABLE_STRIP + pxi_lane(), stride = Rows::stride_of(table);
    const int left = (int)pxi_min(table.width - x, PXI_TABLE_STRIP);
    char *to = (char *)table.data + (at.y + row) * table.row_stride + x * stride +
               at.channel * table.channel_stride;
    if (x == 0)
        *(Value *)(to - stride) = 0;
#pragma unroll
    for (int i = 0; i < PXI_TABLE_STRIP; i += 32)
        if (i < left)
            *(Value *)(to + i * stride) = shared[i];
}

/* Some rows of a tile, and for each term the sum to the left of row i in lane i. */
template <typename Value, int TERMS, typename Rows> struct batch {
    Rows pixels;
    Value starts[TERMS];

    __device__ batch(const pxi_table_arguments &job, const tile &at, int row)
        : pixels(job.image, at, row)
    {
        const bool is_held = at.strip && pxi_lane() < Rows::ROWS && row + pxi_lane() < at.rows;
#pragma unroll
        for (int term = 0; term < TERMS; term++) {
            const int64_t index =
                right_index(job, at, at.channel * TERMS + term, at.strip - 1, row);
            starts[term] = is_held ? (Value)((const carry_of<Value> *)job.rights)[index] : 0;
        }
    }
};

template <typename Value, int TERMS, typename Rows>
PXI_DEVICE void write_tables(const pxi_table_arguments &job)
{
    const tile at = find_tile(job);
    pxi_await_previous_kernel();
    if (at.rows <= 0)
        return;
    batch<Value, TERMS, Rows> next(job, at, 0);
    Value above[TERMS][COLUMNS];
#pragma unroll
    for (int term = 0; term < TERMS; term++)
        read_above(job, at, at.channel * TERMS + term, above[term]);
    if (job.posted_total && !post_total(job))
        return;
#pragma unroll
    for (int term = 0; term < TERMS && at.band == 0; term++)
        write_row<Rows>(job.tables[term], at, -1, above[term]);
    for (int row = 0; row < at.rows; row += Rows::ROWS) {
        const batch<Value, TERMS, Rows> now = next;
        if constexpr (Rows::READS_AHEAD)
            next = {job, at, row + Rows::ROWS};
#pragma unroll
        for (int r = 0; r < Rows::ROWS; r++) {
#pragma unroll
            for (int term = 0; term < TERMS && row + r < at.rows; term++) {
                Value sums[COLUMNS];
#pragma unroll
                for (int i = 0; i < COLUMNS; i++)
                    sums[i] = term_of(term, now.pixels.at(r, i), at.x + i, at.y + row + r);
                run_on(sums, __shfl_sync(PXI_WHOLE_WARP, now.starts[term], r));
#pragma unroll
                for (int i = 0; i < COLUMNS; i++)
                    above[term][i] += sums[i];
                write_row<Rows>(job.tables[term], at, row + r, above[term]);
            }
        }
        if constexpr (!Rows::READS_AHEAD)
            next = {job, at, row + Rows::ROWS};
    }
}

/* For one short band whose table runs down its columns in memory, as a narrow image's does when it
 * is transposed. The tile's table is gathered in shared memory, and written in that order. */
template <typename Value> PXI_DEVICE void write_turned_tables(const pxi_table_arguments &job)
{
    const tile at = find_tile(job);
    const int height = at.rows + 1, pitch = COLUMNS * height + 1;
    pxi_await_previous_kernel();
    if (at.rows <= 0 || (job.posted_total && !post_total(job)))
        return;
    Value *gathered = pxi_shared_memory<Value>() + pxi_warp() * 32 * pitch;
    const int64_t left = at.strip * PXI_TABLE_STRIP;
    const int count = (int)pxi_min(job.image.width - left, PXI_TABLE_STRIP) * height;
    for (int term = 0; term < job.terms; term++) {
        const int64_t index = right_index(job, at, at.channel * job.terms + term, at.strip - 1, 0);
        const Value starts =
            at.strip && pxi_lane() < at.rows ? ((const carry_of<Value> *)job.rights)[index] : 0;
        Value above[COLUMNS] = {};
        for (int row = 0; row < at.rows; row++) {
            any_rows<Value, 1> pixels(job.image, at, row);
#pragma unroll
            for (int i = 0; i < COLUMNS; i++)
                pixels.values[i] = term_of(term, pixels.values[i], at.x + i, row);
            run_on(pixels.values, __shfl_sync(PXI_WHOLE_WARP, starts, row));
#pragma unroll
            for (int i = 0; i < COLUMNS; i++)
                gathered[pxi_lane() * pitch + i * height + row + 1] = above[i] += pixels.values[i];
        }
        __syncwarp();
        const pxh_image &table = job.tables[term];
        char *to = pxi_pixel_at(&table, left, -1) + at.channel * table.channel_stride;
        if (at.strip == 0 && pxi_lane() < height)
            *(Value *)(to - table.pixel_stride + pxi_lane() * table.row_stride) = 0;
        for (int i = pxi_lane(); i < count; i += 32) {
            const int x = (int)(((float)i + 0.5F) * (1.0F / (float)height)), y = i - x * height;
            *(Value *)(to + x * table.pixel_stride + y * table.row_stride) =
                y ? gathered[i + x / COLUMNS] : 0;
        }
        __syncwarp();
    }
}

/* A name has the tables' type and number. */
#define TABLE_KERNEL(name, blocks, ...)                                                            \
    PXI_KERNEL(name, pxi_table_arguments, job, PXI_TABLE_THREADS, blocks)                          \
    {                                                                                              \
        __VA_ARGS__(job);                                                                          \
    }
#define TABLE_KERNELS(name, Value, TERMS, ROWS, blocks)                                            \
    TABLE_KERNEL(sum_edges_##name, 4, sum_edges<Value, TERMS, ROWS>)                               \
    TABLE_KERNEL(write_tables_##name, blocks, write_tables<Value, TERMS, any_rows<Value, ROWS>>)
#define BYTE_TABLE_KERNELS(name, Value, TERMS, ROWS, blocks)                                       \
    TABLE_KERNEL(sum_edges_##name##_bytes, 8, sum_byte_edges<TERMS>)                               \
    TABLE_KERNEL(write_tables_##name##_bytes, blocks,                                              \
                 write_tables<Value, TERMS, byte_rows<Value, ROWS>>)

TABLE_KERNELS(uint32_1, uint32_t, 1, 4, 8)
TABLE_KERNELS(int64_1, uint64_t, 1, 4, 4)
TABLE_KERNELS(int64_4, uint64_t, 4, 2, 4)
TABLE_KERNELS(float64_1, double, 1, 4, 4)
TABLE_KERNELS(float64_4, double, 4, 2, 4)
BYTE_TABLE_KERNELS(uint32_1, uint32_t, 1, 8, 8)
BYTE_TABLE_KERNELS(int64_1, uint64_t, 1, 8, 8)
BYTE_TABLE_KERNELS(int64_4, uint64_t, 4, 4, 4)
TABLE_KERNEL(write_turned_tables_uint32, 4, write_turned_tables<uint32_t>)
TABLE_KERNEL(write_turned_tables_int64, 4, write_turned_tables<uint64_t>)
TABLE_KERNEL(write_turned_tables_float64, 4, write_turned_tables<double>)
