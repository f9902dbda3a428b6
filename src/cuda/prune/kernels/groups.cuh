/* Cell similarities for a block's square of positions, at its job's level: first of whole groups,
 * and then of the quarters or the phases of some of them. bounds.h defines these words. */
#pragma once

#include "cuda/prune/kernels/candidates.cuh"

/* What groups are measured against, in quads of four: their quarters, or their phases. */
struct directions {
    const float *weights; /* [tap][direction] */
    const float *level, *energy;
    int quad_bits;
};

/* A cell, and its weights in four directions. */
struct weighted_cell {
    float4 weights;
    float cell;
};

struct cell_moments {
    float sum, squares;

    __device__ __forceinline__ void add(float value)
    {
        sum += value;
        squares = fmaf(value, value, squares);
    }

    __device__ __forceinline__ void add(cell_moments other)
    {
        sum += other.sum;
        squares += other.squares;
    }
};

/* Adds the value of the lane `distance` away. */
PXI_DEVICE void add_across(float &value, int distance)
{
    value += __shfl_xor_sync(PXI_WHOLE_WARP, value, distance);
}

/* Indexing would put the array in local memory. */
template <typename T> PXI_DEVICE T pick(const T (&four)[4], int i)
{
    return i < 2 ? (i == 0 ? four[0] : four[1]) : (i == 2 ? four[2] : four[3]);
}

/* Keys are ordered as their numbers are. The mapping is its own inverse. */
PXI_DEVICE int order_bits(int bits)
{
    return bits < 0 ? bits ^ INT32_MAX : bits;
}

struct bound_block {
    const pxi_round_arguments &round;
    const pxi_gpu_job &job;
    const pxi_level &level;
    pxi_level_shape shape;
    int side_bits, group_bits, pitch, left, top;
    pxi_span span;
    float *cells, *weights, *thresholds;
    int *offsets; /* of each tap's cell, in bytes */
    uint16_t *lists;

