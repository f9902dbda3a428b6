/* Exact scores for a round's contenders, which leave its candidates. */
#include "cuda/dense/kernels/exact.cuh"
#include "cuda/dense/kernels/flat.cuh"
#include "cuda/prune/kernels/contenders.cuh"

/* A warp's work on one job's contenders. */
struct judge {
    const pxi_round_arguments &round;
    int index = -1;
    pxi_flat_memo memo = {};
    pxi_candidate best = {}; /* this lane's, where only the best is wanted */
    bool has_best = false;

    __device__ __forceinline__ const pxi_gpu_job &job() const
    {
        return pxi_job_at(round, index);
    }

    __device__ __forceinline__ double similarity_of(pxi_score score) const
    {
        return pxi_similarity(job().pattern.scoring.method, score.value);
    }

    __device__ __forceinline__ pxi_score with_difference(pxi_score score, int x, int y) const
    {
        if (job().pattern.scoring.is_glyph)
            score.difference = pxi_score_by_warp(round.image, job().colours, x, y).difference;
        return score;
    }

    __device__ __forceinline__ bool is_needed(const pxi_candidate &candidate,
                                              double threshold) const
    {
        return candidate.similarity >= threshold && candidate.difference <= job().tolerance &&
               !pxi_candidate_precedes(&job().last_needed, &candidate);
    }

    __device__ __forceinline__ bool is_position(int x, int y) const
    {
        return x >= 0 && y >= 0 && x + job().pattern.width <= round.image.width &&
               y + job().pattern.height <= round.image.height;
    }

    __device__ __forceinline__ void report(bool has_one, const pxi_candidate &candidate) const
    {
        const uint32_t writers = __ballot_sync(PXI_WHOLE_WARP, has_one);
        unsigned long long slot = 0;
        if (writers && pxi_lane() == 0)
            slot = atomicAdd(&round.tally->finds, (unsigned long long)__popc(writers));
        slot = __shfl_sync(PXI_WHOLE_WARP, slot, 0) + __popc(writers & ((1U << pxi_lane()) - 1));
        if (has_one && slot < (unsigned long long)round.capacity)
            (slot < PXI_REPORTED_FINDS ? round.report->finds : round.finds)[slot] = {candidate,
                                                                                     index};
    }

    __device__ __forceinline__ void keep(bool has_one, const pxi_candidate &candidate)
    {
        if (job().aim != PXI_AIM_BEST)
            return report(has_one, candidate);
        if (has_one && (!has_best || pxi_candidate_precedes(&candidate, &best))) {
            if (!has_best || candidate.similarity > best.similarity) {
                pxi_lift_threshold(round, index, candidate.similarity);
                __threadfence(); /* it must land before the tally is cleared */
            }
            best = candidate;
            has_best = true;
        }
    }

    __device__ __forceinline__ void turn_to(int next)
    {
        if (next == index)
            return;
        if (__any_sync(PXI_WHOLE_WARP, has_best)) {
            const auto ties = [&](double value) {
                has_best &= value == pxi_warp_max(has_best ? value : -INFINITY);
            };
            ties(best.similarity);
            ties(-best.difference);
            ties(-best.y);
            ties(-best.x);
            report(has_best, best);
        }
        index = next;
        memo = {};
        has_best = false;
    }

    __device__ __forceinline__ bool is_moot(const pxi_contender &row, double threshold) const
    {
        return round.tally->jobs[index].gave_up || row.most < threshold;
    }

    /* A window that is flat past its edges ties with all of its neighbours; the best has none to
     * mind. */
    __device__ __forceinline__ uint32_t judge_flat(const pxi_contender &row, double threshold)
    {
        const uint32_t flat =
            job().aim == PXI_AIM_BEST
                ? pxi_blank_windows(round.image, job().pattern, row.x, row.y, row.bits)
                : pxi_flat_windows(round.image, job().pattern, row.x, row.y, row.bits, 1);
        const pxi_score own = pxi_score_flat_windows(
            round.image, job().pattern, row.x, row.y, flat, memo, [&](int x) {
                return with_difference(pxi_score_by_warp(round.image, job().pattern, x, row.y), x,
                                       row.y);
            });
        const pxi_candidate candidate = {similarity_of(own), own.difference, row.x + pxi_lane(),
                                         row.y};
        keep(flat >> pxi_lane() & 1 && is_needed(candidate, threshold), candidate);
        return flat;
    }

