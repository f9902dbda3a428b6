/* The operations of simd.h that differ by instruction set, for AVX-512 with VNNI. */
#pragma once

#include <immintrin.h>

#define DOT_PIXEL_BIAS 0
#define HAS_BYTE_DOT 1

PXI_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c)
{
    return _mm512_fmadd_ps(a, b, c);
}

PXI_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c)
{
    return _mm512_fmadd_pd(a, b, c);
}

PXI_INLINE vf32 vf32_greater(vf32 a, vf32 b)
{
    return _mm512_max_ps(a, b);
}

PXI_INLINE vf32 vf32_sqrt(vf32 a)
{
    return _mm512_sqrt_ps(a);
}

PXI_INLINE vf64 vf64_sqrt(vf64 a)
{
    return _mm512_sqrt_pd(a);
}

PXI_INLINE vi32 vi32_from_u8(const void *from)
{
    return (vi32)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
}

PXI_INLINE vi32 vi32_from_u16(const void *from)
{
    return (vi32)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from));
}

PXI_INLINE vi16 vi16_from_u8(const void *from)
{
    return (vi16)_mm512_cvtepu8_epi16(_mm256_loadu_si256(from));
}

PXI_INLINE vu8 vu8_average(vu8 a, vu8 b)
{
    return (vu8)_mm512_avg_epu8((__m512i)a, (__m512i)b);
}

PXI_INLINE vu8 vu8_narrow(const vu32 words[4])
{
    const __m512i bytes =
        _mm512_packus_epi16(_mm512_packus_epi32((__m512i)words[0], (__m512i)words[1]),
                            _mm512_packus_epi32((__m512i)words[2], (__m512i)words[3]));
    const vi32 order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return (vu8)_mm512_permutexvar_epi32((__m512i)order, bytes);
}

PXI_INLINE vi32 vi32_dot_shorts(vi32 sum, vi16 a, vi16 b)
{
    return sum + (vi32)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

PXI_INLINE uint32_t vi32_bits(vi32 condition)
{
    return _mm512_movepi32_mask((__m512i)condition);
}

PXI_INLINE uint32_t vi64_bits(vi64 condition)
{
    return _mm512_movepi64_mask((__m512i)condition);
}

PXI_INLINE vi32 vi32_dot_bytes(vi32 sum, vu8 pixels, vi8 weights)
{
    /* Given the intrinsic, GCC 12 copies the accumulator before and after each product. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(pixels), "v"(weights));
    return sum;
}

PXI_INLINE vf64 vf64_from_i32(const int32_t *from)
{
    return _mm512_cvtepi32_pd(_mm256_loadu_si256((const void *)from));
}

PXI_INLINE vf64 vf64_from_u8(const uint8_t *from)
{
    return _mm512_cvtepi64_pd(_mm512_cvtepu8_epi64(_mm_loadl_epi64((const void *)from)));
}

PXI_INLINE vf64 vf64_from_u16(const uint16_t *from)
{
    return _mm512_cvtepi64_pd(_mm512_cvtepu16_epi64(_mm_loadu_si128((const void *)from)));
}

PXI_INLINE vf64 vf64_from_i16(const int16_t *from)
{
    return _mm512_cvtepi64_pd(_mm512_cvtepi16_epi64(_mm_loadu_si128((const void *)from)));
}

PXI_INLINE vf64 vf64_from_f32(const float *from)
{
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
}

PXI_INLINE vf32 vf32_narrow(vf64 low, vf64 high)
{
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high),
                              1);
}

PXI_INLINE vf32 vf32_load_fours(const float *const *from, int64_t offset)
{
    return _mm512_insertf32x8(
        _mm512_castps256_ps512(_mm256_loadu2_m128(from[4] + offset, from[0] + offset)),
        _mm256_loadu2_m128(from[12] + offset, from[8] + offset), 1);
}

PXI_INLINE void vf32_store_first(float *to, vf32 values, int64_t count)
{
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), values);
}
