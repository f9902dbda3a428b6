/* Cell similarities for a block's square of positions, at its job's level: first of whole groups,
 * and then of each phase of the groups that survive. bounds.h defines these words. */
#pragma once

#include "cuda/prune/kernels/candidates.cuh"

struct __align__(8) placed_tap
{
    int offset; /* in bytes */
    float weight;
};

/* A cell, and its weights in four phases. */
struct weighted_cell {
    float4 weights;
    float cell;
};

/* Calls step(i) for each i below `count`, in unrolled runs. */
template <typename Step> PXI_DEVICE void repeat(int count, Step step)
{
    int i = 0;
    const auto run = [&](int length) {
#pragma unroll
        for (int j = 0; j < length; j++)
            step(i + j);
        i += length;
    };
#pragma unroll 1
    while (i + 7 <= count)
        run(7);
    if (i + 3 <= count)
        run(3);
#pragma unroll 1
    while (i < count)
        run(1);
}

struct bound_block {
    const pxi_round_arguments &round;
    const pxi_gpu_job &job;
    const pxi_level &level;
    pxi_level_shape shape;
    int side_bits, group_bits, pitch, left, top;
    pxi_span span;
    float4 *stacks;
    placed_tap *taps;
    float *cells, *thresholds;
    uint16_t *survivors;

    __device__ __forceinline__ bound_block(const pxi_round_arguments &given)
        : round(given), job(pxi_job_at(given, (int)blockIdx.y)), level(job.level),
          shape(level.shape)
    {
        side_bits = __ffs(shape.side) - 1;
        group_bits = __ffs(PXI_CELL_BOUND_SIDE) - 1 - side_bits;
        pitch = pxi_cell_bound_pitch(&shape);
        left = (int)blockIdx.x % round.tiles_across * PXI_CELL_BOUND_SIDE;
        top = (int)blockIdx.x / round.tiles_across * PXI_CELL_BOUND_SIDE;
        span = pxi_wanted_span(job, left, top, PXI_CELL_BOUND_SIDE, PXI_CELL_BOUND_SIDE);
        stacks = pxi_shared_memory<float4>();
        taps = (placed_tap *)(stacks + pxi_cell_bound_stack_count(&shape));
        cells = (float *)(taps + shape.taps);
        thresholds = cells + pxi_cell_bound_cell_count(&shape);
        survivors = (uint16_t *)(thresholds + phase_count());
    }

    // clang-format off
    __device__ __forceinline__ int group_count() const { return 1 << 2 * group_bits; }
    __device__ __forceinline__ int phase_count() const { return 1 << 2 * side_bits; }
    __device__ __forceinline__ int column_of(int group) const { return group & ((1 << group_bits) - 1); }
    __device__ __forceinline__ int row_of(int group) const { return group >> group_bits; }
    __device__ __forceinline__ int x_of(int group, int phase) const { return (column_of(group) << side_bits) + (phase & (shape.side - 1)); }
    __device__ __forceinline__ int y_of(int group, int phase) const { return (row_of(group) << side_bits) + (phase >> side_bits); }
    // clang-format on

    __device__ __forceinline__ bool is_wanted(int group) const
    {
        const int x = x_of(group, 0), y = y_of(group, 0);
        return x + shape.side > span.left && x < span.right && y + shape.side > span.top &&
               y < span.bottom;
    }

    __device__ __forceinline__ float *kept_similarities() const
    {
        return round.cell_similarities + (int64_t)blockIdx.x * group_count();
    }

    __device__ __forceinline__ void load() const
    {
        for (int i = (int)threadIdx.x; i < shape.taps; i += PXI_CELL_BOUND_THREADS) {
            const pxi_tap tap = level.taps[i];
            taps[i] = {4 * (tap.y * pitch + tap.x), level.group_weights[i]};
        }
        for (int i = (int)threadIdx.x; i < pxi_cell_bound_stack_count(&shape);
             i += PXI_CELL_BOUND_THREADS) {
            const auto above = [&](int rows) {
                const int tap = i - rows * shape.columns;
                return tap >= 0 && tap < shape.taps ? level.group_weights[tap] : 0;
            };
            stacks[i] = make_float4(above(0), above(1), above(2), above(3));
        }
        const pxi_cell_grid grid = job.grid;
        const int width = (1 << group_bits) + shape.columns - 1;
        const int count = width * ((1 << group_bits) + shape.rows - 1);
        const float per_width = 1.0F / (float)width;
        const auto row_at = [&](int i) { return (int)(((float)i + 0.5F) * per_width); };
        const auto read = [&](int i) {
            const int column = min((left >> side_bits) + i - row_at(i) * width, grid.columns - 1);
            const int row = min((top >> side_bits) + row_at(i), grid.rows - 1);
            return __ldcg(grid.cells + pxi_multiply_wide(row, grid.columns, column));
        };
        pxi_in_batches<6>(
            (int)threadIdx.x, count, PXI_CELL_BOUND_THREADS, read,
            [&](int i, float cell) { cells[i + row_at(i) * (pitch - width)] = cell; });
        __syncthreads();
    }

    __device__ __forceinline__ float cell_at(int group, int offset) const
    {
        return *(const float *)((const char *)(cells + row_of(group) * pitch + column_of(group)) +
                                offset);
    }

    __device__ __forceinline__ float similarity_to_mean(pxi_cell_sums sums, float dot) const
    {
        return pxi_cell_similarity(shape.bound, &shape,
                                   pxi_describe_cells(shape.bound, &shape, sums), dot,
                                   level.group_level, level.group_energy);
    }

