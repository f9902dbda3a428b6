/* Angles as 64-bit fractions of a turn, for C and CUDA alike. Their sums wrap exactly where the
 * circle does, so a phasor scan is an integer scan: it may run in any order, and adding loses
 * nothing. The lowest bit marks an angle that is NaN or infinite. */
#pragma once

#include "primitives/elements.h"

#define PXI_NOT_A_TURN UINT64_C(1)
#define PXI_ORDINARY_ANGLE_LIMIT 0x1p21
#define PXI_TWO_PI 6.283185307179586

PXI_INLINE uint64_t pxi_add_turns(uint64_t a, uint64_t b)
{
    return a + b - (a & b & PXI_NOT_A_TURN);
}

/* For |turns| < 2^19. Adding a constant leaves a fixed-point number in the sum's low bits. */
PXI_INLINE uint64_t pxi_fix_turns(double turns)
{
    const double coarse_unit = 0x1.8p20, fine_unit = 0x1.8p-11;
    const double coarse = turns + coarse_unit;
    const double fine = (turns - (coarse - coarse_unit)) + fine_unit;
    return (pxi_bits_of(coarse) << 32) + ((pxi_bits_of(fine) - pxi_bits_of(fine_unit)) << 1);
}

PXI_INLINE bool pxi_is_ordinary_angle(double radians)
{
    return fabs(radians) < PXI_ORDINARY_ANGLE_LIMIT;
}

/* The angle and 1/2pi are each split so that the product of their leading parts is exact.
 * A float's 24 bits need no split. */
PXI_INLINE uint64_t pxi_ordinary_turn(double radians, bool is_single)
{
    const double inverse_high = 0x1.45f306cp-3, inverse_low = 0x1.c9c882a53f84fp-31;
    const double high = is_single ? radians : pxi_double_from(pxi_bits_of(radians) >> 27 << 27);
    const double rest = radians * inverse_low;
    return pxi_fix_turns(high * inverse_high) +
           pxi_fix_turns(is_single ? rest : rest + (radians - high) * inverse_high);
}

PXI_INLINE uint64_t pxi_turn_of(double radians)
{
    if (!isfinite(radians))
        return PXI_NOT_A_TURN;
    if (!pxi_is_ordinary_angle(radians))
        radians = atan2(sin(radians), cos(radians));
    return pxi_ordinary_turn(radians, false);
}

/* The cosine and sine: Taylor series about the nearest quarter turn, to double's precision. */
PXI_INLINE void pxi_double_phasor(uint64_t turn, double *real, double *imaginary)
{
    const uint64_t shifted = turn + (UINT64_C(1) << 61) + (1 << 9), quarter = shifted >> 62;
    const double x =
        (pxi_double_from(shifted << 2 >> 12 | pxi_bits_of(1.0)) - 1.5) * (PXI_TWO_PI / 4);
    double sine = 1, cosine = 1;
    for (int n = 16; n > 0; n -= 2) {
        sine = 1 - sine * (x * x * (1.0 / (n * (n + 1))));
        cosine = 1 - cosine * (x * x * (1.0 / (n * (n - 1))));
    }
    sine *= x;
    const double sign = turn & PXI_NOT_A_TURN ? (double)NAN : quarter & 2 ? -1.0 : 1.0;
    *real = sign * (quarter & 1 ? -sine : cosine);
    *imaginary = sign * (quarter & 1 ? cosine : sine);
}
