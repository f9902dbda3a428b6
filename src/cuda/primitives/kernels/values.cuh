/* Reading the elements of the array operations. */
#pragma once

#include "cuda/runtime/kernels/device.cuh"
#include "primitives/elements.h"

template <bool CONDITION, typename IfTrue, typename IfFalse> struct pxi_choose {
    using Type = IfTrue;
};
template <typename IfTrue, typename IfFalse> struct pxi_choose<false, IfTrue, IfFalse> {
    using Type = IfFalse;
};

template <typename Value> constexpr bool pxi_is_real = (Value)0.5 != 0;

/* Elements that move as one. */
template <typename Element, int COUNT> struct alignas(sizeof(Element) * COUNT) pxi_pack {
    Element of[COUNT];
};

/* These move data that will not be needed again soon, and so need not stay in the cache. */
template <typename T> PXI_DEVICE T pxi_stream_in(const T *from)
{
    if constexpr (sizeof(T) == sizeof(uint4)) {
        const uint4 bits = __ldcs((const uint4 *)from);
        T value;
        memcpy(&value, &bits, sizeof value);
        return value;
    } else {
        return *from;
    }
}

template <typename T> PXI_DEVICE void pxi_stream_out(T *to, T value)
{
    if constexpr (sizeof(T) == sizeof(uint4)) {
        uint4 bits;
        memcpy(&bits, &value, sizeof bits);
        __stcs((uint4 *)to, bits);
    } else {
        *to = value;
    }
}

template <typename Element, typename Value, int COUNT, typename Locate>
PXI_DEVICE void pxi_read_as(Locate locate, Value (&values)[COUNT])
{
    Element elements[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        const char *at = NULL;
        elements[i] = locate(i, at) ? *(const Element *)at : 0;
    }
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        values[i] = (Value)elements[i];
}

/* Reads elements of any real type as uint32_t, uint64_t or double; the first two take integers
 * alone. `locate(i, address)` is false for an element that is absent, which reads as 0.
 * The type is looked at once, so that all the loads are under way together. */
template <typename Value, int COUNT, typename Locate>
PXI_DEVICE void pxi_read_values(pxh_type type, Locate locate, Value (&values)[COUNT])
{
    if constexpr (pxi_is_real<Value>) {
        if (type == PXH_FLOAT32)
            return pxi_read_as<float>(locate, values);
        if (type == PXH_FLOAT64)
            return pxi_read_as<double>(locate, values);
        if (type == PXH_INT64)
            return pxi_read_as<int64_t>(locate, values);
    }
    switch (type) {
    case PXH_INT8: return pxi_read_as<int8_t>(locate, values);
    case PXH_UINT16: return pxi_read_as<uint16_t>(locate, values);
    case PXH_INT16: return pxi_read_as<int16_t>(locate, values);
    case PXH_UINT32: return pxi_read_as<uint32_t>(locate, values);
    case PXH_INT32: return pxi_read_as<int32_t>(locate, values);
    case PXH_UINT64:
    case PXH_INT64: return pxi_read_as<uint64_t>(locate, values);
    default: pxi_read_as<uint8_t>(locate, values);
    }
    if (type == PXH_BOOL) {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            values[i] = values[i] != 0;
    }
}

PXI_DEVICE int64_t pxi_global_thread()
{
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

/* Returns `index` modulo `count`, and leaves the quotient. */
PXI_DEVICE int64_t pxi_split_off(int64_t &index, int64_t count)
{
    const int64_t whole = index;
    if (count > 1)
        index = (whole | count) >> 32 ? whole / count : (uint32_t)whole / (uint32_t)count;
    return whole - index * count;
}
