/* The cell bound. A block lists the positions that pass the tests of bounds.h, or leaves a tile to
 * a dense engine where testing or confirming them would cost more. */
#include "cuda/prune/kernels/groups.cuh"

/* Fills in the bound threshold of each phase, and returns that of the groups. Nothing raises the
 * search's threshold while this kernel runs. */
PXI_DEVICE float find_thresholds(const bound_block &block)
{
    const float threshold =
        (float)fmin(pxi_current_threshold(block.round, (int)blockIdx.y), 0x1p127);
    float least = INFINITY;
    for (int phase = (int)threadIdx.x; phase < block.phase_count();
         phase += PXI_CELL_BOUND_THREADS) {
        const pxi_bound bound = block.shape.bound;
        const float bound_threshold =
            pxi_phase_threshold(bound, &block.shape, threshold, block.level.share[phase]);
        block.thresholds[phase] = bound_threshold;
        least =
            fminf(least, pxi_widen_threshold(bound, bound_threshold, block.level.spread[phase]));
    }
    return -pxi_block_max(-least);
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

/* Lists the groups that may hold a candidate, and returns their number. */
PXI_DEVICE int test_groups(const bound_block &block, float bound_threshold, int &count)
{
    const auto test = [&](int group, float similarity) {
        if (!(similarity < bound_threshold) && block.is_wanted(group))
            block.survivors[atomicAdd(&count, 1)] = (uint16_t)group;
    };
    const bool is_measured = block.round.cell_similarities && block.job.aim == PXI_AIM_BEST;
    if (is_measured) {
        pxi_in_batches<4>((int)threadIdx.x, block.group_count(), PXI_CELL_BOUND_THREADS,
                          [&](int group) { return __ldcg(block.kept_similarities() + group); },
                          test);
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
PXI_DEVICE int bound_tiles(const bound_block &block)
{
    constexpr int WORDS_ACROSS = PXI_CELL_BOUND_SIDE / 32, BOTH = 3;
    static_assert(WORDS_ACROSS * PXI_TILE_HEIGHT == PXI_CELL_BOUND_THREADS, "a word to a thread");
    __shared__ uint32_t passed[2][PXI_CELL_BOUND_THREADS];
    __shared__ int survivor_count;
    passed[0][threadIdx.x] = passed[1][threadIdx.x] = 0;
    if (threadIdx.x == 0)
        survivor_count = 0;
    const float bound_threshold = find_thresholds(block);
    if (bound_threshold == -INFINITY && !can_afford(block, INFINITY, 2))
        return BOTH;
    const int count = test_groups(block, bound_threshold, survivor_count);
    if (count == 0)
        return 0;
    if (!can_afford(block, (float)count * block.job.group_cost, 2))
        return BOTH;
    block.measure_phases(count, [&](int x, int y, int phase, float similarity) {
        if (!(similarity < block.thresholds[phase]))
            atomicOr(&passed[0][0] + y * WORDS_ACROSS + x / 32, 1U << x % 32);
    });
    __syncthreads();
    int dense = 0;
    for (int tile = 0; tile < 2; tile++) {
        const uint32_t own = passed[tile][threadIdx.x];
        const int candidates = pxi_block_sum(__popc(own));
        if (candidates > 0 && !can_afford(block, (float)candidates * block.job.candidate_cost, 1)) {
            dense |= 1 << tile;
            continue;
        }
        const int word = tile * PXI_CELL_BOUND_THREADS + (int)threadIdx.x;
        pxi_list_candidates(block.round,
                            {INFINITY, block.left + word % WORDS_ACROSS * 32,
                             block.top + word / WORDS_ACROSS, own, (uint16_t)blockIdx.y,
                             PXI_ALL_NEIGHBOURS},
                            32);
    }
    return dense;
}

PXI_KERNEL(bound_cells, pxi_round_arguments, round, PXI_CELL_BOUND_THREADS, 4)
{
    pxi_await_previous_kernel();
    if (!pxi_job_at(round, (int)blockIdx.y).grid.cells)
        return;
    const bound_block block(round);
    if (block.span.is_empty())
        return;
    const int dense = bound_tiles(block);
    if (threadIdx.x < 2) {
        const pxi_span own =
            pxi_wanted_span(block.job, block.left, block.top + (int)threadIdx.x * PXI_TILE_HEIGHT,
                            PXI_TILE_WIDTH, PXI_TILE_HEIGHT);
        if (dense >> threadIdx.x & 1 && !own.is_empty())
            atomicAdd(&round.counters->jobs[blockIdx.y].dense_positions,
                      (uint32_t)((own.right - own.left) * (own.bottom - own.top)));
        const int64_t row = (int64_t)blockIdx.y * round.tiles_down + block.top / PXI_TILE_HEIGHT;
        round.is_dense[(row + threadIdx.x) * round.tiles_across + block.left / PXI_TILE_WIDTH] =
            dense >> threadIdx.x & 1;
    }
}
