/* The bounded search, at one level for each job: cell sums, a first bar, and the tests of
 * bounds.h. A block takes PXI_SWEEP_SIDE positions each way. */
#include <type_traits>

#include "cuda/kernels/contenders.cuh"
#include "cuda/kernels/exact.cuh"

/* ---- Cells ---- */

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

template <typename T>
PXI_DEVICE column_pairs sum_any_quad(const pxh_image &image, int side, int x, int y)
{
    /* Floats are summed in double, since channels may have large offsets that cancel. */
    using Sum = std::conditional_t<std::is_integral_v<T>, int32_t, double>;
    const char *columns[4];
#pragma unroll
    for (int i = 0; i < 4; i++)
        columns[i] = pxi_nearest_pixel(image, x + i, y);
    Sum sums[4] = {};
    for (int row = 0; row < side; row += 2) {
        Sum parts[8] = {};
        for (int channel = 0; channel < image.channels; channel++) {
#pragma unroll
            for (int i = 0; i < 8; i++)
                parts[i] += __ldg((const T *)(columns[i % 4] + (row + i / 4) * image.row_stride +
                                              channel * image.channel_stride));
        }
#pragma unroll
        for (int i = 0; i < 4; i++)
            sums[i] += parts[i] + parts[i + 4];
    }
    return {(float)(sums[0] + sums[1]), (float)(sums[2] + sums[3])};
}

PXI_DEVICE column_pairs sum_quad(const pxh_image &image, int side, int x, int y)
{
    if (image.channels == 1 && image.pixel_stride == 1 && image.type == PXH_UINT8 &&
        pxi_words_fit(x, 4, image.width)) {
        switch (side) {
        case 2: return sum_grey_quad<2>(image, x, y);
        case 4: return sum_grey_quad<4>(image, x, y);
        case 8: return sum_grey_quad<8>(image, x, y);
        case 16: return sum_grey_quad<16>(image, x, y);
        default: return sum_grey_quad<PXI_MAX_CELL_SIDE>(image, x, y);
        }
    }
    column_pairs sums;
    pxi_with_type(image.type,
                  [&](auto zero) { sums = sum_any_quad<decltype(zero)>(image, side, x, y); });
    return sums;
}

/* A thread takes four columns of pixels in one row of cells. */
PXI_KERNEL(sum_cells, pxi_cell_arguments, task, PXI_CELL_THREADS)
{
    pxi_await_previous_kernel();
    const pxi_cell_grid &grid = task.grid;
    const int side = grid.side, width = grid.columns * side;
    const uint32_t across = (uint32_t)pxi_divide_up(width, 4 * PXI_CELL_THREADS);
    const int x = 4 * (int)(blockIdx.x % across * PXI_CELL_THREADS + threadIdx.x);
    const int row = (int)(blockIdx.x / across), column = x >> (__ffs(side) - 1);
    column_pairs sums = {};
    if (x < width)
        sums = sum_quad(task.image, side, x + side - 1, row * side + side - 1);
    float *cell = grid.cells + (int64_t)row * grid.columns + column;
    float total = side == 2 ? sums.left : sums.left + sums.right;
    for (int distance = 1; distance < side / 4; distance *= 2)
        total += __shfl_xor_sync(PXI_WHOLE_WARP, total, distance);
    if (x < width && (x & (side - 1)) == 0)
        cell[0] = total;
    if (side == 2 && x + 2 < width)
        cell[1] = sums.right;
}

/* ---- A block's groups ---- */

struct __align__(8) placed_tap
{
    int offset; /* in bytes */
    float weight;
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

struct sweep {
    const pxi_round_arguments &round;
    const pxi_gpu_job &job;
    const pxi_level &level;
    pxi_level_shape shape;
    int side_bits, group_bits, pitch, left, top;
    pxi_span span;
    float4 *stacks;
    placed_tap *taps;
    float *cells, *needs;
    uint16_t *survivors;

