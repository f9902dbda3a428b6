/* Windows scored by score.h, each by a whole warp or block. */
#pragma once

#include <type_traits>

#include "cuda/dense/kernels/pixels.cuh"

constexpr int PXI_MOST_SCORING_WARPS = 8;

/* A share of a window's rows: from `first`, every `step`th. */
struct pxi_rows {
    int first, step;
};

PXI_DEVICE int64_t pxi_warp_total(uint32_t value)
{
    return __reduce_add_sync(PXI_WHOLE_WARP, value & 0xffff) +
           ((int64_t)__reduce_add_sync(PXI_WHOLE_WARP, value >> 16) << 16);
}

/* Lanes lie along a row, as many as it can use, and then down. */
PXI_DEVICE int pxi_lane_bits(int row_length)
{
    return min(5, 32 - __clz(row_length - 1));
}

PXI_DEVICE pxi_integer_sums pxi_sum_grey_bytes(const pxh_image &image,
                                               const pxi_gpu_pattern &pattern, const char *window,
                                               pxi_rows rows)
{
    const int words = pattern.pitch / 4, bits = pxi_lane_bits(words), height = pattern.height;
    const int first = rows.first + (pxi_lane() >> bits) * rows.step, step = rows.step << (5 - bits);
    const uint32_t *pixels = (const uint32_t *)pattern.pixels;
    const uint32_t *mask = (const uint32_t *)pattern.mask;
    const int64_t stride = image.row_stride;
    uint32_t cross = 0, squares = 0, sum = 0;
    for (int x = pxi_lane() & ((1 << bits) - 1); x < words; x += 32) {
        const uint32_t inside = pxi_low_bytes(pattern.width - 4 * x);
        const auto load = [&](int y) {
            return make_uint2(pxi_unaligned_word(window + y * stride + 4 * x) &
                                  (mask ? __ldg(mask + y * words + x) : inside),
                              __ldg(pixels + y * words + x));
        };
        pxi_in_batches<8>(first, height, step, load, [&](int, uint2 pair) {
            cross = __dp4a(pair.x, pair.y, cross);
            squares = __dp4a(pair.x, pair.x, squares);
            sum = __dp4a(pair.x, 0x01010101U, sum);
        });
    }
    return {pxi_warp_total(cross), pxi_warp_total(squares), {pxi_warp_total(sum), 0, 0, 0}};
}

/* A word holds one pixel's channels. */
PXI_DEVICE pxi_integer_sums pxi_sum_colour_bytes(const pxh_image &image,
                                                 const pxi_gpu_pattern &pattern, const char *window,
                                                 pxi_rows rows)
{
    const int width = pattern.width, height = pattern.height, pitch = pattern.pitch;
    const int bits = min(4, pxi_lane_bits(width)), planes = pattern.scoring.planes;
    const int first = rows.first + (pxi_lane() >> bits) * rows.step, step = rows.step << (5 - bits);
    const char *pixels = (const char *)pattern.pixels;
    const uint8_t *mask = pattern.mask;
    const int64_t stride = image.row_stride;
    const uint32_t channels = pxi_low_bytes(planes);
    uint32_t cross = 0, squares = 0, sums[PXH_MAX_CHANNELS] = {};
    for (int x = pxi_lane() & ((1 << bits) - 1); x < width; x += 1 << bits) {
        const char *column = window + x * image.pixel_stride;
        const auto load = [&](int y) {
            const uint32_t counted = mask && !__ldg(mask + y * pitch + x) ? 0 : channels;
            return make_uint2(pxi_unaligned_word(column + y * stride) & counted,
                              pxi_unaligned_word(pixels + (y * pitch + x) * planes));
        };
        pxi_in_batches<8>(first, height, step, load, [&](int, uint2 pair) {
            cross = __dp4a(pair.x, pair.y, cross);
            squares = __dp4a(pair.x, pair.x, squares);
#pragma unroll
            for (int plane = 0; plane < PXH_MAX_CHANNELS; plane++)
                sums[plane] = __dp4a(pair.x, 1U << 8 * plane, sums[plane]);
        });
    }
    const auto total = [&](int plane) { return __reduce_add_sync(PXI_WHOLE_WARP, sums[plane]); };
    return {
        pxi_warp_total(cross), pxi_warp_total(squares), {total(0), total(1), total(2), total(3)}};
}

