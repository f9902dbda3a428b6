/* Confirming a round's candidates. Each gets its exact score, and is kept if it meets the threshold
 * and no neighbour beats it. */
#include "cuda/dense/kernels/exact.cuh"
#include "cuda/dense/kernels/flat.cuh"
#include "cuda/prune/kernels/candidates.cuh"

/* A warp's work on one job's candidates. */
struct confirmer {
    const pxi_round_arguments &round;
    pxi_gpu_job &job; /* the warp's copy */
    int listed;       /* the length of the round's list */
    int index = 0;
    pxi_flat_memo memo = {};
    pxi_candidate best = {}; /* this lane's, where only the best is wanted */
    bool has_best = false;

    __device__ __forceinline__ double similarity_of(pxi_score score) const
    {
        return pxi_similarity(job.pattern.scoring.method, score.value);
    }

    __device__ __forceinline__ pxi_score with_difference(pxi_score score, int x, int y) const
    {
        if (job.pattern.scoring.is_glyph)
            score.difference = pxi_score_by_warp(job.image, job.colours, x, y).difference;
        return score;
    }

    __device__ __forceinline__ void keep(bool has_one, const pxi_candidate &candidate)
    {
        if (job.aim != PXI_AIM_BEST)
            return pxi_publish(round, has_one, {candidate, index});
        if (has_one && (!has_best || pxi_candidate_precedes(&candidate, &best))) {
            if (!has_best || candidate.similarity > best.similarity)
                pxi_lift_threshold(round, index, candidate.similarity);
            best = candidate;
            has_best = true;
        }
    }

    __device__ __forceinline__ void publish_best()
    {
        pxi_publish(round, pxi_leads_warp(has_best, best), {best, index});
        has_best = false;
    }

    __device__ __forceinline__ void turn_to(int next)
    {
        if (next == index)
            return;
        publish_best();
        __syncwarp();
        pxi_copy_job(round, next, job, pxi_lane(), 32);
        __syncwarp();
        index = next;
        memo = {};
    }

    __device__ __forceinline__ bool defers(double most) const
    {
        return job.defers_from && listed >= job.defers_from && most < INFINITY;
    }

    __device__ __forceinline__ bool is_ruled_out(const pxi_candidate_run &row,
                                                 double threshold) const
    {
        return round.counters->jobs[index].gave_up || row.most < threshold;
    }

    /* Confirms a run's flat windows, and returns which they are. One that is flat past its edges
     * ties with all of its neighbours. A search for the best ignores neighbours. */
    __device__ __forceinline__ uint32_t confirm_flat(const pxi_candidate_run &row, double threshold)
    {
        const uint32_t flat =
            job.aim == PXI_AIM_BEST
                ? pxi_blank_windows(job.image, job.pattern, row.x, row.y, row.bits)
                : pxi_flat_windows(job.image, job.pattern, row.x, row.y, row.bits, 1);
        const pxi_score own =
            pxi_score_flat_windows(job.image, job.pattern, row.x, row.y, flat, memo, [&](int x) {
                return with_difference(pxi_score_by_warp(job.image, job.pattern, x, row.y), x,
                                       row.y);
            });
        const pxi_candidate candidate = {similarity_of(own), own.difference, row.x + pxi_lane(),
                                         row.y};
        keep(flat >> pxi_lane() & 1 && pxi_is_needed(job, candidate, threshold), candidate);
        return flat;
    }

    /* Whether a lane's candidate, which `holds` so far, is no worse than one neighbour. The next
     * lane may have scored that already. */
    __device__ __forceinline__ bool holds_against(const pxi_candidate &own, bool holds,
                                                  uint32_t neighbours, int neighbour) const
    {
        const int2 step = pxi_neighbour_step(neighbour);
        const int x = own.x + step.x, y = own.y + step.y;
        const bool may_beat = holds && neighbours >> neighbour & 1 && pxi_is_position(job, x, y);
        if (!__any_sync(PXI_WHOLE_WARP, may_beat))
            return holds;
        const auto next = [&](auto value) {
            return __shfl_sync(PXI_WHOLE_WARP, value, (pxi_lane() + step.x) & 31);
        };
        const pxi_candidate beside = {next(own.similarity), 0, next(own.x), next(own.y)};
        const bool is_known = beside.x == x && beside.y == y && !isnan(beside.similarity);
        const pxi_score score =
            pxi_score_by_lanes(job.image, job.pattern, may_beat && !is_known, x, y);
        return holds && !(may_beat &&
                          (is_known ? beside.similarity : similarity_of(score)) > own.similarity);
    }

