/* The kernels of fft.h, for the file that defines `real` and its vector operations. */
#pragma once

#include "cpu/dense/kernels/fft.h"

#include "cpu/dense/kernels/butterflies.h"

enum { LANES = VECTOR_BYTES / sizeof(real), POINTS_IN_CACHE = (24 << 10) / sizeof(point) };

/* Exchanging real and imaginary parts turns a transform into its inverse. */
PXI_INLINE point exchanged_if(bool is_inverse, point a)
{
    return is_inverse ? (point){a.im, a.re} : a;
}

PXI_INLINE void twiddle(int radix, point *x, const real *roots, int64_t step)
{
#pragma GCC unroll 8
    for (int64_t k = 1; k < radix; k++)
        x[k] = times(x[k], vreal_splat(roots[2 * k * step]), vreal_splat(roots[2 * k * step + 1]));
}

PXI_INLINE void transform_points(int radix, bool is_inverse, bool has_twiddles, point *data,
                                 int64_t gap, const real *roots, int64_t step)
{
    point x[8];
#pragma GCC unroll 8
    for (int k = 0; k < radix; k++)
        x[k] = exchanged_if(is_inverse, data[k * gap]);
    if (has_twiddles && is_inverse)
        twiddle(radix, x, roots, step);
    butterfly(radix, x);
    if (has_twiddles && !is_inverse)
        twiddle(radix, x, roots, step);
#pragma GCC unroll 8
    for (int k = 0; k < radix; k++)
        data[k * gap] = exchanged_if(is_inverse, x[k]);
}

/* Splits each run of `span` points into `radix` runs; the inverse joins them. */
PXI_INLINE void run_radix(int radix, bool is_inverse, const pxi_fft_axis *axis, point *data,
                          int64_t count, int64_t span)
{
    const int64_t gap = span / radix, step = axis->length / span;
    const real *roots = axis->roots;
    if (gap == 1) {
        for (point *run = data; run < data + count; run += radix)
            transform_points(radix, is_inverse, false, run, 1, roots, 0);
        return;
    }
    for (point *run = data; run < data + count; run += span)
        for (int64_t j = 0; j < gap; j++)
            transform_points(radix, is_inverse, true, run + j, gap, roots, j * step);
}

PXI_INLINE void run_stage(bool is_inverse, const pxi_fft_axis *axis, int stage, point *data,
                          int64_t count, int64_t span)
{
    switch (axis->radix[stage]) {
    case 2: run_radix(2, is_inverse, axis, data, count, span); break;
    case 3: run_radix(3, is_inverse, axis, data, count, span); break;
    case 4: run_radix(4, is_inverse, axis, data, count, span); break;
    case 5: run_radix(5, is_inverse, axis, data, count, span); break;
    default: run_radix(8, is_inverse, axis, data, count, span);
    }
}

/* Long runs are finished one at a time, while they are in the cache. */
__attribute__((noinline)) static void forward(const pxi_fft_axis *axis, int stage, point *data,
                                              int64_t count, int64_t span)
{
    run_stage(false, axis, stage, data, count, span);
    const int64_t next_span = span / axis->radix[stage];
    const int64_t piece = count > POINTS_IN_CACHE ? next_span : count;
    for (int64_t start = 0; next_span > 1 && start < count; start += piece)
        forward(axis, stage + 1, data + start, piece, next_span);
}

/* Where the inverse transform takes its input from, if not from its own data: a * conj(b). */
typedef struct factors {
    const point *a, *b;
} factors;

PXI_INLINE void join_products(int radix, factors from, point *data, int64_t count)
{
    enum { POINTS_AHEAD = 32 };
    for (int64_t start = 0; start < count; start += radix) {
        point x[8];
#pragma GCC unroll 8
        for (int64_t k = start; k < start + radix; k++) {
            __builtin_prefetch(&from.b[k + POINTS_AHEAD].re);
            __builtin_prefetch(&from.b[k + POINTS_AHEAD].im);
            x[k - start] = exchanged_if(true, times(from.a[k], from.b[k].re, -from.b[k].im));
        }
        butterfly(radix, x);
#pragma GCC unroll 8
        for (int k = 0; k < radix; k++)
            data[start + k] = exchanged_if(true, x[k]);
    }
}

/* The last radix of an axis is 4 or 8. */
__attribute__((noinline)) static void inverse(const pxi_fft_axis *axis, int stage, factors from,
                                              point *data, int64_t count, int64_t span)
{
    const int64_t next_span = span / axis->radix[stage];
    const int64_t piece = count > POINTS_IN_CACHE ? next_span : count;
    for (int64_t start = 0; next_span > 1 && start < count; start += piece)
        inverse(axis, stage + 1, from.a ? (factors){from.a + start, from.b + start} : from,
                data + start, piece, next_span);
    if (from.a && span == 8 && next_span == 1)
        join_products(8, from, data, count);
    else if (from.a && next_span == 1)
        join_products(4, from, data, count);
    else
        run_stage(true, axis, stage, data, count, span);
}

#define LOW_LANE(lane, bit) ((lane) & (bit) ? (lane) - (bit) + LANES : (lane))
#define HIGH_LANE(lane, bit) ((lane) & (bit) ? (lane) + LANES : ((lane) + (bit)) % LANES)