template <typename T, bool is_glyph>
PXI_DEVICE pxi_integer_sums pxi_sum_any_integers(const pxh_image &given,
                                                 const pxi_gpu_pattern &pattern, const char *window,
                                                 pxi_rows rows)
{
    const pxh_image image = given;
    const int width = pattern.width, height = pattern.height, pitch = pattern.pitch;
    const int bits = pxi_lane_bits(width), planes = pattern.scoring.planes;
    const int first = rows.first + (pxi_lane() >> bits) * rows.step, step = rows.step << (5 - bits);
    const uint8_t *mask = pattern.mask;
    pxi_integer_sums sums = {};
#pragma unroll 1
    for (int plane = 0; plane < planes; plane++) {
        const T *pixels = (const T *)pattern.pixels + plane;
        int64_t sum = 0;
        for (int x = pxi_lane() & ((1 << bits) - 1); x < width; x += 32) {
            const char *column = window + x * image.pixel_stride;
            const auto load = [&](int y) {
                const int32_t value = pxi_plane_sample<T, int32_t, is_glyph>(
                    image, column + y * image.row_stride, plane);
                return make_int2(mask && !__ldg(mask + y * pitch + x) ? 0 : value,
                                 __ldg(pixels + (y * pitch + x) * planes));
            };
            pxi_in_batches<is_glyph ? 1 : 8>(first, height, step, load, [&](int, int2 pair) {
                sums.cross = pxi_multiply_wide(pair.x, pair.y, sums.cross);
                sums.squares = pxi_multiply_wide(pair.x, pair.x, sums.squares);
                sum += pair.x;
            });
        }
        sum = pxi_warp_sum(sum);
#pragma unroll
        for (int i = 0; i < PXH_MAX_CHANNELS; i++)
            sums.sum[i] += i == plane ? sum : 0;
    }
    sums.cross = pxi_warp_sum(sums.cross);
    sums.squares = pxi_warp_sum(sums.squares);
    return sums;
}

static __device__ __noinline__ pxi_integer_sums pxi_sum_integers(const pxh_image &image,
                                                                 const pxi_gpu_pattern &pattern,
                                                                 int x, int y, pxi_rows rows)
{
    constexpr int MOST_WORDS = 1 << 17; /* a lane's sums stay within 32 bits */
    const int pixels = pattern.pitch * ((pattern.height + rows.step - 1) / rows.step);
    const char *window = pxi_pixel_at(&image, x, y);
    const auto sum_as = [&](auto zero) {
        using T = decltype(zero);
        return pattern.scoring.is_glyph
                   ? pxi_sum_any_integers<T, true>(image, pattern, window, rows)
                   : pxi_sum_any_integers<T, false>(image, pattern, window, rows);
    };
    if (image.type == PXH_UINT16)
        return sum_as(uint16_t());
    if (image.type == PXH_INT16)
        return sum_as(int16_t());
    if (image.channels == 1 && image.pixel_stride == 1 &&
        pxi_words_fit(x, pattern.width, image.width) && pixels <= 4 * MOST_WORDS)
        return pxi_sum_grey_bytes(image, pattern, window, rows);
    const int64_t step = image.pixel_stride;
    if (pattern.scoring.planes > 1 && image.channel_stride == 1 &&
        pxi_words_fit(x * step, (pattern.width - 1) * step, (image.width - 1) * step) &&
        pixels <= MOST_WORDS)
        return pxi_sum_colour_bytes(image, pattern, window, rows);
    return sum_as(uint8_t());
}

PXI_DEVICE pxi_float_sums pxi_merge_lanes(pxi_float_sums sums)
{
    for (int distance = 16; distance > 0; distance /= 2) {
        const auto across = [&](double value) {
            return __shfl_xor_sync(PXI_WHOLE_WARP, value, distance);
        };
        const pxi_float_sums other = {across(sums.sum),    across(sums.squares),
                                      across(sums.cross),  across(sums.squared_difference),
                                      across(sums.spread), across(sums.gap)};
        pxi_absorb_float_sums(&sums, &other);
    }
    return sums;
}

