/* Finding which instruction sets the processor runs, and capping them by name. */
#include "core/isa.h"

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

/* The features here mirror the compiler flags in cmake/Kernels.cmake. */
static pxi_isa detect(void)
{
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi2"))
        return PXI_ISA_PORTABLE;
    const bool has_avx512 =
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
    return has_avx512 ? PXI_ISA_AVX512 : PXI_ISA_AVX2;
#else
    return pxi_platform_has_neon_dot() ? PXI_ISA_NEON : PXI_ISA_PORTABLE;
#endif
}

pxh_status pxi_choose_isa(const char *cap, pxi_isa *isa)
{
    *isa = detect();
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
