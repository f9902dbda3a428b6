/* What kernels share. Everything that needs PTX is in the first part, which the emulator in
 * tests/emulator replaces. */
#pragma once

#include "core/common.h"

#ifdef __CUDACC__

/* Compute capability 7.5 lacks some instructions, and holds 1024 threads on a multiprocessor. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define PXI_IS_TURING
#define PXI_FITTED_BOUNDS(threads, blocks, ...)                                                    \
    __launch_bounds__(threads, (threads) * (blocks) > 1024 ? 1024 / (threads) : (blocks))
#define PXI_BOUNDS(...) PXI_FITTED_BOUNDS(__VA_ARGS__, 1, 0)
#else
#define PXI_BOUNDS(...) __launch_bounds__(__VA_ARGS__)
#endif

/* Defines a kernel. The last arguments are its launch bounds: threads, and perhaps blocks. */
#define PXI_KERNEL(name, Arguments, arguments, ...)                                                \
    extern "C" __global__ PXI_BOUNDS(__VA_ARGS__) void name(                                       \
        const __grid_constant__ Arguments arguments)
#define PXI_DEVICE static __device__ __forceinline__

/* The block's dynamic shared memory, aligned to 128 bytes. */
template <typename T> PXI_DEVICE T *pxi_shared_memory()
{
    extern __shared__ __align__(128) uint8_t pxi_shared_bytes[];
    return (T *)pxi_shared_bytes;
}

/* Starts copying 16 aligned bytes to shared memory. */
PXI_DEVICE void pxi_copy_async(void *shared, const void *global)
{
#ifdef PXI_IS_TURING
    *(uint4 *)shared = __ldcg((const uint4 *)global);
#else
    const uint32_t address = (uint32_t)__cvta_generic_to_shared(shared);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(global));
#endif
}

/* Waits for this thread's copies. */
PXI_DEVICE void pxi_await_copies()
{
#ifndef PXI_IS_TURING
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

/* Starts bringing a line into the L2 cache. */
PXI_DEVICE void pxi_prefetch(const void *global)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

/* For kernels launched with may_start_early: they touch no global memory before this. */
PXI_DEVICE void pxi_await_previous_kernel()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/* sums += a b on the tensor cores, for 16 x 32 unsigned bytes by 32 x 8, in the fragment layout of
 * PTX's mma.m16n8k32. The sums wrap. */
PXI_DEVICE void pxi_multiply_bytes(uint32_t (&sums)[4], uint4 a, uint32_t b0, uint32_t b1)
{
#ifdef PXI_IS_TURING
    const auto quarter = [](uint32_t &left, uint32_t &right, uint32_t rows, uint32_t columns) {
        asm("mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
            : "+r"(left), "+r"(right)
            : "r"(rows), "r"(columns));
    };
    quarter(sums[0], sums[1], a.x, b0);
    quarter(sums[2], sums[3], a.y, b0);
    quarter(sums[0], sums[1], a.z, b1);
    quarter(sums[2], sums[3], a.w, b1);
#else
    asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
#endif
}

#ifdef PXI_IS_TURING
/* The lanes in `mask` fold their values, as CUDA's __reduce functions do on later cards. */
template <typename T, typename Fold> PXI_DEVICE T pxi_fold_lanes(uint32_t mask, T value, Fold fold)
{
    if (mask == 0xffffffff) {
#pragma unroll
        for (int distance = 16; distance > 0; distance /= 2)
            value = fold(value, __shfl_xor_sync(mask, value, distance));
        return value;
    }
    T all = __shfl_sync(mask, value, __ffs((int)mask) - 1);
    for (uint32_t rest = mask & (mask - 1); rest; rest &= rest - 1)
        all = fold(all, __shfl_sync(mask, value, __ffs((int)rest) - 1));
    return all;
}

#define PXI_DEFINE_REDUCTION(name, T, folded)                                                      \
    PXI_DEVICE T name(uint32_t mask, T value)                                                      \
    {                                                                                              \
        return pxi_fold_lanes(mask, value, [](T a, T b) { return folded; });                       \
    }
PXI_DEFINE_REDUCTION(__reduce_add_sync, int32_t, (int32_t)((uint32_t)a + (uint32_t)b))
PXI_DEFINE_REDUCTION(__reduce_add_sync, uint32_t, a + b)
PXI_DEFINE_REDUCTION(__reduce_min_sync, int32_t, min(a, b))
PXI_DEFINE_REDUCTION(__reduce_min_sync, uint32_t, min(a, b))
PXI_DEFINE_REDUCTION(__reduce_max_sync, int32_t, max(a, b))
PXI_DEFINE_REDUCTION(__reduce_max_sync, uint32_t, max(a, b))
PXI_DEFINE_REDUCTION(__reduce_or_sync, uint32_t, a | b)
#endif

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define PXI_HAS_WARPGROUPS

/* Lets the tensor cores see this thread's writes to shared memory, after the next barrier. */
PXI_DEVICE void pxi_publish_shared()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

PXI_DEVICE void pxi_begin_products()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

/* Four warps each start eight of pxi_multiply_bytes. The ith b is the 8 x 16 bytes at
 * b + i * stride, and then those a stride later, in shared memory. */
PXI_DEVICE void pxi_start_products(uint32_t (&sums)[8][4], uint4 a, const uint8_t *b, int stride)
{
    const uint64_t steps = (uint32_t)stride / 16;
    const uint64_t place =
        (uint32_t)__cvta_generic_to_shared(b) / 16 | (uint32_t)steps << 16 | steps << 32;
#define PXI_FOUR(i) "+r"(sums[i][0]), "+r"(sums[i][1]), "+r"(sums[i][2]), "+r"(sums[i][3])
    asm volatile("wgmma.mma_async.sync.aligned.m64n64k32.s32.u8.u8 "
                 "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, "
                 "%18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, {%32, "
                 "%33, %34, %35}, %36, 1;"
                 : PXI_FOUR(0), PXI_FOUR(1), PXI_FOUR(2), PXI_FOUR(3), PXI_FOUR(4), PXI_FOUR(5),
                   PXI_FOUR(6), PXI_FOUR(7)
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(place));
}

/* Until this, the sums and each `a` must be left alone. */
template <int count> PXI_DEVICE void pxi_await_products(uint32_t (&all)[count][8][4])
{
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
    for (int i = 0; i < 8 * count; i++) {
        uint32_t(&sums)[8][4] = all[i / 8];
        asm volatile("" : PXI_FOUR(i % 8)::"memory");
    }
}
#undef PXI_FOUR
#endif

/* 1 / sqrt(value) within 2^-22, for a value that is not subnormal. */
PXI_DEVICE float pxi_quick_inverse_root(float value)
{
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}

/* a b + c, which the compiler often widens first. */
PXI_DEVICE int64_t pxi_multiply_wide(int32_t a, int32_t b, int64_t c)
{
    asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(c) : "r"(a), "r"(b));
    return c;
}

