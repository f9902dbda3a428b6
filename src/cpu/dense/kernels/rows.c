/* Running sums in double, the estimates of estimate.h, and the search for peaks, in vectors. */
#include "cpu/dense/kernels/rows.h"

#include "core/simd/simd.h"

#define EARLIER_LANE(lane, distance) ((F64_LANES + (lane) - (distance)) & (2 * F64_LANES - 1))
#define EARLIER(previous, next, distance)                                                          \
    SHUFFLE(vi64, previous, next, EACH_F64_LANE(EARLIER_LANE, distance))

/* A window's sum is that of the window a vector's width to its left, plus that many steps. */
typedef struct slider {
    vf64 steps, pairs, fours, sums;
} slider;

PXI_INLINE vf64 slide(slider *state, const double *columns, int64_t width)
{
    const vf64 steps = vf64_load(columns + width - 1) - vf64_load(columns - 1);
    const vf64 pairs = steps + EARLIER(state->steps, steps, 1);
    const vf64 fours = F64_LANES > 2 ? pairs + EARLIER(state->pairs, pairs, 2) : pairs;
    const vf64 all = F64_LANES > 4 ? fours + EARLIER(state->fours, fours, 4) : fours;
    *state = (slider){steps, pairs, fours, state->sums + all};
    return state->sums;
}

static void slide_across(const double *const columns[2], int64_t width, int64_t count,
                         double *const sums[2])
{
    const double *first = columns[0], *second = columns[1];
    double *first_sums = sums[0], *second_sums = sums[1];
    slider a = {0}, b = {0};
    for (int64_t x = -pxi_round_up(width - 1, F64_LANES); x < count; x += F64_LANES) {
        vf64_store(first_sums + pxi_max(x, 0), slide(&a, first + x, width));
        vf64_store(second_sums + pxi_max(x, 0), slide(&b, second + x, width));
    }
}

/* pxi_estimate, a vector at a time, with blanks. The top has no term in a sum's square, nor the
 * bottom in the cross. */
PXI_INLINE vf64 top_at(const pxi_form *form, int planes, const pxi_sum_rows *sums, int64_t x)
{
    vf64 value = vf64_fma(vf64_splat(form->squares), vf64_load(sums->squares + x),
                          vf64_splat(form->constant));
    value = vf64_fma(vf64_splat(form->cross), vf64_load(sums->cross + x), value);
    for (int plane = 0; plane < planes; plane++)
        value = vf64_fma(vf64_splat(form->sum[plane]), vf64_load(sums->sum[plane] + x), value);
    return value;
}

PXI_INLINE vf64 bottom_at(const pxi_form *form, int planes, const pxi_sum_rows *sums, int64_t x)
{
    vf64 value = vf64_fma(vf64_splat(form->squares), vf64_load(sums->squares + x),
                          vf64_splat(form->constant));
    for (int plane = 0; plane < planes; plane++) {
        const vf64 sum = vf64_load(sums->sum[plane] + x);
        value = vf64_fma(vf64_fma(vf64_splat(form->sum_squared), sum, vf64_splat(form->sum[plane])),
                         sum, value);
    }
    return value;
}

PXI_INLINE vf64 estimate_doubles(const pxi_estimator *estimator, int planes, bool is_normalised,
                                 const pxi_sum_rows *sums, int64_t at)
{
    const vf64 top = top_at(&estimator->top, planes, sums, at);
    vf64 score = top * estimator->top_factor;
    vi64 is_sure = vf64_abs(top) >= estimator->top.least;
    if (!is_normalised && estimator->blank_limit < 0)
        return vf64_select(is_sure, score, vf64_splat(NAN));
    const vf64 bottom = bottom_at(&estimator->bottom, planes, sums, at);
    if (is_normalised) {
        score /= vf64_sqrt(bottom * estimator->bottom_factor + 0x1p-1022);
        is_sure &= (bottom >= estimator->bottom.least) & (vf64_abs(score) <= estimator->most);
        score = estimator->is_absolute ? vf64_abs(score) : score;
    }
    return vf64_select(bottom < estimator->blank_limit, vf64_splat(estimator->blank_score),
                       vf64_select(is_sure, score, vf64_splat(NAN)));
}

/* The estimator's limits, on the scaled forms. */
typedef struct float_limits {
    float top, bottom, most, blank;
    int32_t kept_bits;
} float_limits;

PXI_INLINE float scaled_least(double least, double factor)
{
    return least == 0 ? 0 : (float)(least * factor) + 0x1p-100F;
}

/* For a float map, the root and the tests need only float's precision. */
PXI_INLINE vf32 estimate_ratios(const pxi_estimator *estimator, float_limits limits, int planes,
                                const pxi_sum_rows *sums, int64_t at)
{
    const vf32 top =
        vf32_narrow(top_at(&estimator->top, planes, sums, at) * estimator->top_factor,
                    top_at(&estimator->top, planes, sums, at + F64_LANES) * estimator->top_factor);
    const vf32 bottom = vf32_narrow(
        bottom_at(&estimator->bottom, planes, sums, at) * estimator->bottom_factor,
        bottom_at(&estimator->bottom, planes, sums, at + F64_LANES) * estimator->bottom_factor);
    const vf32 root = vf32_sqrt(bottom + 0x1p-126F);
    const vi32 is_sure = (bottom >= limits.bottom) & (vf32_abs(top) >= limits.top) &
                         (vf32_abs(top) <= limits.most * root);
    const vf32 score =
        vf32_select(is_sure, (vf32)((vi32)(top / root) & limits.kept_bits), vf32_splat(NAN));
    return vf32_select(bottom < limits.blank, vf32_splat((float)estimator->blank_score), score);
}

