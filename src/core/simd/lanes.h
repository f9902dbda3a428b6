/* Lets one formula serve a CPU kernel, on a vector of pixels, and a GPU thread or plain C, on one.
 * Comparisons give pxi_wholes, which combine with &. */
#pragma once

#ifdef __CUDACC__
#define PXI_UNROLL _Pragma("unroll")
#else
#define PXI_UNROLL _Pragma("GCC unroll 32")
#endif

#ifdef PXI_KERNEL_ISA

#include "core/simd/squares.h"

typedef vf32 pxi_reals;
typedef vi32 pxi_wholes;
typedef vu32 pxi_naturals;

#define pxi_load vf32_load
#define pxi_store vf32_store
#define pxi_spread vf32_splat
#define pxi_fma vf32_fma
#define pxi_root vf32_sqrt
#define pxi_choose vf32_select
#define pxi_truncate(reals) __builtin_convertvector(reals, vi32)
#define pxi_to_reals(wholes) __builtin_convertvector(wholes, vf32)

#define pxi_magnitude vf32_abs
#define pxi_fetch_squares vf32_fetch_squares

PXI_INLINE vi32 pxi_floor(vf32 reals)
{
    return pxi_truncate(reals) + (pxi_to_reals(pxi_truncate(reals)) > reals); /* true is -1 */
}

#else

#include "core/common.h"

typedef float pxi_reals;
typedef int32_t pxi_wholes;
typedef uint32_t pxi_naturals;

#define pxi_load(from) (*(from))
#define pxi_store(to, value) (*(to) = (value))
#define pxi_spread(value) ((float)(value))
#ifdef __CUDACC__
#define pxi_fma fmaf
#else
#define pxi_fma(a, b, c) ((a) * (b) + (c))
#endif
#define pxi_root sqrtf
#define pxi_choose(condition, if_true, if_false) ((condition) ? (if_true) : (if_false))
#define pxi_truncate(real) ((int32_t)(real))
#define pxi_to_reals(whole) ((float)(whole))
#define pxi_magnitude fabsf
#define pxi_floor(real) ((int32_t)floorf(real))

PXI_INLINE void pxi_fetch_squares(const float *from, int64_t stride, const int32_t *index,
                                  float corners[4])
{
    for (int i = 0; i < 4; i++)
        corners[i] = from[*index + i / 2 * stride + i % 2];
}

#endif
