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

/* Where the inverse transform takes its input from, if not from its own data: a * conj(b). */
typedef struct factors {
    const point *a, *b;
} factors;

PXI_INLINE void twiddle(int radix, point *x, const point *twiddles)
{
#pragma GCC unroll 8
    for (int k = 1; k < radix; k++)
        x[k] = times(x[k], twiddles[k].re, twiddles[k].im);
}

PXI_INLINE point load_product(factors from, int64_t index)
{
    enum { POINTS_AHEAD = 32 };
    __builtin_prefetch(&from.b[index + POINTS_AHEAD].re);
    if (VECTOR_BYTES > 32)
        __builtin_prefetch(&from.b[index + POINTS_AHEAD].im);
    return times(from.a[index], from.b[index].re, -from.b[index].im);
}

/* `twiddles` may be NULL. With factors, the gap is 1. */
PXI_INLINE void transform_points(int radix, bool is_inverse, const point *twiddles,
                                 const factors *from, point *data, int64_t first, int64_t gap)
{
    point x[8];
#pragma GCC unroll 8
    for (int k = 0; k < radix; k++) {
        x[k] =
            exchanged_if(is_inverse, from ? load_product(*from, first + k) : data[first + k * gap]);
        KEEP_IN_REGISTER(x[k].re);
        KEEP_IN_REGISTER(x[k].im);
    }
    if (twiddles && !is_inverse)
        twiddle(radix, x, twiddles);
    butterfly(radix, x);
    if (twiddles && is_inverse)
        twiddle(radix, x, twiddles);
#pragma GCC unroll 8
    for (int k = 0; k < radix; k++)
        data[first + k * gap] = exchanged_if(is_inverse, x[k]);
}

/* Some of a stage's runs, side by side. */
typedef struct runs {
    const pxi_fft_stage *stage;
    int64_t first, count;
} runs;

/* Each forward butterfly prefetches `next` and moves it on, which spreads the fetching of a strip
 * over the transform of the one before. */
typedef struct lookahead {
    const char *next;
    int64_t step;
} lookahead;

PXI_INLINE void run_radix(int radix, bool is_inverse, bool has_twiddles, int64_t gap, runs some,
                          const factors *from, point *data, lookahead *ahead)
{
    const real *table = some.stage->twiddles;
    for (int64_t run = some.first; run < some.first + some.count; run++) {
        point twiddles[8];
#pragma GCC unroll 8
        for (int64_t k = 1; k < radix; k++) {
            if (!has_twiddles)
                break;
            const real *pair = table + 2 * (run * (radix - 1) + k - 1);
            twiddles[k] = (point){vreal_splat(pair[0]), vreal_splat(pair[1])};
        }
        for (int64_t first = run * radix * gap; first < (run * radix + 1) * gap; first++) {
            if (!is_inverse && has_twiddles) {
                __builtin_prefetch(ahead->next, 0, 2);
                ahead->next += ahead->step;
            }
            transform_points(radix, is_inverse, has_twiddles ? twiddles : NULL, from, data, first,
                             gap);
        }
    }
}

/* Splits the runs, or for the inverse joins them. */
PXI_INLINE void run_stage(bool is_inverse, runs some, factors from, point *data, lookahead *ahead)
{
    const int64_t radix = some.stage->radix, gap = some.stage->gap;
    if (!some.stage->twiddles && radix == 2)
        run_radix(2, is_inverse, false, gap, some, NULL, data, ahead);
    else if (!some.stage->twiddles && radix == 4)
        run_radix(4, is_inverse, false, gap, some, NULL, data, ahead);
    else if (!some.stage->twiddles)
        run_radix(8, is_inverse, false, gap, some, NULL, data, ahead);
    else if (radix == 2)
        run_radix(2, is_inverse, true, gap, some, NULL, data, ahead);
    else if (radix == 8)
        run_radix(8, is_inverse, true, gap, some, NULL, data, ahead);
    else if (radix == 3)
        run_radix(3, is_inverse, true, gap, some, NULL, data, ahead);
    else if (radix == 5)
        run_radix(5, is_inverse, true, gap, some, NULL, data, ahead);
    else if (gap > 1)
        run_radix(4, is_inverse, true, gap, some, NULL, data, ahead);
    else if (is_inverse && from.a)
        run_radix(4, true, true, 1, some, &from, data, ahead);
    else
        run_radix(4, is_inverse, true, 1, some, NULL, data, ahead);
}

/* The next stage's runs. Long ones are taken one at a time, and finished while they are in the
 * cache. */
PXI_INLINE runs first_parts(runs some)
{
    const int64_t count = some.count * some.stage->radix;
    return (runs){some.stage + 1, some.first * some.stage->radix,
                  count * some.stage->gap > POINTS_IN_CACHE ? 1 : count};
}

