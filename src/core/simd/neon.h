/* The operations of simd.h that differ by instruction set, for NEON with dot products. */
#pragma once

#include <arm_neon.h>

/* sdot multiplies signed by signed. */
#define DOT_PIXEL_BIAS 128
#define HAS_BYTE_DOT 1

PXI_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c)
{
    return vfmaq_f32(c, a, b);
}

PXI_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c)
{
    return vfmaq_f64(c, a, b);
}

PXI_INLINE vf32 vf32_greater(vf32 a, vf32 b)
{
    return vbslq_f32(vcgtq_f32(a, b), a, b);
}

PXI_INLINE vf32 vf32_sqrt(vf32 a)
{
    return vsqrtq_f32(a);
}

PXI_INLINE vf64 vf64_sqrt(vf64 a)
{
    return vsqrtq_f64(a);
}

PXI_INLINE vi32 vi32_from_u8(const void *from)
{
    uint32_t bytes = 0;
    memcpy(&bytes, from, sizeof bytes);
    return (vi32)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes))));
}

PXI_INLINE vi32 vi32_from_u16(const void *from)
{
    return (vi32)vmovl_u16(vreinterpret_u16_u8(vld1_u8(from)));
}

PXI_INLINE vi16 vi16_from_u8(const void *from)
{
    return (vi16)vmovl_u8(vld1_u8(from));
}

PXI_INLINE vi32 vi32_dot_shorts(vi32 sum, vi16 a, vi16 b)
{
    return sum + vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
}

PXI_INLINE uint32_t vi32_bits(vi32 condition)
{
    return (uint32_t)vaddvq_s32(condition & (vi32){1, 2, 4, 8});
}

PXI_INLINE uint32_t vi64_bits(vi64 condition)
{
    return (uint32_t)vaddvq_s64(condition & (vi64){1, 2});
}

PXI_INLINE vi32 vi32_dot_bytes(vi32 sum, vu8 pixels, vi8 weights)
{
    return vdotq_s32(sum, (int8x16_t)(pixels ^ DOT_PIXEL_BIAS), weights);
}

PXI_INLINE vf64 vf64_from_i32(const int32_t *from)
{
    return vcvtq_f64_s64(vmovl_s32(vld1_s32(from)));
}

PXI_INLINE vf64 vf64_from_f32(const float *from)
{
    return vcvt_f64_f32(vld1_f32(from));
}

PXI_INLINE vf32 vf32_narrow(vf64 low, vf64 high)
{
    return vcvt_high_f32_f64(vcvt_f32_f64(low), high);
}