/* Exchanges one bit of the row number with the same bit of the lane number. */
#define EXCHANGE_BIT(rows, bit)                                                                    \
    _Pragma("GCC unroll 16") for (int row = 0; row + (bit) < LANES; row++)                         \
    {                                                                                              \
        if (row & (bit))                                                                           \
            continue;                                                                              \
        const vreal a = (rows)[row], b = (rows)[row + (bit)];                                      \
        (rows)[row] = SHUFFLE(vindex, a, b, EACH_LANE(LOW_LANE, bit));                             \
        (rows)[row + (bit)] = SHUFFLE(vindex, a, b, EACH_LANE(HIGH_LANE, bit));                    \
    }

PXI_INLINE void transpose_vectors(vreal rows[LANES])
{
    EXCHANGE_BIT(rows, 1);
    EXCHANGE_BIT(rows, 2);
    EXCHANGE_BIT(rows, 4);
    EXCHANGE_BIT(rows, 8);
}

/* Pitches are in elements. Unless `rounder` is 0, adding and removing it rounds to whole numbers.
 */
PXI_INLINE void transpose(const real *from, int64_t from_pitch, real *to, int64_t to_pitch,
                          real rounder)
{
    vreal rows[LANES];
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++)
        rows[i] = vreal_load(from + i * from_pitch);
    transpose_vectors(rows);
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++)
        vreal_store(to + i * to_pitch, rounder != 0 ? (rows[i] + rounder) - rounder : rows[i]);
}

enum { POINT_PITCH = 2 * LANES };

/* From `work`, whose lanes are rows, into the grid. */
static void forward_across(const pxi_fft_shape *shape, real *work, void *grid, int64_t y)
{
    const int64_t length = shape->across.length;
    forward(&shape->across, 0, (point *)work, length, length);
    const int64_t strip_pitch = shape->strip_pitch;
    real *to = (real *)grid + y * POINT_PITCH;
    for (int64_t x = 0; x < length; x += LANES, to += strip_pitch)
        for (int part = 0; part < POINT_PITCH; part += LANES)
            transpose(work + x * POINT_PITCH + part, POINT_PITCH, to + part, POINT_PITCH, 0);
}

static void inverse_across(const pxi_fft_shape *shape, const void *grid, int64_t y, real *work)
{
    const int64_t length = shape->across.length, strip_pitch = shape->strip_pitch;
    const real *from = (const real *)grid + y * POINT_PITCH;
    for (int64_t x = 0; x < length; x += LANES, from += strip_pitch)
        for (int part = 0; part < POINT_PITCH; part += LANES)
            transpose(from + part, POINT_PITCH, work + x * POINT_PITCH + part, POINT_PITCH, 0);
    inverse(&shape->across, 0, (factors){NULL, NULL}, (point *)work, length, length);
}

static void forward_rows(const pxi_fft_shape *shape, const pxi_fft_rows *rows, void *grid,
                         int64_t y, void *scratch)
{
    const int64_t length = shape->across.length, pitch = rows->pitch, shift = rows->shift;
    const real *values = rows->values;
    real *work = scratch;
    if (!shift)
        memset(work, 0, sizeof(point) * (size_t)length);
    for (int64_t x = 0; x < length; x += LANES) {
        transpose(values + x, pitch, work + x * POINT_PITCH, POINT_PITCH, 0);
        if (shift)
            transpose(values + shift + x, pitch, work + x * POINT_PITCH + LANES, POINT_PITCH, 0);
    }
    forward_across(shape, work, grid, y);
}

PXI_INLINE void write_rows(const real *work, const pxi_fft_rows *rows, real rounder)
{
    const int64_t pitch = rows->pitch, shift = rows->shift;
    real *values = rows->values;
    for (int64_t part = 0; part < 2; part++)
        for (int64_t x = 0; x < shift; x += LANES)
            transpose(work + x * POINT_PITCH + part * LANES, POINT_PITCH, values + part * shift + x,
                      pitch, rounder);
}

static void inverse_rows(const pxi_fft_shape *shape, const void *grid, int64_t y,
                         bool to_whole_numbers, const pxi_fft_rows *rows, void *work)
{
    inverse_across(shape, grid, y, work);
    if (to_whole_numbers)
        write_rows(work, rows, sizeof(real) == sizeof(double) ? 0x1.8p52 : 0x1.8p23);
    else
        write_rows(work, rows, 0);
}

static void forward_strip(const pxi_fft_axis *down, int64_t filled, void *strip)
{
    memset((point *)strip + filled, 0, sizeof(point) * (size_t)(down->length - filled));
    forward(down, 0, (point *)strip, down->length, down->length);
}

static void inverse_strip(const pxi_fft_axis *down, const void *strip, const void *weights,
                          void *result)
{
    inverse(down, 0, (factors){weights ? strip : NULL, weights}, result, down->length,
            down->length);
}

static void multiply(int64_t length, const void *strip, const void *weights, bool is_first,
                     void *product)
{
    const point *a = (const point *)strip, *b = (const point *)weights;
    point *out = (point *)product;
    for (int64_t i = 0; i < length; i++) {
        const point term = times(a[i], b[i].re, -b[i].im);
        out[i] = is_first ? term : add(out[i], term);
    }
}

/* Eight points do not fit in 16 registers, but with wide vectors the saved passes make up for it.
 */
enum { GREATEST_RADIX = VECTOR_BYTES * VECTOR_REGISTERS > 256 ? 8 : 4 };

#define TRANSFORMS                                                                                 \
    sizeof(real), LANES, GREATEST_RADIX, forward_rows, inverse_rows, forward_strip, inverse_strip, \
        multiply
