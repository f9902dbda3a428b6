#include "cpu/kernels/shades.h"

#include "cpu/kernels/sliding.h"

typedef int16_t half_vi16 __attribute__((vector_size(VECTOR_BYTES / 2)));

static float round_values(float *values, int64_t count, float scale, float offset, int16_t *copy)
{
    vf32 squares = {0};
    vf32_store(values + count, vf32_splat(NAN));
    for (int64_t x = 0; x <= count; x += F32_LANES) {
        const vf32 scaled = vf32_load(values + x) * scale - offset;
        const vu32 whole = nearest_integers(scaled) & (vu32)(scaled == scaled);
        const half_vi16 narrow = __builtin_convertvector((vi32)whole, half_vi16);
        vf32_store(values + x, signed_to_float(whole));
        squares += signed_to_float(whole) * signed_to_float(whole);
        if (copy)
            memcpy(copy + x, &narrow, sizeof narrow);
    }
    vf32_store(values + count, vf32_splat(0));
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
PXI_INLINE uint32_t rejected_lanes(const pxi_shade_test *test, float per_area, vu32 sum,
                                   vu32 squares, vf32 dot)
{
    const vu32 pivot = nearest_integers(signed_to_float(sum) * per_area);
    const vu32 excess = sum - pivot * (uint32_t)test->area,
               about_pivot = squares - pivot * (sum + excess);
    const vf32 variance = vf32_fma(signed_to_float(excess) * -per_area, signed_to_float(excess),
                                   signed_to_float(about_pivot));
    const vf32 along =
        (vf32)((vi32)dot & (test->is_absolute ? vi32_splat(INT32_MAX) : dot > 0)) + test->margin;
    return vi32_bits((along * along <= variance * test->need) |
                     ((about_pivot == 0) & -(int32_t)test->rejects_flat));
}

static void test_row(const pxi_shade_test *shared, const uint32_t *sums, const uint32_t *squares,
                     const float *dots, int64_t words, uint32_t *open)
{
    const pxi_shade_test test = *shared;
    const float per_area = 1 / (float)test.area;
    running_sum sum = {0}, square = {0};
    for (int64_t start = -pxi_round_up(test.width - 1, 32); start < words * 32; start += 32) {
        uint32_t rejected = 0;
#pragma GCC unroll 2
        for (int64_t x = start; x < start + 32; x += F32_LANES) {
            accumulate(&sum, vu32_load(sums + x + test.width - 1) - vu32_load(sums + x - 1));
            accumulate(&square,
                       vu32_load(squares + x + test.width - 1) - vu32_load(squares + x - 1));
            if (start >= 0)
                rejected |=
                    rejected_lanes(&test, per_area, sum.total, square.total, vf32_load(dots + x))
                    << (x - start);
        }
        if (start >= 0)
            open[start / 32] &= ~rejected;
    }
}

const pxi_shades_kernels PXI_KERNEL_TABLE(shades) = {round_values, slide_down, test_row};