    __device__ __forceinline__ bound_block(const pxi_round_arguments &given, const pxi_gpu_job &own)
        : round(given), job(own), level(job.level), shape(level.shape)
    {
        side_bits = __ffs(shape.side) - 1;
        group_bits = __ffs(PXI_CELL_BOUND_SIDE) - 1 - side_bits;
        pitch = pxi_cell_bound_pitch(&shape);
        left = (int)(blockIdx.x % round.tiles_across) * PXI_CELL_BOUND_SIDE;
        top = (int)(blockIdx.x / round.tiles_across) * PXI_CELL_BOUND_SIDE;
        span = pxi_wanted_span(job, left, top, PXI_CELL_BOUND_SIDE, PXI_CELL_BOUND_SIDE);
        cells = pxi_shared_memory<float>();
        weights = cells + pxi_cell_bound_cell_count(&shape);
        offsets = (int *)(weights + pxi_cell_bound_weight_count(&shape));
        thresholds = (float *)(offsets + shape.taps);
        lists = (uint16_t *)(thresholds + phase_count());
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

    __device__ __forceinline__ directions phases() const
    {
        return {level.weights, level.level, level.energy, 2 * side_bits - 2};
    }

    __device__ __forceinline__ directions quarters() const
    {
        return {level.quarter_weights, level.quarter_level, level.quarter_energy, 0};
    }

    /* Needs nothing of an earlier kernel. A barrier must follow. */
    __device__ __forceinline__ void load_taps() const
    {
        const bool has_rows = pxi_has_tap_rows(&shape);
        const int columns = shape.columns, padded = (columns + 3) / 4 * 4;
#pragma unroll 1
        for (int i = (int)threadIdx.x; i < shape.taps; i += PXI_CELL_BOUND_THREADS) {
            const pxi_tap tap = level.taps[i];
            weights[has_rows ? tap.y * padded + tap.x : i] = level.group_weights[i];
            offsets[i] = 4 * (tap.y * pitch + tap.x);
            if (has_rows && tap.x < padded - columns)
                weights[tap.y * padded + columns + tap.x] = 0;
        }
    }

    /* A barrier must follow. */
    __device__ __forceinline__ void load_cells() const
    {
        const pxi_cell_grid grid = job.grid;
        const int quads = pxi_cell_bound_width(&shape) / 4;
        const int count = quads * ((1 << group_bits) + shape.rows - 1);
        const float per_row = __fdividef(1, (float)quads);
#pragma unroll 1
        for (int i = (int)threadIdx.x; i < count; i += PXI_CELL_BOUND_THREADS) {
            const int y = (int)(((float)i + 0.5F) * per_row), x = 4 * (i - y * quads);
            const int column = min((left >> side_bits) + x, grid.pitch - 4);
            const int row = min((top >> side_bits) + y, grid.rows - 1);
            pxi_copy_async(cells + y * pitch + x,
                           grid.cells + pxi_multiply_wide(row, grid.pitch, column));
        }
        pxi_await_copies();
    }

    __device__ __forceinline__ const float *cells_of(int group) const
    {
        return cells + row_of(group) * pitch + column_of(group);
    }

    __device__ __forceinline__ float cell_at(int group, int tap) const
    {
        return *(const float *)((const char *)cells_of(group) + offsets[tap]);
    }

    __device__ __forceinline__ pxi_cell_window describe(float pivot, cell_moments moments) const
    {
        return pxi_describe_cells(shape.bound, &shape, {pivot, moments.sum, moments.squares});
    }

    __device__ __forceinline__ float similarity_to_mean(float pivot, cell_moments moments,
                                                        float dot) const
    {
        return pxi_cell_similarity(shape.bound, &shape, describe(pivot, moments), dot,
                                   level.group_level, level.group_energy);
    }

    /* Calls visit(group, similarity to the phases' mean). */
    template <typename Visit>
    __device__ __forceinline__ void measure_group(int group, Visit visit) const
    {
        const float pivot = cell_at(group, 0);
        cell_moments moments = {};
        float dot = 0;
#pragma unroll 8
        for (int tap = 1; tap < shape.taps; tap++) {
            const float value = cell_at(group, tap) - pivot;
            moments.add(value);
            dot = fmaf(value, weights[tap], dot);
        }
        visit(group, similarity_to_mean(pivot, moments, dot));
    }

    /* Sums over every `step`th row of taps from `first`, for four groups side by side. They read
     * each cell once. The columns that only some of them cover are summed apart until the end. */
    __device__ __forceinline__ void sum_rows(int group, float pivot, int first, int step,
                                             cell_moments (&moments)[4], float (&dots)[4]) const
    {
        const int quads = (shape.columns + 3) / 4;
        const auto correlate = [&](float4 a, float4 b, float4 weight) {
            const float values[] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z};
#pragma unroll
            for (int i = 0; i < 16; i++)
                dots[i % 4] = fmaf(values[i % 4 + i / 4], (&weight.x)[i / 4], dots[i % 4]);
        };
        cell_moments head[3] = {}, middle = {}, tail[6] = {};
#pragma unroll 1
        for (int y = first; y < shape.rows; y += step) {
            const float4 *row = (const float4 *)(cells_of(group) + y * pitch);
            const float4 *weight = (const float4 *)weights + y * quads;
            const auto read = [&] {
                const float4 four = *row++;
                return make_float4(four.x - pivot, four.y - pivot, four.z - pivot, four.w - pivot);
            };
            float4 a = read();
#pragma unroll
            for (int i = 0; i < 4; i++)
                (i < 3 ? head[i] : middle).add((&a.x)[i]);
#pragma unroll 2
            for (int quad = 2; quad < quads; quad++) {
                const float4 b = read();
#pragma unroll
                for (int i = 0; i < 4; i++)
                    middle.add((&b.x)[i]);
                correlate(a, b, *weight++);
                a = b;
            }
            const float4 b = read(), c = read();
            const float last[] = {b.y, b.z, b.w, c.x, c.y, c.z};
            middle.add(b.x);
#pragma unroll
            for (int i = 0; i < 6; i++)
                tail[i].add(last[i]);
            correlate(a, b, weight[0]);
            correlate(b, c, weight[1]);
        }
        const int in_tail = (shape.columns - 1) % 4; /* of the first group's columns */
#pragma unroll
        for (int i = 0; i < 4; i++) {
            moments[i] = middle;
#pragma unroll
            for (int column = i; column < 3; column++)
                moments[i].add(head[column]);
#pragma unroll
            for (int column = 0; column < i + 3; column++)
                if (column < i + in_tail)
                    moments[i].add(tail[column]);
        }
    }