    /* Calls visit(group, similarity to the phases' mean). */
    template <typename Visit>
    __device__ __forceinline__ void measure_group(int group, Visit visit) const
    {
        pxi_cell_sums sums = {cell_at(group, taps[0].offset), 0, 0};
        float dot = 0;
#pragma unroll 8
        for (int t = 1; t < shape.taps; t++) {
            const placed_tap tap = taps[t];
            const float value = cell_at(group, tap.offset) - sums.pivot;
            sums.sum += value;
            sums.squares = fmaf(value, value, sums.squares);
            dot = fmaf(value, tap.weight, dot);
        }
        visit(group, similarity_to_mean(sums, dot));
    }

    /* The same for four groups in a column, which read each cell once and share a pivot. */
    template <typename Visit>
    __device__ __forceinline__ void measure_stack(int group, Visit visit) const
    {
        const float *row = cells + row_of(group) * pitch + column_of(group), pivot = row[3 * pitch];
        const float4 *weights = stacks;
        float sums[4] = {}, squares[4] = {}, dots[4] = {};
        for (int y = 0; y < shape.rows + 3; y++, row += pitch, weights += shape.columns) {
            float row_sum = 0, row_squares = 0;
            const auto add = [&](int x) {
                const float value = row[x] - pivot;
                const float4 weight = weights[x];
                row_sum += value;
                row_squares = fmaf(value, value, row_squares);
                dots[0] = fmaf(value, weight.x, dots[0]);
                dots[1] = fmaf(value, weight.y, dots[1]);
                dots[2] = fmaf(value, weight.z, dots[2]);
                dots[3] = fmaf(value, weight.w, dots[3]);
            };
            repeat(shape.columns, add);
#pragma unroll
            for (int i = 0; i < 4; i++) {
                if ((unsigned)(y - i) < (unsigned)shape.rows) {
                    sums[i] += row_sum;
                    squares[i] += row_squares;
                }
            }
        }
#pragma unroll
        for (int i = 0; i < 4; i++)
            visit(group + (i << group_bits),
                  similarity_to_mean({pivot, sums[i], squares[i]}, dots[i]));
    }

    template <typename Visit> __device__ __forceinline__ void measure_groups(Visit visit) const
    {
        if (!pxi_has_tap_rows(&shape)) {
            for (int group = (int)threadIdx.x; group < group_count();
                 group += PXI_CELL_BOUND_THREADS)
                measure_group(group, visit);
            return;
        }
        for (int i = (int)threadIdx.x; i < group_count() / 4; i += PXI_CELL_BOUND_THREADS)
            measure_stack((4 * row_of(i) << group_bits) + column_of(i), visit);
    }

    /* Calls visit(x, y, phase, similarity) for the wanted positions of the first `count` survivors.
     * A thread takes four phases, and when there are threads to spare only a slice of the taps. */
    template <typename Visit>
    __device__ __forceinline__ void measure_phases(int count, Visit visit) const
    {
        const int quad_bits = 2 * side_bits - 2, items = count << quad_bits;
        const int slice_bits = min(5, max(0, __clz(items - 1) - __clz(PXI_CELL_BOUND_THREADS - 1)));
        const int slices = 1 << slice_bits, slice = (int)threadIdx.x & (slices - 1);
        const int first_tap = shape.taps * pxi_warp() / (PXI_CELL_BOUND_THREADS / 32);
        for (int start = 32 * pxi_warp(); start < items << slice_bits;
             start += PXI_CELL_BOUND_THREADS) {
            const int item = (start + pxi_lane()) >> slice_bits,
                      quad = item & ((1 << quad_bits) - 1);
            const int group = survivors[min(item >> quad_bits, count - 1)];
            const float4 *weights = (const float4 *)level.weights + quad;
            pxi_cell_sums sums = {cell_at(group, taps[0].offset), 0, 0};
            float dots[4] = {};
            /* Each warp starts at another tap, and so finds most weights in the cache. */
            const auto load = [&](int t) {
                t += first_tap - (t + first_tap < shape.taps ? 0 : shape.taps);
                return weighted_cell{__ldg(weights + (t << quad_bits)),
                                     cell_at(group, taps[t].offset)};
            };
            pxi_in_batches<7>(slice, shape.taps, slices, load, [&](int, weighted_cell next) {
                const float4 weight = next.weights;
                const float value = next.cell - sums.pivot;
                sums.sum += value;
                sums.squares = fmaf(value, value, sums.squares);
                dots[0] = fmaf(value, weight.x, dots[0]);
                dots[1] = fmaf(value, weight.y, dots[1]);
                dots[2] = fmaf(value, weight.z, dots[2]);
                dots[3] = fmaf(value, weight.w, dots[3]);
            });
            for (int distance = 1; distance < slices; distance *= 2) {
                sums.sum += __shfl_xor_sync(PXI_WHOLE_WARP, sums.sum, distance);
                sums.squares += __shfl_xor_sync(PXI_WHOLE_WARP, sums.squares, distance);
#pragma unroll
                for (int i = 0; i < 4; i++)
                    dots[i] += __shfl_xor_sync(PXI_WHOLE_WARP, dots[i], distance);
            }
            const pxi_cell_window window = pxi_describe_cells(shape.bound, &shape, sums);
            const float4 levels = __ldg((const float4 *)level.level + quad);
            const float4 energies = __ldg((const float4 *)level.energy + quad);
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const int phase = 4 * quad + i, x = x_of(group, phase), y = y_of(group, phase);
                if (item < items && slice == 0 && span.holds(x, y))
                    visit(x, y, phase,
                          pxi_cell_similarity(shape.bound, &shape, window, dots[i], (&levels.x)[i],
                                              (&energies.x)[i]));
            }
        }
    }
};
