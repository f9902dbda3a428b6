#include "cpu/kernels/rows.h"

#include "cpu/simd/simd.h"

static void slide_columns(const double *entering, const double *leaving, int64_t count,
                          double *sums, double *squares)
{
    for (int64_t x = 0; x < count; x += F64_LANES) {
        const vf64 in = vf64_load(entering + x), out = vf64_load(leaving + x);
        vf64_store(sums + x, vf64_load(sums + x) + (in - out));
        if (squares)
            vf64_store(squares + x, vf64_fma(in - out, in + out, vf64_load(squares + x)));
    }
}

#define EARLIER_LANE(lane, distance) ((lane) >= (distance) ? F64_LANES + (lane) - (distance) : 0)
#define LAST_LANE(lane, unused) (F64_LANES - 1)

PXI_INLINE vf64 running_sums(vf64 a)
{
    const vf64 zero = {0};
    a += SHUFFLE(vi64, zero, a, EACH_F64_LANE(EARLIER_LANE, 1));
    if (F64_LANES > 2)
        a += SHUFFLE(vi64, zero, a, EACH_F64_LANE(EARLIER_LANE, 2));
    if (F64_LANES > 4)
        a += SHUFFLE(vi64, zero, a, EACH_F64_LANE(EARLIER_LANE, 4));
    return a;
}

static void slide_across(const double *columns, int64_t width, int64_t count, double *sums)
{
    vf64 carry = {0};
    int64_t x = 0;
    for (; x + F64_LANES < width; x += F64_LANES)
        carry += vf64_load(columns + x);
    double first = vf64_sum(carry);
    for (; x < width - 1; x++)
        first += columns[x];
    carry = vf64_splat(first);
    for (x = 0; x < count; x += F64_LANES) {
        const vf64 steps =
            running_sums(vf64_load(columns + x + width - 1) - vf64_load(columns + x - 1));
        vf64_store(sums + x, carry + steps);
        carry += SHUFFLE(vi64, steps, steps, EACH_F64_LANE(LAST_LANE, 0));
    }
}

enum { CHUNK = 16 };

PXI_INLINE bool estimate_row(int planes, bool is_normalised, bool in_float,
                             const pxi_estimator *shared, const pxi_sum_rows *shared_sums,
                             int64_t count, void *scores)
{
    const pxi_estimator estimator = *shared;
    const pxi_sum_rows rows = *shared_sums;
    const size_t size = in_float ? sizeof(float) : sizeof(double);
    int32_t doubts[CHUNK] = {0};
    for (int64_t next = 0; next < count; next += CHUNK) {
        const int64_t start = pxi_max(0, pxi_min(next, count - CHUNK));
        float floats[CHUNK];
        double doubles[CHUNK];
#pragma GCC unroll 1
        for (int i = 0; i < CHUNK; i++) {
            pxi_window_sums sums = {rows.cross[start + i], rows.squares[start + i], {0}};
            for (int plane = 0; plane < planes; plane++)
                sums.sum[plane] = rows.sum[plane][start + i];
            doubles[i] = pxi_estimate(&estimator, planes, is_normalised, in_float, &sums);
            floats[i] = (float)doubles[i];
            doubts[i] |= floats[i] != floats[i];
        }
        const void *chunk = in_float ? (const void *)floats : doubles;
        if (count >= CHUNK)
            memcpy((char *)scores + (size_t)start * size, chunk, CHUNK * size);
        else
            memcpy(scores, chunk, (size_t)count * size);
    }
    int32_t any = 0;
    for (int i = 0; i < CHUNK; i++)
        any |= doubts[i];
    return any;
}

PXI_INLINE bool estimate_planes(int planes, const pxi_estimator *estimator,
                                const pxi_sum_rows *sums, int64_t count, pxh_type type,
                                void *scores)
{
    if (estimator->is_normalised)
        return type == PXH_FLOAT32
                   ? estimate_row(planes, true, true, estimator, sums, count, scores)
                   : estimate_row(planes, true, false, estimator, sums, count, scores);
    return type == PXH_FLOAT32 ? estimate_row(planes, false, true, estimator, sums, count, scores)
                               : estimate_row(planes, false, false, estimator, sums, count, scores);
}

static bool estimate(const pxi_estimator *estimator, int planes, const pxi_sum_rows *sums,
                     int64_t count, pxh_type type, void *scores)
{
    switch (planes) {
    case 1: return estimate_planes(1, estimator, sums, count, type, scores);
    case 2: return estimate_planes(2, estimator, sums, count, type, scores);
    case 3: return estimate_planes(3, estimator, sums, count, type, scores);
    default: return estimate_planes(4, estimator, sums, count, type, scores);
    }
}

static int64_t list_contenders(pxh_method method, const float *scores, int64_t pitch, int64_t count,
                               float floor, int32_t *columns)
{
    const float sign = (float)pxi_merit(method, 1);
    const float absolute = 2 * (float)pxi_estimate_slack(method, 0);
    const float relative = 2 * (float)pxi_estimate_slack(method, 1) - absolute;
    int64_t listed = 0;
    for (int64_t x = 0; x < count; x += F32_LANES) {
        const vf32 merit = sign * vf32_load(scores + x);
        vi32 contends = merit >= floor;
        if (!vi32_bits(contends))
            continue;
        const vf32 ceiling = merit + (absolute + relative * (vf32)((vi32)merit & INT32_MAX));
#pragma GCC unroll 9
        for (int64_t near = 0; near < 9; near++)
            contends &=
                ~(sign * vf32_load(scores + x + (near / 3 - 1) * pitch + near % 3 - 1) > ceiling);
        for (uint32_t bits = vi32_bits(contends); bits; bits &= bits - 1) {
            columns[listed] = (int32_t)(x + __builtin_ctz(bits));
            listed += columns[listed] < count;
        }
    }
    return listed;
}

const pxi_rows_kernels PXI_KERNEL_TABLE(rows) = {slide_columns, slide_across, estimate,
                                                 list_contenders};