/* Adds the value of the lane `distance` below, if there is one. */
PXI_DEVICE uint32_t pxi_add_lower_lane(uint32_t value, int distance)
{
    asm volatile(
        "{ .reg .pred p; .reg .b32 r; shfl.sync.up.b32 r|p, %0, %1, 0, -1; @p add.u32 %0, %0, r; }"
        : "+r"(value)
        : "r"(distance));
    return value;
}

#endif

constexpr uint32_t PXI_WHOLE_WARP = 0xffffffff;

PXI_DEVICE int pxi_lane()
{
    return (int)(threadIdx.x % 32);
}

PXI_DEVICE int pxi_warp()
{
    return (int)(threadIdx.x / 32);
}

/* Neighbouring warps of the grid lie in different blocks, so that a short list is spread out. */
PXI_DEVICE int pxi_grid_warp()
{
    return (int)(blockIdx.x + gridDim.x * pxi_warp());
}

PXI_DEVICE int pxi_grid_warps()
{
    return (int)(gridDim.x * (blockDim.x / 32));
}

/* Calls use(i, load(i)) from `first` by `step`, with `count` loads in flight. Unrolling alone would
 * leave a test of the end between each load and the next. */
template <int count, typename Load, typename Use>
PXI_DEVICE void pxi_in_batches(int first, int end, int step, Load load, Use use)
{
#pragma unroll 1
    for (; first < end; first += count * step) {
        decltype(load(0)) loaded[count];
#pragma unroll
        for (int i = 0; i < count; i++)
            loaded[i] = load(first + i * step < end ? first + i * step : first);
#pragma unroll
        for (int i = 0; i < count; i++)
            if (i == 0 || first + i * step < end)
                use(first + i * step, loaded[i]);
    }
}

/* An atomic maximum, for numbers that are not negative. */
PXI_DEVICE void pxi_raise(double *greatest, double value)
{
    atomicMax((long long *)greatest, __double_as_longlong(value));
}

/* Every lane gets the sum. */
template <typename T> PXI_DEVICE T pxi_warp_sum(T value)
{
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(PXI_WHOLE_WARP, value, distance);
    return value;
}

#ifndef PXI_HAS_WARPGROUPS /* the same, by each warp alone and at once */
// clang-format off
PXI_DEVICE void pxi_publish_shared() {}
PXI_DEVICE void pxi_begin_products() {}
template <typename Sums> PXI_DEVICE void pxi_await_products(Sums &) {}
// clang-format on

PXI_DEVICE void pxi_start_products(uint32_t (&sums)[8][4], uint4 a, const uint8_t *b, int stride)
{
    const auto word = [&](int i) { return ((const uint32_t *)(b + i * stride))[pxi_lane()]; };
#pragma unroll
    for (int i = 0; i < 8; i++)
        pxi_multiply_bytes(sums[i], a, word(i), word(i + 1));
}
#endif

template <typename T> PXI_DEVICE T pxi_add_lower_lane(T value, int distance)
{
    const T lower = __shfl_up_sync(PXI_WHOLE_WARP, value, distance);
    return pxi_lane() >= distance ? value + lower : value;
}

/* The sum of this lane's value and the lower lanes'. */
template <typename T> PXI_DEVICE T pxi_warp_scan(T value)
{
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2)
        value = pxi_add_lower_lane(value, distance);
    return value;
}

/* Every lane gets the greatest. */
template <typename T> PXI_DEVICE T pxi_warp_max(T value)
{
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2) {
        const T other = __shfl_xor_sync(PXI_WHOLE_WARP, value, distance);
        value = other > value ? other : value;
    }
    return value;
}

/* Every thread gets every warp's value, folded from the first warp to the last. */
template <typename T, typename Fold> PXI_DEVICE T pxi_fold_warps(T value, Fold fold)
{
    __shared__ T values[32];
    __syncthreads();
    if (pxi_lane() == 0)
        values[pxi_warp()] = value;
    __syncthreads();
    value = values[0];
    for (int warp = 1; warp < (int)blockDim.x / 32; warp++)
        value = fold(value, values[warp]);
    return value;
}

template <typename T> PXI_DEVICE T pxi_block_max(T value)
{
    return pxi_fold_warps(pxi_warp_max(value), [](T a, T b) { return b > a ? b : a; });
}

template <typename T> PXI_DEVICE T pxi_block_sum(T value)
{
    return pxi_fold_warps(pxi_warp_sum(value), [](T a, T b) { return a + b; });
}
