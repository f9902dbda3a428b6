/* Runs the formulas of primitives/turns.h over rows of angles. */
#include "cpu/primitives/kernels/phasors.h"

#include "primitives/turns.h"

PXI_INLINE bool convert_angles(bool is_single, const double *restrict radians, int64_t count,
                               uint64_t *restrict turns)
{
    /* The top bit is set by any magnitude from the limit up, NaN included. */
    const uint64_t headroom = (UINT64_C(1) << 63) - pxi_bits_of(PXI_ORDINARY_ANGLE_LIMIT);
    uint64_t seen = 0;
    for (int64_t i = 0; i < count; i++) {
        seen |= pxi_bits_of(fabs(radians[i])) + headroom;
        turns[i] = pxi_ordinary_turn(radians[i], is_single);
    }
    return seen >> 63 == 0;
}

static bool to_turns(const double *radians, int64_t count, bool is_single, uint64_t *turns)
{
    return is_single ? convert_angles(true, radians, count, turns)
                     : convert_angles(false, radians, count, turns);
}

/* pxi_double_phasor, to float's precision. */
PXI_INLINE void single_phasor(uint64_t turn, float *real, float *imaginary)
{
    const uint32_t top = (uint32_t)(turn >> 32), quarter = (top + (1U << 29)) >> 30;
    const float x = (float)(int32_t)(top << 2) * (float)(PXI_TWO_PI * 0x1p-34), square = x * x;
    const float sine =
        x + x * square *
                (-1.0F / 6 +
                 square * (1.0F / 120 + square * (-1.0F / 5040 + square * (1.0F / 362880))));
    const float cosine =
        1 +
        square * (-0.5F + square * (1.0F / 24 + square * (-1.0F / 720 + square * (1.0F / 40320))));
    const float sign = (uint32_t)turn & (uint32_t)PXI_NOT_A_TURN ? NAN : quarter & 2 ? -1.0F : 1.0F;
    *real = sign * (quarter & 1 ? -sine : cosine);
    *imaginary = sign * (quarter & 1 ? cosine : sine);
}

#define DEFINE_PHASORS(name, Real, unit_phasor)                                                    \
    static void name(const uint64_t *restrict turns, int64_t count, const double start[2],         \
                     char *restrict phasors)                                                       \
    {                                                                                              \
        typedef __typeof__(Real) __attribute__((aligned(1), may_alias)) unaligned;                 \
        const Real start_real = (Real)start[0], start_imaginary = (Real)start[1];                  \
        for (int64_t i = 0; i < count; i++) {                                                      \
            Real real = 0, imaginary = 0;                                                          \
            unit_phasor(turns[i], &real, &imaginary);                                              \
            ((unaligned *)phasors)[2 * i] = start_real * real - start_imaginary * imaginary;       \
            ((unaligned *)phasors)[2 * i + 1] = start_real * imaginary + start_imaginary * real;   \
        }                                                                                          \
    }

DEFINE_PHASORS(to_single_phasors, float, single_phasor)
DEFINE_PHASORS(to_double_phasors, double, pxi_double_phasor)

static void to_phasors(const uint64_t *turns, int64_t count, const double start[2], bool is_single,
                       char *phasors)
{
    (is_single ? to_single_phasors : to_double_phasors)(turns, count, start, phasors);
}

const pxi_phasors_kernels PXI_KERNEL_TABLE(phasors) = {to_turns, to_phasors};
