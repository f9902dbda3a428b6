/* The operations of simd.h that differ by instruction set, for any processor. */
#pragma once

#define DOT_PIXEL_BIAS 0
#define HAS_BYTE_DOT 0

PXI_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c)
{
    return a * b + c;
}

PXI_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c)
{
    return a * b + c;
}

PXI_INLINE vf32 vf32_greater(vf32 a, vf32 b)
{
    return (vf32)(((a > b) & (vi32)a) | (~(a > b) & (vi32)b));
}

PXI_INLINE vf32 vf32_sqrt(vf32 a)
{
    return (vf32){sqrtf(a[0]), sqrtf(a[1]), sqrtf(a[2]), sqrtf(a[3])};
}

PXI_INLINE vf64 vf64_sqrt(vf64 a)
{
    return (vf64){sqrt(a[0]), sqrt(a[1])};
}

PXI_INLINE vi32 vi32_from_u8(const void *from)
{
    const uint8_t *bytes = from;
    return (vi32){bytes[0], bytes[1], bytes[2], bytes[3]};
}

PXI_INLINE vi32 vi32_from_u16(const void *from)
{
    uint16_t shorts[4];
    memcpy(shorts, from, sizeof shorts);
    return (vi32){shorts[0], shorts[1], shorts[2], shorts[3]};
}

PXI_INLINE vi16 vi16_from_u8(const void *from)
{
    typedef uint8_t half_vu8 __attribute__((vector_size(VECTOR_BYTES / 2)));
    half_vu8 bytes;
    memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(bytes, vi16);
}

PXI_INLINE vi32 vi32_dot_shorts(vi32 sum, vi16 a, vi16 b)
{
#ifdef __SSE2__
    return sum + __builtin_ia32_pmaddwd128(a, b);
#else
    const vi32 low_a = (vi32)((vu32)a << 16) >> 16, low_b = (vi32)((vu32)b << 16) >> 16;
    return sum + low_a * low_b + ((vi32)a >> 16) * ((vi32)b >> 16);
#endif
}

PXI_INLINE uint32_t vi32_bits(vi32 condition)
{
    const vi32 bits = condition & (vi32){1, 2, 4, 8};
    return (uint32_t)(bits[0] | bits[1] | bits[2] | bits[3]);
}

PXI_INLINE uint32_t vi64_bits(vi64 condition)
{
    return (uint32_t)((condition[0] & 1) | (condition[1] & 2));
}

PXI_INLINE vf64 vf64_from_i32(const int32_t *from)
{
    return (vf64){from[0], from[1]};
}

PXI_INLINE vf64 vf64_from_f32(const float *from)
{
    return (vf64){from[0], from[1]};
}

PXI_INLINE vf32 vf32_narrow(vf64 low, vf64 high)
{
    return (vf32){(float)low[0], (float)low[1], (float)high[0], (float)high[1]};
}
