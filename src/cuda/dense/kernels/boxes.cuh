/* The sums of windows with no mask: running sums down the columns, and a scan along each row. */
#pragma once

#include "cuda/dense/kernels/pixels.cuh"

enum { SQUARES, UNUSABLE, FIRST_PLANE };
constexpr int WARPS = PXI_FINISH_THREADS / 32;

PXI_DEVICE double *strip_at(const pxi_finish_arguments &task, int quantity, int strip, int x)
{
    const int64_t strips = task.image.height / PXI_STRIP_ROWS;
    return task.strips + (quantity * strips + strip) * pxi_round_up(task.image.width, 4) + x;
}

/* A thread's four columns, summed over the rows of the current windows. Columns past the image's
 * edge repeat its last, and no window holds them. */
template <int planes, bool has_unusable> struct box_sums {
    static constexpr int QUANTITIES = FIRST_PLANE + planes;
    const pxi_finish_arguments &task;
    const pxi_gpu_frame &frame;
    int x;
    double columns[QUANTITIES][4];

    __device__ __forceinline__ bool is_used(int quantity) const
    {
        return quantity == UNUSABLE ? has_unusable
                                    : quantity <= FIRST_PLANE ||
                                          quantity < FIRST_PLANE + task.pattern.scoring.planes;
    }

    /* Adds the first row, and the second times `sign`. */
    __device__ __forceinline__ void add_rows(int first, int second, double sign)
    {
        const pxh_image &image = task.image;
        const int last = (int)image.width - 1, step = (int)image.pixel_stride;
        const char *rows[] = {pxi_pixel_at(&image, 0, first), pxi_pixel_at(&image, 0, second)};
#pragma unroll
        for (int plane = 0; plane < planes; plane++) {
            if (!is_used(FIRST_PLANE + plane))
                break;
            const pxi_framing framing(frame, plane);
            double values[8];
            pxi_read_samples(image, task.pattern.scoring.is_glyph, plane, values, [&](int i) {
                return rows[i / 4] + pxi_multiply_wide(min(x + i % 4, last), step, 0);
            });
#pragma unroll
            for (int i = 0; i < 8; i++) {
                const double weight = i < 4 ? 1 : sign;
                if (!has_unusable)
                    values[i] = framing.shift(values[i]);
                else if (!framing.bring_in(values[i]))
                    columns[UNUSABLE][i % 4] += weight;
                columns[FIRST_PLANE + plane][i % 4] += weight * values[i];
                columns[SQUARES][i % 4] =
                    fma(weight * values[i], values[i], columns[SQUARES][i % 4]);
            }
        }
    }

    __device__ __forceinline__ void start(int top)
    {
        const int end = top + task.pattern.height;
        const int first = (top + PXI_STRIP_ROWS - 1) / PXI_STRIP_ROWS;
        const int strips = task.strips ? end / PXI_STRIP_ROWS - first : 0;
        const int64_t pitch = pxi_divide_up(task.image.width, 4) * 2;
#pragma unroll
        for (int quantity = 0; quantity < QUANTITIES; quantity++) {
            if (!strips || !is_used(quantity) || x >= task.image.width)
                continue;
            const double2 *sums = (const double2 *)strip_at(task, quantity, first, x);
#pragma unroll 4
            for (int strip = 0; strip < strips; strip++, sums += pitch) {
                const double2 left = sums[0], right = sums[1];
                columns[quantity][0] += left.x;
                columns[quantity][1] += left.y;
                columns[quantity][2] += right.x;
                columns[quantity][3] += right.y;
            }
        }
        const int count = end - top - strips * PXI_STRIP_ROWS;
        const auto loose_row = [&](int i) {
            return top + i + (top + i < first * PXI_STRIP_ROWS ? 0 : strips * PXI_STRIP_ROWS);
        };
#pragma unroll 1
        for (int i = 0; i < count; i += 2)
            add_rows(loose_row(i), loose_row(min(i + 1, count - 1)), i + 1 < count);
    }

    /* For each quantity: the sum of the columns before each, and then the warps' totals. */
    static __device__ __forceinline__ double *scanned(int quantity)
    {
        return pxi_shared_memory<double>() + quantity * (PXI_FINISH_COLUMNS + WARPS);
    }

    __device__ __forceinline__ void scan() const
    {
        double before[QUANTITIES];
#pragma unroll
        for (int quantity = 0; quantity < QUANTITIES; quantity++) {
            if (!is_used(quantity))
                continue;
            const double *own = columns[quantity], total = (own[0] + own[1]) + (own[2] + own[3]);
            const double through = pxi_warp_scan(total);
            before[quantity] = through - total;
            if (pxi_lane() == 31)
                scanned(quantity)[PXI_FINISH_COLUMNS + pxi_warp()] = through;
        }
        __syncthreads();
#pragma unroll
        for (int quantity = 0; quantity < QUANTITIES; quantity++) {
            if (!is_used(quantity))
                continue;
            const double *own = columns[quantity];
            double sum = before[quantity];
#pragma unroll
            for (int warp = 0; warp < WARPS - 1; warp++)
                if (warp < pxi_warp())
                    sum += scanned(quantity)[PXI_FINISH_COLUMNS + warp];
            double2 *to = (double2 *)scanned(quantity) + 2 * threadIdx.x;
            to[0] = make_double2(sum, sum + own[0]);
            sum += own[0] + own[1];
            to[1] = make_double2(sum, sum + own[2]);
        }
        __syncthreads();
    }

    __device__ __forceinline__ double window(int quantity, int column) const
    {
        const double *sums = scanned(quantity) + column;
        return is_used(quantity) ? sums[task.pattern.width] - sums[0] : 0;
    }
};
