/* The cell bound. A block lists the positions that pass the tests of bounds.h, or leaves a tile to
 * a dense engine where testing or confirming them would cost more. */
#include "cuda/prune/kernels/groups.cuh"

constexpr int WORDS_ACROSS = PXI_CELL_BOUND_SIDE / 32, BOTH_TILES = 3;
static_assert(WORDS_ACROSS * PXI_TILE_HEIGHT == PXI_CELL_BOUND_THREADS, "a word to a thread");

/* What a block's threads share. */
struct bound_state {
    int group_threshold, quarter_thresholds[PXI_QUARTERS]; /* as order_bits */
    int groups, quartered_groups, positions[2];            /* how many have passed */
    uint32_t passed[2][PXI_CELL_BOUND_THREADS]; /* a bit for each position of each tile */

    __device__ __forceinline__ void clear()
    {
        const int infinity = __float_as_int(INFINITY);
        passed[0][threadIdx.x] = passed[1][threadIdx.x] = 0;
        if (threadIdx.x < PXI_QUARTERS)
            quarter_thresholds[threadIdx.x] = infinity;
        if (threadIdx.x == 0) {
            group_threshold = infinity;
            groups = quartered_groups = positions[0] = positions[1] = 0;
        }
    }
};

PXI_DEVICE float threshold_of(int key)
{
    return __int_as_float(order_bits(key));
}

/* Fills in the bound thresholds. Nothing raises the search's threshold while this kernel runs. */
PXI_DEVICE void find_thresholds(const bound_block &block, bound_state &state)
{
    const pxi_level &level = block.level;
    const pxi_bound bound = block.shape.bound;
    const float threshold =
        (float)fmin(pxi_current_threshold(block.round, block.job, (int)blockIdx.y), 0x1p127);
#pragma unroll 1
    for (int phase = (int)threadIdx.x; phase < block.phase_count();
         phase += PXI_CELL_BOUND_THREADS) {
        const float spread = level.spread[phase], quarter_spread = level.quarter_spread[phase];
        const float own = pxi_phase_threshold(bound, &block.shape, threshold, level.share[phase]);
        const auto lower = [&](int &key, float distance) {
            atomicMin(&key, order_bits(__float_as_int(pxi_widen_threshold(bound, own, distance))));
        };
        block.thresholds[phase] = own;
        lower(state.group_threshold, spread);
        lower(state.quarter_thresholds[pxi_quarter_of_phase(block.shape.side, phase)],
              quarter_spread);
    }
    __syncthreads();
}

/* Whether work of this cost on `tiles` tiles is cheaper than scoring them densely. All of the
 * block's threads get the same answer. */
PXI_DEVICE bool can_afford(const bound_block &block, float cost, int tiles)
{
    if (block.job.fused.bands)
        return cost <= block.job.budget * (float)tiles;
    pxi_job_counters &counters = block.round.counters->jobs[blockIdx.y];
    const bool is_over =
        threadIdx.x == 0 && atomicAdd(&counters.spent, cost) + cost > block.job.budget;
    if (is_over)
        counters.gave_up = 1;
    return !__syncthreads_or(is_over);
}

/* Lists the groups that may hold a candidate. Seeding may have kept their similarities. */
PXI_DEVICE void test_groups(const bound_block &block, bound_state &state)
{
    const float threshold = threshold_of(state.group_threshold);
    const auto test = [&](int group, float similarity) {
        if (!(similarity < threshold) && block.is_wanted(group))
            block.lists[atomicAdd(&state.groups, 1)] = (uint16_t)group;
    };
    if (block.round.cell_similarities)
        pxi_in_batches<4>((int)threadIdx.x, block.group_count(), PXI_CELL_BOUND_THREADS,
                          [&](int group) { return __ldcg(block.kept_similarities() + group); },
                          test);
    else
        block.measure_groups(test);
    __syncthreads();
}

/* Lists, in `kept`, those of the listed groups that have a quarter which may hold a candidate. */
PXI_DEVICE void test_quarters(const bound_block &block, bound_state &state, uint16_t *kept)
{
    __shared__ uint32_t is_kept[PXI_CELL_BOUND_SIDE * PXI_CELL_BOUND_SIDE / (4 * 4) / 32];
    if (threadIdx.x < PXI_LENGTH(is_kept))
        is_kept[threadIdx.x] = 0;
    __syncthreads();
    block.measure(block.lists, state.groups, block.quarters(),
                  [&](int group, int quarter, float similarity) {
                      const uint32_t bit = 1U << group % 32;
                      if (!(similarity < threshold_of(state.quarter_thresholds[quarter])) &&
                          !(atomicOr(&is_kept[group / 32], bit) & bit))
                          kept[atomicAdd(&state.quartered_groups, 1)] = (uint16_t)group;
                  });
    __syncthreads();
}

