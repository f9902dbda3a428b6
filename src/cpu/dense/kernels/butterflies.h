/* Forward discrete Fourier transforms of 2, 3, 4, 5 and 8 points, in place, lane by lane.
 * Part of transforms.h. */
#pragma once

#include "core/simd/simd.h"

typedef struct point {
    vreal re, im;
} point;

PXI_INLINE point add(point a, point b)
{
    return (point){a.re + b.re, a.im + b.im};
}

PXI_INLINE point subtract(point a, point b)
{
    return (point){a.re - b.re, a.im - b.im};
}

PXI_INLINE point times_minus_i(point a)
{
    return (point){a.im, -a.re};
}

/* a + factor * b */
PXI_INLINE point add_scaled(point a, real factor, point b)
{
    const vreal splat = vreal_splat(factor);
    return (point){vreal_fma(splat, b.re, a.re), vreal_fma(splat, b.im, a.im)};
}

PXI_INLINE point times(point a, vreal re, vreal im)
{
    return (point){vreal_fma(a.re, re, -(a.im * im)), vreal_fma(a.re, im, a.im * re)};
}

PXI_INLINE void butterfly2(point *x)
{
    const point sum = add(x[0], x[1]);
    x[1] = subtract(x[0], x[1]);
    x[0] = sum;
}

PXI_INLINE void butterfly3(point *x)
{
    const real sine = 0.86602540378443864676;
    const point sum = add(x[1], x[2]), turned = times_minus_i(subtract(x[1], x[2]));
    const point middle = add_scaled(x[0], -0.5, sum);
    x[0] = add(x[0], sum);
    x[1] = add_scaled(middle, sine, turned);
    x[2] = add_scaled(middle, -sine, turned);
}

PXI_INLINE void butterfly4(point *x)
{
    const point even_sum = add(x[0], x[2]), even_gap = subtract(x[0], x[2]);
    const point odd_sum = add(x[1], x[3]), odd_gap = times_minus_i(subtract(x[1], x[3]));
    x[0] = add(even_sum, odd_sum);
    x[1] = add(even_gap, odd_gap);
    x[2] = subtract(even_sum, odd_sum);
    x[3] = subtract(even_gap, odd_gap);
}

PXI_INLINE void butterfly5(point *x)
{
    const real cosine1 = 0.30901699437494742410, cosine2 = -0.80901699437494742410;
    const real sine1 = 0.95105651629515357212, sine_ratio = 0.61803398874989484820;
    const point outer = add(x[1], x[4]), outer_gap = times_minus_i(subtract(x[1], x[4]));
    const point inner = add(x[2], x[3]), inner_gap = times_minus_i(subtract(x[2], x[3]));
    const point near = add_scaled(add_scaled(x[0], cosine1, outer), cosine2, inner);
    const point far = add_scaled(add_scaled(x[0], cosine2, outer), cosine1, inner);
    const point near_gap = add_scaled(outer_gap, sine_ratio, inner_gap);
    const point far_gap = add_scaled(inner_gap, -sine_ratio, outer_gap);
    x[0] = add(x[0], add(outer, inner));
    x[1] = add_scaled(near, sine1, near_gap);
    x[2] = add_scaled(far, -sine1, far_gap);
    x[3] = add_scaled(far, sine1, far_gap);
    x[4] = add_scaled(near, -sine1, near_gap);
}

PXI_INLINE void butterfly8(point *x)
{
    const real root_half = 0.70710678118654752440;
    point even[4] = {x[0], x[2], x[4], x[6]}, odd[4] = {x[1], x[3], x[5], x[7]};
    butterfly4(even);
    butterfly4(odd);
    const point first = add(odd[1], times_minus_i(odd[1])), second = times_minus_i(odd[2]);
    const point third = subtract(times_minus_i(odd[3]), odd[3]);
    x[0] = add(even[0], odd[0]);
    x[4] = subtract(even[0], odd[0]);
    x[1] = add_scaled(even[1], root_half, first);
    x[5] = add_scaled(even[1], -root_half, first);
    x[2] = add(even[2], second);
    x[6] = subtract(even[2], second);
    x[3] = add_scaled(even[3], root_half, third);
    x[7] = add_scaled(even[3], -root_half, third);
}

PXI_INLINE void butterfly(int radix, point *x)
{
    switch (radix) {
    case 2: butterfly2(x); break;
    case 3: butterfly3(x); break;
    case 4: butterfly4(x); break;
    case 5: butterfly5(x); break;
    default: butterfly8(x);
    }
}