/* A lane's share of one plane, in the order of score.h. Several rows' loads are in flight. */
template <typename T, bool is_glyph>
PXI_DEVICE pxi_float_sums pxi_sum_float_lane(const pxh_image &image, const pxi_gpu_pattern &pattern,
                                             const char *window, int plane, const pxi_terms &scales,
                                             double first)
{
    constexpr int AT_ONCE = is_glyph ? 1 : 40 / sizeof(T);
    using Sample = std::conditional_t<is_glyph, double, T>;
    const int width = pattern.width, pitch = pattern.pitch, planes = pattern.scoring.planes;
    const int left = pxi_lane() % PXI_LANE_COLUMNS, top = pxi_lane() / PXI_LANE_COLUMNS;
    const int across = (width - left + PXI_LANE_COLUMNS - 1) / PXI_LANE_COLUMNS;
    const int64_t step = PXI_LANE_COLUMNS * image.pixel_stride;
    const int64_t to_next_row = PXI_LANE_ROWS * image.row_stride - (across - 1) * step;
    window += top * image.row_stride + left * image.pixel_stride + plane * image.channel_stride;
    const T *pixels = (const T *)pattern.pixels + plane;
    const uint8_t *mask = pattern.mask;
    pxi_scoring scoring = {}; /* this plane's, in registers */
    scoring.scale = pattern.scoring.scale;
    scoring.pivot[0] = pattern.scoring.pivot[plane];
    pxi_float_sums sums = {};
    int left_over = across * ((pattern.height - top + PXI_LANE_ROWS - 1) / PXI_LANE_ROWS);
    for (int in_row = across, at = top * pitch + left; left_over > 0; left_over -= AT_ONCE) {
        Sample w[AT_ONCE] = {};
        T t[AT_ONCE] = {};
        uint8_t counts[AT_ONCE] = {};
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            if (i < left_over) {
                w[i] = pxi_plane_sample<T, Sample, is_glyph>(image, window, 0);
                t[i] = __ldg(pixels + at * planes);
                counts[i] = mask ? __ldg(mask + at) : 1;
            }
            const bool ends_row = --in_row == 0;
            window += ends_row ? to_next_row : step;
            at += ends_row ? PXI_LANE_ROWS * pitch - PXI_LANE_COLUMNS * (across - 1)
                           : PXI_LANE_COLUMNS;
            in_row = ends_row ? across : in_row;
        }
        /* A branch for each sample would keep their arithmetic from overlapping. */
        bool all_count = true;
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            all_count &= counts[i] != 0;
        const auto add = [&](bool is_whole) {
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++)
                if (is_whole || counts[i])
                    pxi_add_float_sample(&sums, &scoring, 0, &scales, first, w[i], t[i]);
        };
        if (all_count)
            add(true);
        else
            add(false);
    }
    return sums;
}

struct pxi_float_plane {
    double first; /* the sample that the sums are about */
    pxi_float_sums sums;
};

static __device__ __noinline__ pxi_float_plane pxi_sum_float_plane(const pxh_image &given,
                                                                   const pxi_gpu_pattern &pattern,
                                                                   int x, int y, int plane,
                                                                   pxi_terms scales)
{
    const pxh_image image = given;
    const char *pixel = pxi_pixel_at(&image, x + pattern.first_x, y + pattern.first_y);
    const auto sum_with = [&](auto zero, auto glyph) {
        using T = decltype(zero);
        constexpr bool is_glyph = decltype(glyph)::value;
        const double first = pxi_plane_sample<T, double, is_glyph>(image, pixel, plane);
        return pxi_float_plane{first, pxi_sum_float_lane<T, is_glyph>(image, pattern,
                                                                      pxi_pixel_at(&image, x, y),
                                                                      plane, scales, first)};
    };
    const auto sum_as = [&](auto zero) {
        return pattern.scoring.is_glyph ? sum_with(zero, std::true_type())
                                        : sum_with(zero, std::false_type());
    };
    const pxi_float_plane own = image.type == PXH_FLOAT32 ? sum_as(float()) : sum_as(double());
    return {own.first, pxi_merge_lanes(own.sums)};
}

/* `ready` holds each plane's sums at the scoring's own scale, or is NULL. */
static __device__ __noinline__ pxi_score pxi_score_floats(const pxh_image &image,
                                                          const pxi_gpu_pattern &pattern, int x,
                                                          int y,
                                                          const pxi_float_plane *ready = nullptr)
{
    pxi_float_window summed = pxi_start_float_window(pattern.scoring.scale, pattern.scoring.scale);
#pragma unroll 1
    for (int attempt = 0; attempt < 2; attempt++) {
#pragma unroll 1
        for (int plane = 0; plane < pattern.scoring.planes; plane++) {
            const pxi_float_plane next =
                ready && attempt == 0
                    ? ready[plane]
                    : pxi_sum_float_plane(image, pattern, x, y, plane, summed.terms);
            pxi_add_float_plane(&summed, &pattern.scoring, plane, next.first, &next.sums);
        }
        if (attempt > 0 || !pxi_rescale_float_window(&summed, &pattern.scoring))
            break;
    }
    return pxi_score_of_terms(&pattern.scoring, &summed.terms);
}

