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

static void find_variances(const uint32_t *sums, const uint32_t *squares, int64_t width,
                           int64_t height, int64_t count, float *variances)
{
    const uint32_t area = (uint32_t)(width * height);
    const float per_area = 1 / (float)area;
    running_sum all = {0}, all_squares = {0};
    for (int64_t x = -pxi_round_up(width - 1, F32_LANES); x < pxi_round_up(count, 32);
         x += F32_LANES) {
        const vu32 sum = slide_across(&all, sums + x, width),
                   square = slide_across(&all_squares, squares + x, width);
        if (x >= 0)
            vf32_store(variances + x, centre_window(area, per_area, sum, square).variance);
    }
}

PXI_INLINE vf32 along_template(bool is_absolute, const float *dots)
{
    const vf32 dot = vf32_load(dots);
    return is_absolute ? vf32_abs(dot) : (vf32)((vi32)dot & (dot > 0));
}

static bool test_row(const pxi_shade_test *shared, const float *dots, const float *variances,
                     int64_t count, uint32_t *open)
{
    const pxi_shade_test test = *shared;
    const float flat = test.rejects_flat && test.need > 0 ? 0 : -1;
    uint32_t any = 0;
    for (int64_t word = 0; word * 32 < count; word++) {
        uint32_t rejected = 0;
        for (int64_t i = 0; i < 32; i += F32_LANES) {
            const vf32 most = along_template(test.is_absolute, dots + word * 32 + i) + test.margin;
            const vf32 variance = vf32_load(variances + word * 32 + i);
            rejected |= vi32_bits((most * most < variance * test.need) | (variance <= flat)) << i;
        }
        any |= open[word] &= ~rejected;
    }
    return any;
}

#define LANE_NUMBER(lane, unused) (lane)

static int64_t find_best(const pxi_shade_test *test, const float *dots, const float *variances,
                         int64_t count)
{
    vf32 best = {0};
    vi32 best_at = {0}, at = {EACH_F32_LANE(LANE_NUMBER, 0)};
    for (int64_t x = 0; x < count; x += F32_LANES, at += F32_LANES) {
        const vf32 along = along_template(test->is_absolute, dots + x);
        const vf32 squared_cosine =
            along * along / (vf32_load(variances + x) + test->margin * test->margin);
        const vi32 wins = (squared_cosine > best) & (at < (int32_t)count);
        best = vf32_select(wins, squared_cosine, best);
        best_at = (vi32)vf32_select(wins, (vf32)at, (vf32)best_at);
    }
    int winner = 0;
    for (int lane = 1; lane < F32_LANES; lane++)
        winner = best[lane] > best[winner] ? lane : winner;
    return best_at[winner];
}

const pxi_shades_kernels PXI_KERNEL_TABLE(shades) = {rescale, slide_down, find_variances, test_row,
                                                     find_best};
