/* Windows whose sums are exact. Those may be subtracted, and give the bits of windows.cu in any
 * order, so here a window simply slides. */
#include "cuda/primitives/kernels/windows.cuh"

/* One column's sums, with rows counted from the band's first. */
struct integer_column {
    int64_t sum, squares, y_moment;
};

PXI_DEVICE void add_value(integer_column &column, int value, int row, int sign)
{
    column.sum += sign * value;
    column.squares += (int64_t)(sign * value) * value;
    column.y_moment += (int64_t)(sign * value) * row;
}

template <int COUNT, typename Row>
PXI_DEVICE void read_integers(const pxh_image &image, int64_t x, int64_t end, Row row_of,
                              uint32_t (&values)[COUNT])
{
    pxi_read_values(
        image.type,
        [&](int i, const char *&at) {
            at = pxi_pixel_at(&image, x, row_of(i));
            return x < image.width && row_of(i) < end;
        },
        values);
}

/* The sums over the `width` threads from this one, given running sums within each warp. */
PXI_DEVICE void sum_across(const int64_t *running, int width, int64_t (&sums)[4])
{
    const int first = threadIdx.x, last = first + width - 1, threads = blockDim.x;
#pragma unroll
    for (int i = 0; i < 4; i++)
        sums[i] = running[i * threads + last] - (pxi_lane() ? running[i * threads + first - 1] : 0);
#pragma unroll 2
    for (int end = first | 31; end < last; end += 32)
#pragma unroll
        for (int i = 0; i < 4; i++)
            sums[i] += running[i * threads + end];
}

/* A thread takes one column of pixels, and the windows that start there. */
PXI_KERNEL(slide_windows, pxi_window_arguments, job, PXI_SLIDE_MOST_THREADS)
{
    const int width = job.window.width, height = job.window.height, threads = blockDim.x;
    int64_t band = blockIdx.x;
    const int64_t x = pxi_split_off(band, job.strips) * job.strip_width + threadIdx.x;
    const int64_t top = band * job.band_height;
    const int rows = (int)pxi_min(job.band_height, job.output.height - top);
    pxi_await_previous_kernel();

    integer_column column = {};
    for (int row = 0; row < height; row += 2 * BATCH) {
        uint32_t values[2 * BATCH];
        read_integers(
            job.image, x, top + height, [&](int i) { return top + row + i; }, values);
#pragma unroll
        for (int i = 0; i < 2 * BATCH; i++)
            add_value(column, values[i], row + i, 1);
    }
    for (int row = 0; row < rows; row++) {
        uint32_t edges[2]; /* the pixels that leave and enter next */
        read_integers(
            job.image, x, job.image.height, [&](int i) { return top + row + i * height; }, edges);
        int64_t *running = pxi_shared_memory<int64_t>() + row % 2 * 4 * threads;
        running[threadIdx.x] = pxi_warp_scan(column.sum);
        running[threads + threadIdx.x] = pxi_warp_scan(column.squares);
        running[2 * threads + threadIdx.x] = pxi_warp_scan(column.sum * (int)threadIdx.x);
        running[3 * threads + threadIdx.x] = pxi_warp_scan(column.y_moment);
        __syncthreads();
        if (threadIdx.x < job.strip_width && x < job.output.width) {
            int64_t whole[4];
            sum_across(running, width, whole);
            const int64_t across = 2 * whole[2] - whole[0] * (2 * (int)threadIdx.x + width - 1);
            const int64_t down = 2 * whole[3] - whole[0] * (2 * row + height - 1);
            const pxi_sums sums = {(double)whole[0], (double)whole[1], (double)across / 2,
                                   (double)down / 2};
            write_window(job, x, top + row, pxi_features_of(&job.window, sums, 0));
        }
        add_value(column, edges[0], row, -1);
        add_value(column, edges[1], row + height, 1);
    }
}
