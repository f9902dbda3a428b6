/* The operations of simd.h that differ by instruction set, for any processor. */
#pragma once

#define DOT_PIXEL_BIAS 0

PXI_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c)
{
    return a * b + c;
}

PXI_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c)
{
    return a * b + c;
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

PXI_INLINE uint32_t vi32_bits(vi32 condition)
{
    const vi32 bits = condition & (vi32){1, 2, 4, 8};
    return (uint32_t)(bits[0] | bits[1] | bits[2] | bits[3]);
}

PXI_INLINE uint32_t vi64_bits(vi64 condition)
{
    return (uint32_t)((condition[0] & 1) | (condition[1] & 2));
}

PXI_INLINE vi32 sum_of_halves(vi16 pairs)
{
    return ((vi32)((vu32)pairs << 16) >> 16) + ((vi32)pairs >> 16);
}

PXI_INLINE vi32 vi32_dot_bytes(vi32 sum, vu8 pixels, vi8 weights)
{
    const vi16 even = (vi16)((vu16)pixels & 255) * ((vi16)((vu16)weights << 8) >> 8);
    const vi16 odd = (vi16)((vu16)pixels >> 8) * ((vi16)weights >> 8);
    return sum + sum_of_halves(even) + sum_of_halves(odd);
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
