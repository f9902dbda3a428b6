/* Reading a job, raising its threshold, and adding to a round's lists. */
#pragma once

#include "cuda/prune/kernels/round.h"
#include "cuda/runtime/kernels/device.cuh"

/* Kernels work on a copy of their job in shared memory. Read where it lies, each of its fields
 * would miss the cache in turn. This is `thread`'s share of the copying, among `threads`. */
PXI_DEVICE void pxi_copy_job(const pxi_round_arguments &round, int index, pxi_gpu_job &copy,
                             int thread, int threads)
{
    const uint64_t *words = (const uint64_t *)(round.jobs ? round.jobs + index : &round.job);
    pxi_in_batches<4>(
        thread, (int)(sizeof copy / sizeof *words), threads, [&](int i) { return words[i]; },
        [&](int i, uint64_t word) { ((uint64_t *)&copy)[i] = word; });
}

/* The block's copy. Jobs are ready before a round's first kernel, so this need not await one. */
PXI_DEVICE const pxi_gpu_job &pxi_load_job(const pxi_round_arguments &round, int index)
{
    __shared__ pxi_gpu_job copy;
    pxi_copy_job(round, index, copy, (int)threadIdx.x, (int)blockDim.x);
    __syncthreads();
    return copy;
}

/* Other blocks may raise it at any time. The lanes of the warp agree. */
PXI_DEVICE double pxi_current_threshold(const pxi_round_arguments &round, const pxi_gpu_job &job,
                                        int index)
{
    if (job.aim != PXI_AIM_BEST)
        return job.threshold;
    const unsigned long long key = __ldcg(&round.counters->jobs[index].threshold);
    return pxi_raised_threshold(job.threshold, __shfl_sync(PXI_WHOLE_WARP, key, 0));
}

PXI_DEVICE void pxi_lift_threshold(const pxi_round_arguments &round, int index, double similarity)
{
    if (!isnan(similarity))
        atomicMax(&round.counters->jobs[index].threshold,
                  (unsigned long long)pxi_order_key(similarity));
}

/* Lists a run from each lane of the warp. Up to `most_apart` positions of a run get an entry each,
 * so that they are confirmed side by side, and `most_at` bounds the similarity at such an x. More
 * are probably flat, and share one entry. */
template <typename Bound>
PXI_DEVICE void pxi_list_candidates(const pxi_round_arguments &round, pxi_candidate_run row,
                                    int most_apart, Bound most_at)
{
    if (!__any_sync(PXI_WHOLE_WARP, row.bits != 0))
        return;
    const bool is_apart = __popc(row.bits) <= most_apart;
    const int count = is_apart ? __popc(row.bits) : 1, through = pxi_warp_scan(count);
    unsigned long long slot = 0;
    if (pxi_lane() == 31)
        slot = atomicAdd(&round.counters->candidates, (unsigned long long)through);
    slot = __shfl_sync(PXI_WHOLE_WARP, slot, 31) + through - count;
    for (uint32_t rest = row.bits; rest && slot < (unsigned long long)round.capacity; slot++) {
        row.bits = is_apart ? rest & -rest : rest;
        row.most = is_apart ? most_at(row.x + __ffs((int)rest) - 1) : row.most;
        rest -= row.bits;
        round.candidates[slot] = row;
    }
}

/* The same for positions from (x, y) that have no estimates, each by itself. */
PXI_DEVICE void pxi_list_positions(const pxi_round_arguments &round, int index, int x, int y,
                                   uint32_t bits)
{
    pxi_list_candidates(round, {INFINITY, x, y, bits, (uint16_t)index, PXI_ALL_NEIGHBOURS}, 32,
                        [](int) { return (double)INFINITY; });
}

/* Whether the windows of a row lie across two frames of a stack, and so are no positions. */
PXI_DEVICE bool pxi_straddles_frames(const pxi_gpu_job &job, int y)
{
    return job.frame_height &&
           (job.first_row + y) % job.frame_height + job.pattern.height > job.frame_height;
}

PXI_DEVICE bool pxi_is_position(const pxi_gpu_job &job, int x, int y)
{
    return x >= 0 && y >= 0 && x + job.pattern.width <= job.image.width &&
           y + job.pattern.height <= job.image.height && !pxi_straddles_frames(job, y);
}

/* Whether a peak with this exact score may become a hit. */
PXI_DEVICE bool pxi_is_needed(const pxi_gpu_job &job, const pxi_candidate &candidate,
                              double threshold)
{
    return candidate.similarity >= threshold && candidate.difference <= job.tolerance &&
           !pxi_candidate_precedes(&job.last_needed, &candidate) &&
           !pxi_straddles_frames(job, candidate.y);
}

/* Adds the lanes that `want` a place to a list's length, and gives each its own. */
PXI_DEVICE unsigned long long pxi_take_places(unsigned long long &length, bool wants)
{
    const uint32_t takers = __ballot_sync(PXI_WHOLE_WARP, wants);
    if (!takers)
        return 0;
    const unsigned long long first =
        pxi_lane() == 0 ? atomicAdd(&length, (unsigned long long)__popc(takers)) : 0;
    return __shfl_sync(PXI_WHOLE_WARP, first, 0) + __popc(takers & ((1U << pxi_lane()) - 1));
}

/* Each lane that `has_one` adds to the confirmed candidates. */
PXI_DEVICE void pxi_publish(const pxi_round_arguments &round, bool has_one,
                            const pxi_confirmed &entry)
{
    const unsigned long long place = pxi_take_places(round.counters->confirmed, has_one);
    pxi_take_places(round.counters->deferred, has_one && entry.is_deferred);
    if (has_one && place < (unsigned long long)round.confirmed_capacity)
        round.confirmed[place] = entry;
}

/* Whether the lane's candidate precedes those of all other lanes that have one. */
PXI_DEVICE bool pxi_leads_warp(bool has_one, const pxi_candidate &candidate)
{
    const auto break_ties = [&](double value) {
        if (__popc(__ballot_sync(PXI_WHOLE_WARP, has_one)) > 1)
            has_one &= value == pxi_warp_max(has_one ? value : -INFINITY);
    };
    break_ties(candidate.similarity);
    break_ties(-candidate.difference);
    break_ties(-(double)pxi_multiply_wide(candidate.y, INT32_MAX, candidate.x));
    return has_one;
}

/* The step to one of the eight neighbours, in reading order. */
PXI_DEVICE int2 pxi_neighbour_step(int neighbour)
{
    const int place = neighbour + (neighbour >= 4);
    return make_int2(place % 3 - 1, place / 3 - 1);
}

/* Part of a tile, in the tile's coordinates. */
struct pxi_span {
    int left, top, right, bottom; /* the last two lie outside it */

    __device__ __forceinline__ bool holds(int x, int y) const
    {
        return x >= left && x < right && y >= top && y < bottom;
    }
    __device__ __forceinline__ bool is_empty() const
    {
        return left >= right || top >= bottom;
    }
};

PXI_DEVICE pxi_span pxi_wanted_span(const pxi_gpu_job &job, int x, int y, int width, int height)
{
    const int left = (int)job.wanted.x - x, top = (int)job.wanted.y - y;
    return {max(left, 0), max(top, 0), min(left + (int)job.wanted.width, width),
            min(top + (int)job.wanted.height, height)};
}
