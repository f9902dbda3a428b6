/* The operations of simd.h that differ by instruction set, for AVX2 with FMA. */
#pragma once

#include <immintrin.h>

#define DOT_PIXEL_BIAS 0

PXI_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c)
{
    return _mm256_fmadd_ps(a, b, c);
}

PXI_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c)
{
    return _mm256_fmadd_pd(a, b, c);
}

PXI_INLINE vf32 vf32_sqrt(vf32 a)
{
    return _mm256_sqrt_ps(a);
}

PXI_INLINE vf64 vf64_sqrt(vf64 a)
{
    return _mm256_sqrt_pd(a);
}

PXI_INLINE vi32 vi32_from_u8(const void *from)
{
    return (vi32)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
}

PXI_INLINE vi32 vi32_from_u16(const void *from)
{
    return (vi32)_mm256_cvtepu16_epi32(_mm_loadu_si128(from));
}

PXI_INLINE uint32_t vi32_bits(vi32 condition)
{
    return (uint32_t)_mm256_movemask_ps((__m256)condition);
}

PXI_INLINE uint32_t vi64_bits(vi64 condition)
{
    return (uint32_t)_mm256_movemask_pd((__m256d)condition);
}

/* Widened to 16 bits, because vpmaddubsw saturates. */
PXI_INLINE vi32 vi32_dot_bytes(vi32 sum, vu8 pixels, vi8 weights)
{
    const vi16 even_weights = (vi16)((vu16)weights << 8) >> 8, odd_weights = (vi16)weights >> 8;
    return sum + (vi32)_mm256_madd_epi16((__m256i)((vu16)pixels & 255), (__m256i)even_weights) +
           (vi32)_mm256_madd_epi16((__m256i)((vu16)pixels >> 8), (__m256i)odd_weights);
}

PXI_INLINE vf64 vf64_from_i32(const int32_t *from)
{
    return _mm256_cvtepi32_pd(_mm_loadu_si128((const void *)from));
}

PXI_INLINE vf64 vf64_from_u8(const uint8_t *from)
{
    return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_loadu_si32(from)));
}

PXI_INLINE vf64 vf64_from_u16(const uint16_t *from)
{
    return _mm256_cvtepi32_pd(_mm_cvtepu16_epi32(_mm_loadl_epi64((const void *)from)));
}

PXI_INLINE vf64 vf64_from_i16(const int16_t *from)
{
    return _mm256_cvtepi32_pd(_mm_cvtepi16_epi32(_mm_loadl_epi64((const void *)from)));
}

PXI_INLINE vf64 vf64_from_f32(const float *from)
{
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
}

PXI_INLINE vf32 vf32_narrow(vf64 low, vf64 high)
{
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
}

PXI_INLINE void vf32_store_first(float *to, vf32 values, int64_t count)
{
    _mm256_maskstore_ps(to, (__m256i)((vi32){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count), values);
}
