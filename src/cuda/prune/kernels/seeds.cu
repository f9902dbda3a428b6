/* Seeding. A search for the best position alone scores the places whose cells are most like the
 * template's, so that the cell bound starts from a high threshold. */
#include "cuda/dense/kernels/exact.cuh"
#include "cuda/prune/kernels/groups.cuh"

/* A block tries the best group of each class. Neighbouring groups are in different classes, since
 * the one that holds a copy may be a little less like the phases' mean than the next. */
constexpr int CLASSES = 8, PLACE_BITS = 14, NO_KEY = INT32_MIN;

/* The greatest key is that of the most similar place. Cells too flat to measure get none. A cosine
 * is taken from 1, since the key has room for few digits. */
PXI_DEVICE int seed_key(const bound_block &block, float similarity, int place)
{
    const bool is_distance = block.shape.bound == PXI_BOUND_DISTANCE;
    const int bits = order_bits(__float_as_int(is_distance ? similarity : similarity - 1));
    return similarity <= (is_distance ? INFINITY : 1.02F) ? (bits & -(1 << PLACE_BITS)) | place
                                                          : NO_KEY;
}

PXI_DEVICE int place_of(int key)
{
    return key & ((1 << PLACE_BITS) - 1);
}

PXI_DEVICE float similarity_of(const bound_block &block, int key)
{
    return __int_as_float(order_bits(key)) + (block.shape.bound == PXI_BOUND_DISTANCE ? 0.0F : 1);
}

/* Whether a seed may be as good as any that other blocks have found so far. Its similarity is to a
 * direction within `spread` of its own phase. */
PXI_DEVICE bool is_among_best(const bound_block &block, int key, float spread)
{
    const pxi_bound bound = block.shape.bound;
    constexpr uint32_t SIGN = 1U << 31;
    uint32_t *greatest = &block.round.counters->jobs[blockIdx.y].seed;
    const float best =
        similarity_of(block, (int)(atomicMax(greatest, (uint32_t)key ^ SIGN) ^ SIGN));
    const float enough = bound == PXI_BOUND_DISTANCE ? 1.5F * fminf(best, 0) : best - 0.004F;
    return isnan(best) || !(similarity_of(block, key) < pxi_widen_threshold(bound, enough, spread));
}

/* Leaves each class's best group in the block's list. */
PXI_DEVICE void choose_groups(const bound_block &block, int (&best)[CLASSES])
{
    int own[4] = {NO_KEY, NO_KEY, NO_KEY, NO_KEY};
    block.measure_groups([&](int group, float similarity) {
        if (block.round.cell_similarities)
            block.kept_similarities()[group] = similarity;
        const int key = block.is_wanted(group) ? seed_key(block, similarity, group) : NO_KEY;
#pragma unroll
        for (int i = 0; i < 4; i++)
            own[i] = i == (group & 1) + 2 * (block.row_of(group) & 1) ? max(own[i], key) : own[i];
    });
#pragma unroll
    for (int i = 0; i < 4; i++)
        own[i] = __reduce_max_sync(PXI_WHOLE_WARP, own[i]);
    if (pxi_lane() < 4)
        atomicMax(&best[pxi_warp() % 2 * 4 + pxi_lane()], pick(own, pxi_lane()));
    __syncthreads();
    if (threadIdx.x < CLASSES)
        block.lists[threadIdx.x] = (uint16_t)place_of(best[threadIdx.x]);
    __syncthreads();
}

/* The key of the best direction of the first `count` groups in the list. */
PXI_DEVICE int choose_place(const bound_block &block, int count, bool by_quarters, int &best)
{
    int own = NO_KEY;
    block.measure(block.lists, count, by_quarters ? block.quarters() : block.phases(),
                  [&](int group, int phase, float similarity) {
                      const int x = block.x_of(group, phase), y = block.y_of(group, phase);
                      const int place = by_quarters ? group : y * PXI_CELL_BOUND_SIDE + x;
                      if (by_quarters || block.span.holds(x, y))
                          own = max(own, seed_key(block, similarity, place));
                  });
    own = __reduce_max_sync(PXI_WHOLE_WARP, own);
    if (pxi_lane() == 0)
        atomicMax(&best, own);
    __syncthreads();
    return best;
}

/* Where groups have many phases, their quarters first narrow the choice to one group. */
PXI_KERNEL(seed_thresholds, pxi_round_arguments, round, PXI_CELL_BOUND_THREADS, 4)
{
    __shared__ int best_groups[CLASSES], best_quarter, best_phase;
    if (threadIdx.x < CLASSES)
        best_groups[threadIdx.x] = NO_KEY;
    if (threadIdx.x == 0)
        best_quarter = best_phase = NO_KEY;
    const pxi_gpu_job &job = pxi_load_job(round, (int)blockIdx.y);
    if (!job.grid.cells || job.aim != PXI_AIM_BEST)
        return pxi_await_previous_kernel();
    const bound_block block(round, job);
    const bool has_quarters = block.shape.side > 4;
    const float spread = has_quarters ? block.level.quarter_spread[0] : 0;
    block.load_taps();
    pxi_await_previous_kernel();
    if (block.span.is_empty())
        return;
    block.load_cells();
    __syncthreads();
    choose_groups(block, best_groups);
    int key = choose_place(block, CLASSES, has_quarters, has_quarters ? best_quarter : best_phase);
    if (threadIdx.x == 0)
        block.lists[0] = (uint16_t)place_of(key);
    if (key == NO_KEY || !__syncthreads_or(threadIdx.x == 0 && is_among_best(block, key, spread)))
        return;
    if (has_quarters && (key = choose_place(block, 1, false, best_phase)) == NO_KEY)
        return;
    const pxi_score score =
        pxi_score_by_block(job.image, job.pattern, block.left + place_of(key) % PXI_CELL_BOUND_SIDE,
                           block.top + place_of(key) / PXI_CELL_BOUND_SIDE);
    if (threadIdx.x == 0)
        pxi_lift_threshold(round, (int)blockIdx.y,
                           pxi_similarity(job.pattern.scoring.method, score.value));
}
