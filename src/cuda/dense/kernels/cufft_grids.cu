/* What the FFT engine does around cuFFT's transforms. */
#include "cuda/dense/kernels/fourier.h"
#include "cuda/dense/kernels/pixels.cuh"

/* blockIdx.y is the plane, or the mask after the last. It also undoes the transforms' gain. */
PXI_KERNEL(fill_template_grids, pxi_fourier_arguments, task, PXI_FOURIER_THREADS)
{
    const uint32_t index = blockIdx.x * PXI_FOURIER_THREADS + threadIdx.x;
    const int x = (int)(index % task.grid_width), y = (int)(index / task.grid_width);
    const int plane = (int)blockIdx.y;
    if (y >= task.grid_height)
        return;
    const double value = pxi_template_weight(task.pattern, task.image.type, plane, x, y, 0);
    ((double2 *)task.spectra)[plane * task.grids.tile_size + index] =
        make_double2(value / (double)task.grids.tile_size, 0);
}

PXI_DEVICE double2 *grid_plane(const pxi_fourier_arguments &task, int plane)
{
    return (double2 *)((double *)task.grids.data + plane * task.grids.plane_size);
}

struct column_totals {
    double squares, squared_squares, peak;
};

/* All the grids together bound any one of them. */
PXI_DEVICE void add_totals(pxi_pixel_totals &totals, column_totals own)
{
    own = {pxi_warp_sum(own.squares), pxi_warp_sum(own.squared_squares), pxi_warp_max(own.peak)};
    own = pxi_fold_warps(own, [](column_totals a, column_totals b) {
        return column_totals{a.squares + b.squares, a.squared_squares + b.squared_squares,
                             fmax(a.peak, b.peak)};
    });
    if (threadIdx.x > 0)
        return;
    atomicAdd(&totals.squares, own.squares);
    atomicAdd(&totals.grid_squares, own.squares);
    atomicAdd(&totals.grid_squared_squares, own.squared_squares);
    pxi_raise(&totals.peak, own.peak);
}

/* A thread's column of a grid: that of two tiles, side by side in the image. */
struct grid_column {
    const pxi_fourier_arguments &task;
    const char *pixels[2]; /* in the image's first row */
    bool is_inside[2];
    column_totals totals;
    bool has_unusable;

    /* Four points from `point` down, which are the image's rows from `top`. */
    __device__ __forceinline__ void fill(int64_t point, int top)
    {
        const int planes = task.pattern.scoring.planes, last = (int)task.image.height - 1;
        const auto write = [&](int plane, auto value_at) {
#pragma unroll
            for (int row = 0; row < 4; row++)
                grid_plane(task, plane)[point + row * task.grids.pitch] =
                    make_double2(value_at(2 * row), value_at(2 * row + 1));
        };
        double squares[8] = {};
        uint32_t unusable = 0;
#pragma unroll 1
        for (int plane = 0; plane < planes; plane++) {
            const pxi_framing framing(*task.frame, plane);
            double values[8];
            pxi_read_samples(task.image, task.pattern.scoring.is_glyph, plane, values, [&](int i) {
                return pixels[i % 2] + min(top + i / 2, last) * task.image.row_stride;
            });
#pragma unroll
            for (int i = 0; i < 8; i++) {
                unusable |= !framing.bring_in(values[i]) << i;
                values[i] = is_inside[i % 2] && top + i / 2 <= last ? values[i] : 0;
                squares[i] = fma(values[i], values[i], squares[i]);
            }
            write((task.sums_boxes ? 0 : PXI_SUM_PLANES) + plane, [&](int i) { return values[i]; });
        }
        if (!task.sums_boxes)
            write(PXI_SUM_SQUARES, [&](int i) { return squares[i]; });
        if (pxi_grid_planes(&task) > PXI_SUM_PLANES + planes)
            write(PXI_SUM_PLANES + planes, [&](int i) { return unusable >> i & 1 ? 1.0 : 0.0; });
        has_unusable |= unusable != 0;
#pragma unroll
        for (int i = 0; i < 8; i++)
            totals = {totals.squares + squares[i],
                      fma(squares[i], squares[i], totals.squared_squares),
                      squares[i] > totals.peak ? squares[i] : totals.peak};
    }
};

/* A thread takes PXI_COLUMN_ROWS points of a column of the grid blockIdx.y. */
PXI_KERNEL(fill_pixel_grids, pxi_fourier_arguments, task, PXI_FOURIER_THREADS, 3)
{
    const pxi_sum_planes &grids = task.grids;
    const uint32_t index = blockIdx.x * PXI_FOURIER_THREADS + threadIdx.x;
    const int x = (int)(index % task.grid_width),
              y = (int)(index / task.grid_width) * PXI_COLUMN_ROWS;
    const int tile = 2 * (int)blockIdx.y, top = tile / grids.tiles_across * grids.tile_height;
    grid_column own = {task};
#pragma unroll
    for (int i = 0; i < 2; i++) {
        const int column = (tile % grids.tiles_across + i) * grids.tile_width + x;
        own.pixels[i] = pxi_nearest_pixel(task.image, column, 0);
        own.is_inside[i] = column < task.image.width;
    }
#pragma unroll 1
    for (int row = y; row < min(y + PXI_COLUMN_ROWS, task.grid_height); row += 4)
        own.fill(blockIdx.y * grids.tile_size + row * grids.pitch + x, top + row);
    if (__syncthreads_or(own.has_unusable) && threadIdx.x == 0)
        atomicOr(&task.frame->has_unusable, 1);
    add_totals(task.frame->totals, own.totals);
}

/* Turns spectra of pixels into spectra of sums. blockIdx.x counts the grids fastest, so that they
 * share the template's spectrum in the cache. */
PXI_KERNEL(multiply_spectra, pxi_fourier_arguments, task, PXI_FOURIER_THREADS, 3)
{
    constexpr int COUNT = PXI_PRODUCT_POINTS, STEP = PXI_FOURIER_THREADS;
    const int64_t points = task.grids.tile_size;
    const int64_t point = (int64_t)(blockIdx.x / task.grid_count) * COUNT * STEP + threadIdx.x;
    const int64_t at = blockIdx.x % task.grid_count * points + point;
    const int count = (int)pxi_min(pxi_divide_up(points - point, STEP), COUNT);
    /* Sums the products of `planes` planes with as many spectra, into the plane `to`. */
    const auto multiply = [&](int from, int spectrum, int planes, int to) {
        double2 sums[COUNT] = {};
        for (int plane = 0; plane < planes; plane++) {
#pragma unroll
            for (int i = 0; i < COUNT; i++) {
                const int offset = min(i, count - 1) * STEP;
                const double2 a = grid_plane(task, from + plane)[at + offset];
                const double2 b = __ldg((const double2 *)task.spectra +
                                        (spectrum + plane) * points + point + offset);
                sums[i].x += fma(a.x, b.x, a.y * b.y);
                sums[i].y += fma(a.y, b.x, -a.x * b.y);
            }
        }
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            if (i < count)
                grid_plane(task, to)[at + i * STEP] = sums[i];
    };
    if (point >= points)
        return;
    const int planes = task.pattern.scoring.planes;
    multiply(task.sums_boxes ? 0 : PXI_SUM_PLANES, 0, planes, PXI_SUM_CROSS);
    for (int plane = PXI_SUM_SQUARES; !task.sums_boxes && plane < pxi_grid_planes(&task); plane++)
        multiply(plane, planes, 1, plane);
}
