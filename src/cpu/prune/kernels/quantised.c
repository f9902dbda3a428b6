/* Quantising a tile, its windows' variances, and their cell similarities. */
#include "cpu/prune/kernels/quantised.h"

#include "cpu/dense/kernels/sliding.h"

typedef int16_t half_vi16 __attribute__((vector_size(VECTOR_BYTES / 2)));

static void widen_range(float *values, int64_t count, pxi_value_range *range)
{
    enum { CHAINS = 4 };
    vf32 negated_least[CHAINS], greatest[CHAINS];
    vi32 nans = {0};
    for (int64_t i = 0; i < CHAINS; i++) {
        negated_least[i] = vf32_splat(-range->least);
        greatest[i] = vf32_splat(range->greatest);
        vf32_store(values + count + i * F32_LANES, vf32_splat(values[0]));
    }
    for (int64_t x = 0; x < count; x += (int64_t)CHAINS * F32_LANES) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < CHAINS; i++) {
            const vf32 next = vf32_load(values + x + i * F32_LANES);
            negated_least[i] = vf32_greater(-next, negated_least[i]);
            greatest[i] = vf32_greater(next, greatest[i]);
            nans |= next != next;
        }
    }
    for (int i = 1; i < CHAINS; i++) {
        negated_least[0] = vf32_greater(negated_least[i], negated_least[0]);
        greatest[0] = vf32_greater(greatest[i], greatest[0]);
    }
    *range = (pxi_value_range){-vf32_greatest(negated_least[0]), vf32_greatest(greatest[0]),
                               range->has_nan || vi32_bits(nans)};
}

static float rescale(float *values, int64_t count, float scale, float offset, float *scaled,
                     int16_t *quanta)
{
    vf32 squares = {0}, others = {0}; /* two chains of additions, which take turns */
    vf32_store(values + count, vf32_splat(NAN));
    for (int64_t x = 0; x < count; x += F32_LANES) {
        const vf32 raw = vf32_load(values + x) * scale - offset,
                   value = (vf32)((vi32)raw & (raw == raw));
        const half_vi16 narrow = __builtin_convertvector((vi32)nearest_integers(value), half_vi16);
        vf32_store(scaled + x, value);
        const vf32 sum = vf32_fma(value, value, others);
        others = squares;
        squares = sum;
        if (quanta)
            memcpy(quanta + x, &narrow, sizeof narrow);
    }
    return vf32_sum(squares + others);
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
                           int64_t height, int64_t count, float *work, float *variances,
                           float *means)
{
    const uint32_t area = (uint32_t)(width * height);
    const float per_area = 1 / (float)area;
    count = pxi_round_up(count, PXI_SPAN);
    slide_two_rows(sums, squares, width, count, work, variances);
    for (int64_t x = 0; x < count; x += F32_LANES) {
        const centred_window window =
            centre_window(area, per_area, vu32_load(work + x), vu32_load(variances + x));
        vf32_store(variances + x,
                   less_excess(signed_to_float(window.squares), window.excess, per_area));
        if (means)
            vf32_store(means + x, vf32_fma(window.excess, vf32_splat(per_area),
                                           signed_to_float(window.pivot)));
    }
}

/* `side` is 1 to round up, and -1 to round down. */
PXI_INLINE void bound_windows(pxi_bound bound, const pxi_quantised_test *shared, float side,
                              const pxi_quantised_row *row, float *restrict similarities)
{
    /* This covers the arithmetic from the exact sums on. */
    const float rounding = side * 0x1p-18F;
    const pxi_quantised_test test = *shared;
    const pxi_level_shape shape = {.arithmetic_error = rounding};
    const float *dots = row->dots, *variances = row->variances, *means = row->means;
    const bool has_level = bound == PXI_BOUND_RAW || bound == PXI_BOUND_DISTANCE;
    const float flat = test.is_exact && !has_level ? 0 : -1;
    for (int64_t first = 0; first < row->count; first += F32_LANES) {
#pragma GCC unroll 1
        for (int64_t x = first; x < first + F32_LANES; x++) {
            const float level = has_level ? test.root_taps * (means[x] + test.offset) : 0;
            const float squares = bound == PXI_BOUND_DISTANCE ? variances[x] * (1 - rounding)
                                  : bound == PXI_BOUND_RAW    ? variances[x] + level * level
                                                              : variances[x];
            const pxi_cell_window window = {level, squares, side * test.error};
            const float similarity = pxi_cell_similarity(
                bound, &shape, window, has_level ? dots[x] * test.dot_factor : dots[x], test.level,
                test.energy);
            similarities[x] = bound == PXI_BOUND_DISTANCE
                                  ? similarity
                                  : (squares > flat ? similarity : 0) + rounding;
        }
    }
}

static void bound_row(const pxi_quantised_test *test, const pxi_quantised_row *row, bool from_above,
                      float *similarities)
{
    const float side = from_above ? 1 : -1, error = side * test->error;
    if (test->bound != PXI_BOUND_NONE)
        PXI_FOR_BOUND(test->bound, bound_windows, test, side, row, similarities);
    for (int64_t x = 0; test->bound == PXI_BOUND_NONE && x < row->count; x += F32_LANES)
        vf32_store(similarities + x, vf32_load(row->dots + x) + error);
    similarities[-1] = -INFINITY;
    vf32_store(similarities + row->count, vf32_splat(-INFINITY));
}

static bool test_cosines(const pxi_quantised_test *test, const pxi_quantised_row *row,
                         float threshold, uint16_t *open)
{
    const float least = threshold * threshold * (1 - 0x1p-12F), error = test->error;
    const float flat = test->is_exact ? 0 : -1;
    const int32_t kept_bits = test->bound == PXI_BOUND_ABSOLUTE ? INT32_MAX : -1;
    const float *dots = row->dots, *variances = row->variances;
    uint32_t any = 0;
    for (int64_t span = 0, count = row->count; span * PXI_SPAN < count; span++) {
        uint32_t rejected = 0;
#pragma GCC unroll 4
        for (int64_t i = 0; i < PXI_SPAN; i += F32_LANES) {
            const vf32 most = (vf32)(vi32_load(dots + span * PXI_SPAN + i) & kept_bits) + error;
            const vf32 variance = vf32_load(variances + span * PXI_SPAN + i);
            rejected |= vi32_bits((most * vf32_abs(most) < variance * least) | (variance <= flat))
                        << i;
        }
        any |= open[span] &= (uint16_t)~rejected;
    }
    return any;
}

static void reject_beaten(const float *upper, const float *lower, int64_t count, uint16_t *open)
{
    for (int64_t span = 0; span < count; span++) {
        for (int64_t x = span * PXI_SPAN; open[span] && x < (span + 1) * PXI_SPAN; x += F32_LANES) {
            const vf32 own = vf32_load(upper + x);
            const vi32 is_beaten = (vf32_load(lower + x - 1) > own) | (vf32_load(lower + x) > own) |
                                   (vf32_load(lower + x + 1) > own);
            open[span] &= (uint16_t) ~(vi32_bits(is_beaten) << x % PXI_SPAN);
        }
    }
}

const pxi_quantised_kernels PXI_KERNEL_TABLE(quantised) = {
    widen_range, rescale, slide_down, find_variances, bound_row, test_cosines, reject_beaten};