    /* Whether a lane's candidate, which `holds` so far, is no worse than one neighbour. The next
     * lane may have scored that already. */
    __device__ __forceinline__ bool holds_against(const pxi_candidate &own, bool holds,
                                                  uint32_t rivals, int neighbour) const
    {
        const int2 step = pxi_neighbour_step(neighbour);
        const int x = own.x + step.x, y = own.y + step.y;
        const bool is_rival = holds && rivals >> neighbour & 1 && is_position(x, y);
        if (!__any_sync(PXI_WHOLE_WARP, is_rival))
            return holds;
        const auto next = [&](auto value) {
            return __shfl_sync(PXI_WHOLE_WARP, value, (pxi_lane() + step.x) & 31);
        };
        const pxi_candidate beside = {next(own.similarity), 0, next(own.x), next(own.y)};
        const bool is_known = beside.x == x && beside.y == y && !isnan(beside.similarity);
        const pxi_score score =
            pxi_score_by_lanes(round.image, job().pattern, is_rival && !is_known, x, y);
        return holds && !(is_rival &&
                          (is_known ? beside.similarity : similarity_of(score)) > own.similarity);
    }

    /* Each lane that `contends` has a position of its own. */
    __device__ __forceinline__ void judge_by_lanes(bool contends, int x, int y, uint32_t rivals,
                                                   double threshold)
    {
        constexpr uint32_t NEAREST_FIRST = 0x75206143;
        pxi_score score = pxi_score_by_lanes(round.image, job().pattern, contends, x, y);
        if (job().pattern.scoring.is_glyph)
            score.difference = pxi_score_by_lanes(round.image, job().colours,
                                                  similarity_of(score) >= threshold, x, y)
                                   .difference;
        const pxi_candidate candidate = {similarity_of(score), score.difference, x, y};
        bool holds = is_needed(candidate, threshold);
#pragma unroll 1
        for (int i = 0; i < 8 && job().aim != PXI_AIM_BEST; i++)
            holds = holds_against(candidate, holds, rivals, NEAREST_FIRST >> 4 * i & 7);
        keep(holds, candidate);
    }

    __device__ __forceinline__ void judge_row(const pxi_contender &row, double threshold)
    {
        const uint32_t flat =
            __popc(row.bits) >= PXI_LEAST_FLAT_RUN ? judge_flat(row, threshold) : 0;
        if (row.bits != flat)
            judge_by_lanes((row.bits & ~flat) >> pxi_lane() & 1, row.x + pxi_lane(), row.y,
                           row.rivals, threshold);
    }

    /* Each lane has its own entry of the list. Those of the current job are judged. */
    __device__ __forceinline__ void judge_entries(const pxi_contender &own, int entry)
    {
        const double threshold = pxi_current_threshold(round, index);
        const bool contends = own.bits && own.job == index && !is_moot(own, threshold);
        const bool is_alone = contends && __popc(own.bits) == 1;
        if (__any_sync(PXI_WHOLE_WARP, is_alone))
            judge_by_lanes(is_alone, own.x + __ffs((int)own.bits) - 1, own.y, own.rivals,
                           threshold);
        for (uint32_t rest = __ballot_sync(PXI_WHOLE_WARP, contends && !is_alone); rest;
             rest &= rest - 1)
            judge_row(round.contenders[__shfl_sync(PXI_WHOLE_WARP, entry, __ffs((int)rest) - 1)],
                      threshold);
    }

