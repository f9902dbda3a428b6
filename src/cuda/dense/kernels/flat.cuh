/* Finding flat windows, which hold one colour. An image may have millions, and all of one colour
 * share a score. */
#pragma once

#include "cuda/dense/kernels/pixels.cuh"

/* Fewer windows than this are scored sooner than they are tested for flatness. */
constexpr int PXI_LEAST_FLAT_RUN = 3;

/* Calls `function` with an unsigned zero of the type's size. */
template <typename Function> PXI_DEVICE void pxi_with_bits(pxh_type type, Function function)
{
    switch (type) {
    case PXH_UINT8: function(uint8_t()); break;
    case PXH_FLOAT32: function(uint32_t()); break;
    case PXH_FLOAT64: function(0ULL); break;
    default: function(uint16_t());
    }
}

/* Whether any of `count` pixels down from `column` differs from `pixel` in any bit. */
template <typename Bits>
PXI_DEVICE bool pxi_bits_differ(const pxh_image &image, const char *pixel, const char *column,
                                int count)
{
    const int64_t stride = image.row_stride;
    Bits changed = 0;
    for (int channel = 0; channel < image.channels; channel++) {
        const int64_t offset = channel * image.channel_stride;
        const Bits wanted = __ldg((const Bits *)(pixel + offset));
        const auto read = [&](int y) {
            return __ldg((const Bits *)(column + offset + y * stride));
        };
        if (count == 1)
            changed |= wanted ^ read(0);
        else
            pxi_in_batches<16>(0, count, 1, read,
                               [&](int, Bits bits) { changed |= wanted ^ bits; });
    }
    return changed != 0;
}

static __device__ __noinline__ bool pxi_pixels_differ(const pxh_image &image, const char *pixel,
                                                      const char *column, int count)
{
    bool differ = false;
    pxi_with_bits(image.type, [&](auto zero) {
        differ = pxi_bits_differ<decltype(zero)>(image, pixel, column, count);
    });
    return differ;
}

/* Bits `first` to `last`, as far as they lie in a word. */
PXI_DEVICE uint32_t pxi_bit_range(int first, int last)
{
    return first > 31 || last < 0 ? 0 : (~0U << max(first, 0)) & (~0U >> (31 - min(last, 31)));
}

/* Which of the windows `bits`, from (x, y), are flat to `margin` pixels beyond their edges. */
PXI_DEVICE uint32_t pxi_flat_windows(const pxh_image &image, const pxi_gpu_pattern &pattern, int x,
                                     int y, uint32_t bits, int margin)
{
    const int width = (int)image.width, top = max(y - margin, 0);
    const int rows = min(y + pattern.height + margin, (int)image.height) - top;
    const int left = max(x + pxi_lane() - margin, 0);
    const int right = min(x + pxi_lane() + pattern.width + margin, width) - 1;
    bool is_flat = bits >> pxi_lane() & 1 &&
                   !pxi_pixels_differ(image, pxi_pixel_at(&image, left, top),
                                      pxi_pixel_at(&image, right, top + rows - 1), 1);
    for (int start = max(x - margin, 0); __any_sync(PXI_WHOLE_WARP, is_flat && start <= right);
         start += 32) {
        const int column = min(start + pxi_lane(), width - 1);
        const char *pixel = pxi_pixel_at(&image, column, top);
        const uint32_t varied =
            __ballot_sync(PXI_WHOLE_WARP, pxi_pixels_differ(image, pixel, pixel, rows));
        const uint32_t steps = __ballot_sync(
            PXI_WHOLE_WARP,
            pxi_pixels_differ(image, pixel, pxi_pixel_at(&image, max(column - 1, 0), top), 1));
        is_flat &= !(varied & pxi_bit_range(left - start, right - start)) &&
                   !(steps & pxi_bit_range(left + 1 - start, right - start));
    }
    return __ballot_sync(PXI_WHOLE_WARP, is_flat);
}

/* What one column says of the windows in 32 rows from `top`, with a bit for each row: whether the
 * column varies within that row's windows, and whether its first pixel differs from the previous
 * lane's. */
template <typename Bits>
PXI_DEVICE uint2 pxi_column_changes(const pxh_image &image, int x, int top, int height)
{
    const int last = (int)image.height - 1 - top;
    const int64_t stride = image.row_stride;
    uint32_t varies = 0, steps = 0;
    for (int channel = 0; channel < image.channels; channel++) {
        const char *column = pxi_pixel_at(&image, x, top) + channel * image.channel_stride;
        const auto read = [&](int y) { return __ldg((const Bits *)(column + y * stride)); };
        Bits above = 0;
        pxi_in_batches<16>(0, min(height + 30, last) + 1, 1, read, [&](int y, Bits pixel) {
            if (y < 32)
                steps |= (uint32_t)(pixel != __shfl_up_sync(PXI_WHOLE_WARP, pixel, 1)) << y;
            if (pixel != above)
                varies |= pxi_bit_range(y - height + 1, y - 1);
            above = pixel;
        });
    }
    return make_uint2(varies, steps);
}