PXI_INLINE bool are_parts(runs parts, runs some)
{
    return some.stage->gap > 1 && parts.first < (some.first + some.count) * some.stage->radix;
}

__attribute__((noinline)) static lookahead forward_runs(const pxi_fft_stage *stage, int64_t first,
                                                        int64_t count, point *data, lookahead ahead)
{
    const runs some = {stage, first, count};
    run_stage(false, some, (factors){NULL, NULL}, data, &ahead);
    for (runs parts = first_parts(some); are_parts(parts, some); parts.first += parts.count)
        ahead = forward_runs(parts.stage, parts.first, parts.count, data, ahead);
    return ahead;
}

__attribute__((noinline)) static void inverse_runs(const pxi_fft_stage *stage, int64_t first,
                                                   int64_t count, factors from, point *data)
{
    const runs some = {stage, first, count};
    for (runs parts = first_parts(some); are_parts(parts, some); parts.first += parts.count)
        inverse_runs(parts.stage, parts.first, parts.count, from, data);
    run_stage(true, some, from, data, NULL);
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
    forward_runs(shape->across.stages, 0, 1, (point *)work, (lookahead){(char *)work, 0});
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
    inverse_runs(shape->across.stages, 0, 1, (factors){NULL, NULL}, (point *)work);
}

/* How many of the rows' columns are real parts, for part 0, or imaginary ones. */
PXI_INLINE int64_t columns_in_part(const pxi_fft_shape *shape, const pxi_fft_rows *rows,
                                   int64_t part)
{
    return pxi_min(pxi_max(rows->width - part * shape->across.length, 0), shape->across.length);
}

PXI_INLINE void zero_part(real *work, int64_t from, int64_t length)
{
    for (int64_t x = from; x < length; x++)
        vreal_store(work + x * POINT_PITCH, vreal_splat(0));
}

static void forward_rows(const pxi_fft_shape *shape, const pxi_fft_rows *rows, void *grid,
                         int64_t y, void *scratch)
{
    const int64_t length = shape->across.length, pitch = rows->pitch;
    for (int64_t part = 0; part < 2; part++) {
        const int64_t count = pxi_round_up(columns_in_part(shape, rows, part), LANES);
        real *work = (real *)scratch + part * LANES;
        const real *values = rows->values;
        for (int64_t x = 0; x < count; x += LANES)
            transpose(values + part * length + x, pitch, work + x * POINT_PITCH, POINT_PITCH, 0);
        zero_part(work, count, length);
    }
    forward_across(shape, scratch, grid, y);
}

PXI_INLINE void write_rows(const pxi_fft_shape *shape, const real *work, const pxi_fft_rows *rows,
                           real rounder)
{
    const int64_t length = shape->across.length, pitch = rows->pitch;
    real *values = rows->values;
    for (int64_t part = 0; part < 2; part++)
        for (int64_t x = 0, count = columns_in_part(shape, rows, part); x < count; x += LANES)
            transpose(work + x * POINT_PITCH + part * LANES, POINT_PITCH,
                      values + part * length + x, pitch, rounder);
}

static void inverse_rows(const pxi_fft_shape *shape, const void *grid, int64_t y,
                         bool to_whole_numbers, const pxi_fft_rows *rows, void *work)
{
    inverse_across(shape, grid, y, work);
    if (to_whole_numbers)
        write_rows(shape, work, rows, sizeof(real) == sizeof(double) ? 0x1.8p52 : 0x1.8p23);
    else
        write_rows(shape, work, rows, 0);
}

static void forward_strip(const pxi_fft_axis *down, int64_t filled, void *strip, const void *next)
{
    memset((point *)strip + filled, 0, sizeof(point) * (size_t)(down->length - filled));
    forward_runs(down->stages, 0, 1, strip,
                 next ? (lookahead){next, sizeof(point)} : (lookahead){strip, 0});
}

static void inverse_strip(const pxi_fft_axis *down, const void *strip, const void *weights,
                          void *result)
{
    inverse_runs(down->stages, 0, 1, (factors){weights ? strip : NULL, weights}, result);
}

static void multiply(int64_t length, const void *strip, const void *weights, bool is_first,
                     void *product)
{
    const point *a = (const point *)strip, *b = (const point *)weights;
    point *out = (point *)product;
    for (int64_t i = 0; i < length; i++) {
        const point term = load_product((factors){a, b}, i);
        out[i] = is_first ? term : add(out[i], term);
    }
}

#define TRANSFORMS                                                                                 \
    sizeof(real), LANES, forward_rows, inverse_rows, forward_strip, inverse_strip, multiply
