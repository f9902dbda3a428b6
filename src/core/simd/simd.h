/* Vectors for kernels/: the compiler's vector extensions at the instruction set's width, plus the
 * few operations that they cannot express. Each instruction set's header supplies:
 *
 *   vf32_fma, vf64_fma    a * b + c, fused or not
 *   vf32_greater          `b` unless `a` is greater
 *   vf32_sqrt, vf64_sqrt  correctly rounded
 *   vi32_from_<type>      F32_LANES of u8 or u16, from memory
 *   vi32_bits, vi64_bits  a comparison's lanes as bits, lane 0 lowest
 *   vi32_dot_bytes        sum + four products (pixel - DOT_PIXEL_BIAS) * weight in each lane
 *   HAS_BYTE_DOT          whether that is one instruction; if not, plain C below serves
 *   vi16_from_u8          2 * F32_LANES bytes, from memory
 *   vi32_dot_shorts       sum + two products in each lane
 *   vf32_narrow           two vectors of doubles as one of floats
 *   vf32_load_fours       four floats from each of from[0], from[4], from[8]..., at an offset
 *   vf32_store_first      fewer lanes than all
 *   vf64_from_<type>      F64_LANES of u8, u16, i16, i32 or f32, from memory
 *
 * With 16-byte vectors, plain C below serves for some of them. Only wider ones have these:
 *
 *   vu8_average           rounded up
 *   vu8_narrow            four vectors of words below 256 as one of bytes */
#pragma once

#include "core/isa.h"

#if defined(PXI_KERNEL_AVX512)
#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#elif defined(PXI_KERNEL_AVX2)
#define VECTOR_BYTES 32
#define VECTOR_REGISTERS 16
#elif defined(__aarch64__)
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 32
#else
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 16
#endif

#define F32_LANES (VECTOR_BYTES / 4)
#define F64_LANES (VECTOR_BYTES / 8)

/* Defines a vector type with unaligned name_load and name_store, and name_splat. */
#define DEFINE_VECTOR(name, element)                                                               \
    typedef element name __attribute__((vector_size(VECTOR_BYTES)));                               \
    PXI_INLINE name name##_load(const void *from)                                                  \
    {                                                                                              \
        name vector;                                                                               \
        memcpy(&vector, from, sizeof vector);                                                      \
        return vector;                                                                             \
    }                                                                                              \
    PXI_INLINE void name##_store(void *to, name vector)                                            \
    {                                                                                              \
        memcpy(to, &vector, sizeof vector);                                                        \
    }                                                                                              \
    PXI_INLINE name name##_splat(element value)                                                    \
    {                                                                                              \
        return value - (name){0};                                                                  \
    }

DEFINE_VECTOR(vu8, uint8_t)
DEFINE_VECTOR(vi8, int8_t)
DEFINE_VECTOR(vu16, uint16_t)
DEFINE_VECTOR(vi16, int16_t)
DEFINE_VECTOR(vu32, uint32_t)
DEFINE_VECTOR(vi32, int32_t)
DEFINE_VECTOR(vu64, uint64_t)
DEFINE_VECTOR(vi64, int64_t)
DEFINE_VECTOR(vf32, float)
DEFINE_VECTOR(vf64, double)

/* Lanes of `a` then `b`, by constant indices; `indices` is the integer vector of their shape. */
#ifdef __clang__
#define SHUFFLE(indices, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(indices, a, b, ...) __builtin_shuffle(a, b, (indices){__VA_ARGS__})
#endif

/* Left to itself, GCC loads a vector again for each x86 instruction that uses it. */
#if VECTOR_BYTES > 16
#define KEEP_IN_REGISTER(vector) __asm__("" : "+v"(vector))
#else
#define KEEP_IN_REGISTER(vector) (void)0
#endif

/* A list of f(lane, argument) for each lane. */
#define LANE_NUMBER(lane, unused) (lane)
#define LANES_2(f, a) f(0, a), f(1, a)
#define LANES_4(f, a) LANES_2(f, a), f(2, a), f(3, a)
#define LANES_8(f, a) LANES_4(f, a), f(4, a), f(5, a), f(6, a), f(7, a)
#define LANES_16(f, a)                                                                             \
    LANES_8(f, a), f(8, a), f(9, a), f(10, a), f(11, a), f(12, a), f(13, a), f(14, a), f(15, a)
#if VECTOR_BYTES == 64
#define EACH_F32_LANE LANES_16
#define EACH_F64_LANE LANES_8
#elif VECTOR_BYTES == 32
#define EACH_F32_LANE LANES_8
#define EACH_F64_LANE LANES_4
#else
#define EACH_F32_LANE LANES_4
#define EACH_F64_LANE LANES_2
#endif