static __device__ __noinline__ pxi_score pxi_score_sums(const pxi_scoring &scoring,
                                                        pxi_integer_sums sums)
{
    return pxi_score_of_integers(&scoring, &sums);
}

PXI_DEVICE pxi_score pxi_score_by_warp(const pxh_image &image, const pxi_gpu_pattern &pattern,
                                       int x, int y)
{
    if (pattern.scoring.is_float)
        return pxi_score_floats(image, pattern, x, y);
    return pxi_score_sums(pattern.scoring, pxi_sum_integers(image, pattern, x, y, {0, 1}));
}

/* Each lane that `wants` one gets the score of its own window, and the others NaN. The warp sums
 * the windows in turn, and its lanes then share the long formula. */
static __device__ __noinline__ pxi_score pxi_score_by_lanes(const pxh_image &image,
                                                            const pxi_gpu_pattern &pattern,
                                                            bool wants, int x, int y)
{
    const auto keep_own = [&](auto own, auto measure) {
        for (uint32_t rest = __ballot_sync(PXI_WHOLE_WARP, wants); rest; rest &= rest - 1) {
            const int lane = __ffs((int)rest) - 1;
            const auto measured =
                measure(__shfl_sync(PXI_WHOLE_WARP, x, lane), __shfl_sync(PXI_WHOLE_WARP, y, lane));
            own = lane == pxi_lane() ? measured : own;
        }
        return own;
    };
    const pxi_score none = {NAN, NAN};
    if (pattern.scoring.is_float)
        return keep_own(
            none, [&](int left, int top) { return pxi_score_floats(image, pattern, left, top); });
    const pxi_integer_sums sums = keep_own(pxi_integer_sums{}, [&](int left, int top) {
        return pxi_sum_integers(image, pattern, left, top, {0, 1});
    });
    return wants ? pxi_score_sums(pattern.scoring, sums) : none;
}

/* The order of summing floats is fixed within a plane, so each warp takes a whole one. */
PXI_DEVICE pxi_score pxi_score_floats_by_block(const pxh_image &image,
                                               const pxi_gpu_pattern &pattern, int x, int y)
{
    __shared__ pxi_float_plane planes[PXH_MAX_CHANNELS];
    const double scale = pattern.scoring.scale;
    __syncthreads();
    if (pxi_warp() < pattern.scoring.planes) {
        const pxi_float_plane own = pxi_sum_float_plane(image, pattern, x, y, pxi_warp(),
                                                        pxi_start_float_window(scale, scale).terms);
        if (pxi_lane() == 0)
            planes[pxi_warp()] = own;
    }
    __syncthreads();
    return pxi_warp() == 0 ? pxi_score_floats(image, pattern, x, y, planes) : pxi_score{NAN, NAN};
}

/* A block of at least four warps scores a window sooner than one warp does. Only the first warp
 * gets the score; the others get NaN. */
PXI_DEVICE pxi_score pxi_score_by_block(const pxh_image &image, const pxi_gpu_pattern &pattern,
                                        int x, int y)
{
    __shared__ pxi_integer_sums shares[PXI_MOST_SCORING_WARPS];
    const int warps = (int)blockDim.x / 32;
    if (pattern.scoring.is_float)
        return pxi_score_floats_by_block(image, pattern, x, y);
    pxi_integer_sums sums = pxi_sum_integers(image, pattern, x, y, {pxi_warp(), warps});
    __syncthreads();
    if (pxi_lane() == 0)
        shares[pxi_warp()] = sums;
    __syncthreads();
    if (pxi_warp() > 0)
        return {NAN, NAN};
    for (const pxi_integer_sums *share = shares + 1; share < shares + warps; share++) {
        sums.cross += share->cross;
        sums.squares += share->squares;
        for (int plane = 0; plane < PXH_MAX_CHANNELS; plane++)
            sums.sum[plane] += share->sum[plane];
    }
    return pxi_score_sums(pattern.scoring, sums);
}