    /* Where there are threads to spare, each takes only a slice of the rows of taps. */
    template <typename Visit> __device__ __forceinline__ void measure_groups(Visit visit) const
    {
        if (!pxi_has_tap_rows(&shape)) {
            for (int group = (int)threadIdx.x; group < group_count();
                 group += PXI_CELL_BOUND_THREADS)
                measure_group(group, visit);
            return;
        }
        const int lane_bits = max(0, min(5, 2 * group_bits - 5)), slices = 32 >> lane_bits;
        const int slice = pxi_lane() >> lane_bits, in_warp = pxi_lane() - (slice << lane_bits);
#pragma unroll 1
        for (int group = 4 * ((pxi_warp() << lane_bits) + in_warp); group < group_count();
             group += 4 * PXI_CELL_BOUND_THREADS) {
            const float pivot = cells_of(group)[3];
            cell_moments moments[4];
            float dots[4] = {};
            sum_rows(group, pivot, slice, slices, moments, dots);
#pragma unroll 1
            for (int distance = 1 << lane_bits; distance < 32; distance *= 2) {
#pragma unroll
                for (int i = 0; i < 4; i++) {
                    add_across(moments[i].sum, distance);
                    add_across(moments[i].squares, distance);
                    add_across(dots[i], distance);
                }
            }
#pragma unroll 1
            for (int i = slice; i < 4; i += slices)
                visit(group + i, similarity_to_mean(pivot, pick(moments, i), pick(dots, i)));
        }
    }

    /* Calls visit(group, direction, similarity) for `count` groups. A thread takes a quad of
     * directions, and where there are threads to spare only a slice of the taps. */
    template <typename Visit>
    __device__ __forceinline__ void measure(const uint16_t *groups, int count, directions against,
                                            Visit visit) const
    {
        const int quad_bits = against.quad_bits, items = count << quad_bits;
        const int slice_bits = min(5, max(0, __clz(items - 1) - __clz(PXI_CELL_BOUND_THREADS - 1)));
        const int slices = 1 << slice_bits, slice = (int)threadIdx.x & (slices - 1);
        const int first_tap = shape.taps * pxi_warp() / (PXI_CELL_BOUND_THREADS / 32);
#pragma unroll 1
        for (int start = 32 * pxi_warp(); start < items << slice_bits;
             start += PXI_CELL_BOUND_THREADS) {
            const int item = (start + pxi_lane()) >> slice_bits,
                      quad = item & ((1 << quad_bits) - 1);
            const int group = groups[min(item >> quad_bits, count - 1)];
            const float4 *own_weights = (const float4 *)against.weights + quad;
            const float pivot = cell_at(group, 0);
            cell_moments moments = {};
            float dots[4] = {};
            /* Each warp starts at another tap, and so finds most weights in the cache. */
            const auto load = [&](int tap) {
                tap += first_tap - (tap + first_tap < shape.taps ? 0 : shape.taps);
                return weighted_cell{__ldg(own_weights + (tap << quad_bits)), cell_at(group, tap)};
            };
            pxi_in_batches<7>(slice, shape.taps, slices, load, [&](int, weighted_cell next) {
                const float value = next.cell - pivot;
                moments.add(value);
#pragma unroll
                for (int i = 0; i < 4; i++)
                    dots[i] = fmaf(value, (&next.weights.x)[i], dots[i]);
            });
#pragma unroll 1
            for (int distance = 1; distance < slices; distance *= 2) {
                add_across(moments.sum, distance);
                add_across(moments.squares, distance);
#pragma unroll
                for (int i = 0; i < 4; i++)
                    add_across(dots[i], distance);
            }
            const pxi_cell_window window = describe(pivot, moments);
            const bool has_level =
                shape.bound == PXI_BOUND_RAW || shape.bound == PXI_BOUND_DISTANCE;
#pragma unroll 1
            for (int i = slice; i < 4 && item < items; i += slices) {
                const int direction = 4 * quad + i;
                visit(group, direction,
                      pxi_cell_similarity(shape.bound, &shape, window, pick(dots, i),
                                          has_level ? against.level[direction] : 0,
                                          has_level ? against.energy[direction] : 0));
            }
        }
    }

    /* Calls visit(x, y, phase, similarity) for the wanted positions of `count` groups. */
    template <typename Visit>
    __device__ __forceinline__ void measure_phases(const uint16_t *groups, int count,
                                                   Visit visit) const
    {
        measure(groups, count, phases(), [&](int group, int phase, float similarity) {
            const int x = x_of(group, phase), y = y_of(group, phase);
            if (span.holds(x, y))
                visit(x, y, phase, similarity);
        });
    }
};