/* Which of the 32 x 32 windows from (x, y) are flat. A lane has a column of them, as `rows`. */
PXI_DEVICE uint32_t pxi_flat_block(const pxh_image &image, const pxi_gpu_pattern &pattern, int x,
                                   int y, uint32_t rows)
{
    const int own = x + pxi_lane(), end = own + pattern.width;
    for (int start = x; __any_sync(PXI_WHOLE_WARP, rows && start + (start > x) < end);
         start += 31) {
        uint2 changes;
        pxi_with_bits(image.type, [&](auto zero) {
            changes = pxi_column_changes<decltype(zero)>(
                image, min(start + pxi_lane(), (int)image.width - 1), y, pattern.height);
        });
        rows &= start == x ? ~changes.x : ~0U;
        const uint32_t either = changes.x | changes.y;
        for (uint32_t rest = __ballot_sync(PXI_WHOLE_WARP, either != 0); rest; rest &= rest - 1) {
            const int lane = __ffs((int)rest) - 1;
            const uint32_t varied = __shfl_sync(PXI_WHOLE_WARP, either, lane);
            rows &= start + lane > own && start + lane < end ? ~varied : ~0U;
        }
    }
    return rows;
}

/* Which of the windows `bits` are flat under the mask. Each lane looks at its own. */
template <typename Bits>
PXI_DEVICE uint32_t pxi_flat_under_mask(const pxh_image &image, const pxi_gpu_pattern &pattern,
                                        int x, int y, uint32_t bits)
{
    bool is_flat = bits >> pxi_lane() & 1;
    x += is_flat ? pxi_lane() : __ffs((int)bits) - 1;
    const int64_t step = image.pixel_stride, stride = image.row_stride;
    const int pitch = pattern.pitch, height = pattern.height;
    for (int channel = 0; channel < image.channels; channel++) {
        const char *window = pxi_pixel_at(&image, x, y) + channel * image.channel_stride;
        const Bits first =
            __ldg((const Bits *)(window + pattern.first_y * stride + pattern.first_x * step));
        for (int row = 0; row < height && __any_sync(PXI_WHOLE_WARP, is_flat); row++) {
            for (int start = 0; start < pitch; start += 32) {
                const char *pixels = window + row * stride + start * step;
                const bool counts = start + pxi_lane() < pitch &&
                                    __ldg(pattern.mask + row * pitch + start + pxi_lane());
                for (uint32_t rest = __ballot_sync(PXI_WHOLE_WARP, counts); rest; rest &= rest - 1)
                    is_flat &=
                        __ldg((const Bits *)(pixels + (__ffs((int)rest) - 1) * step)) == first;
            }
        }
    }
    return __ballot_sync(PXI_WHOLE_WARP, is_flat);
}

/* Which of the windows `bits` hold one colour, in their box or at least under the mask. */
static __device__ __noinline__ uint32_t pxi_blank_windows(const pxh_image &image,
                                                          const pxi_gpu_pattern &pattern, int x,
                                                          int y, uint32_t bits)
{
    uint32_t flat = pxi_flat_windows(image, pattern, x, y, bits, 0);
    if (pattern.mask && bits != flat)
        pxi_with_bits(image.type, [&](auto zero) {
            flat |= pxi_flat_under_mask<decltype(zero)>(image, pattern, x, y, bits & ~flat);
        });
    return flat;
}

/* The last flat window that a warp scored with one template. */
struct pxi_flat_memo {
    const char *pixel;
    pxi_score score;
};

/* Gives each lane in `flat` the score of its window. `score_at` takes an x, for the whole warp. */
template <typename Scorer>
PXI_DEVICE pxi_score pxi_score_flat_windows(const pxh_image &image, const pxi_gpu_pattern &pattern,
                                            int x, int y, uint32_t flat, pxi_flat_memo &memo,
                                            Scorer score_at)
{
    const auto colour_of = [&](int column) {
        return pxi_pixel_at(&image, column + pattern.first_x, y + pattern.first_y);
    };
    pxi_score own = {};
    while (flat) {
        const bool is_served = memo.pixel && flat >> pxi_lane() & 1 &&
                               !pxi_pixels_differ(image, memo.pixel, colour_of(x + pxi_lane()), 1);
        own = is_served ? memo.score : own;
        flat &= ~__ballot_sync(PXI_WHOLE_WARP, is_served);
        if (flat) {
            const int next = x + __ffs((int)flat) - 1;
            memo = {colour_of(next), score_at(next)};
        }
    }
    return own;
}
