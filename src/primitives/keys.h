/* Elements of any real type as unsigned keys, for C and CUDA alike. The greatest key belongs to the
 * maximum or the minimum, whichever is wanted, and NaN outranks both. So one unsigned maximum for
 * each element size serves every type, in any order, and starts from 0. */
#pragma once

#include "primitives/elements.h"

/* key = (bits ^ (the sign bit is set ? if_negative : 0) ^ always) - offset */
typedef struct pxi_ranking {
    uint64_t if_negative, always, offset;
} pxi_ranking;

PXI_INLINE pxi_ranking pxi_ranking_of(pxh_type type, int64_t size, bool wants_minimum)
{
    const uint64_t sign = UINT64_C(1) << (8 * size - 1);
    pxi_ranking ranking = {0, wants_minimum ? UINT64_MAX : 0, 0};
    if (pxi_type_is_signed(type) || pxi_type_is_float(type))
        ranking.always ^= sign;
    if (pxi_type_is_float(type)) {
        /* The NaNs of one sign would rank lowest; the offset wraps them round to the top. */
        ranking.if_negative = sign - 1;
        ranking.offset = (UINT64_C(1) << (type == PXH_FLOAT32 ? 23 : 52)) - 1;
    }
    return ranking;
}

/* `Key` is the unsigned type of the element's size. Smaller ones are never floats. */
#define PXI_FOLD_SIGN(Key, ranking, bits)                                                          \
    (sizeof(Key) < 4                                                                               \
         ? (Key)(bits)                                                                             \
         : (Key)((bits) ^ (-((bits) >> (8 * sizeof(Key) - 1)) & (Key)(ranking).if_negative)))
#define PXI_KEY_OF(Key, ranking, bits)                                                             \
    ((Key)((PXI_FOLD_SIGN(Key, ranking, bits) ^ (Key)(ranking).always) -                           \
           (sizeof(Key) < 4 ? 0 : (Key)(ranking).offset)))
#define PXI_BITS_OF_KEY(Key, ranking, key)                                                         \
    PXI_FOLD_SIGN(Key, ranking, (Key)((Key)((key) + (Key)(ranking).offset) ^ (Key)(ranking).always))

/* What a block is accumulated in: its keys, int64 or float64. */
PXI_INLINE pxh_type pxi_accumulator_type(pxh_reduction reduction, pxh_type type, int64_t size)
{
    if (reduction == PXH_REDUCE_MAX || reduction == PXH_REDUCE_MIN)
        return size == 1 ? PXH_UINT8 : size == 2 ? PXH_UINT16 : size == 4 ? PXH_UINT32 : PXH_UINT64;
    const bool could_overflow = reduction == PXH_REDUCE_MEAN && size > 2;
    return pxi_type_is_float(type) || could_overflow ? PXH_FLOAT64 : PXH_INT64;
}
