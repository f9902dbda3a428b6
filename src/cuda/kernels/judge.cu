/* Exact scores: for a map's doubtful windows, and for a round's contenders. */
#include "cuda/kernels/contenders.cuh"
#include "cuda/kernels/exact.cuh"
#include "cuda/kernels/flat.cuh"

/* Fewer windows than this are scored sooner than they are tested for flatness. */
constexpr int LEAST_FLAT_RUN = 3;

/* ---- Maps ---- */

/* Returns the windows that it leaves doubtful. */
PXI_DEVICE uint32_t settle_row(const pxi_settle_arguments &task, int x, int y, uint32_t bits,
                               bool only_flat, pxi_flat_memo &memo)
{
    const auto score_at = [&](int column) {
        return pxi_score_by_warp(task.image, task.pattern, column, y);
    };
    const uint32_t flat = __popc(bits) >= LEAST_FLAT_RUN
                              ? pxi_blank_windows(task.image, task.pattern, x, y, bits)
                              : 0;
    double own = pxi_score_flat_windows(task.image, task.pattern, x, y, flat, memo, score_at).value;
    for (uint32_t rest = only_flat ? 0 : bits & ~flat; rest; rest &= rest - 1) {
        const int lane = __ffs((int)rest) - 1;
        const double score = score_at(x + lane).value;
        own = lane == pxi_lane() ? score : own;
    }
    const uint32_t settled = only_flat ? flat : bits;
    if (settled >> pxi_lane() & 1)
        pxi_write_score(task.map, x + pxi_lane(), y, isnan(own) ? NAN : own);
    return bits & ~settled;
}

/* Warps take runs of 32 windows in turn, and look at a few runs at once. */
PXI_KERNEL(settle_doubts, pxi_settle_arguments, task, PXI_SETTLE_THREADS)
{
    constexpr int AT_ONCE = 8;
    pxi_await_previous_kernel();
    if (task.doubts && task.doubts->marked == 0)
        return;
    const bool only_flat = task.doubts && task.doubts->marked > (unsigned long long)task.most;
    const int width = (int)task.map.width, across = (int)pxi_divide_up(width, 32);
    const int runs = across * (int)task.map.height, warps = gridDim.x * PXI_SETTLE_THREADS / 32;
    pxi_flat_memo memo = {};
    unsigned long long left = 0, sample = 0;
    for (int first = blockIdx.x * PXI_SETTLE_THREADS / 32 + pxi_warp(); first < runs;
         first += AT_ONCE * warps) {
        uint32_t own = 0;
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            const int run = first + i * warps, x = run % across * 32 + pxi_lane();
            own |= (run < runs && x < width &&
                    (!task.doubts || pxi_is_doubt(task.map, x, run / across)))
                   << i;
        }
        for (int i = 0; __any_sync(PXI_WHOLE_WARP, own >> i); i++) {
            const int run = first + i * warps, x = run % across * 32, y = run / across;
            const uint32_t bits = __ballot_sync(PXI_WHOLE_WARP, own >> i & 1);
            const uint32_t rest = bits ? settle_row(task, x, y, bits, only_flat, memo) : 0;
            if (!rest)
                continue;
            const uint32_t place = y * width + x + __ffs((int)rest) - 1;
            const uint32_t rank = (place + 1) * (0x9e3779b1U + 0x3c6ef372U * task.pass);
            sample = max(sample, (unsigned long long)rank << 32 | place);
            left += __popc(rest);
        }
    }
    if (left > 0 && pxi_lane() == 0) {
        atomicAdd(&task.doubts->left, left);
        atomicMax(&task.doubts->sample, sample);
    }
}

/* ---- Searches ---- */

