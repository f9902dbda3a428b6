/* Compiles fold_template.h for each accumulator of a block reduction. */
#include "cpu/primitives/kernels/fold.h"

#define FOLD(a, b) ((a) > (b) ? (a) : (b))
#define RANKED(ranking, bits) PXI_KEY_OF(Element, ranking, bits)
#define UNRANKED(ranking, key) PXI_BITS_OF_KEY(Element, ranking, key)

#define Element uint8_t
#define TYPED(name) name##_key8
#include "cpu/primitives/kernels/fold_template.h"

#define Element uint16_t
#define TYPED(name) name##_key16
#include "cpu/primitives/kernels/fold_template.h"

#define Element uint32_t
#define TYPED(name) name##_key32
#include "cpu/primitives/kernels/fold_template.h"

#define Element uint64_t
#define TYPED(name) name##_key64
#include "cpu/primitives/kernels/fold_template.h"

#undef FOLD
#undef RANKED
#undef UNRANKED
#define FOLD(a, b) ((a) + (b))
#define RANKED(ranking, value) (value)

#define Element uint64_t
#define TYPED(name) name##_int64
#include "cpu/primitives/kernels/fold_template.h"

#define Element double
#define TYPED(name) name##_float64
#include "cpu/primitives/kernels/fold_template.h"

static const pxi_fold_steps *steps_for(pxh_type accumulator)
{
    switch (accumulator) {
    case PXH_UINT8: return &steps_key8;
    case PXH_UINT16: return &steps_key16;
    case PXH_UINT32: return &steps_key32;
    case PXH_UINT64: return &steps_key64;
    case PXH_INT64: return &steps_int64;
    default: return &steps_float64;
    }
}

const pxi_fold_kernels PXI_KERNEL_TABLE(fold) = {steps_for};
