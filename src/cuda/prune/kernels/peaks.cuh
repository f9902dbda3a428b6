/* Picking candidates from a tile of estimated similarities. */
#pragma once

#include <float.h>

#include "cuda/prune/kernels/repeats.cuh"

struct pxi_estimated_tile {
    const pxi_round_arguments &round;
    const pxi_gpu_job &job;
    int index, left, top;
    pxi_span span, known; /* the positions that are wanted, and those that have estimates */
};

/* A block of PXI_TILE_THREADS, a column to a thread. `similarity_at` takes a known position. */
template <typename T, typename Reader> struct pxi_tile_peaks : pxi_estimated_tile {
    static constexpr int MOST_APART = 11, LEAST_TIES = 16;
    static constexpr T LARGEST = sizeof(T) == sizeof(float) ? FLT_MAX : DBL_MAX;
    Reader similarity_at;
    pxh_method method;
    double slack_share;

    /* Limits on the similarity, with `slacks` of room. An infinite estimate may only have
     * overflowed. */
    __device__ __forceinline__ double below(double estimate, double slacks) const
    {
        estimate = estimate > LARGEST ? LARGEST : estimate;
        return estimate - slacks * slack_share * pxi_estimate_slack(method, estimate);
    }

    __device__ __forceinline__ double above(double estimate, double slacks) const
    {
        return -below(-estimate, slacks);
    }

    /* Says whether no neighbour surely beats the position, and if so adds those that may. */
    __device__ __forceinline__ bool may_be_peak(int x, int y, uint32_t &neighbours) const
    {
        const T similarity = similarity_at(x, y), low = (T)below(similarity, 2.5),
                high = (T)above(similarity, 2.5);
        pxi_span near = known;
        near.top = pxi_straddles_frames(job, top + y - 1) ? y : near.top;
        near.bottom = pxi_straddles_frames(job, top + y + 1) ? y + 1 : near.bottom;
        uint32_t close = 0;
        bool is_beaten = false;
#pragma unroll
        for (int neighbour = 0; neighbour < 8; neighbour++) {
            const int2 step = pxi_neighbour_step(neighbour);
            const T other = near.holds(x + step.x, y + step.y)
                                ? similarity_at(x + step.x, y + step.y)
                                : similarity;
            is_beaten |= other > high;
            close |= (uint32_t)(other >= low) << neighbour;
        }
        neighbours = is_beaten ? 0 : close;
        return !is_beaten;
    }

    /* Lists the first position that has the tile's greatest estimate. */
    __device__ __forceinline__ void add_greatest(T greatest) const
    {
        const int x = (int)threadIdx.x;
        int y = span.top;
        while (span.holds(x, y) && similarity_at(x, y) != greatest)
            y++;
        const int first = -pxi_block_max(span.holds(x, y) ? -(y * PXI_TILE_WIDTH + x) : -INT32_MAX);
        if (first < INT32_MAX && pxi_warp() == 0)
            pxi_list_positions(round, index, left + first % PXI_TILE_WIDTH,
                               top + first / PXI_TILE_WIDTH, pxi_lane() == 0);
    }

    /* Counts the windows that each lane would have scored. */
    __device__ __forceinline__ bool gives_up(uint32_t windows) const
    {
        pxi_job_counters &counters = round.counters->jobs[index];
        windows = job.most_windows ? __reduce_add_sync(PXI_WHOLE_WARP, windows) : 0;
        const bool is_over = windows > 0 && pxi_lane() == 0 &&
                             atomicAdd(&counters.windows, windows) + windows > job.most_windows;
        if (is_over)
            counters.gave_up = 1;
        return __any_sync(PXI_WHOLE_WARP, is_over);
    }

    /* Lists the warp's candidates in up to 32 rows, each of which a lane gathers. */
    __device__ __forceinline__ void add_rows(int first, int end, T least, double most,
                                             bool wants_peaks) const
    {
        const int x = (int)threadIdx.x;
        uint32_t own = 0;
#pragma unroll 8
        for (int y = first; y < end; y++)
            own |= (uint32_t)(similarity_at(x, y) >= least) << (y - first);
        if (!wants_peaks && __reduce_add_sync(PXI_WHOLE_WARP, __popc(own)) >= LEAST_TIES)
            own = pxi_drop_repeats(job, left + 32 * pxi_warp(), top + first, own);
        pxi_candidate_run gathered = {most, left + 32 * pxi_warp(), top + first + pxi_lane(), 0,
                                      (uint16_t)index};
        for (uint32_t rows = __reduce_or_sync(PXI_WHOLE_WARP, own); rows; rows &= rows - 1) {
            const int row = __ffs((int)rows) - 1;
            uint32_t neighbours = 0;
            const uint32_t bits = __ballot_sync(
                PXI_WHOLE_WARP,
                own >> row & 1 && (!wants_peaks || may_be_peak(x, first + row, neighbours)));
            neighbours = __reduce_or_sync(PXI_WHOLE_WARP, neighbours);
            if (row == pxi_lane()) {
                gathered.bits = bits;
                gathered.neighbours = (uint16_t)neighbours;
            }
        }
        if (gives_up(__popc(gathered.bits) * (1 + __popc(gathered.neighbours))))
            return;
        pxi_list_candidates(round, gathered, MOST_APART, [&](int column) {
            return above(similarity_at(column - left, first + pxi_lane()), 1);
        });
    }

    __device__ __forceinline__ void collect() const
    {
        const pxi_aim aim = job.aim;
        const int x = (int)threadIdx.x, bottom = span.holds(x, span.top) ? span.bottom : 0;
        T own = -INFINITY;
#pragma unroll 16
        for (int y = span.top; y < bottom; y++)
            own = fmax(own, similarity_at(x, y));
        double threshold = pxi_current_threshold(round, job, index);
        if (aim != PXI_AIM_ALL) {
            const T greatest = pxi_block_max(own);
            if (aim == PXI_AIM_TILE_PEAKS)
                return add_greatest(greatest);
            if (x == 0 && below(greatest, 1) > threshold)
                pxi_lift_threshold(round, index, below(greatest, 1));
            threshold = fmax(threshold, below(greatest, 1));
        }
        const double most = above(pxi_warp_max(own), 1);
        if (!(most >= threshold))
            return;
        for (int first = span.top; first < span.bottom; first += 32)
            add_rows(first, min(first + 32, bottom), (T)below(threshold, 1.5), most,
                     aim == PXI_AIM_ALL);
    }
};

/* `error` is that of the estimates, as in estimate.h. */
template <typename Reader>
PXI_DEVICE void pxi_collect_peaks(const pxi_estimated_tile &tile, double error,
                                  Reader similarity_at)
{
    pxi_tile_peaks<decltype(similarity_at(0, 0)), Reader>{tile, similarity_at,
                                                          tile.job.pattern.scoring.method,
                                                          error * (1 / PXI_FLOAT_ESTIMATE_ERROR)}
        .collect();
}
