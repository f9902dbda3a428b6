/* Finding which instruction sets the processor runs, and capping them by name. */
#include "core/isa.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "core/error.h"
#include "core/platform.h"

static const char *const names[] = {
    [PXI_ISA_PORTABLE] = "portable",
    [PXI_ISA_AVX2] = "avx2",
    [PXI_ISA_AVX512] = "avx512",
    [PXI_ISA_NEON] = "neon",
};

const char *pxi_isa_name(pxi_isa isa)
{
    return names[isa];
}

#ifdef __x86_64__
static bool has_all(unsigned bits, unsigned wanted)
{
    return (bits & wanted) == wanted;
}

/* The features here mirror the compiler flags in cmake/Kernels.cmake. __builtin_cpu_supports would
 * need a run-time library that some toolchains lack. */
static pxi_isa detect(void)
{
    enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6 }; /* the registers that the system saves */
    unsigned a = 0, b = 0, c = 0, d = 0, saved = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA))
        return PXI_ISA_PORTABLE;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!has_all(saved, YMM_STATE) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) ||
        !has_all(b, bit_AVX2 | bit_BMI2))
        return PXI_ISA_PORTABLE;
    const bool has_avx512 = has_all(saved, ZMM_STATE) && has_all(c, bit_AVX512VNNI) &&
                            has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
    return has_avx512 ? PXI_ISA_AVX512 : PXI_ISA_AVX2;
}
#else
static pxi_isa detect(void)
{
    return pxi_platform_has_neon_dot() ? PXI_ISA_NEON : PXI_ISA_PORTABLE;
}
#endif

pxh_status pxi_choose_isa(const char *cap, pxi_isa *isa)
{
    static _Atomic int best = -1; /* a virtual machine takes microseconds to answer */
    if (best < 0)
        best = detect();
    *isa = (pxi_isa)best;
    if (!cap || !*cap)
        return PXH_OK;
    for (pxi_isa named = PXI_ISA_PORTABLE; named <= PXI_ISA_NEON; named++) {
        if (strcmp(cap, names[named]) != 0)
            continue;
        if ((named == PXI_ISA_NEON) != (*isa == PXI_ISA_NEON))
            *isa = PXI_ISA_PORTABLE; /* the cap names another architecture */
        else if (named < *isa)
            *isa = named;
        return PXH_OK;
    }
    return PXI_FAIL(PXH_ERROR_VALUE,
                    "unknown instruction set \"%s\": use portable, avx2, avx512 or neon", cap);
}