    __device__ __forceinline__ sweep(const pxi_round_arguments &given)
        : round(given), job(pxi_job_at(given, (int)blockIdx.y)), level(job.level),
          shape(level.shape)
    {
        side_bits = __ffs(shape.side) - 1;
        group_bits = __ffs(PXI_SWEEP_SIDE) - 1 - side_bits;
        pitch = pxi_sweep_pitch(&shape);
        left = (int)blockIdx.x % round.tiles_across * PXI_SWEEP_SIDE;
        top = (int)blockIdx.x / round.tiles_across * PXI_SWEEP_SIDE;
        span = pxi_wanted_span(job, left, top, PXI_SWEEP_SIDE, PXI_SWEEP_SIDE);
        stacks = pxi_shared_memory<float4>();
        taps = (placed_tap *)(stacks + pxi_sweep_stack_count(&shape));
        cells = (float *)(taps + shape.taps);
        needs = cells + pxi_sweep_cell_count(&shape);
        survivors = (uint16_t *)(needs + phase_count());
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

    __device__ __forceinline__ float *kept_closeness() const
    {
        return round.closeness + (int64_t)blockIdx.x * group_count();
    }

    __device__ __forceinline__ void load() const
    {
        for (int i = (int)threadIdx.x; i < shape.taps; i += PXI_SWEEP_THREADS) {
            const pxi_tap tap = level.taps[i];
            taps[i] = {4 * (tap.y * pitch + tap.x), level.group_weights[i]};
        }
        for (int i = (int)threadIdx.x; i < pxi_sweep_stack_count(&shape); i += PXI_SWEEP_THREADS) {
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
        pxi_in_batches<6>((int)threadIdx.x, count, PXI_SWEEP_THREADS, read, [&](int i, float cell) {
            cells[i + row_at(i) * (pitch - width)] = cell;
        });
        __syncthreads();
    }

    __device__ __forceinline__ float cell_at(int group, int offset) const
    {
        return *(const float *)((const char *)(cells + row_of(group) * pitch + column_of(group)) +
                                offset);
    }

    __device__ __forceinline__ float closeness_to_mean(pxi_cell_sums sums, float dot) const
    {
        return pxi_closeness(shape.bound, &shape, pxi_describe_cells(shape.bound, &shape, sums),
                             dot, level.group_level, level.group_energy);
    }

    /* Calls visit(group, closeness to the phases' mean). */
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
        visit(group, closeness_to_mean(sums, dot));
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
                  closeness_to_mean({pivot, sums[i], squares[i]}, dots[i]));
    }

    template <typename Visit> __device__ __forceinline__ void measure_groups(Visit visit) const
    {
        if (!pxi_has_tap_rows(&shape)) {
            for (int group = (int)threadIdx.x; group < group_count(); group += PXI_SWEEP_THREADS)
                measure_group(group, visit);
            return;
        }
        for (int i = (int)threadIdx.x; i < group_count() / 4; i += PXI_SWEEP_THREADS)
            measure_stack((4 * row_of(i) << group_bits) + column_of(i), visit);
    }

