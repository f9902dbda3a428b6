/* The transforms in single precision. */
#include "core/simd/simd.h"

typedef float real;
typedef vf32 vreal;
typedef vi32 vindex;
#define vreal_load vf32_load
#define vreal_store vf32_store
#define vreal_splat vf32_splat
#define vreal_fma vf32_fma
#define EACH_LANE EACH_F32_LANE

#include "cpu/dense/kernels/transforms.h"

const pxi_fft_kernels PXI_KERNEL_TABLE(float_fft) = {TRANSFORMS, NULL, NULL};
