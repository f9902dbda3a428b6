/* The FFT engine for small templates. A block takes a tile from pixels to sums without touching the
 * card's memory in between. */
#include <float.h>

#include "cuda/dense/kernels/block_transform.cuh"
#include "cuda/dense/kernels/pixels.cuh"

constexpr int VALUES = 2 * pxi_block_transform::HELD, WARPS = PXI_BLOCK_THREADS / 32;

PXI_DEVICE double2 *spectrum_at(const pxi_fourier_arguments &task, int index)
{
    return (double2 *)task.spectra + index * PXI_BLOCK_POINTS;
}

/* blockIdx.x is the plane; then comes the mask, and then the weights that give a linear score. */
PXI_KERNEL(transform_template, pxi_block_arguments, block, PXI_BLOCK_THREADS, 1)
{
    const pxi_fourier_arguments &task = block.task;
    const pxi_scoring &scoring = task.pattern.scoring;
    const bool is_linear = (int)blockIdx.x > scoring.planes;
    const double shift = scoring.method == PXH_CCOEFF ? scoring.residual[0] / (double)scoring.pixels
                                                      : -scoring.pivot[0];
    pxi_block_transform own(block);
#pragma unroll 8
    for (int i = 0; i < VALUES; i++)
        own.buffered(i) =
            pxi_template_weight(task.pattern, task.image.type, is_linear ? 0 : (int)blockIdx.x,
                                own.column(), own.row(i), is_linear ? shift : 0);
    own.read_buffered();
    own.columns<false>();
    __syncthreads();
    own.write_spectrum(spectrum_at(task, (int)blockIdx.x));
}

/* Blocks take tiles in turn. Pixels past the image's edges repeat its last, and no window holds
 * them. */
struct tile : pxi_block_transform {
    const pxi_fourier_arguments &task;
    int left, top;

    __device__ __forceinline__ tile(const pxi_block_arguments &given)
        : pxi_block_transform(given), task(given.task)
    {
    }

    __device__ __forceinline__ int2 corner_of(int index) const
    {
        const int across = task.tiles_across;
        return make_int2(index % across * (PXI_BLOCK_SIDE - task.pattern.width + 1),
                         index / across * (PXI_BLOCK_SIDE - task.pattern.height + 1));
    }

    __device__ __forceinline__ void move_to(int index)
    {
        left = corner_of(index).x;
        top = corner_of(index).y;
    }

    __device__ __forceinline__ void prefetch(int index) const
    {
        if (index >= task.grid_count)
            return;
        const int2 corner = corner_of(index);
        const int x = row(0) * PXI_BLOCK_SIDE / 2, step = (int)task.image.pixel_stride;
        const char *from = pxi_nearest_pixel(task.image, corner.x + x, corner.y + column());
        const int bytes = step * min(PXI_BLOCK_SIDE / 2, (int)task.image.width - corner.x - x);
#pragma unroll 1
        for (int offset = 0; offset < bytes; offset += 128)
            pxi_prefetch(from + offset);
    }

    /* The values become one channel's, times `scale`, less `pivot`. */
    __device__ __forceinline__ void read_channel(int channel, double scale, double pivot)
    {
        const int64_t offset = channel * task.image.channel_stride,
                      step = 2 * task.image.row_stride;
        const int last = max(0, ((int)task.image.height - 1 - top - row(0)) / 2);
        const char *from = pxi_nearest_pixel(task.image, left + column(), top + row(0)) + offset;
        if (last < VALUES - 1) {
#pragma unroll 1
            for (int first = 0; first < VALUES; first += 16) {
                double values[16];
                pxi_read_samples(task.image, false, 0, values,
                                 [&](int i) { return from + min(first + i, last) * step; });
#pragma unroll
                for (int i = 0; i < 16; i++)
                    buffered(first + i) = fma(values[i], scale, -pivot);
            }
            return read_buffered();
        }
        pxi_with_type(task.image.type, [&](auto zero) {
            decltype(zero) samples[VALUES];
#pragma unroll
            for (int i = 0; i < VALUES; i++, from += step)
                samples[i] = __ldg((const decltype(zero) *)from);
#pragma unroll
            for (int i = 0; i < VALUES; i++)
                value(i) = fma((double)samples[i], scale, -pivot);
        });
    }

    /* No less than any of this thread's magnitudes; NaN if one is not finite. */
    __device__ __forceinline__ double own_peak()
    {
        int high = 0;
#pragma unroll
        for (int i = 0; i < VALUES; i++)
            high = max(high, __double2hiint(value(i)) & INT32_MAX);
        return __hiloint2double(high, -1);
    }

