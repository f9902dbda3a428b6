/* The operations of simd.h that differ by instruction set, for AVX2 with FMA. */
#pragma once

#include <immintrin.h>

#define DOT_PIXEL_BIAS 0
#define HAS_BYTE_DOT 0

PXI_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c)
{
    return _mm256_fmadd_ps(a, b, c);
}

PXI_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c)
{
    return _mm256_fmadd_pd(a, b, c);
}

PXI_INLINE vf32 vf32_greater(vf32 a, vf32 b)
{
    return _mm256_max_ps(a, b);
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

PXI_INLINE vi16 vi16_from_u8(const void *from)
{
    return (vi16)_mm256_cvtepu8_epi16(_mm_loadu_si128(from));
}

PXI_INLINE vu8 vu8_average(vu8 a, vu8 b)
{
    return (vu8)_mm256_avg_epu8((__m256i)a, (__m256i)b);
}

PXI_INLINE vu8 vu8_narrow(const vu32 words[4])
{
    const __m256i bytes =
        _mm256_packus_epi16(_mm256_packus_epi32((__m256i)words[0], (__m256i)words[1]),
                            _mm256_packus_epi32((__m256i)words[2], (__m256i)words[3]));
    return (vu8)_mm256_permutevar8x32_epi32(bytes, (__m256i)(vi32){0, 4, 1, 5, 2, 6, 3, 7});
}

PXI_INLINE vi32 vi32_dot_shorts(vi32 sum, vi16 a, vi16 b)
{
    return sum + (vi32)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

PXI_INLINE uint32_t vi32_bits(vi32 condition)
{
    return (uint32_t)_mm256_movemask_ps((__m256)condition);
}

PXI_INLINE uint32_t vi64_bits(vi64 condition)
{
    return (uint32_t)_mm256_movemask_pd((__m256d)condition);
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

PXI_INLINE vf32 vf32_load_fours(const float *const *from, int64_t offset)
{
    return _mm256_loadu2_m128(from[4] + offset, from[0] + offset);
}

PXI_INLINE void vf32_store_first(float *to, vf32 values, int64_t count)
{
    _mm256_maskstore_ps(to, (__m256i)((vi32){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count), values);
}