    /* Each lane that `is_listed` has a position of its own. */
    __device__ __forceinline__ void confirm_by_lanes(bool is_listed, int x, int y,
                                                     const pxi_candidate_run &row, double threshold)
    {
        constexpr uint32_t NEAREST_FIRST = 0x75206143;
        pxi_publish(round, is_listed && defers(row.most) && pxi_is_position(job, x, y),
                    {{row.most, 0, x, y}, index, row.neighbours, true});
        is_listed &= !defers(row.most);
        pxi_score score = pxi_score_by_lanes(job.image, job.pattern, is_listed, x, y);
        if (job.pattern.scoring.is_glyph)
            score.difference =
                pxi_score_by_lanes(job.image, job.colours, similarity_of(score) >= threshold, x, y)
                    .difference;
        const pxi_candidate candidate = {similarity_of(score), score.difference, x, y};
        bool holds = pxi_is_needed(job, candidate, threshold);
#pragma unroll 1
        for (int i = 0; i < 8 && job.aim != PXI_AIM_BEST; i++)
            holds = holds_against(candidate, holds, row.neighbours, NEAREST_FIRST >> 4 * i & 7);
        keep(holds, candidate);
    }

    __device__ __forceinline__ void confirm_row(const pxi_candidate_run &row, double threshold)
    {
        const uint32_t flat =
            __popc(row.bits) >= PXI_LEAST_FLAT_RUN ? confirm_flat(row, threshold) : 0;
        if (row.bits != flat)
            confirm_by_lanes((row.bits & ~flat) >> pxi_lane() & 1, row.x + pxi_lane(), row.y, row,
                             threshold);
    }

    /* Each lane has its own entry of the list. Those of the current job are confirmed. */
    __device__ __forceinline__ void confirm_entries(const pxi_candidate_run &own, int entry)
    {
        const double threshold = pxi_current_threshold(round, job, index);
        const bool is_listed = own.bits && own.job == index && !is_ruled_out(own, threshold);
        const bool is_alone = is_listed && __popc(own.bits) == 1;
        if (__any_sync(PXI_WHOLE_WARP, is_alone))
            confirm_by_lanes(is_alone, own.x + __ffs((int)own.bits) - 1, own.y, own, threshold);
        for (uint32_t rest = __ballot_sync(PXI_WHOLE_WARP, is_listed && !is_alone); rest;
             rest &= rest - 1)
            confirm_row(round.candidates[__shfl_sync(PXI_WHOLE_WARP, entry, __ffs((int)rest) - 1)],
                        threshold);
    }

    /* Whether a neighbour beats the `similarity` at (x, y), which only the first thread has. The
     * warps take one each, but large windows are scored sooner in turn by the whole block. */
    __device__ __forceinline__ bool is_beaten(int x, int y, uint32_t neighbours,
                                              double similarity) const
    {
        constexpr int LARGE_WINDOW = 1 << 14;
        __shared__ double own;
        const bool in_turn =
            job.pattern.scoring.pixels >= LARGE_WINDOW && !job.pattern.scoring.is_float;
        if (threadIdx.x == 0)
            own = similarity;
        __syncthreads();
        for (uint32_t rest = in_turn ? neighbours : 1; rest; rest &= rest - 1) {
            const int neighbour = in_turn ? __ffs((int)rest) - 1 : pxi_warp();
            const int2 step = pxi_neighbour_step(neighbour);
            const bool may_beat =
                neighbours >> neighbour & 1 && pxi_is_position(job, x + step.x, y + step.y);
            const pxi_score score =
                !may_beat ? pxi_score{NAN, NAN}
                : in_turn ? pxi_score_by_block(job.image, job.pattern, x + step.x, y + step.y)
                          : pxi_score_by_warp(job.image, job.pattern, x + step.x, y + step.y);
            if (__syncthreads_or(similarity_of(score) > own))
                return true;
        }
        return false;
    }

    __device__ __forceinline__ void confirm_by_block(int x, int y, uint32_t neighbours,
                                                     double threshold)
    {
        pxi_score score = pxi_score_by_block(job.image, job.pattern, x, y);
        if (similarity_of(score) >= threshold)
            score = with_difference(score, x, y);
        const pxi_candidate candidate = {similarity_of(score), score.difference, x, y};
        const bool holds = pxi_is_needed(job, candidate, threshold);
        if (job.aim != PXI_AIM_BEST && neighbours &&
            (!__syncthreads_or(holds) || is_beaten(x, y, neighbours, candidate.similarity)))
            return;
        keep(holds && threadIdx.x == 0, candidate);
    }

