/* Block reductions. */
#include "cuda/primitives/kernels/reduce.h"
#include "cuda/primitives/kernels/values.cuh"

/* Loads up to a batch of packs, then visits their elements. */
template <typename Element, int COUNT, typename Visit>
PXI_DEVICE void visit_batch(const char *at, int64_t stride, int count, Visit visit)
{
    /* Small elements wait as whole words, or each would take a register. */
    constexpr bool is_small = sizeof(Element) < 4 && COUNT > 1;
    using Word = typename pxi_choose<is_small, uint32_t, Element>::Type;
    constexpr int PER_WORD = sizeof(Word) / sizeof(Element);
    pxi_pack<Word, COUNT / PER_WORD> packs[PXI_REDUCE_BATCH];
#pragma unroll
    for (int i = 0; i < PXI_REDUCE_BATCH; i++, at += stride)
        if (i < count)
            packs[i] = pxi_stream_in((const pxi_pack<Word, COUNT / PER_WORD> *)at);
#pragma unroll
    for (int i = 0; i < PXI_REDUCE_BATCH && i < count; i++) {
#pragma unroll
        for (int j = 0; j < COUNT; j++) {
            if constexpr (is_small)
                visit((Element)(packs[i].of[j / PER_WORD] >> j % PER_WORD * 8 * sizeof(Element)));
            else
                visit(packs[i].of[j]);
        }
    }
}

/* Each kind of reduction says how to fold a batch of pixels into one total, or one pixel into each
 * of several, and how to write a total. */

template <typename Key, int COUNT> struct extremes {
    using Total = decltype(Key(0) + 0U);

    PXI_DEVICE Total fold(Total a, Total b)
    {
        return a > b ? a : b;
    }

    PXI_DEVICE Total fold_batch(const pxi_reduce_arguments &job, const char *first, int64_t stride,
                                int count)
    {
        Total total = 0;
        visit_batch<Key, COUNT>(first, stride, count, [&](Key bits) {
            total = fold(total, PXI_KEY_OF(Key, job.of_image, bits));
        });
        return total;
    }

    template <typename Locate>
    PXI_DEVICE void fold_each(const pxi_reduce_arguments &job, Locate locate,
                              Total (&totals)[PXI_REDUCE_SMALL_BLOCKS])
    {
        Key bits[PXI_REDUCE_SMALL_BLOCKS];
        pxi_read_as<Key>(locate, bits);
#pragma unroll
        for (int i = 0; i < PXI_REDUCE_SMALL_BLOCKS; i++)
            if (const char *at = NULL; locate(i, at))
                totals[i] = fold(totals[i], PXI_KEY_OF(Key, job.of_image, bits[i]));
    }

    PXI_DEVICE void write(const pxi_reduce_arguments &job, Total total, int64_t, char *to)
    {
        *(Key *)to = PXI_BITS_OF_KEY(Key, job.of_results, total);
    }
};

/* Sums of pixels of any type. */
template <typename Value> struct sums {
    using Total = Value;

    PXI_DEVICE Total fold(Total a, Total b)
    {
        return a + b;
    }

    PXI_DEVICE Total fold_batch(const pxi_reduce_arguments &job, const char *first, int64_t stride,
                                int count)
    {
        Value values[PXI_REDUCE_BATCH], total = 0;
        pxi_read_values(
            job.image.type,
            [&](int i, const char *&at) {
                at = first + i * stride;
                return i < count;
            },
            values);
#pragma unroll
        for (int i = 0; i < PXI_REDUCE_BATCH; i++)
            total += values[i];
        return total;
    }

    template <typename Locate>
    PXI_DEVICE void fold_each(const pxi_reduce_arguments &job, Locate locate,
                              Total (&totals)[PXI_REDUCE_SMALL_BLOCKS])
    {
        Value values[PXI_REDUCE_SMALL_BLOCKS];
        pxi_read_values(job.image.type, locate, values);
#pragma unroll
        for (int i = 0; i < PXI_REDUCE_SMALL_BLOCKS; i++)
            totals[i] += values[i];
    }

    PXI_DEVICE void write(const pxi_reduce_arguments &, Total total, int64_t divisor, char *to)
    {
        if (divisor == 0)
            *(Total *)to = total;
        else
            *(double *)to = (pxi_is_real<Value> ? (double)total : (double)(int64_t)total) / divisor;
    }
};

/* `Partial` holds the sum of a batch. */
template <typename Element, int COUNT, typename Partial, typename Value>
struct packed_sums : sums<Value> {
    PXI_DEVICE Value fold_batch(const pxi_reduce_arguments &, const char *first, int64_t stride,
                                int count)
    {
        Partial total = 0;
        visit_batch<Element, COUNT>(first, stride, count, [&](Element value) { total += value; });
        return total;
    }
};

/* A lane's pixels on one axis. */
struct span {
    int64_t first, count, stride;
};

PXI_DEVICE span find_span(const pxi_reduce_axis &axis, int64_t index, int lane, int64_t length,
                          int64_t stride)
{
    const int64_t part = pxi_split_off(index, axis.parts);
    const int64_t first = index * axis.block + part * axis.part;
    const int64_t end = pxi_min(pxi_min(first + axis.part, (index + 1) * axis.block), length);
    const int lanes = 1 << axis.lane_bits;
    return {first + lane, (end - first - lane + lanes - 1) >> axis.lane_bits, stride * lanes};
}

PXI_DEVICE int64_t mean_side(const pxi_reduce_axis &axis, int64_t index)
{
    return pxi_min(axis.mean_block, axis.mean_length - index * axis.mean_block);
}

