/* Reading pixels of the five types that matching takes, and reading and writing maps. */
#pragma once

#include <type_traits>

#include "cuda/dense/kernels/dense.h"
#include "cuda/runtime/kernels/device.cuh"

/* Calls `function` with a zero of the type. */
template <typename Function> PXI_DEVICE void pxi_with_type(pxh_type type, Function function)
{
    switch (type) {
    case PXH_UINT8: function(uint8_t()); break;
    case PXH_UINT16: function(uint16_t()); break;
    case PXH_INT16: function(int16_t()); break;
    case PXH_FLOAT32: function(float()); break;
    default: function(double());
    }
}

/* A glyph's one plane is the sum of the channels. */
template <typename T, typename Value, bool is_glyph>
PXI_DEVICE Value pxi_plane_sample(const pxh_image &image, const char *pixel, int plane)
{
    Value value = __ldg((const T *)(pixel + plane * image.channel_stride));
    pxi_channel_sum sum = {(double)value, 0};
    for (int channel = 1; is_glyph && channel < image.channels; channel++) {
        const T next = __ldg((const T *)(pixel + channel * image.channel_stride));
        value += next;
        sum = pxi_add_channel(sum, next);
    }
    return is_glyph && std::is_floating_point_v<T> ? (Value)pxi_total_of_channels(sum) : value;
}

/* Several at once, so that their loads overlap. pixel_at(i) is the address of the ith. */
template <typename Value, int count, typename Placer>
PXI_DEVICE void pxi_read_samples(const pxh_image &image, bool is_glyph, int plane,
                                 Value (&values)[count], Placer pixel_at)
{
    pxi_with_type(image.type, [&](auto zero) {
        using T = decltype(zero);
        if (std::is_floating_point_v<T> && is_glyph) {
#pragma unroll
            for (int i = 0; i < count; i++)
                values[i] = pxi_plane_sample<T, Value, true>(image, pixel_at(i), plane);
            return;
        }
#pragma unroll
        for (int i = 0; i < count; i++)
            values[i] = __ldg((const T *)(pixel_at(i) + plane * image.channel_stride));
#pragma unroll 1
        for (int channel = 1; is_glyph && channel < image.channels; channel++) {
#pragma unroll
            for (int i = 0; i < count; i++)
                values[i] += __ldg((const T *)(pixel_at(i) + channel * image.channel_stride));
        }
    });
}

PXI_DEVICE const char *pxi_nearest_pixel(const pxh_image &image, int64_t x, int64_t y)
{
    return pxi_pixel_at(&image, pxi_min(x, image.width - 1), pxi_min(y, image.height - 1));
}

/* A template's sample about its pivot, less `shift`; or, for the plane past the last, 1. It is 0
 * outside the mask. */
PXI_DEVICE double pxi_template_weight(const pxi_gpu_pattern &pattern, pxh_type type, int plane,
                                      int x, int y, double shift)
{
    const pxi_scoring &scoring = pattern.scoring;
    if (x >= pattern.width || y >= pattern.height ||
        (pattern.mask && !pattern.mask[y * pattern.pitch + x]))
        return 0;
    if (plane == scoring.planes)
        return 1;
    const double sample =
        pxi_sample(pattern.pixels, (y * pattern.pitch + x) * scoring.planes + plane, type);
    return sample * scoring.scale - scoring.pivot[plane] - shift;
}

/* What brings one plane's samples into a frame. */
struct pxi_framing {
    double scale, pivot, clip;

    __device__ __forceinline__ pxi_framing(const pxi_gpu_frame &frame, int plane)
        : scale(frame.frame.scale), pivot(frame.frame.pivot[plane]), clip(frame.clip)
    {
    }

    __device__ __forceinline__ double shift(double value) const
    {
        return fma(value, scale, -pivot);
    }

    /* Says whether the sample is usable, and makes it 0 if not. */
    __device__ __forceinline__ bool bring_in(double &value) const
    {
        const bool is_usable = fabs(shift(value)) <= clip;
        value = is_usable ? shift(value) : 0;
        return is_usable;
    }
};

/* Four bytes from any address. It reads the aligned words that hold them, and the word after. */
PXI_DEVICE uint32_t pxi_unaligned_word(const char *bytes)
{
    const uint32_t skew = (uint32_t)(uintptr_t)bytes % 4;
    const uint32_t *words = (const uint32_t *)(bytes - skew);
    return __funnelshift_r(__ldg(words), __ldg(words + 1), 8 * skew);
}

/* Whether that stays inside the row for all of `count` bytes from x. */
PXI_DEVICE bool pxi_words_fit(int64_t x, int64_t count, int64_t width)
{
    return x >= 3 && x + count + 7 <= width;
}

/* The low bytes of a word, up to `count` of them. */
PXI_DEVICE uint32_t pxi_low_bytes(int count)
{
    return count >= 4 ? ~0U : count <= 0 ? 0 : (1U << 8 * count) - 1;
}

constexpr uint32_t PXI_UNCERTAIN_WORD =
    0x7ff8d0b7; /* a quiet NaN as a float, or twice as a double */

/* The bits that a map of float or of double gets. */
PXI_DEVICE uint32_t pxi_score_bits(const uint32_t *, double score, bool is_sure)
{
    return is_sure ? __float_as_uint((float)score) : PXI_UNCERTAIN_WORD;
}

PXI_DEVICE uint64_t pxi_score_bits(const uint64_t *, double score, bool is_sure)
{
    return is_sure ? __double_as_longlong(score) : PXI_UNCERTAIN_WORD * UINT64_C(0x100000001);
}

PXI_DEVICE void pxi_write_score(const pxh_image &map, int x, int y, double score,
                                bool is_sure = true)
{
    const auto write = [&](auto *place) { *place = pxi_score_bits(place, score, is_sure); };
    if (map.type == PXH_FLOAT32)
        write((uint32_t *)pxi_pixel_at(&map, x, y));
    else
        write((uint64_t *)pxi_pixel_at(&map, x, y));
}

PXI_DEVICE bool pxi_is_uncertain(const pxh_image &map, int x, int y)
{
    return ((const uint32_t *)pxi_pixel_at(&map, x, y))[map.type == PXH_FLOAT64] ==
           PXI_UNCERTAIN_WORD;
}
