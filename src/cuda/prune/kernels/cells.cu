/* The image's cell sums, which the bounded search tests in place of its pixels. */
#include <type_traits>

#include "cuda/dense/kernels/pixels.cuh"
#include "cuda/prune/kernels/round.h"

/* The sums of the left and the right two of four columns, over a cell's rows. */
struct column_pairs {
    float left, right;
};

template <int side> PXI_DEVICE column_pairs sum_grey_quad(const pxh_image &image, int x, int y)
{
    const char *pixels = pxi_pixel_at(&image, x, y);
    uint32_t left = 0, all = 0;
#pragma unroll 16
    for (int row = 0; row < side; row++) {
        const uint32_t word = pxi_unaligned_word(pixels + row * image.row_stride);
        left = side == 2 ? __dp4a(word, 0x0101U, left) : 0;
        all = __dp4a(word, 0x01010101U, all);
    }
    return {(float)left, (float)(all - left)};
}

template <typename Sum, typename T> PXI_DEVICE void add_channel(Sum &sum, T value)
{
    if constexpr (std::is_arithmetic_v<Sum>)
        sum += value;
    else
        sum = pxi_add_channel(sum, value);
}

/* Floats are summed in double, and with more care if three channels may have offsets that cancel.
 */
template <typename T, bool cancels>
PXI_DEVICE column_pairs sum_any_quad(const pxh_image &image, int side, int x, int y)
{
    using Sum = std::conditional_t<std::is_integral_v<T>, int32_t, double>;
    using Part = std::conditional_t<cancels, pxi_channel_sum, Sum>;
    const char *columns[4];
#pragma unroll
    for (int i = 0; i < 4; i++)
        columns[i] = pxi_nearest_pixel(image, x + i, y);
    Sum sums[4] = {};
    for (int row = 0; row < side; row += 2) {
        Part parts[8] = {};
        for (int channel = 0; channel < image.channels; channel++) {
#pragma unroll
            for (int i = 0; i < 8; i++)
                add_channel(parts[i],
                            __ldg((const T *)(columns[i % 4] + (row + i / 4) * image.row_stride +
                                              channel * image.channel_stride)));
        }
#pragma unroll
        for (int i = 0; i < 8; i++) {
            if constexpr (cancels)
                sums[i % 4] += pxi_total_of_channels(parts[i]);
            else
                sums[i % 4] += parts[i];
        }
    }
    return {(float)(sums[0] + sums[1]), (float)(sums[2] + sums[3])};
}

PXI_DEVICE column_pairs sum_byte_quad(const pxh_image &image, int side, int x, int y)
{
    if (image.channels > 1 || image.pixel_stride != 1 || !pxi_words_fit(x, 4, image.width))
        return sum_any_quad<uint8_t, false>(image, side, x, y);
    switch (side) {
    case 2: return sum_grey_quad<2>(image, x, y);
    case 4: return sum_grey_quad<4>(image, x, y);
    case 8: return sum_grey_quad<8>(image, x, y);
    case 16: return sum_grey_quad<16>(image, x, y);
    default: return sum_grey_quad<PXI_MAX_CELL_SIDE>(image, x, y);
    }
}

PXI_DEVICE column_pairs sum_wide_quad(const pxh_image &image, int side, int x, int y)
{
    column_pairs sums;
    pxi_with_type(image.type, [&](auto zero) {
        using T = decltype(zero);
        sums = image.channels > 2 ? sum_any_quad<T, !std::is_integral_v<T>>(image, side, x, y)
                                  : sum_any_quad<T, false>(image, side, x, y);
    });
    return sums;
}

/* A thread takes four columns of pixels in one row of cells. */
template <bool has_bytes> PXI_DEVICE void sum_cells(const pxi_cell_arguments &task)
{
    pxi_await_previous_kernel();
    const pxi_cell_grid &grid = task.grid;
    const int side = grid.side, width = grid.columns * side;
    const uint32_t across = (uint32_t)pxi_divide_up(grid.pitch * side, 4 * PXI_CELL_THREADS);
    const int x = 4 * (int)(blockIdx.x % across * PXI_CELL_THREADS + threadIdx.x);
    const int row = (int)(blockIdx.x / across), column = x >> (__ffs(side) - 1);
    column_pairs sums = {};
    if (x < width)
        sums = (has_bytes ? sum_byte_quad : sum_wide_quad)(task.image, side, x + side - 1,
                                                           row * side + side - 1);
    float *cell = grid.cells + (int64_t)row * grid.pitch + column;
    float total = side == 2 ? sums.left : sums.left + sums.right;
    for (int distance = 1; distance < side / 4; distance *= 2)
        total += __shfl_xor_sync(PXI_WHOLE_WARP, total, distance);
    if (column < grid.pitch && (x & (side - 1)) == 0)
        cell[0] = total;
    if (side == 2 && column < grid.pitch)
        cell[1] = x + 2 < width ? sums.right : 0;
}

PXI_KERNEL(sum_byte_cells, pxi_cell_arguments, task, PXI_CELL_THREADS)
{
    sum_cells<true>(task);
}

PXI_KERNEL(sum_wide_cells, pxi_cell_arguments, task, PXI_CELL_THREADS)
{
    sum_cells<false>(task);
}
