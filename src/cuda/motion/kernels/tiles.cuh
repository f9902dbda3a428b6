/* A block reading a rectangle of a frame as floats, with NaN for each missing sample. */
#pragma once

#include "cuda/runtime/kernels/device.cuh"
#include "motion/frame.h"

/* Calls use(x, y, read(x, y)) for each pixel of a rectangle, with several reads in flight. */
template <typename Read, typename Use> PXI_DEVICE void visit_rect(pxh_rect rect, Read read, Use use)
{
    constexpr int IN_FLIGHT = 6;
    const int width = (int)rect.width, height = (int)rect.height;
    const int across = (int)blockDim.x % width, down = (int)blockDim.x / width;
    int x = (int)threadIdx.x % width, y = (int)threadIdx.x / width;
    while (y < height) {
        int xs[IN_FLIGHT], ys[IN_FLIGHT];
        float samples[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            xs[i] = x;
            ys[i] = y;
            samples[i] = read(x, min(y, height - 1));
            x += across;
            y += down + (x >= width);
            x -= x >= width ? width : 0;
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            if (ys[i] < height)
                use(xs[i], ys[i], samples[i]);
    }
}

/* For a frame that is not rescaled, and whose mask, if any, is of bytes. */
template <typename T, typename Use>
PXI_DEVICE void visit_plain(const pxi_frame &frame, int colour, pxh_rect rect, Use use)
{
    const pxh_image &image = frame.source.image, &mask = frame.mask;
    const char *corner = pxi_pixel_at(&image, rect.x, rect.y) + colour * image.channel_stride;
    const int row_stride = (int)image.row_stride, pixel_stride = (int)image.pixel_stride;
    const char *kept = mask.data ? pxi_pixel_at(&mask, rect.x, rect.y) : NULL;
    const int mask_stride = (int)mask.row_stride;
    const uint32_t left = (uint32_t)rect.x, width = (uint32_t)image.width;
    const uint32_t top = (uint32_t)rect.y, height = (uint32_t)image.height;
    visit_rect(
        rect,
        [&](int x, int y) {
            const bool is_inside = left + x < width && top + y < height;
            const float sample =
                is_inside ? (float)__ldg((const T *)(corner + (y * row_stride + x * pixel_stride)))
                          : NAN;
            const bool is_masked = is_inside && kept && !__ldg(kept + (y * mask_stride + x));
            return is_masked ? NAN : sizeof(T) == sizeof(float) ? pxi_drop_vast(sample) : sample;
        },
        use);
}

/* Whether an int can index the rows of a rectangle. */
PXI_DEVICE bool has_short_rows(const pxh_image &image, pxh_rect rect)
{
    return image.row_stride > 0 && rect.height * image.row_stride < INT32_MAX / 2;
}

static __device__ __noinline__ float read_any_sample(const pxi_frame *frame, int colour, int x,
                                                     int y)
{
    return pxi_frame_sample(frame, colour, x, y);
}

/* Calls use(x, y, sample) for each pixel, counted from the rectangle's corner. */
template <typename Use>
PXI_DEVICE void visit_samples(const pxi_frame &frame, int colour, pxh_rect rect, Use use)
{
    const pxh_image &image = frame.source.image;
    const bool is_plain =
        !frame.source.is_rescaled && has_short_rows(image, rect) &&
        (!frame.mask.data || (frame.mask.pixel_stride == 1 && has_short_rows(frame.mask, rect)));
    if (is_plain && image.type == PXH_UINT8)
        visit_plain<uint8_t>(frame, colour, rect, use);
    else if (is_plain && image.type == PXH_UINT16)
        visit_plain<uint16_t>(frame, colour, rect, use);
    else if (is_plain && image.type == PXH_FLOAT32)
        visit_plain<float>(frame, colour, rect, use);
    else
        visit_rect(
            rect,
            [&](int x, int y) {
                return read_any_sample(&frame, colour, (int)rect.x + x, (int)rect.y + y);
            },
            use);
}