    __device__ __forceinline__ void judge_by_block(int x, int y, uint32_t rivals, double threshold)
    {
        __shared__ double similarity;
        pxi_score score = pxi_score_by_block(round.image, job().pattern, x, y);
        if (similarity_of(score) >= threshold)
            score = with_difference(score, x, y);
        const pxi_candidate candidate = {similarity_of(score), score.difference, x, y};
        const bool holds = is_needed(candidate, threshold);
        if (job().aim != PXI_AIM_BEST && rivals) {
            if (threadIdx.x == 0)
                similarity = candidate.similarity;
            if (!__syncthreads_or(holds))
                return;
            const int2 step = pxi_neighbour_step(pxi_warp());
            const bool is_rival = rivals >> pxi_warp() & 1 && is_position(x + step.x, y + step.y);
            if (__syncthreads_or(is_rival && similarity_of(pxi_score_by_warp(
                                                 round.image, job().pattern, x + step.x,
                                                 y + step.y)) > similarity))
                return;
        }
        keep(holds && threadIdx.x == 0, candidate);
    }

    /* A few contenders get a block each, so that the answer comes sooner. */
    __device__ __forceinline__ void judge_few(int count)
    {
        for (int entry = (int)blockIdx.x; entry < count; entry += (int)gridDim.x) {
            pxi_contender row = round.contenders[entry];
            turn_to(row.job);
            const double threshold = pxi_current_threshold(round, index);
            if (__syncthreads_or(is_moot(row, threshold)))
                continue;
            if (__popc(row.bits) == 1) {
                judge_by_block(row.x + __ffs((int)row.bits) - 1, row.y, row.rivals, threshold);
                continue;
            }
            row.bits &= 0xfU << 4 * pxi_warp();
            judge_row(row, threshold);
        }
    }

    /* The list is dealt out to all the warps, and then to their lanes. */
    __device__ __forceinline__ void judge_many(int count)
    {
        for (int first = pxi_grid_warp(); first < count; first += 32 * pxi_grid_warps()) {
            const int entry = first + pxi_lane() * pxi_grid_warps();
            pxi_contender own = entry < count ? round.contenders[entry] : pxi_contender{};
            while (const uint32_t rest = __ballot_sync(PXI_WHOLE_WARP, own.bits != 0)) {
                turn_to(__shfl_sync(PXI_WHOLE_WARP, (int)own.job, __ffs((int)rest) - 1));
                judge_entries(own, entry);
                own.bits = own.job == index ? 0 : own.bits;
            }
        }
    }
};

/* The last of the blocks that had work sends the tally to the host, and clears it. */
PXI_DEVICE void close_round(const pxi_round_arguments &round, uint32_t blocks)
{
    pxi_tally &tally = *round.tally;
    __syncthreads();
    bool is_last = threadIdx.x == 0;
    if (is_last && blocks > 1) {
        __threadfence_system();
        is_last = atomicAdd(&tally.blocks_done, 1U) == blocks - 1;
    }
    if (!__syncthreads_or(is_last))
        return;
    const int words = (int)(offsetof(pxi_tally, jobs) + round.job_count * sizeof *tally.jobs) / 8;
    for (int i = (int)threadIdx.x; i < words; i += PXI_JUDGE_THREADS)
        ((unsigned long long *)&round.report->tally)[i] =
            atomicExch((unsigned long long *)&tally + i, 0ULL);
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence_system();
        *round.mailbox = 0;
    }
}

/* Each has its own registers, so that idle blocks and short lists pay for no more than they use. */
template <bool are_few>
static __device__ __noinline__ void judge_list(const pxi_round_arguments &round, int count)
{
    judge own = {round};
    if constexpr (are_few)
        own.judge_few(count);
    else
        own.judge_many(count);
    own.turn_to(-1);
}

PXI_KERNEL(judge_contenders, pxi_round_arguments, round, PXI_JUDGE_THREADS, 2)
{
    pxi_await_previous_kernel();
    const unsigned long long listed = round.tally->contenders;
    const int count = listed > (unsigned long long)round.capacity ? 0 : (int)listed;
    const uint32_t blocks = min((uint32_t)max(count, 1), gridDim.x);
    if (blockIdx.x >= blocks) /* as it is too if the tally has been cleared by now */
        return;
    if (count > 4 * (int)gridDim.x)
        judge_list<false>(round, count);
    else if (count > 0)
        judge_list<true>(round, count);
    close_round(round, blocks);
}
