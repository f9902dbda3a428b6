/* Sums and exchanges of corresponding elements. */
#include "cuda/primitives/kernels/elementwise.h"
#include "cuda/primitives/kernels/values.cuh"

/* A thread's elements: `count` of them if that is fewer than its repeats. */
template <int OPERANDS> struct share {
    char *data[OPERANDS];
    int64_t step[OPERANDS];
    int count;
};

template <int OPERANDS, int REPEATS>
PXI_DEVICE share<OPERANDS> find_share(const pxi_loop_arguments &job)
{
    share<OPERANDS> mine = {{}, {}, REPEATS};
    uint32_t block = blockIdx.x, thread = threadIdx.x;
#pragma unroll
    for (int i = 0; i < OPERANDS; i++)
        mine.data[i] = job.loop.data[i];
#pragma unroll
    for (int axis = 0; axis < PXI_LOOP_AXES; axis++) {
        const pxi_axis &along = job.loop.axes[axis];
        if (along.length == 1)
            continue;
        const int bits = job.bits[axis];
        const bool repeats = axis == job.repeated_axis;
        const int64_t box = block % job.blocks[axis];
        const int64_t index =
            (box * (repeats ? REPEATS : 1) << bits) + (thread & ((1 << bits) - 1));
        block /= job.blocks[axis];
        thread >>= bits;
        if (repeats)
            mine.count = (int)pxi_min(mine.count, (along.length - index + (1 << bits) - 1) >> bits);
        else if (index >= along.length)
            mine.count = 0;
#pragma unroll
        for (int i = 0; i < OPERANDS; i++) {
            mine.data[i] += index * along.stride[i];
            if (repeats)
                mine.step[i] = along.stride[i] * (1 << bits);
        }
    }
    const bool is_single = job.loop.axes[job.repeated_axis].length == 1;
    mine.count = thread ? 0 : is_single && mine.count > 0 ? 1 : mine.count;
    return mine;
}

template <typename Element, int COUNT, bool IS_BOOL>
PXI_DEVICE void add(const pxi_loop_arguments &job)
{
    using Pack = pxi_pack<Element, COUNT>;
    constexpr int REPEATS = PXI_LOOP_REPEATS(sizeof(Pack));
    const share<3> mine = find_share<3, REPEATS>(job);
    pxi_await_previous_kernel();
    Pack a[REPEATS], b[REPEATS];
#pragma unroll
    for (int i = 0; i < REPEATS; i++) {
        if (i < mine.count) {
            a[i] = *(const Pack *)(mine.data[1] + i * mine.step[1]);
            b[i] = *(const Pack *)(mine.data[2] + i * mine.step[2]);
        }
    }
#pragma unroll
    for (int i = 0; i < REPEATS; i++) {
        if (i >= mine.count)
            break;
#pragma unroll
        for (int j = 0; j < COUNT; j++) {
            if constexpr (IS_BOOL)
                a[i].of[j] |= b[i].of[j];
            else
                a[i].of[j] += b[i].of[j];
        }
        pxi_stream_out((Pack *)(mine.data[0] + i * mine.step[0]), a[i]);
    }
}

template <typename Element, int COUNT>
PXI_DEVICE pxi_pack<Element, COUNT> reversed(pxi_pack<Element, COUNT> pack)
{
    pxi_pack<Element, COUNT> result;
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        result.of[i] = pack.of[COUNT - 1 - i];
    return result;
}

/* Packs of several elements are mirror images. */
template <typename Element, int COUNT> PXI_DEVICE void exchange(const pxi_loop_arguments &job)
{
    using Pack = pxi_pack<Element, COUNT>;
    constexpr int REPEATS = PXI_LOOP_REPEATS(sizeof(Pack));
    const share<2> mine = find_share<2, REPEATS>(job);
    pxi_await_previous_kernel();
    Pack a[REPEATS], b[REPEATS];
#pragma unroll
    for (int i = 0; i < REPEATS; i++) {
        if (i < mine.count) {
            a[i] = *(const Pack *)(mine.data[0] + i * mine.step[0]);
            b[i] = *(const Pack *)(mine.data[1] + i * mine.step[1]);
        }
    }
#pragma unroll
    for (int i = 0; i < REPEATS; i++) {
        if (i < mine.count) {
            pxi_stream_out((Pack *)(mine.data[0] + i * mine.step[0]), reversed(b[i]));
            pxi_stream_out((Pack *)(mine.data[1] + i * mine.step[1]), reversed(a[i]));
        }
    }
}

/* A name ends with the bytes of an element and of a pack. */
#define LOOP_KERNEL(name, ...)                                                                     \
    PXI_KERNEL(name, pxi_loop_arguments, job, PXI_LOOP_THREADS)                                    \
    {                                                                                              \
        __VA_ARGS__(job);                                                                          \
    }

LOOP_KERNEL(add_bool_1_1, add<uint8_t, 1, true>)
LOOP_KERNEL(add_bool_1_16, add<uint32_t, 4, true>)
LOOP_KERNEL(add_integer_1_1, add<uint8_t, 1, false>)
LOOP_KERNEL(add_integer_1_16, add<uint8_t, 16, false>)
LOOP_KERNEL(add_integer_2_2, add<uint16_t, 1, false>)
LOOP_KERNEL(add_integer_2_16, add<uint16_t, 8, false>)
LOOP_KERNEL(add_integer_4_4, add<uint32_t, 1, false>)
LOOP_KERNEL(add_integer_4_16, add<uint32_t, 4, false>)
LOOP_KERNEL(add_integer_8_8, add<uint64_t, 1, false>)
LOOP_KERNEL(add_integer_8_16, add<uint64_t, 2, false>)
LOOP_KERNEL(add_real_4_4, add<float, 1, false>)
LOOP_KERNEL(add_real_4_8, add<float, 2, false>)
LOOP_KERNEL(add_real_4_16, add<float, 4, false>)
LOOP_KERNEL(add_real_8_8, add<double, 1, false>)
LOOP_KERNEL(add_real_8_16, add<double, 2, false>)

LOOP_KERNEL(exchange_1_1, exchange<uint8_t, 1>)
LOOP_KERNEL(exchange_1_16, exchange<uint8_t, 16>)
LOOP_KERNEL(exchange_2_2, exchange<uint16_t, 1>)
LOOP_KERNEL(exchange_2_16, exchange<uint16_t, 8>)
LOOP_KERNEL(exchange_4_4, exchange<uint32_t, 1>)
LOOP_KERNEL(exchange_4_16, exchange<uint32_t, 4>)
LOOP_KERNEL(exchange_8_8, exchange<uint64_t, 1>)
LOOP_KERNEL(exchange_8_16, exchange<uint64_t, 2>)
LOOP_KERNEL(exchange_16_16, exchange<uint4, 1>)
