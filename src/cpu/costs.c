/* The cost table for each instruction set. */
#include "cpu/costs.h"

/* How much longer each kind of work takes than with AVX-512. */
#define SCALAR(vector, byte_dot) 1
#define VECTOR(vector, byte_dot) (vector)
#define BYTE_DOT(vector, byte_dot) (byte_dot)

#define PORTABLE(name, nanoseconds, pace) (nanoseconds) * pace(3.6, 12),
#define AVX2(name, nanoseconds, pace) (nanoseconds) * pace(1.6, 3.3),
#define AVX512(name, nanoseconds, pace) (nanoseconds),
#define NEON(name, nanoseconds, pace) (nanoseconds) * pace(3, 3),

const pxi_costs *pxi_costs_of(pxi_isa isa)
{
    static const pxi_costs tables[] = {
        [PXI_ISA_PORTABLE] = {PXI_COSTS(PORTABLE)},
        [PXI_ISA_AVX2] = {PXI_COSTS(AVX2)},
        [PXI_ISA_AVX512] = {PXI_COSTS(AVX512)},
        [PXI_ISA_NEON] = {PXI_COSTS(NEON)},
    };
    return &tables[isa];
}
