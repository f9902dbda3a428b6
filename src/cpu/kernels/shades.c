#include "cpu/kernels/shades.h"

#include "cpu/kernels/sliding.h"

typedef int16_t half_vi16 __attribute__((vector_size(VECTOR_BYTES / 2)));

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

/* The sum of squares about a whole number near the mean is small, so wrapping does it no harm. */
PXI_INLINE vf32 centred_squares(int32_t area, float per_area, vu32 sum, vu32 squares)
{
    const vu32 pivot = nearest_integers(signed_to_float(sum) * per_area),
               excess = sum - pivot * (uint32_t)area;
    return vf32_fma(signed_to_float(excess) * -per_area, signed_to_float(excess),
                    signed_to_float(squares - pivot * (sum + excess)));
}

typedef struct leader {
    vf32 squared_cosine;
    vi32 at;
} leader;

#define LANE_NUMBER(lane, unused) (lane)

PXI_INLINE void challenge(leader *best, vf32 squared_cosine, int64_t x, int64_t count)
{
    const vi32 at = (vi32){EACH_F32_LANE(LANE_NUMBER, 0)} + (int32_t)x;
    const vi32 wins =
        (squared_cosine > best->squared_cosine) & (squared_cosine < 1.1F) & (at < (int32_t)count);
    best->squared_cosine = vf32_select(wins, squared_cosine, best->squared_cosine);
    best->at = (vi32)vf32_select(wins, (vf32)at, (vf32)best->at);
}

static int64_t test_row(const pxi_shade_test *shared, const uint32_t *sums, const uint32_t *squares,
                        const float *dots, int64_t count, uint32_t *open)
{
    const pxi_shade_test test = *shared;
    const float per_area = 1 / (float)test.area, flat = test.rejects_flat ? 0 : -1;
    running_sum sum = {0}, square = {0};
    leader best = {vf32_splat(test.need), vi32_splat(-1)};
    for (int64_t x = -pxi_round_up(test.width - 1, F32_LANES); x < count; x += F32_LANES) {
        accumulate(&sum, vu32_load(sums + x + test.width - 1) - vu32_load(sums + x - 1));
        accumulate(&square, vu32_load(squares + x + test.width - 1) - vu32_load(squares + x - 1));
        if (x < 0)
            continue;
        const vf32 variance = centred_squares(test.area, per_area, sum.total, square.total);
        const vf32 dot = vf32_load(dots + x);
        const vf32 along = test.is_absolute ? vf32_abs(dot) : (vf32)((vi32)dot & (dot > 0));
        const vf32 most = along + test.margin;
        const uint32_t rejected =
            vi32_bits((most * most <= variance * test.need) | (variance <= flat));
        open[(uint64_t)x / 32] &= ~(rejected << (x & 31));
        if (rejected != (1U << F32_LANES) - 1)
            challenge(&best, along * along / variance, x, count);
    }
    int winner = 0;
    for (int lane = 1; vi32_bits(best.at >= 0) && lane < F32_LANES; lane++)
        winner = best.squared_cosine[lane] > best.squared_cosine[winner] ? lane : winner;
    return best.at[winner];
}

const pxi_shades_kernels PXI_KERNEL_TABLE(shades) = {rescale, slide_down, test_row};
