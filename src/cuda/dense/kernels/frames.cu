/* The frame in which a pass of an FFT engine takes its sums, and how far those can be trusted. */
#include <float.h>

#include "cuda/dense/kernels/blanks.cuh"
#include "cuda/dense/kernels/fourier.h"

/* A later pass keeps the pixels within this many of the chosen window's deviations. */
constexpr double CLIP_IN_DEVIATIONS = 64;

PXI_DEVICE double sample_at(const pxi_fourier_arguments &task, int plane, int64_t x, int64_t y)
{
    double values[1];
    pxi_read_samples(task.image, task.pattern.scoring.is_glyph, plane, values,
                     [&](int) { return pxi_pixel_at(&task.image, x, y); });
    return values[0];
}

/* The median of three samples, so that a stray huge value is seldom the pivot. */
PXI_DEVICE double typical_sample(const pxi_fourier_arguments &task, int plane)
{
    const int i = pxi_lane() % 3;
    const double sample = sample_at(task, plane, task.image.width * (2 * i + 1) / 6,
                                    task.image.height * ((2 * i + 3) % 6) / 6);
    const double own = isfinite(sample) ? sample : 0;
    const double a = __shfl_sync(PXI_WHOLE_WARP, own, 0), b = __shfl_sync(PXI_WHOLE_WARP, own, 1);
    return fmax(fmin(a, b), fmin(fmax(a, b), __shfl_sync(PXI_WHOLE_WARP, own, 2)));
}

/* Returns the pivot for an uncertain window's plane, and raises the two measures of its size. */
PXI_DEVICE double measure_uncertain(const pxi_fourier_arguments &task, int plane, double &peak,
                                    double &half_deviation)
{
    const pxi_gpu_pattern &pattern = task.pattern;
    const uint32_t across = (uint32_t)task.image.width - pattern.width + 1;
    const uint32_t place = (uint32_t)task.uncertain->sample, left = place % across,
                   top = place / across;
    const double pivot = sample_at(task, plane, left + pattern.first_x, top + pattern.first_y);
    for (int i = (int)threadIdx.x; i < pattern.width * pattern.height; i += PXI_FOURIER_THREADS) {
        const int x = i % pattern.width, y = i / pattern.width;
        if (pattern.mask && !pattern.mask[y * pattern.pitch + x])
            continue;
        const double value = sample_at(task, plane, left + x, top + y);
        peak = fmax(peak, fabs(value));
        half_deviation = fmax(half_deviation, fabs(value / 2 - pivot / 2));
    }
    return isfinite(pivot) ? pivot : 0;
}

/* The first pass takes in every finite pixel. A later one leaves out those that are far from
 * an uncertain window's, so that their size costs no accuracy. */
PXI_KERNEL(choose_frame, pxi_fourier_arguments, task, PXI_FOURIER_THREADS)
{
    pxi_await_previous_kernel();
    const pxi_scoring &scoring = task.pattern.scoring;
    double pivots[PXH_MAX_CHANNELS] = {}, peak = 0, half_deviation = 0;
    for (int plane = 0; plane < scoring.planes; plane++) {
        pivots[plane] = task.pass == 0 ? typical_sample(task, plane)
                                       : measure_uncertain(task, plane, peak, half_deviation);
        peak = fmax(peak, fabs(pivots[plane]));
    }
    peak = pxi_block_max(peak);
    half_deviation = pxi_block_max(half_deviation);
    if (threadIdx.x > 0)
        return;
    pxi_gpu_frame &made = *task.frame;
    made = {};
    made.frame.scale =
        pxi_scale_for_method(scoring.method, scoring.scale, peak, 2 * half_deviation);
    for (int plane = 0; plane < scoring.planes; plane++) {
        made.frame.pivot[plane] = pivots[plane] * made.frame.scale;
        made.frame.template_pivot[plane] = scoring.pivot[plane];
    }
    made.clip = task.pass == 0 ? DBL_MAX
                               : fmin(half_deviation * made.frame.scale * (2 * CLIP_IN_DEVIATIONS),
                                      DBL_MAX / 2);
    *task.uncertain = {};
}

/* Bounds the errors of a pass's sums, once the totals of its pixels are known. */
PXI_KERNEL(bound_errors, pxi_fourier_arguments, task, 1)
{
    pxi_await_previous_kernel();
    const pxi_scoring &scoring = task.pattern.scoring;
    const double points = (double)task.grid_width * task.grid_height,
                 count = (double)scoring.pixels;
    const auto error = [&](double squares, double weight_squares) {
        return pxi_fft_error(points, squares, weight_squares, scoring.is_float);
    };
    pxi_gpu_frame made = *task.frame;
    made.frame.cross_error = error(made.totals.grid_squares, scoring.energy);
    if (!task.sums_boxes) {
        made.frame.sum_error = error(made.totals.grid_squares, count);
        made.frame.squares_error = error(made.totals.grid_squared_squares, count);
        if (!(made.frame.squares_error < INFINITY))
            made.totals.squares = made.totals.peak = INFINITY;
    }
    pxi_complete_frame(&task.pattern, task.sums_boxes, task.error, &made);
    if (task.histogram && task.pass == 0) {
        pxi_estimator &estimator = made.estimator;
        const double gap = 4 * sqrt(estimator.bottom_error / estimator.bottom.squares);
        pxi_recognise_blanks(&scoring, &made.frame, gap / made.frame.scale, &estimator);
        made.bins_per_unit = estimator.blank_limit > 0 ? 1 / gap : 0;
    }
    *task.frame = made;
}

/* A thread takes PXI_COLUMN_ROWS samples of a column of the plane blockIdx.y. */
PXI_KERNEL(fill_histogram, pxi_fourier_arguments, task, PXI_FOURIER_THREADS)
{
    const pxi_gpu_frame &frame = *task.frame;
    const uint32_t index = blockIdx.x * PXI_FOURIER_THREADS + threadIdx.x;
    const uint32_t width = (uint32_t)task.image.width;
    const int x = (int)(index % width), top = (int)(index / width) * PXI_COLUMN_ROWS;
    if (frame.bins_per_unit == 0 || top >= task.image.height)
        return;
    const int plane = (int)blockIdx.y;
    const pxi_framing framing(frame, plane);
    double values[1 + PXI_COLUMN_ROWS]; /* from the left neighbour's first, so as to skip repeats */
    pxi_read_samples(task.image, task.pattern.scoring.is_glyph, plane, values, [&](int i) {
        return pxi_nearest_pixel(task.image, max(x - (i == 0), 0), top + max(i - 1, 0));
    });
#pragma unroll
    for (int i = 1; i <= PXI_COLUMN_ROWS; i++) {
        double framed = values[i];
        if ((x == 0 || values[i] != values[i - 1]) && framing.bring_in(framed))
            pxi_count_value(task.histogram + plane * PXI_VALUE_BINS + pxi_bin_of(frame, framed),
                            values[i]);
    }
}
