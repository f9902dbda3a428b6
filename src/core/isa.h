/* Instruction sets. Each C file in a folder named kernels is compiled once for each, and exports
 * one table. */
#pragma once

#include "core/common.h"

typedef enum pxi_isa { PXI_ISA_PORTABLE, PXI_ISA_AVX2, PXI_ISA_AVX512, PXI_ISA_NEON } pxi_isa;

/* The best that this processor runs, no higher than `cap` unless that is NULL or empty. */
pxh_status pxi_choose_isa(const char *cap, pxi_isa *isa);
const char *pxi_isa_name(pxi_isa isa);

/* In a header: PXI_DECLARE_KERNELS(fft) declares the variants of `pxi_fft_kernels`.
 * In the kernel file: `const pxi_fft_kernels PXI_KERNEL_TABLE(fft) = {...}`.
 * In a driver: PXI_KERNELS(context->isa, fft)->transform(...). */
#define PXI_DECLARE_KERNELS(family)                                                                \
    extern const pxi_##family##_kernels pxi_##family##_portable, pxi_##family##_avx2,              \
        pxi_##family##_avx512, pxi_##family##_neon

#define PXI_JOIN_TABLE_NAME(family, isa) pxi_##family##_##isa
#define PXI_TABLE_NAME(family, isa) PXI_JOIN_TABLE_NAME(family, isa)
#define PXI_KERNEL_TABLE(family) PXI_TABLE_NAME(family, PXI_KERNEL_ISA)

#if defined(__x86_64__)
#define PXI_KERNELS(isa, family)                                                                   \
    ((isa) == PXI_ISA_AVX512 ? &pxi_##family##_avx512                                              \
     : (isa) == PXI_ISA_AVX2 ? &pxi_##family##_avx2                                                \
                             : &pxi_##family##_portable)
#elif defined(__aarch64__)
#define PXI_KERNELS(isa, family)                                                                   \
    ((isa) == PXI_ISA_NEON ? &pxi_##family##_neon : &pxi_##family##_portable)
#else
#define PXI_KERNELS(isa, family) (&pxi_##family##_portable)
#endif
