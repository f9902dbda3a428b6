/* Running sums along a row of 32-bit integers. */
#pragma once

#include "core/simd/simd.h"

#define EARLIER_LANE(lane, distance) ((F32_LANES + (lane) - (distance)) & (2 * F32_LANES - 1))
#define EARLIER(previous, next, distance)                                                          \
    SHUFFLE(vi32, previous, next, EACH_F32_LANE(EARLIER_LANE, distance))

/* Adding this to a float of magnitude below 2^22 leaves the nearest integer in the low bits. */
#define ROUNDER 0x1.8p23F

typedef struct running_sum {
    vu32 ones, twos, fours, eights, total;
} running_sum;

/* Each lane's total is that of the same lane a vector ago, plus a vector's worth of steps. */
PXI_INLINE vu32 accumulate(running_sum *state, vu32 ones)
{
    const vu32 twos = ones + EARLIER(state->ones, ones, 1),
               fours = twos + EARLIER(state->twos, twos, 2);
    const vu32 eights = F32_LANES > 4 ? fours + EARLIER(state->fours, fours, 4) : fours;
    const vu32 all = F32_LANES > 8 ? eights + EARLIER(state->eights, eights, 8) : eights;
    *state = (running_sum){ones, twos, fours, eights, state->total + all};
    return state->total;
}

PXI_INLINE vu32 nearest_integers(vf32 values)
{
    return (vu32)(values + ROUNDER) - (vu32)vf32_splat(ROUNDER);
}

PXI_INLINE vf32 signed_to_float(vu32 values)
{
    return __builtin_convertvector((vi32)values, vf32);
}

/* The next vector of sums of `width` neighbouring columns. */
PXI_INLINE vu32 slide_across(running_sum *state, const uint32_t *columns, int64_t width)
{
    return accumulate(state, vu32_load(columns + width - 1) - vu32_load(columns - 1));
}

/* The sums of each `width` neighbouring columns, for two rows, in whole vectors. Each row follows
 * width + F32_LANES zeros. What uses the sums is a long chain of steps too, so it runs better as a
 * loop of its own. */
PXI_INLINE void slide_two_rows(const uint32_t *first, const uint32_t *second, int64_t width,
                               int64_t count, void *first_sums, void *second_sums)
{
    running_sum a = {0}, b = {0};
    for (int64_t x = -pxi_round_up(width - 1, F32_LANES); x < count; x += F32_LANES) {
        vu32_store((uint32_t *)first_sums + pxi_max(x, 0), slide_across(&a, first + x, width));
        vu32_store((uint32_t *)second_sums + pxi_max(x, 0), slide_across(&b, second + x, width));
    }
}

typedef struct centred_window {
    vu32 pivot;   /* a whole number near the mean */
    vf32 excess;  /* the sum about that */
    vu32 squares; /* the sum of squares about that */
} centred_window;

/* The sum of squares about the pivot is small, so wrapping does it no harm, and nothing cancels. */
PXI_INLINE centred_window centre_window(uint32_t area, float per_area, vu32 sum, vu32 squares)
{
    const vu32 pivot = nearest_integers(signed_to_float(sum) * per_area),
               excess = sum - pivot * area;
    return (centred_window){pivot, signed_to_float(excess), squares - pivot * (sum + excess)};
}

/* Turns a sum of squares about the pivot into one about the mean. */
PXI_INLINE vf32 less_excess(vf32 squares, vf32 excess, float per_area)
{
    return vf32_fma(excess * -per_area, excess, squares);
}
