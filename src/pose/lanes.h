/* Lets one formula serve a CPU kernel, on a vector of pixels, and a GPU thread or plain C, on one.
 * Comparisons give pxi_wholes, which combine with &. */
#pragma once

#ifdef __CUDACC__
#define PXI_UNROLL _Pragma("unroll")
#else
#define PXI_UNROLL _Pragma("GCC unroll 32")
#endif

#ifdef PXI_KERNEL_ISA

#include "cpu/simd/simd.h"

typedef vf32 pxi_reals;
typedef vi32 pxi_wholes;

#define pxi_load vf32_load
#define pxi_store vf32_store
#define pxi_spread vf32_splat
#define pxi_fma vf32_fma
#define pxi_root vf32_sqrt
#define pxi_choose vf32_select
#define pxi_truncate(reals) __builtin_convertvector(reals, vi32)
#define pxi_to_reals(wholes) __builtin_convertvector(wholes, vf32)

PXI_INLINE vf32 pxi_magnitude(vf32 a)
{
    return (vf32)((vi32)a & INT32_MAX);
}

PXI_INLINE double pxi_two_floats(const float *from)
{
    double both = 0;
    memcpy(&both, from, sizeof both);
    return both;
}

/* from[index] and from[index + 1], at one load a lane. Indices are quickest read from memory. */
PXI_INLINE void pxi_fetch_pairs(const float *from, const vi32 *index, vf32 *first, vf32 *second)
{
#define FETCH_PAIR(lane, start) pxi_two_floats(from + ((const uint32_t *)index)[(start) + (lane)])
#define EVERY_OTHER(lane, start) (2 * (lane) + (start))
    const vf32 low = (vf32)(vf64){EACH_F64_LANE(FETCH_PAIR, 0)};
    const vf32 high = (vf32)(vf64){EACH_F64_LANE(FETCH_PAIR, F64_LANES)};
    *first = SHUFFLE(vi32, low, high, EACH_F32_LANE(EVERY_OTHER, 0));
    *second = SHUFFLE(vi32, low, high, EACH_F32_LANE(EVERY_OTHER, 1));
}

#else

#include "core/common.h"

typedef float pxi_reals;
typedef int32_t pxi_wholes;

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

PXI_INLINE void pxi_fetch_pairs(const float *from, const int32_t *index, float *first,
                                float *second)
{
    *first = from[*index];
    *second = from[*index + 1];
}

#endif