    /* Calls visit(x, y, phase, closeness) for the wanted positions of the first `count` survivors.
     * A thread takes four phases, and when there are threads to spare only a slice of the taps. */
    template <typename Visit>
    __device__ __forceinline__ void measure_phases(int count, Visit visit) const
    {
        const int quad_bits = 2 * side_bits - 2, items = count << quad_bits;
        const int slice_bits = min(5, max(0, __clz(items - 1) - __clz(PXI_SWEEP_THREADS - 1)));
        const int slices = 1 << slice_bits, slice = (int)threadIdx.x & (slices - 1);
        for (int start = 32 * pxi_warp(); start < items << slice_bits; start += PXI_SWEEP_THREADS) {
            const int item = (start + pxi_lane()) >> slice_bits,
                      quad = item & ((1 << quad_bits) - 1);
            const int group = survivors[min(item >> quad_bits, count - 1)];
            const float4 *weights = (const float4 *)level.weights + quad;
            pxi_cell_sums sums = {cell_at(group, taps[0].offset), 0, 0};
            float dots[4] = {};
            const auto load = [&](int t) { return __ldg(weights + (t << quad_bits)); };
            pxi_in_batches<7>(slice, shape.taps, slices, load, [&](int t, float4 weight) {
                const float value = cell_at(group, taps[t].offset) - sums.pivot;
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
                          pxi_closeness(shape.bound, &shape, window, dots[i], (&levels.x)[i],
                                        (&energies.x)[i]));
            }
        }
    }
};

/* ---- A first bar, where only the best is wanted ---- */

/* The greatest key is that of the closest place. Cells too flat to measure give no promise. */
PXI_DEVICE unsigned long long promise(const sweep &block, float closeness, int place)
{
    const float most = block.shape.bound == PXI_BOUND_DISTANCE ? INFINITY : 1.02F;
    return closeness <= most ? (pxi_order_key(closeness) & ~UINT64_C(0xffff)) | place : 0;
}

/* Whether the seed is about as close as any that other blocks have found so far. */
PXI_DEVICE bool is_among_closest(const sweep &block, unsigned long long key)
{
    const double closest =
        pxi_raised_bar(-INFINITY, atomicMax(&block.round.tally->jobs[blockIdx.y].seed, key));
    const double enough = block.shape.bound == PXI_BOUND_DISTANCE ? 1.5 * fmin(closest, 0.0)
                                                                  : fmin(closest, 1.0) - 0.004;
    return pxi_raised_bar(-INFINITY, key) >= enough;
}

/* Each warp's closest group has its phases measured, and the closest of all is scored. */
PXI_KERNEL(seed_bars, pxi_round_arguments, round, PXI_SWEEP_THREADS, 4)
{
    pxi_await_previous_kernel();
    const pxi_gpu_job &job = pxi_job_at(round, (int)blockIdx.y);
    if (!job.grid.cells || job.aim != PXI_AIM_BEST)
        return;
    const sweep block(round);
    if (block.span.is_empty())
        return;
    block.load();
    unsigned long long own = 0;
    block.measure_groups([&](int group, float closeness) {
        if (round.closeness)
            block.kept_closeness()[group] = closeness;
        own = block.is_wanted(group) ? max(own, promise(block, closeness, group)) : own;
    });
    own = pxi_warp_max(own);
    if (pxi_lane() == 0)
        block.survivors[pxi_warp()] = (uint16_t)own;
    __syncthreads();
    const int threads = block.group_count() / (pxi_has_tap_rows(&block.shape) ? 4 : 1);
    const int count = min(PXI_SWEEP_THREADS / 32, (threads + 31) / 32);
    own = 0;
    block.measure_phases(count, [&](int x, int y, int, float closeness) {
        own = max(own, promise(block, closeness, y * PXI_SWEEP_SIDE + x));
    });
    own = pxi_block_max(own);
    if (!own || !__syncthreads_or(threadIdx.x == 0 && is_among_closest(block, own)))
        return;
    const int place = (uint16_t)own;
    const pxi_score score =
        pxi_score_by_block(round.image, job.pattern, block.left + place % PXI_SWEEP_SIDE,
                           block.top + place / PXI_SWEEP_SIDE);
    if (threadIdx.x == 0)
        pxi_lift_bar(round, (int)blockIdx.y, pxi_merit(job.pattern.scoring.method, score.value));
}

/* ---- The sweep ---- */

/* Fills in the phases' needs and returns the groups'. No one raises the bar during a sweep. */
PXI_DEVICE float find_needs(const sweep &block)
{
    const float bar = (float)fmin(pxi_current_bar(block.round, (int)blockIdx.y), 0x1p127);
    float least = INFINITY;
    for (int phase = (int)threadIdx.x; phase < block.phase_count(); phase += PXI_SWEEP_THREADS) {
        const pxi_bound bound = block.shape.bound;
        const float need = pxi_phase_need(bound, &block.shape, bar, block.level.share[phase]);
        block.needs[phase] = need;
        least = fminf(least, pxi_widen_need(bound, need, block.level.spread[phase]));
    }
    return -pxi_block_max(-least);
}

/* Whether work of this cost on `tiles` tiles beats scoring them densely. The block agrees. */
PXI_DEVICE bool can_afford(const sweep &block, float time, int tiles)
{
    if (block.job.fused.bands)
        return time <= block.job.budget * (float)tiles;
    pxi_job_tally &tally = block.round.tally->jobs[blockIdx.y];
    const bool is_over =
        threadIdx.x == 0 && atomicAdd(&tally.spent, time) + time > block.job.budget;
    if (is_over)
        tally.gave_up = 1;
    return !__syncthreads_or(is_over);
}

/* Lists the groups that may hold a contender, and returns their number. */
PXI_DEVICE int test_groups(const sweep &block, float need, int &count)
{
    const auto test = [&](int group, float closeness) {
        if (!(closeness < need) && block.is_wanted(group))
            block.survivors[atomicAdd(&count, 1)] = (uint16_t)group;
    };
    const bool is_measured = block.round.closeness && block.job.aim == PXI_AIM_BEST;
    if (is_measured) {
        pxi_in_batches<4>((int)threadIdx.x, block.group_count(), PXI_SWEEP_THREADS,
                          [&](int group) { return __ldcg(block.kept_closeness() + group); }, test);
    } else {
        block.load();
        block.measure_groups(test);
    }
    __syncthreads();
    if (is_measured && count > 0)
        block.load();
    return count;
}

/* Returns a bit for each of the block's two tiles that is left to a dense engine. */
PXI_DEVICE int sweep_tiles(const sweep &block)
{
    constexpr int WORDS_ACROSS = PXI_SWEEP_SIDE / 32, BOTH = 3;
    static_assert(WORDS_ACROSS * PXI_TILE_HEIGHT == PXI_SWEEP_THREADS, "a word to a thread");
    __shared__ uint32_t passed[2][PXI_SWEEP_THREADS];
    __shared__ int survivor_count;
    passed[0][threadIdx.x] = passed[1][threadIdx.x] = 0;
    if (threadIdx.x == 0)
        survivor_count = 0;
    const float need = find_needs(block);
    if (need == -INFINITY && !can_afford(block, INFINITY, 2))
        return BOTH;
    const int count = test_groups(block, need, survivor_count);
    if (count == 0)
        return 0;
    if (!can_afford(block, (float)count * block.job.group_time, 2))
        return BOTH;
    block.measure_phases(count, [&](int x, int y, int phase, float closeness) {
        if (!(closeness < block.needs[phase]))
            atomicOr(&passed[0][0] + y * WORDS_ACROSS + x / 32, 1U << x % 32);
    });
    __syncthreads();
    int dense = 0;
    for (int tile = 0; tile < 2; tile++) {
        const uint32_t own = passed[tile][threadIdx.x];
        const int contenders = pxi_block_sum(__popc(own));
        if (contenders > 0 && !can_afford(block, (float)contenders * block.job.contender_time, 1)) {
            dense |= 1 << tile;
            continue;
        }
        const int word = tile * PXI_SWEEP_THREADS + (int)threadIdx.x;
        pxi_add_lane_contenders(block.round,
                                {INFINITY, (int)blockIdx.y, block.left + word % WORDS_ACROSS * 32,
                                 block.top + word / WORDS_ACROSS, own});
    }
    return dense;
}

PXI_KERNEL(sweep_bounds, pxi_round_arguments, round, PXI_SWEEP_THREADS, 4)
{
    pxi_await_previous_kernel();
    if (!pxi_job_at(round, (int)blockIdx.y).grid.cells)
        return;
    const sweep block(round);
    if (block.span.is_empty())
        return;
    const int dense = sweep_tiles(block);
    if (threadIdx.x == 0 && dense)
        atomicAdd(&round.tally->jobs[blockIdx.y].dense_tiles, (uint32_t)__popc(dense));
    if (threadIdx.x < 2) {
        const int64_t row = (int64_t)blockIdx.y * round.tiles_down + block.top / PXI_TILE_HEIGHT;
        round.is_dense[(row + threadIdx.x) * round.tiles_across + block.left / PXI_TILE_WIDTH] =
            dense >> threadIdx.x & 1;
    }
}