    /* Starts the transform, and returns the sum of the squares of the block's values. */
    __device__ __forceinline__ double start()
    {
        __shared__ double shares[WARPS];
        double own[4] = {};
#pragma unroll
        for (int i = 0; i < VALUES; i++)
            own[i % 4] = fma(value(i), value(i), own[i % 4]);
        double squares = pxi_warp_sum((own[0] + own[1]) + (own[2] + own[3]));
        columns<false>();
        if (pxi_lane() == 0)
            shares[pxi_warp()] = squares;
        __syncthreads();
        squares = 0;
#pragma unroll
        for (int warp = 0; warp < WARPS; warp++)
            squares += shares[warp];
        return squares;
    }

    /* The values become the windows' correlations. Zeros need no work. */
    __device__ __forceinline__ void finish(int spectrum, bool is_zero)
    {
        if (!is_zero)
            correlate(spectrum_at(task, spectrum));
        __syncthreads();
        columns<true>();
    }

    /* Calls write(value, address, is_window) for this thread's windows in a plane, and a few more.
     */
    template <typename T, typename Write>
    __device__ __forceinline__ void each_window(T *plane, int64_t pitch, Write write)
    {
        const int rows =
            min(PXI_BLOCK_SIDE - task.pattern.height + 1, (int)block.map.height - top) - row(0);
        if (column() + task.pattern.width > PXI_BLOCK_SIDE || left + column() >= block.map.width)
            return;
        plane += (top + row(0)) * pitch + left + column();
#pragma unroll
        for (int i = 0; i < VALUES; i++, plane += 2 * pitch) {
            if (i % 8 == 0 && 2 * i >= rows)
                break;
            write(value(i), plane, 2 * i < rows);
        }
    }
};

/* ---- Window sums, for finish.cu ---- */

enum quantity { SAMPLES, SQUARES, UNUSABLE };

/* One quantity's correlation with one spectrum, which goes to one plane of sums. */
struct term {
    quantity source;
    int plane, spectrum, sum;
};

/* The template's planes come first, and then the mask's sums in their order. */
PXI_DEVICE term term_at(int planes, int index)
{
    const int sum = index - planes + PXI_SUM_SQUARES;
    if (index < planes)
        return {SAMPLES, index, index, PXI_SUM_CROSS};
    const quantity source = sum == PXI_SUM_SQUARES          ? SQUARES
                            : sum < PXI_SUM_PLANES + planes ? SAMPLES
                                                            : UNUSABLE;
    return {source, sum - PXI_SUM_PLANES, planes, sum};
}

/* Reads any term from any pixels, into the thread's buffered values. */
static __device__ __noinline__ void buffer_term(const pxi_fourier_arguments &task, int left,
                                                int top, term wanted)
{
    constexpr int AT_ONCE = 16;
    const int first = wanted.source == SAMPLES ? wanted.plane : 0;
    const int end = wanted.source == SAMPLES ? first + 1 : task.pattern.scoring.planes;
    const pxh_image image = task.image;
    const char *column = pxi_nearest_pixel(image, left + tile::column(), 0);
    bool has_unusable = false;
#pragma unroll 1
    for (int start = 0; start < VALUES; start += AT_ONCE) {
        double totals[AT_ONCE] = {};
#pragma unroll 1
        for (int plane = first; plane < end; plane++) {
            const pxi_framing framing(*task.frame, plane);
            double values[AT_ONCE];
            pxi_read_samples(image, task.pattern.scoring.is_glyph, plane, values, [&](int i) {
                return column +
                       min(top + tile::row(start + i), (int)image.height - 1) * image.row_stride;
            });
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                const bool is_unusable = !framing.bring_in(values[i]);
                has_unusable |= is_unusable;
                totals[i] += wanted.source == UNUSABLE  ? is_unusable
                             : wanted.source == SQUARES ? values[i] * values[i]
                                                        : values[i];
            }
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            tile::buffered(start + i) = totals[i];
    }
    if (has_unusable)
        task.frame->has_unusable = 1;
}

/* Returns a limit on this thread's magnitudes. */
PXI_DEVICE double read_term(tile &own, term wanted)
{
    if (wanted.source == SAMPLES && !own.task.pattern.scoring.is_glyph) {
        const pxi_framing framing(*own.task.frame, wanted.plane);
        own.read_channel(wanted.plane, framing.scale, framing.pivot);
        if (const double peak = own.own_peak(); peak <= framing.clip)
            return peak;
    }
    buffer_term(own.task, own.left, own.top, wanted);
    own.read_buffered();
    return own.own_peak();
}

