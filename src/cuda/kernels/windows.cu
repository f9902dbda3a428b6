/* Window features and their distances; primitives/window_sums.h has the method. */
#include "cuda/kernels/values.cuh"
#include "cuda/kernels/windows.h"

constexpr int BATCH = 4;

template <typename Sums> PXI_DEVICE Sums get(const Sums *from)
{
    const pxi_pack<double, 2> *halves = (const pxi_pack<double, 2> *)from;
    const pxi_pack<double, 2> first = halves[0], second = halves[1];
    return {first.of[0], first.of[1], second.of[0], second.of[1]};
}

PXI_DEVICE void put(void *to, double a, double b, double c, double d)
{
    ((pxi_pack<double, 2> *)to)[0] = {{a, b}};
    ((pxi_pack<double, 2> *)to)[1] = {{c, d}};
}

/* Up to BATCH pixels from row `y`, going by `step` rows. */
PXI_DEVICE void read_column(const pxh_image &image, int64_t x, int64_t y, int step, int64_t count,
                            double (&values)[BATCH])
{
    pxi_read_values(
        image.type,
        [&](int i, const char *&at) {
            at = pxi_pixel_at(&image, x, y + i * step);
            return i < count;
        },
        values);
}

/* A thread takes one column of pixels, and the positions of one anchor row. */
PXI_KERNEL(sum_window_columns, pxi_window_arguments, job, PXI_WINDOW_THREADS)
{
    const pxh_image &image = job.image;
    const int64_t height = job.window.height;
    int64_t index = pxi_global_thread();
    const int64_t x = pxi_split_off(index, image.width);
    pxi_await_previous_kernel();
    if (index >= job.anchors_down)
        return;
    const int64_t anchor = pxi_anchor(index, height, job.window.origin_y);
    const int64_t first = pxi_max(0, anchor - height + 1);
    const int64_t end = pxi_min(anchor + 1, job.output.height);
    double values[BATCH];
    pxi_column upper = {}, lower = {};
    for (int64_t bottom = anchor; bottom >= first; bottom -= BATCH) {
        read_column(image, x, bottom, -1, bottom - first + 1, values);
        if (bottom == anchor)
            upper.pivot = lower.pivot = values[0];
#pragma unroll
        for (int i = 0; i < BATCH && bottom - i >= first; i++) {
            const int64_t y = bottom - i;
            upper = pxi_add_row(upper, values[i], (double)(y - anchor));
            if (y < end)
                put(job.columns + y * image.width + x, upper.pivot, upper.sum, upper.squares,
                    upper.y_moment);
        }
    }
    for (int64_t top = anchor - height + 1; top < end; top += BATCH) {
        pxi_column uppers[BATCH];
        read_column(image, x, top + height - 1, 1, end - top, values);
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            if (top + i >= first && top + i < end)
                uppers[i] = get(job.columns + (top + i) * image.width + x);
#pragma unroll
        for (int i = 0; i < BATCH && top + i < end; i++) {
            const int64_t y = top + i, last = y + height - 1;
            if (last > anchor)
                lower = pxi_add_row(lower, values[i], (double)(last - anchor));
            if (y < first)
                continue;
            const pxi_column whole =
                pxi_join_rows(uppers[i], lower, (double)(y + last - 2 * anchor) / 2);
            put(job.columns + y * image.width + x, whole.pivot, whole.sum, whole.squares,
                whole.y_moment);
        }
    }
}

PXI_DEVICE void write_window(const pxi_window_arguments &job, int64_t x, int64_t y,
                             pxi_features features)
{
    const pxh_image &output = job.output;
    char *to = pxi_pixel_at(&output, x, y);
    if (job.wants_distances) {
        const double earlier = job.earlier ? job.earlier[y * output.width + x] : 0;
        double distance = pxi_extend_distance(earlier, features, &job.target, &job.noise);
        distance = distance == distance ? distance : job.if_undefined;
        if (output.type == PXH_FLOAT32)
            *(float *)to = (float)distance;
        else
            *(double *)to = distance;
    } else if (output.channel_stride == sizeof(double) && (uintptr_t)to % 16 == 0) {
        put(to, features.of[0], features.of[1], features.of[2], features.of[3]);
    } else {
#pragma unroll
        for (int i = 0; i < PXI_FEATURE_COUNT; i++)
            *(double *)(to + i * output.channel_stride) = features.of[i];
    }
}

/* A thread takes one row of positions, and those of one anchor column. */
PXI_KERNEL(sum_window_rows, pxi_window_arguments, job, PXI_WINDOW_THREADS)
{
    const int64_t width = job.window.width;
    const double height = (double)job.window.height;
    int64_t y = pxi_global_thread();
    const int64_t anchor =
        pxi_anchor(pxi_split_off(y, job.anchors_across), width, job.window.origin_x);
    pxi_await_previous_kernel();
    if (y >= job.output.height)
        return;
    const int64_t first = pxi_max(0, anchor - width + 1),
                  end = pxi_min(anchor + 1, job.output.width);
    const pxi_column *row = job.columns + y * job.image.width;
    pxi_sums *lefts = job.lefts + y * job.output.width;
    const double pivot = row[anchor].pivot;
    pxi_column columns[BATCH];
    pxi_sums left = {}, right = {};
    for (int64_t start = anchor; start >= first; start -= BATCH) {
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            if (start - i >= first)
                columns[i] = get(row + start - i);
#pragma unroll
        for (int i = 0; i < BATCH && start - i >= first; i++) {
            const int64_t x = start - i;
            left = pxi_add_column(left, columns[i], height, pivot, (double)(x - anchor));
            if (x < end)
                put(lefts + x, left.sum, left.squares, left.x_moment, left.y_moment);
        }
    }
    for (int64_t start = anchor - width + 1; start < end; start += BATCH) {
        pxi_sums held[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH && start + i < end; i++) {
            columns[i] = get(row + start + i + width - 1);
            if (start + i >= first)
                held[i] = get(lefts + start + i);
        }
#pragma unroll
        for (int i = 0; i < BATCH && start + i < end; i++) {
            const int64_t x = start + i, last = x + width - 1;
            if (last > anchor)
                right = pxi_add_column(right, columns[i], height, pivot, (double)(last - anchor));
            if (x < first)
                continue;
            const pxi_sums whole =
                pxi_join_columns(held[i], right, (double)(x + last - 2 * anchor) / 2);
            write_window(job, x, y, pxi_features_of(&job.window, whole, pivot));
        }
    }
}

/* ---- Exact sums may be subtracted, so one pass with no scratch does for them ---- */

/* Of one column, with rows counted from the band's first. */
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