template <typename Kind> PXI_DEVICE void reduce(const pxi_reduce_arguments &job)
{
    const pxh_image &image = job.image, &results = job.results;
    const int bits = job.x.lane_bits + job.y.lane_bits, lane = pxi_lane() & ((1 << bits) - 1);
    int64_t y = pxi_global_thread() >> bits;
    const int64_t channel = pxi_split_off(y, image.channels), x = pxi_split_off(y, results.width);
    const span across =
        find_span(job.x, x, lane & ((1 << job.x.lane_bits) - 1), image.width, image.pixel_stride);
    const span down = find_span(job.y, y, lane >> job.x.lane_bits, image.height, image.row_stride);
    const bool runs_down = down.count >= pxi_min(across.count, PXI_REDUCE_BATCH + 1);
    const span inner = runs_down ? down : across, outer = runs_down ? across : down;
    const char *first =
        pxi_pixel_at(&image, across.first, down.first) + channel * image.channel_stride;
    pxi_await_previous_kernel();

    typename Kind::Total total = 0;
    const int inner_count = (int)pxi_max(inner.count, 0),
              outer_count = (int)pxi_max(outer.count, 0);
#pragma unroll 1
    for (int i = 0; i < inner_count; i += PXI_REDUCE_BATCH)
#pragma unroll 1
        for (int j = 0; j < outer_count; j++)
            total =
                Kind::fold(total, Kind::fold_batch(job, first + i * inner.stride + j * outer.stride,
                                                   inner.stride, inner_count - i));
    for (int distance = 1; distance < 1 << bits; distance *= 2)
        total = Kind::fold(total, __shfl_xor_sync(PXI_WHOLE_WARP, total, distance));
    if (lane == 0 && y < results.height)
        Kind::write(job, total, job.x.mean_block ? mean_side(job.x, x) * mean_side(job.y, y) : 0,
                    pxi_pixel_at(&results, x, y) + channel * results.channel_stride);
}

/* Blocks so small that finding one costs more than folding it: a thread takes several whole ones.
 * There are fewer than 2^31. */
template <typename Kind> PXI_DEVICE void reduce_small(const pxi_reduce_arguments &job)
{
    constexpr int COUNT = PXI_REDUCE_SMALL_BLOCKS;
    const pxh_image &image = job.image, &results = job.results;
    const uint32_t channels = image.channels, across = results.width, down = results.height;
    const int block_width = job.x.block, block_height = job.y.block;
    const int last_width = image.width - (across - 1) * job.x.block;
    const int last_height = image.height - (down - 1) * job.y.block;
    const char *first[COUNT];
    char *to[COUNT];
    int width[COUNT], height[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        const uint32_t index = (blockIdx.x * COUNT + i) * PXI_REDUCE_THREADS + threadIdx.x;
        const uint32_t pixel = channels > 1 ? index / channels : index,
                       channel = index - pixel * channels;
        const uint32_t y = pixel / across, x = pixel % across;
        first[i] =
            pxi_pixel_at(&image, x * job.x.block, y * job.y.block) + channel * image.channel_stride;
        to[i] = pxi_pixel_at(&results, x, y) + channel * results.channel_stride;
        width[i] = y >= down ? 0 : x == across - 1 ? last_width : block_width;
        height[i] = y == down - 1 ? last_height : block_height;
    }
    pxi_await_previous_kernel();
    typename Kind::Total totals[COUNT] = {};
#pragma unroll 1
    for (int y = 0; y < block_height; y++) {
        int64_t offset = y * image.row_stride;
#pragma unroll 1
        for (int x = 0; x < block_width; x++, offset += image.pixel_stride)
            Kind::fold_each(
                job,
                [&](int i, const char *&at) {
                    at = first[i] + offset;
                    return x < width[i] && y < height[i];
                },
                totals);
    }
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        if (width[i])
            Kind::write(job, totals[i], job.x.mean_block ? width[i] * height[i] : 0, to[i]);
}

/* A name has the accumulator's type, then any pack's elements. */
#define REDUCE_KERNEL(name, ...)                                                                   \
    PXI_KERNEL(reduce_##name, pxi_reduce_arguments, job, PXI_REDUCE_THREADS, 4)                    \
    {                                                                                              \
        reduce<__VA_ARGS__>(job);                                                                  \
    }
#define REDUCE_KERNELS(name, ...)                                                                  \
    REDUCE_KERNEL(name, __VA_ARGS__)                                                               \
    PXI_KERNEL(reduce_##name##_small, pxi_reduce_arguments, job, PXI_REDUCE_THREADS)               \
    {                                                                                              \
        reduce_small<__VA_ARGS__>(job);                                                            \
    }

REDUCE_KERNELS(uint8, extremes<uint8_t, 1>)
REDUCE_KERNELS(uint16, extremes<uint16_t, 1>)
REDUCE_KERNELS(uint32, extremes<uint32_t, 1>)
REDUCE_KERNELS(uint64, extremes<uint64_t, 1>)
REDUCE_KERNELS(int64, sums<uint64_t>)
REDUCE_KERNELS(float64, sums<double>)
REDUCE_KERNEL(uint8_by_uint8, extremes<uint8_t, 8>)
REDUCE_KERNEL(uint16_by_uint16, extremes<uint16_t, 8>)
REDUCE_KERNEL(uint32_by_uint32, extremes<uint32_t, 4>)
REDUCE_KERNEL(int64_by_uint8, packed_sums<uint8_t, 8, uint32_t, uint64_t>)
REDUCE_KERNEL(int64_by_uint16, packed_sums<uint16_t, 8, uint32_t, uint64_t>)
REDUCE_KERNEL(float64_by_float32, packed_sums<float, 4, double, double>)