PXI_KERNEL(correlate_blocks, pxi_block_arguments, block, PXI_BLOCK_THREADS, 1)
{
    const pxi_fourier_arguments &task = block.task;
    const int planes = task.pattern.scoring.planes;
    const int terms = task.sums_boxes ? planes : planes + pxi_grid_planes(&task) - PXI_SUM_SQUARES;
    pxi_pixel_totals &totals = task.frame->totals;
    tile own(block);
    double peak = 0;
    pxi_await_previous_kernel();
    for (int index = (int)blockIdx.x; index < task.grid_count; index += (int)gridDim.x) {
        own.move_to(index);
#pragma unroll 1
        for (int i = 0; i < terms; i++) {
            const term next = term_at(planes, i);
            const double own_peak = read_term(own, next), squares = own.start();
            if (i == 0)
                own.prefetch(index + (int)gridDim.x);
            peak = i < planes ? fmax(peak, own_peak) : peak;
            if (threadIdx.x == 0 && i < planes) {
                atomicAdd(&totals.squares, squares);
                pxi_raise(&totals.grid_squares, planes * squares);
            }
            if (threadIdx.x == 0 && next.source == SQUARES)
                pxi_raise(&totals.grid_squared_squares, squares);
            own.finish(next.spectrum, next.source == UNUSABLE && squares == 0);
            double *sums = (double *)task.grids.data + next.sum * task.grids.plane_size;
            if (i > 0 && i < planes)
                own.each_window(sums, task.grids.pitch, [](double sum, double *to, bool is_window) {
                    if (is_window)
                        atomicAdd(to, sum);
                });
            else
                own.each_window(sums, task.grids.pitch, [](double sum, double *to, bool is_window) {
                    if (is_window)
                        *to = sum;
                });
        }
    }
    peak = pxi_warp_max(peak);
    if (pxi_lane() == 0)
        pxi_raise(&totals.peak, planes * peak * peak);
}

/* ---- Linear scores ---- */

/* ccoeff and ccorr of one plane are correlations themselves. Each tile has its own pivot and error
 * bound. One pixel that is not finite leaves all of its tile's windows uncertain. */
PXI_KERNEL(score_blocks, pxi_block_arguments, block, PXI_BLOCK_THREADS, 1)
{
    const pxi_fourier_arguments &task = block.task;
    const pxi_scoring &scoring = task.pattern.scoring;
    const bool is_centred = scoring.method == PXH_CCOEFF;
    const double count = (double)scoring.pixels,
                 norm = sqrt(is_centred ? scoring.energy : scoring.squares);
    const double weight = is_centred ? 0 : scoring.residual[0] + count * scoring.pivot[0];
    const double per_root = 0x1p-53 * pxi_fft_roundings(2 * PXI_BLOCK_POINTS, 1, 1) * norm;
    const double per_pivot = is_centred ? 0 : 0x1p-50 * sqrt(count) * norm;
    const double sureness = 1 / (0.8 * task.error);
    tile own(block);
    double uncertain_limit = 0;
    pxi_await_previous_kernel();
    for (int index = (int)blockIdx.x; index < task.grid_count; index += (int)gridDim.x) {
        own.move_to(index);
        double pivot[1];
        pxi_read_samples(task.image, false, 0, pivot, [&](int) {
            return pxi_nearest_pixel(task.image, own.left + PXI_BLOCK_SIDE / 2,
                                     own.top + PXI_BLOCK_SIDE / 2);
        });
        own.read_channel(0, 1, pivot[0]);
        const double root = sqrt(own.start() + 0x1p-1000), constant = pivot[0] * weight;
        const double least = sureness * (per_root * root + per_pivot * fabs(pivot[0]));
        own.prefetch(index + (int)gridDim.x);
        own.finish(scoring.planes + 1, false);
        bool is_all_sure = true;
        const auto write = [&](double sum, auto *to, bool is_window) {
            const bool is_sure = fabs(sum + constant) > least;
            const auto score = pxi_score_bits(to, sum + constant, is_sure);
            is_all_sure &= is_sure;
            if (is_window)
                *to = score;
        };
        if (block.map.type == PXH_FLOAT32)
            own.each_window((uint32_t *)block.map.data, block.map.row_stride / 4, write);
        else
            own.each_window((uint64_t *)block.map.data, block.map.row_stride / 8, write);
        uncertain_limit = is_all_sure    ? uncertain_limit
                          : isnan(least) ? INFINITY
                                         : fmax(uncertain_limit, 2 * least + DBL_MIN);
    }
    uncertain_limit = pxi_block_max(uncertain_limit);
    if (uncertain_limit > 0 && threadIdx.x == 0 && block.uncertain_limit)
        pxi_raise(block.uncertain_limit, uncertain_limit);
    else if (uncertain_limit > 0 && threadIdx.x == 0)
        task.uncertain->has_any = 1;
}
