#include "cpu/prune/kernels/quantised.h"

#include "cpu/dense/kernels/sliding.h"

typedef int16_t half_vi16 __attribute__((vector_size(VECTOR_BYTES / 2)));

static void widen_range(float *values, int64_t count, pxi_value_range *range)
{
    float least[F32_LANES], greatest[F32_LANES];
    vf32_store(least, vf32_splat(range->least));
    vf32_store(greatest, vf32_splat(range->greatest));
    vi32 nans = {0};
    vf32_store(values + count, vf32_splat(values[0]));
    for (int64_t x = 0; x < count; x += F32_LANES) {
#pragma GCC unroll 1
        for (int lane = 0; lane < F32_LANES; lane++) {
            least[lane] = values[x + lane] < least[lane] ? values[x + lane] : least[lane];
            greatest[lane] = values[x + lane] > greatest[lane] ? values[x + lane] : greatest[lane];
        }
        nans |= vf32_load(values + x) != vf32_load(values + x);
    }
    range->has_nan |= vi32_bits(nans) != 0;
    if (!vi32_bits((vf32_load(least) < range->least) | (vf32_load(greatest) > range->greatest)))
        return;
    for (int lane = 0; lane < F32_LANES; lane++) {
        range->least = least[lane] < range->least ? least[lane] : range->least;
        range->greatest = greatest[lane] > range->greatest ? greatest[lane] : range->greatest;
    }
}

static float rescale(float *values, int64_t count, float scale, float offset, float *scaled,
                     int16_t *shades)
{
    vf32 squares = {0};
    vf32_store(values + count, vf32_splat(NAN));
    for (int64_t x = 0; x < count; x += F32_LANES) {
        const vf32 raw = vf32_load(values + x) * scale - offset,
                   value = (vf32)((vi32)raw & (raw == raw));
        const half_vi16 narrow = __builtin_convertvector((vi32)nearest_integers(value), half_vi16);
        vf32_store(scaled + x, value);
        squares = vf32_fma(value, value, squares);
        if (shades)
            memcpy(shades + x, &narrow, sizeof narrow);
    }
    return vf32_sum(squares);
}

static void slide_down(const int16_t *restrict entering, const int16_t *restrict leaving,
                       int64_t count, uint32_t *restrict sums, uint32_t *restrict squares)
{
    for (int64_t start = 0; start < count; start += 32) {
        for (int64_t x = start; x < start + 32; x++) {
            const int32_t change = entering[x] - leaving[x];
            sums[x] += (uint32_t)change;
            squares[x] += (uint32_t)change * (uint32_t)(entering[x] + leaving[x]);
        }
    }
}

static void find_variances(const uint32_t *sums, const uint32_t *squares, int64_t width,
                           int64_t height, int64_t count, float *work, float *variances)
{
    const uint32_t area = (uint32_t)(width * height);
    const float per_area = 1 / (float)area;
    count = pxi_round_up(count, 32);
    slide_two_rows(sums, squares, width, count, work, variances);
    for (int64_t x = 0; x < count; x += F32_LANES)
        vf32_store(
            variances + x,
            centre_window(area, per_area, vu32_load(work + x), vu32_load(variances + x)).variance);
}

PXI_INLINE vi32 are_rejected(const pxi_shade_test *test, float flat, const float *dots,
                             const float *variances, int64_t x)
{
    const vf32 dot = vf32_load(dots + x);
    if (!variances)
        return dot + test->dot_error < test->need;
    const vf32 most =
        (test->is_absolute ? vf32_abs(dot) : (vf32)((vi32)dot & (dot > 0))) + test->margin;
    const vf32 variance = vf32_load(variances + x);
    return (most * most < variance * test->need) | (variance <= flat);
}

static bool test_row(const pxi_shade_test *shared, const pxi_shade_row *row, uint32_t *open)
{
    const pxi_shade_test test = *shared;
    const float flat = test.rejects_flat && test.need > 0 ? 0 : -1;
    const float *dots = row->dots, *variances = row->variances;
    const int64_t count = row->count;
    /* Most rows have no survivor, and gathering bits takes longer than the test. */
    vi32 all_rejected = vi32_splat(-1);
    for (int64_t x = 0; x + F32_LANES < count; x += F32_LANES)
        all_rejected &= are_rejected(&test, flat, dots, variances, x);
    all_rejected &= are_rejected(&test, flat, dots, variances, pxi_max(0, count - F32_LANES));
    if (!vi32_bits(~all_rejected)) {
        memset(open, 0, sizeof *open * (size_t)pxi_divide_up(count, 32));
        return false;
    }
    uint32_t any = 0;
    for (int64_t word = 0; word * 32 < count; word++) {
        uint32_t rejected = 0;
        for (int64_t i = 0; i < 32; i += F32_LANES)
            rejected |= vi32_bits(are_rejected(&test, flat, dots, variances, word * 32 + i)) << i;
        any |= open[word] &= ~rejected;
    }
    return any;
}

static int64_t bound_row(const pxi_shade_test *shared, const pxi_shade_row *row,
                         const pxi_row_bounds *bounds)
{
    const pxi_shade_test test = *shared;
    const int32_t count = (int32_t)row->count;
    vf32 best = vf32_splat(-INFINITY);
    vi32 best_at = {0}, at = {EACH_F32_LANE(LANE_NUMBER, 0)};
    for (int64_t x = 0; x < pxi_round_up(count, 32); x += F32_LANES, at += F32_LANES) {
        const vf32 signed_dot = vf32_load(row->dots + x);
        vf32 value = test.is_absolute ? vf32_abs(signed_dot) : signed_dot;
        vf32 error = test.dot_error + 0x1p-22F * vf32_abs(value);
        if (row->variances) {
            const vf32 per_norm = 1 / vf32_sqrt(vf32_abs(vf32_load(row->variances + x)) + 0x1p-60F);
            value *= per_norm;
            error = (test.margin * (1 + 0x1p-16F)) * per_norm + 0x1p-16F;
        }
        const vf32 lower = vf32_select(at < count, value - error, vf32_splat(-INFINITY));
        vf32_store(bounds->lower + x, lower);
        vf32_store(bounds->upper + x, value + error);
        best_at = (vi32)vf32_select(lower > best, (vf32)at, (vf32)best_at);
        best = vf32_select(lower > best, lower, best);
    }
    bounds->lower[-1] = bounds->lower[pxi_round_up(count, 32)] = -INFINITY;
    int winner = 0;
    for (int lane = 1; lane < F32_LANES; lane++)
        winner = best[lane] > best[winner] ? lane : winner;
    return best_at[winner];
}

static void reject_beaten(const float *upper, const float *lower, int64_t count, uint32_t *open)
{
    for (int64_t word = 0; word * 32 < count; word++) {
        for (int64_t x = word * 32; open[word] && x < word * 32 + 32; x += F32_LANES) {
            const vf32 own = vf32_load(upper + x);
            open[word] &=
                ~(vi32_bits((vf32_load(lower + x - 1) > own) | (vf32_load(lower + x) > own) |
                            (vf32_load(lower + x + 1) > own))
                  << x % 32);
        }
    }
}

const pxi_quantised_kernels PXI_KERNEL_TABLE(quantised) = {
    widen_range, rescale, slide_down, find_variances, test_row, bound_row, reject_beaten};
