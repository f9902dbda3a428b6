/* Telling blank windows from their sums, whatever the mask. A window whose bottom is below the
 * estimator's blank_limit has every sample within a gap of its first. A histogram of the image's
 * values, in bins a gap wide, shows whether any other value is that near. */
#pragma once

#include "cuda/dense/kernels/pixels.cuh"

/* A bin holds 0 while it is empty, then the inverted bits of its one value, or else this. */
constexpr unsigned long long PXI_MIXED_BIN = 1;

/* The bins wrap around, which can only make a value seem less alone. */
PXI_DEVICE int pxi_bin_of(const pxi_gpu_frame &frame, double framed)
{
    return (int)((int64_t)floor(framed * frame.bins_per_unit) & (PXI_VALUE_BINS - 1));
}

PXI_DEVICE void pxi_count_value(unsigned long long *bin, double value)
{
    const unsigned long long own = ~(unsigned long long)__double_as_longlong(value + 0.0);
    unsigned long long held = __ldcg(bin);
    held = held ? held : atomicCAS(bin, 0ULL, own);
    if (held > PXI_MIXED_BIN && held != own)
        *bin = PXI_MIXED_BIN;
}

/* For a window with no unusable pixel. */
PXI_DEVICE bool pxi_is_blank(const pxi_finish_arguments &task, const pxi_gpu_frame &frame, int x,
                             int y, const pxi_window_sums &sums)
{
    const pxi_gpu_pattern &pattern = task.pattern;
    const pxi_form &bottom = frame.estimator.bottom;
    if (!(pxi_form_value(&bottom, PXH_MAX_CHANNELS, &sums) < frame.estimator.blank_limit))
        return false;
    const bool must_be_black = bottom.sum_squared == 0;
    const char *first = pxi_pixel_at(&task.image, x + pattern.first_x, y + pattern.first_y);
    for (int plane = 0; plane < pattern.scoring.planes; plane++) {
        double values[1];
        pxi_read_samples(task.image, pattern.scoring.is_glyph, plane, values,
                         [&](int) { return first; });
        const int bin = pxi_bin_of(frame, pxi_framing(frame, plane).shift(values[0]));
        const auto held = [&](int offset) {
            return task.histogram[plane * PXI_VALUE_BINS + ((bin + offset) & (PXI_VALUE_BINS - 1))];
        };
        if ((held(-1) | held(1)) != 0 || held(0) == PXI_MIXED_BIN ||
            (must_be_black && values[0] != 0))
            return false;
    }
    return true;
}