#if defined(PXI_KERNEL_AVX512)
#include "core/simd/avx512.h"
#elif defined(PXI_KERNEL_AVX2)
#include "core/simd/avx2.h"
#elif defined(PXI_KERNEL_NEON)
#include "core/simd/neon.h"
#else
#include "core/simd/portable.h"
#endif

#if !HAS_BYTE_DOT
/* In 16 bits, because vpmaddubsw saturates. */
PXI_INLINE vi32 vi32_dot_bytes(vi32 sum, vu8 pixels, vi8 weights)
{
    sum = vi32_dot_shorts(sum, (vi16)((vu16)pixels & 255), (vi16)((vu16)weights << 8) >> 8);
    return vi32_dot_shorts(sum, (vi16)((vu16)pixels >> 8), (vi16)weights >> 8);
}
#endif

#if VECTOR_BYTES == 16
PXI_INLINE vf64 vf64_from_u8(const uint8_t *from)
{
    return (vf64){from[0], from[1]};
}

PXI_INLINE vf64 vf64_from_u16(const uint16_t *from)
{
    return (vf64){from[0], from[1]};
}

PXI_INLINE vf64 vf64_from_i16(const int16_t *from)
{
    return (vf64){from[0], from[1]};
}

PXI_INLINE vf32 vf32_load_fours(const float *const *from, int64_t offset)
{
    return vf32_load(from[0] + offset);
}

PXI_INLINE void vf32_store_first(float *to, vf32 values, int64_t count)
{
    memcpy(to, &values, sizeof *to * (size_t)count);
}
#endif

PXI_INLINE vu32 vu32_from_u8(const uint8_t *from)
{
    return (vu32)vi32_from_u8(from);
}

/* pxi_sample, a vector at a time. */
PXI_INLINE vf64 vf64_from_samples(pxh_type type, const void *samples, int64_t index)
{
    switch (type) {
    case PXH_UINT8: return vf64_from_u8((const uint8_t *)samples + index);
    case PXH_UINT16: return vf64_from_u16((const uint16_t *)samples + index);
    case PXH_INT16: return vf64_from_i16((const int16_t *)samples + index);
    case PXH_FLOAT32: return vf64_from_f32((const float *)samples + index);
    default: return vf64_load((const double *)samples + index);
    }
}

PXI_INLINE vf32 vf32_select(vi32 condition, vf32 if_true, vf32 if_false)
{
    return (vf32)((condition & (vi32)if_true) | (~condition & (vi32)if_false));
}

PXI_INLINE vf64 vf64_select(vi64 condition, vf64 if_true, vf64 if_false)
{
    return (vf64)((condition & (vi64)if_true) | (~condition & (vi64)if_false));
}

/* `b` unless `a` is greater. */
PXI_INLINE vf64 vf64_greater(vf64 a, vf64 b)
{
    return vf64_select(a > b, a, b);
}

PXI_INLINE float vf32_sum(vf32 a)
{
#define LANE_ACROSS(lane, distance) ((lane) ^ ((distance) % F32_LANES))
    if (F32_LANES > 8)
        a += SHUFFLE(vi32, a, a, EACH_F32_LANE(LANE_ACROSS, 8));
    if (F32_LANES > 4)
        a += SHUFFLE(vi32, a, a, EACH_F32_LANE(LANE_ACROSS, 4));
    a += SHUFFLE(vi32, a, a, EACH_F32_LANE(LANE_ACROSS, 2));
    return a[0] + a[1];
}

/* No lane is NaN. */
PXI_INLINE float vf32_greatest(vf32 a)
{
    if (F32_LANES > 8)
        a = vf32_greater(a, SHUFFLE(vi32, a, a, EACH_F32_LANE(LANE_ACROSS, 8)));
    if (F32_LANES > 4)
        a = vf32_greater(a, SHUFFLE(vi32, a, a, EACH_F32_LANE(LANE_ACROSS, 4)));
    a = vf32_greater(a, SHUFFLE(vi32, a, a, EACH_F32_LANE(LANE_ACROSS, 2)));
    return a[0] > a[1] ? a[0] : a[1];
}

PXI_INLINE double vf64_sum(vf64 a)
{
    double sum = 0;
    for (int lane = 0; lane < F64_LANES; lane++)
        sum += a[lane];
    return sum;
}

PXI_INLINE vf64 vf64_abs(vf64 a)
{
    return (vf64)((vi64)a & INT64_MAX);
}

PXI_INLINE vf32 vf32_abs(vf32 a)
{
    return (vf32)((vi32)a & INT32_MAX);
}