PXI_INLINE bool estimate_rows(int planes, bool is_normalised, bool in_float,
                              const pxi_estimator *shared, const pxi_sum_rows *shared_sums,
                              const pxh_image *scores, int64_t y)
{
    const pxi_estimator estimator = *shared;
    const pxi_sum_rows sums = *shared_sums;
    const float_limits limits = {scaled_least(estimator.top.least, estimator.top_factor),
                                 scaled_least(estimator.bottom.least, estimator.bottom_factor),
                                 (float)estimator.most,
                                 (float)(estimator.blank_limit * estimator.bottom_factor),
                                 estimator.is_absolute ? INT32_MAX : -1};
    const int64_t size = in_float ? sizeof(float) : sizeof(double), width = scores->width;
    const int64_t last = pxi_max(0, width - F32_LANES);
    vf32 checksum = {0}; /* NaN if a score is; infinite scores may set it off too */
    for (int64_t row = 0; row < sums.rows; row++) {
        double narrow_row[F32_LANES];
        char *to = width < F32_LANES ? (char *)narrow_row : pxi_pixel_at(scores, 0, y + row);
        for (int64_t next = 0; next < width; next += F32_LANES) {
            const int64_t x = pxi_min(next, last), at = row * sums.pitch + x;
            const vf64 low = estimate_doubles(&estimator, planes, is_normalised, &sums, at);
            const vf64 high =
                estimate_doubles(&estimator, planes, is_normalised, &sums, at + F64_LANES);
            const vf32 floats = is_normalised && in_float
                                    ? estimate_ratios(&estimator, limits, planes, &sums, at)
                                    : vf32_narrow(low, high);
            checksum += floats;
            vf64_store(to + x * size, in_float ? (vf64)floats : low);
            if (!in_float)
                vf64_store(to + x * size + VECTOR_BYTES, high);
        }
        if (width < F32_LANES)
            memcpy(pxi_pixel_at(scores, 0, y + row), narrow_row, (size_t)(width * size));
    }
    return vi32_bits(checksum != checksum) != 0;
}

PXI_INLINE bool estimate_planes(int planes, const pxi_estimator *estimator,
                                const pxi_sum_rows *sums, const pxh_image *scores, int64_t y)
{
    if (scores->type == PXH_FLOAT64)
        return estimate_rows(planes, estimator->is_normalised, false, estimator, sums, scores, y);
    return estimator->is_normalised
               ? estimate_rows(planes, true, true, estimator, sums, scores, y)
               : estimate_rows(planes, false, true, estimator, sums, scores, y);
}

static bool estimate(const pxi_estimator *estimator, int planes, const pxi_sum_rows *sums,
                     const pxh_image *scores, int64_t y)
{
    switch (planes) {
    case 1: return estimate_planes(1, estimator, sums, scores, y);
    case 2: return estimate_planes(2, estimator, sums, scores, y);
    case 3: return estimate_planes(3, estimator, sums, scores, y);
    default: return estimate_planes(4, estimator, sums, scores, y);
    }
}

/* The greatest of `greatest` and three neighbours in a row. */
PXI_INLINE vf32 greatest_around(float sign, const float *middle, vf32 greatest)
{
#pragma GCC unroll 3
    for (int step = -1; step <= 1; step++)
        greatest = vf32_greater(sign * vf32_load(middle + step), greatest);
    return greatest;
}

PXI_INLINE int64_t list_peaks_of(float sign, pxh_method method, double slack, const float *scores,
                                 int64_t pitch, int64_t count, float floor, int32_t *columns)
{
    const float gap = (float)(2 * slack + 0x1p-23); /* with the rounding of the sums below */
    const float absolute = pxi_is_cosine(method) ? gap : 0x1p-125F;
    const float relative = pxi_is_cosine(method) ? 0 : gap;
    int64_t listed = 0;
    /* A word of peaks at a time, since a branch on each vector's would often be mispredicted. */
    for (int64_t first = 0; first < count; first += 64) {
        uint64_t peaks = 0;
        for (int64_t x = first; x < pxi_min(first + 64, count); x += F32_LANES) {
            const vf32 similarity = sign * vf32_load(scores + x);
            if (!vi32_bits(similarity >= floor))
                continue;
            const vf32 ceiling = similarity + (absolute + relative * vf32_abs(similarity));
            const vf32 greatest =
                vf32_greater(vf32_greater(greatest_around(sign, scores + x - pitch, similarity),
                                          greatest_around(sign, scores + x + pitch, similarity)),
                             greatest_around(sign, scores + x, similarity));
            peaks |= (uint64_t)vi32_bits((similarity >= floor) & ~(greatest > ceiling))
                     << (x - first);
        }
        for (; peaks; peaks &= peaks - 1) {
            columns[listed] = (int32_t)(first + __builtin_ctzll(peaks));
            listed += columns[listed] < count;
        }
    }
    return listed;
}

static int64_t list_peaks(pxh_method method, double slack, const float *scores, int64_t pitch,
                          int64_t count, float floor, int32_t *columns)
{
    return pxi_similarity(method, 1) > 0
               ? list_peaks_of(1, method, slack, scores, pitch, count, floor, columns)
               : list_peaks_of(-1, method, slack, scores, pitch, count, floor, columns);
}

const pxi_rows_kernels PXI_KERNEL_TABLE(rows) = {slide_across, estimate, list_peaks};