/* Returns a bit for each of the block's two tiles that has too many positions left to list. */
PXI_DEVICE int list_positions(const bound_block &block, bound_state &state)
{
    for (int tile = 0; tile < 2; tile++) {
        const int count =
            __reduce_add_sync(PXI_WHOLE_WARP, __popc(state.passed[tile][threadIdx.x]));
        if (pxi_lane() == 0 && count > 0)
            atomicAdd(&state.positions[tile], count);
    }
    __syncthreads();
    int dense = 0;
#pragma unroll 1
    for (int tile = 0; tile < 2; tile++) {
        const int word = tile * PXI_CELL_BOUND_THREADS + (int)threadIdx.x;
        if (state.positions[tile] == 0)
            continue;
        if (can_afford(block, (float)state.positions[tile] * block.job.candidate_cost, 1))
            pxi_list_positions(block.round, (int)blockIdx.y, block.left + word % WORDS_ACROSS * 32,
                               block.top + word / WORDS_ACROSS, state.passed[tile][threadIdx.x]);
        else
            dense |= 1 << tile;
    }
    return dense;
}

/* Returns a bit for each of the block's two tiles that is left to a dense engine. */
PXI_DEVICE int bound_tiles(const bound_block &block, bound_state &state)
{
    find_thresholds(block, state);
    if (threshold_of(state.group_threshold) == -INFINITY && !can_afford(block, INFINITY, 2))
        return BOTH_TILES;
    test_groups(block, state);
    const uint16_t *groups = block.lists;
    const int quad_bits = block.phases().quad_bits;
    int count = state.groups;
    /* The quarters are worth a turn of their own where the phases would keep many threads busy. */
    if (quad_bits > 0 && count << quad_bits > PXI_CELL_BOUND_THREADS / 8) {
        if (!can_afford(block, (float)count * block.job.quad_cost, 2))
            return BOTH_TILES;
        test_quarters(block, state, block.lists + block.group_count());
        groups += block.group_count();
        count = state.quartered_groups;
    }
    if (count == 0)
        return 0;
    if (!can_afford(block, (float)(count << quad_bits) * block.job.quad_cost, 2))
        return BOTH_TILES;
    block.measure_phases(groups, count, [&](int x, int y, int phase, float similarity) {
        if (!(similarity < block.thresholds[phase]))
            atomicOr(&state.passed[0][0] + y * WORDS_ACROSS + x / 32, 1U << x % 32);
    });
    __syncthreads();
    return list_positions(block, state);
}

/* The block's first two threads each take the tile with their bit. */
PXI_DEVICE void leave_tiles(const pxi_round_arguments &round, const pxi_gpu_job &job, int dense)
{
    if (threadIdx.x >= 2 || !(dense >> threadIdx.x & 1))
        return;
    const int column = (int)(blockIdx.x % round.tiles_across);
    const int row = (int)(blockIdx.x / round.tiles_across * 2 + threadIdx.x);
    const pxi_span span = pxi_wanted_span(job, column * PXI_TILE_WIDTH, row * PXI_TILE_HEIGHT,
                                          PXI_TILE_WIDTH, PXI_TILE_HEIGHT);
    if (span.is_empty())
        return;
    if (job.grid.cells)
        atomicAdd(&round.counters->jobs[blockIdx.y].dense_positions,
                  (uint32_t)((span.right - span.left) * (span.bottom - span.top)));
    if (job.fused.bands)
        round.dense_tiles[atomicAdd(&round.counters->dense_tiles, 1U)] =
            ((int)blockIdx.y * round.tiles_down + row) * round.tiles_across + column;
}

PXI_KERNEL(bound_cells, pxi_round_arguments, round, PXI_CELL_BOUND_THREADS, 4)
{
    __shared__ bound_state state;
    state.clear();
    const pxi_gpu_job &job = pxi_load_job(round, (int)blockIdx.y);
    if (!job.grid.cells) {
        pxi_await_previous_kernel();
        return leave_tiles(round, job, BOTH_TILES);
    }
    const bound_block block(round, job);
    block.load_taps();
    /* If seeding is the previous kernel, it has awaited the cells. */
    if (!round.cell_similarities)
        pxi_await_previous_kernel();
    block.load_cells();
    if (round.cell_similarities)
        pxi_await_previous_kernel();
    if (!block.span.is_empty())
        leave_tiles(round, job, bound_tiles(block, state));
}
