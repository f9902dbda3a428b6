/* Window features and their distances; primitives/window_sums.h has the method. */
#include "cuda/primitives/kernels/windows.cuh"

template <typename Sums> PXI_DEVICE Sums get(const Sums *from)
{
    const pxi_pack<double, 2> *halves = (const pxi_pack<double, 2> *)from;
    const pxi_pack<double, 2> first = halves[0], second = halves[1];
    return {first.of[0], first.of[1], second.of[0], second.of[1]};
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

/* ---- Two passes, for any window ---- */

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

/* ---- Both steps in one pass, for windows whose width a block's threads can span ---- */

/* The sums from the anchor up to, but not including, each batch of rows. The batches are then
 * summed again from the top, where the lower sums start. */
PXI_DEVICE double *kept_for(const pxi_window_arguments &job, int64_t batch)
{
    const int64_t index = blockIdx.x * pxi_divide_up(job.window.height, BATCH) + batch;
    return job.kept + index * PXI_WINDOW_KEPT_SUMS * blockDim.x + threadIdx.x;
}

PXI_DEVICE void keep_upper_sums(const pxi_window_arguments &job, int64_t x, int64_t anchor,
                                double pivot, int64_t batches)
{
    pxi_column upper = {pivot, 0, 0, 0};
#pragma unroll 2
    for (int64_t batch = 1; batch < batches; batch++) {
        double values[BATCH], *kept = kept_for(job, batch);
        read_column(job.image, x, anchor - (batch - 1) * BATCH, -1, BATCH, values);
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            upper = pxi_add_row(upper, values[i], (double)(-(batch - 1) * BATCH - i));
        kept[0] = upper.sum;
        kept[blockDim.x] = upper.squares;
        kept[2 * blockDim.x] = upper.y_moment;
    }
}

/* Shared memory has a plane of the block's columns for each row of a batch, side of an anchor and
 * sum; a warp has as many lanes. After those come the pivots. */
PXI_DEVICE double *plane_of(int row, int side, int sum)
{
    return pxi_shared_memory<double>() + ((row * 2 + side) * 4 + sum) * (blockDim.x + 1);
}

PXI_DEVICE void share(int row, int side, pxi_sums terms)
{
    plane_of(row, side, 0)[threadIdx.x] = terms.sum;
    plane_of(row, side, 1)[threadIdx.x] = terms.squares;
    plane_of(row, side, 2)[threadIdx.x] = terms.x_moment;
    plane_of(row, side, 3)[threadIdx.x] = terms.y_moment;
}

PXI_DEVICE pxi_sums shared_sums(int row, int side, int column)
{
    return {plane_of(row, side, 0)[column], plane_of(row, side, 1)[column],
            plane_of(row, side, 2)[column], plane_of(row, side, 3)[column]};
}

/* Turns terms into running sums away from the anchors. A lane takes a plane. */
PXI_DEVICE void run_from_anchors(int first_anchor, int width)
{
    const int threads = blockDim.x, side = pxi_lane() / 4 % 2, step = side ? 1 : -1;
    for (int anchor = first_anchor + pxi_warp() * width; anchor - width + 1 < threads;
         anchor += threads / 32 * width) {
        const int first = max(anchor - width + 1, 0), last = min(anchor, threads - 1);
        double *at = plane_of(0, 0, pxi_lane()) + (side ? first : last), sum = 0;
        for (int left = last - first + 1; left > 0; left -= BATCH, at += BATCH * step) {
            double terms[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                terms[i] = i < left ? at[i * step] : 0;
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                if (i < left)
                    at[i * step] = sum += terms[i];
        }
    }
}

/* The thread's column, and the anchor column of the window that starts there. */
struct place {
    int64_t x, pixel_x;       /* the second stays within the image */
    int first_anchor, anchor; /* among the block's columns */
};

PXI_DEVICE void sum_anchor_row(const pxi_window_arguments &job, const place &at, int64_t anchor)
{
    const int width = job.window.width, column = threadIdx.x, threads = blockDim.x;
    const int64_t height = job.window.height, first = pxi_max(0, anchor - height + 1);
    const int64_t end = pxi_min(anchor + 1, job.output.height),
                  batches = (anchor - first) / BATCH + 1;
    double values[BATCH], entering[BATCH], *pivots = plane_of(BATCH, 0, 0);
    read_column(job.image, at.pixel_x, anchor, 1, 1, values);
    pxi_column lower = {pivots[column] = values[0], 0, 0, 0};
    keep_upper_sums(job, at.pixel_x, anchor, lower.pivot, batches);
    for (int64_t last = anchor + 1; last < first + height - 1; last++) { /* the view cuts the run */
        read_column(job.image, at.pixel_x, last, 1, 1, values);
        lower = pxi_add_row(lower, values[0], (double)(last - anchor));
    }
    __syncthreads();
    const double left_pivot = pivots[min(at.anchor, threads - 1)];
    const double right_pivot = pivots[max(at.anchor - width, 0)];

    for (int64_t batch = batches - 1; batch >= 0; batch--) {
        /* Row i of the batch is bottom - i. */
        const int64_t bottom = anchor - batch * BATCH;
        const int rows = (int)pxi_min(BATCH, bottom - first + 1),
                  past = (int)pxi_max(0, bottom + 1 - end);
        if (past >= BATCH)
            break;
        const double *kept = kept_for(job, batch);
        pxi_column uppers[BATCH], upper = {lower.pivot, 0, 0, 0};
        if (batch > 0)
            upper = {lower.pivot, kept[0], kept[threads], kept[2 * threads]};
        read_column(job.image, at.pixel_x, bottom, -1, rows, values);
        pxi_read_values(
            job.image.type,
            [&](int i, const char *&address) {
                address = pxi_pixel_at(&job.image, at.pixel_x, bottom - i + height - 1);
                return i >= past && i < rows;
            },
            entering);
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            uppers[i] = upper = pxi_add_row(upper, values[i], (double)(bottom - i - anchor));
#pragma unroll
        for (int i = BATCH - 1; i >= 0; i--) {
            const int64_t below = bottom - i + height - 1 - anchor;
            if (i >= past && i < rows && below > 0)
                lower = pxi_add_row(lower, entering[i], (double)below);
            const pxi_column whole =
                pxi_join_rows(uppers[i], lower, (double)(2 * below - height + 1) / 2);
            share(i, 0, pxi_add_column({}, whole, (double)height, left_pivot, column - at.anchor));
            share(
                i, 1,
                pxi_add_column({}, whole, (double)height, right_pivot, column - at.anchor + width));
        }
        __syncthreads();
        run_from_anchors(at.first_anchor, width);
        __syncthreads();
        const int last = column + width - 1;
        for (int i = past; i < rows && last < threads && at.x < job.output.width; i++) {
            const pxi_sums right = last > at.anchor ? shared_sums(i, 1, last) : pxi_sums{};
            const pxi_sums whole = pxi_join_columns(shared_sums(i, 0, column), right,
                                                    (double)(column + last - 2 * at.anchor) / 2);
            write_window(job, at.x, bottom - i, pxi_features_of(&job.window, whole, left_pivot));
        }
        __syncthreads();
    }
}

/* A block takes a strip of columns, one a thread, and the positions of some anchor rows. */
PXI_KERNEL(sum_windows, pxi_window_arguments, job, PXI_WINDOW_MOST_THREADS)
{
    const int width = job.window.width;
    int64_t band = blockIdx.x;
    const int64_t left = pxi_split_off(band, job.strips) * (blockDim.x - width + 1);
    place at;
    at.x = left + threadIdx.x;
    at.pixel_x = pxi_min(at.x, job.image.width - 1);
    at.first_anchor = (int)pxi_anchor(0, width, job.window.origin_x + left);
    at.anchor = at.first_anchor + ((int)threadIdx.x - at.first_anchor + width - 1) / width * width;
    pxi_await_previous_kernel();
    const int64_t end = pxi_min((band + 1) * job.anchors_per_block, job.anchors_down);
    for (int64_t index = band * job.anchors_per_block; index < end; index++)
        sum_anchor_row(job, at, pxi_anchor(index, job.window.height, job.window.origin_y));
}
