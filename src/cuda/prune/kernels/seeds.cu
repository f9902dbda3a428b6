/* A first threshold, where only the best is wanted. */
#include "cuda/dense/kernels/exact.cuh"
#include "cuda/prune/kernels/groups.cuh"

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
        pxi_raised_threshold(-INFINITY, atomicMax(&block.round.tally->jobs[blockIdx.y].seed, key));
    const double enough = block.shape.bound == PXI_BOUND_DISTANCE ? 1.5 * fmin(closest, 0.0)
                                                                  : fmin(closest, 1.0) - 0.004;
    return pxi_raised_threshold(-INFINITY, key) >= enough;
}

/* Each warp's closest group has its phases measured, and the closest of all is scored. */
PXI_KERNEL(seed_thresholds, pxi_round_arguments, round, PXI_SWEEP_THREADS, 4)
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
        pxi_lift_threshold(round, (int)blockIdx.y,
                           pxi_similarity(job.pattern.scoring.method, score.value));
}
