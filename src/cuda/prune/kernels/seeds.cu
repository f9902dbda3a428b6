/* Seeding. A search for the best position alone scores the places whose cells are most like the
 * template's, so that the cell bound starts from a high threshold. */
#include "cuda/dense/kernels/exact.cuh"
#include "cuda/prune/kernels/groups.cuh"

/* The greatest key is that of the most similar place. Cells too flat to measure get 0. */
PXI_DEVICE unsigned long long seed_key(const bound_block &block, float similarity, int place)
{
    const float most = block.shape.bound == PXI_BOUND_DISTANCE ? INFINITY : 1.02F;
    return similarity <= most ? (pxi_order_key(similarity) & ~UINT64_C(0xffff)) | place : 0;
}

/* Whether the seed is about as good as any that other blocks have found so far. */
PXI_DEVICE bool is_among_best(const bound_block &block, unsigned long long key)
{
    const double best = pxi_raised_threshold(
        -INFINITY, atomicMax(&block.round.counters->jobs[blockIdx.y].seed, key));
    const double enough =
        block.shape.bound == PXI_BOUND_DISTANCE ? 1.5 * fmin(best, 0.0) : fmin(best, 1.0) - 0.004;
    return pxi_raised_threshold(-INFINITY, key) >= enough;
}

/* Each warp's best group has its phases measured, and the block's best position is scored. */
PXI_KERNEL(seed_thresholds, pxi_round_arguments, round, PXI_CELL_BOUND_THREADS, 4)
{
    pxi_await_previous_kernel();
    const pxi_gpu_job &job = pxi_job_at(round, (int)blockIdx.y);
    if (!job.grid.cells || job.aim != PXI_AIM_BEST)
        return;
    const bound_block block(round);
    if (block.span.is_empty())
        return;
    block.load();
    unsigned long long own = 0;
    block.measure_groups([&](int group, float similarity) {
        if (round.cell_similarities)
            block.kept_similarities()[group] = similarity;
        own = block.is_wanted(group) ? max(own, seed_key(block, similarity, group)) : own;
    });
    own = pxi_warp_max(own);
    if (pxi_lane() == 0)
        block.survivors[pxi_warp()] = (uint16_t)own;
    __syncthreads();
    const int threads = block.group_count() / (pxi_has_tap_rows(&block.shape) ? 4 : 1);
    const int count = min(PXI_CELL_BOUND_THREADS / 32, (threads + 31) / 32);
    own = 0;
    block.measure_phases(count, [&](int x, int y, int, float similarity) {
        own = max(own, seed_key(block, similarity, y * PXI_CELL_BOUND_SIDE + x));
    });
    own = pxi_block_max(own);
    if (!own || !__syncthreads_or(threadIdx.x == 0 && is_among_best(block, own)))
        return;
    const int place = (uint16_t)own;
    const pxi_score score =
        pxi_score_by_block(round.image, job.pattern, block.left + place % PXI_CELL_BOUND_SIDE,
                           block.top + place / PXI_CELL_BOUND_SIDE);
    if (threadIdx.x == 0)
        pxi_lift_threshold(round, (int)blockIdx.y,
                           pxi_similarity(job.pattern.scoring.method, score.value));
}