    /* A few candidates get a block each, so that the answer comes sooner. */
    __device__ __forceinline__ void confirm_few()
    {
        for (int entry = (int)blockIdx.x; entry < listed; entry += (int)gridDim.x) {
            pxi_candidate_run row = round.candidates[entry];
            turn_to(row.job);
            const double threshold = pxi_current_threshold(round, job, index);
            if (__syncthreads_or(is_ruled_out(row, threshold)))
                continue;
            if (__popc(row.bits) == 1 && !defers(row.most)) {
                confirm_by_block(row.x + __ffs((int)row.bits) - 1, row.y, row.neighbours,
                                 threshold);
                continue;
            }
            row.bits &= 0xfU << 4 * pxi_warp();
            confirm_row(row, threshold);
        }
    }

    /* The list is dealt out to all the warps, and then to their lanes. */
    __device__ __forceinline__ void confirm_many()
    {
        for (int first = pxi_grid_warp(); first < listed; first += 32 * pxi_grid_warps()) {
            const int entry = first + pxi_lane() * pxi_grid_warps();
            pxi_candidate_run own = entry < listed ? round.candidates[entry] : pxi_candidate_run{};
            while (const uint32_t rest = __ballot_sync(PXI_WHOLE_WARP, own.bits != 0)) {
                turn_to(__shfl_sync(PXI_WHOLE_WARP, (int)own.job, __ffs((int)rest) - 1));
                confirm_entries(own, entry);
                own.bits = own.job == index ? 0 : own.bits;
            }
        }
    }
};

PXI_DEVICE void copy_words(void *to, const void *from, int count)
{
    pxi_in_batches<8>(
        (int)threadIdx.x, count, PXI_CONFIRM_THREADS,
        [&](int i) { return __ldcg((const unsigned long long *)from + i); },
        [&](int i, unsigned long long word) { ((unsigned long long *)to)[i] = word; });
}

/* The last of the blocks that had work sends the results to the host, and clears the counters. The
 * bus takes them far sooner side by side than scattered. */
PXI_DEVICE void close_round(const pxi_round_arguments &round, uint32_t blocks)
{
    pxi_round_counters &counters = *round.counters;
    __syncthreads();
    if (blocks > 1) {
        bool is_last = false;
        if (threadIdx.x == 0) {
            __threadfence();
            is_last = atomicAdd(&counters.blocks_done, 1U) == blocks - 1;
            __threadfence();
        }
        if (!__syncthreads_or(is_last))
            return;
    }
    const int words =
        (int)(offsetof(pxi_round_counters, jobs) + round.job_count * sizeof *counters.jobs) / 8;
    const unsigned long long confirmed = __ldcg(&counters.confirmed);
    const int most = min(round.confirmed_capacity, (int)PXI_PINNED_CANDIDATES);
    const int count = pxi_stays_on_card(&round, confirmed, __ldcg(&counters.deferred))
                          ? 0
                          : (int)min(confirmed, (unsigned long long)most);
    copy_words(&round.results->counters, &counters, words);
    copy_words(round.results->confirmed, round.confirmed, count * (int)(sizeof(pxi_confirmed) / 8));
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence_system();
        *round.mailbox = 0;
    }
    for (int i = (int)threadIdx.x; i < words; i += PXI_CONFIRM_THREADS)
        ((unsigned long long *)&counters)[i] = 0;
}

/* It has registers of its own, so that short lists pay for no more than they use. */
static __device__ __noinline__ void confirm_long_list(const pxi_round_arguments &round,
                                                      pxi_gpu_job &job, int count)
{
    confirmer own = {round, job, count};
    own.confirm_many();
    own.publish_best();
}

PXI_KERNEL(confirm_candidates, pxi_round_arguments, round, PXI_CONFIRM_THREADS, 2)
{
    __shared__ pxi_gpu_job jobs[PXI_CONFIRM_THREADS / 32];
    pxi_gpu_job &job = jobs[pxi_warp()];
    pxi_copy_job(round, 0, job, pxi_lane(), 32);
    __syncwarp();
    pxi_await_previous_kernel();
    const unsigned long long listed = round.counters->candidates;
    const int count = listed > (unsigned long long)round.capacity ? 0 : (int)listed;
    const uint32_t blocks = min((uint32_t)max(count, 1), gridDim.x);
    if (blockIdx.x >= blocks) /* as it is too if the counters have been cleared by now */
        return;
    if (count > 4 * (int)gridDim.x) {
        confirm_long_list(round, job, count);
    } else {
        confirmer own = {round, job, count};
        own.confirm_few();
        own.publish_best();
    }
    close_round(round, blocks);
}