PXI_KERNEL(collect_map_peaks, pxi_round_arguments, round, PXI_TILE_THREADS)
{
    pxi_await_previous_kernel();
    const pxi_gpu_job &job = pxi_job_at(round, round.map_job);
    const int left = (int)blockIdx.x % round.tiles_across * PXI_TILE_WIDTH;
    const int top = (int)blockIdx.x / round.tiles_across * PXI_TILE_HEIGHT;
    const pxi_span span = pxi_wanted_span(job, left, top, PXI_TILE_WIDTH, PXI_TILE_HEIGHT);
    if (span.is_empty())
        return;
    const auto collect = [&](auto sign) {
        pxi_collect_peaks(round, round.map_job, left, top, span, [&](int x, int y) {
            return sign * *(const decltype(sign) *)pxi_pixel_at(&round.map, left + x, top + y);
        });
    };
    if (round.map.type == PXH_FLOAT32)
        collect((float)pxi_merit(job.pattern.scoring.method, 1));
    else
        collect(pxi_merit(job.pattern.scoring.method, 1));
}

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

    __device__ __forceinline__ double merit_of(pxi_score score) const
    {
        return pxi_merit(job().pattern.scoring.method, score.value);
    }

    __device__ __forceinline__ pxi_score with_difference(pxi_score score, int x, int y) const
    {
        if (job().pattern.scoring.is_glyph)
            score.difference = pxi_score_by_warp(round.image, job().colours, x, y).difference;
        return score;
    }

    __device__ __forceinline__ bool is_needed(const pxi_candidate &candidate, double bar) const
    {
        return candidate.merit >= bar && candidate.difference <= job().tolerance &&
               !pxi_candidate_precedes(&job().last_needed, &candidate);
    }

    /* `near` runs from 0 to 7. */
    __device__ __forceinline__ bool is_beaten_by(const pxi_candidate &candidate, int near) const
    {
        const pxi_gpu_pattern &pattern = job().pattern;
        const int place = near + (near >= 4);
        const int x = candidate.x + place % 3 - 1, y = candidate.y + place / 3 - 1;
        return x >= 0 && y >= 0 && x + pattern.width <= round.image.width &&
               y + pattern.height <= round.image.height &&
               merit_of(pxi_score_by_warp(round.image, pattern, x, y)) > candidate.merit;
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
            if (!has_best || candidate.merit > best.merit) {
                pxi_lift_bar(round, index, candidate.merit);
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
            ties(best.merit);
            ties(-best.difference);
            ties(-best.y);
            ties(-best.x);
            report(has_best, best);
        }
        index = next;
        memo = {};
        has_best = false;
    }

    __device__ __forceinline__ bool is_moot(const pxi_contender &row) const
    {
        return round.tally->jobs[index].gave_up || row.most < pxi_current_bar(round, index);
    }

    /* A window that is flat past its edges ties with all of its neighbours; the best has none to
     * mind. */
    __device__ __forceinline__ uint32_t judge_flat(const pxi_contender &row, double bar)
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
        const pxi_candidate candidate = {merit_of(own), own.difference, row.x + pxi_lane(), row.y};
        keep(flat >> pxi_lane() & 1 && is_needed(candidate, bar), candidate);
        return flat;
    }

    __device__ __forceinline__ void judge_by_warp(const pxi_contender &row)
    {
        const double bar = pxi_current_bar(round, index);
        const uint32_t flat = __popc(row.bits) >= LEAST_FLAT_RUN ? judge_flat(row, bar) : 0;
        for (uint32_t rest = row.bits & ~flat; rest; rest &= rest - 1) {
            const int x = row.x + __ffs((int)rest) - 1;
            const pxi_score score = pxi_score_by_warp(round.image, job().pattern, x, row.y);
            if (!(merit_of(score) >= bar))
                continue;
            const pxi_candidate candidate = {merit_of(score),
                                             with_difference(score, x, row.y).difference, x, row.y};
            bool holds = is_needed(candidate, bar);
            for (int i = 0; holds && job().aim != PXI_AIM_BEST && i < 8; i++)
                holds = !is_beaten_by(candidate, 0x75206143 >> 4 * i & 7); /* the nearest first */
            keep(holds && pxi_lane() == 0, candidate);
        }
    }

    __device__ __forceinline__ void judge_by_block(int x, int y)
    {
        __shared__ double merit;
        pxi_score score = pxi_score_by_block(round.image, job().pattern, x, y);
        if (merit_of(score) >= job().bar)
            score = with_difference(score, x, y);
        const pxi_candidate candidate = {merit_of(score), score.difference, x, y};
        const bool holds = is_needed(candidate, pxi_current_bar(round, index));
        if (job().aim != PXI_AIM_BEST) {
            if (threadIdx.x == 0)
                merit = candidate.merit;
            if (!__syncthreads_or(holds) ||
                __syncthreads_or(is_beaten_by({merit, 0, x, y}, pxi_warp())))
                return;
        }
        keep(holds && threadIdx.x == 0, candidate);
    }
};

/* The last of the blocks that had work sends the tally to the host, and clears it. */
PXI_DEVICE void close_round(const pxi_round_arguments &round, uint32_t blocks)
{
    pxi_tally &tally = *round.tally;
    __syncthreads();
    const bool is_last =
        threadIdx.x == 0 && (blocks == 1 || atomicAdd(&tally.blocks_done, 1U) == blocks - 1);
    if (!__syncthreads_or(is_last))
        return;
    const int words = (int)(offsetof(pxi_tally, jobs) + round.job_count * sizeof *tally.jobs) / 8;
    for (int i = (int)threadIdx.x; i < words; i += PXI_JUDGE_THREADS)
        ((unsigned long long *)&round.report->tally)[i] =
            atomicExch((unsigned long long *)&tally + i, 0ULL);
}

/* A few contenders get a block each, so that the answer comes sooner. */
PXI_KERNEL(judge_contenders, pxi_round_arguments, round, PXI_JUDGE_THREADS, 2)
{
    constexpr int WARPS = PXI_JUDGE_THREADS / 32;
    pxi_await_previous_kernel();
    const unsigned long long listed = round.tally->contenders;
    const int count = listed > (unsigned long long)round.capacity ? 0 : (int)listed;
    const uint32_t blocks = min((uint32_t)max(count, 1), gridDim.x);
    if (blockIdx.x >= blocks) /* as it is too if the tally has been cleared by now */
        return;
    const bool are_few = count <= 4 * (int)gridDim.x;
    judge own = {round};
    for (int i = are_few ? blockIdx.x : blockIdx.x + gridDim.x * pxi_warp(); i < count;
         i += gridDim.x * (are_few ? 1 : WARPS)) {
        pxi_contender row = round.contenders[i];
        own.turn_to(row.job);
        if (are_few ? __syncthreads_or(own.is_moot(row)) : own.is_moot(row))
            continue;
        if (are_few && __popc(row.bits) == 1) {
            own.judge_by_block(row.x + __ffs((int)row.bits) - 1, row.y);
            continue;
        }
        row.bits &= are_few ? 0xfU << 4 * pxi_warp() : ~0U;
        own.judge_by_warp(row);
    }
    own.turn_to(-1);
    close_round(round, blocks);
}
