/* The transforms in double precision. */
#include "cpu/simd/simd.h"

typedef double real;
typedef vf64 vreal;
typedef vi64 vindex;
#define vreal_load vf64_load
#define vreal_store vf64_store
#define vreal_splat vf64_splat
#define vreal_fma vf64_fma
#define EACH_LANE EACH_F64_LANE

#include "cpu/kernels/transforms.h"

const pxi_fft_kernels PXI_KERNEL_TABLE(fft) = TRANSFORMS;
