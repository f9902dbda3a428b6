/* Block reductions. */
#include "cuda/kernels/reduce.h"
#include "cuda/kernels/values.cuh"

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
            packs[i] = *(const pxi_pack<Word, COUNT / PER_WORD> *)at;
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

/* Each kind of reduction says how to fold a batch of pixels into a total, and how to write that. */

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

    PXI_DEVICE void write(const pxi_reduce_arguments &job, Total total, int64_t, char *to)
    {
        *(Key *)to = PXI_BITS_OF_KEY(Key, job.of_results, total);
    }
};

/* Of any type that the image has. */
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

/* A name has the accumulator's type, then any pack's elements. */
#define REDUCE_KERNEL(name, ...)                                                                   \
    PXI_KERNEL(name, pxi_reduce_arguments, job, PXI_REDUCE_THREADS, 4)                             \
    {                                                                                              \
        reduce<__VA_ARGS__>(job);                                                                  \
    }

REDUCE_KERNEL(reduce_uint8, extremes<uint8_t, 1>)
REDUCE_KERNEL(reduce_uint8_by_uint8, extremes<uint8_t, 8>)
REDUCE_KERNEL(reduce_uint16, extremes<uint16_t, 1>)
REDUCE_KERNEL(reduce_uint16_by_uint16, extremes<uint16_t, 8>)
REDUCE_KERNEL(reduce_uint32, extremes<uint32_t, 1>)
REDUCE_KERNEL(reduce_uint32_by_uint32, extremes<uint32_t, 4>)
REDUCE_KERNEL(reduce_uint64, extremes<uint64_t, 1>)
REDUCE_KERNEL(reduce_int64, sums<uint64_t>)
REDUCE_KERNEL(reduce_int64_by_uint8, packed_sums<uint8_t, 8, uint32_t, uint64_t>)
REDUCE_KERNEL(reduce_int64_by_uint16, packed_sums<uint16_t, 8, uint32_t, uint64_t>)
REDUCE_KERNEL(reduce_float64, sums<double>)
REDUCE_KERNEL(reduce_float64_by_float32, packed_sums<float, 4, double, double>)
