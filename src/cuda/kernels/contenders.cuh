/* A round's bars and its list of contenders, and picking contenders from a tile of estimates. */
#pragma once

#include "cuda/kernels/device.cuh"
#include "cuda/kernels/search.h"

PXI_DEVICE const pxi_gpu_job &pxi_job_at(const pxi_round_arguments &round, int index)
{
    return round.jobs ? round.jobs[index] : round.job;
}

/* Other blocks may raise it at any time. The lanes of the warp agree. */
PXI_DEVICE double pxi_current_bar(const pxi_round_arguments &round, int index)
{
    const pxi_gpu_job &job = pxi_job_at(round, index);
    if (job.aim != PXI_AIM_BEST)
        return job.bar;
    const unsigned long long key = __ldcg(&round.tally->jobs[index].bar);
    return pxi_raised_bar(job.bar, __shfl_sync(PXI_WHOLE_WARP, key, 0));
}

PXI_DEVICE void pxi_lift_bar(const pxi_round_arguments &round, int index, double merit)
{
    if (!isnan(merit))
        atomicMax(&round.tally->jobs[index].bar, (unsigned long long)pxi_order_key(merit));
}

/* A few positions are listed apart, to be judged side by side; more may be a flat run, and are
 * judged together. */
constexpr int PXI_MOST_APART = 11;

/* For a warp whose lanes all have the same row. */
PXI_DEVICE void pxi_add_contenders(const pxi_round_arguments &round, pxi_contender row)
{
    if (!row.bits)
        return;
    const bool is_apart = __popc(row.bits) <= PXI_MOST_APART;
    const uint32_t writers = is_apart ? row.bits : 1, own = 1U << pxi_lane();
    unsigned long long slot = 0;
    if (pxi_lane() == 0)
        slot = atomicAdd(&round.tally->contenders, (unsigned long long)__popc(writers));
    slot = __shfl_sync(PXI_WHOLE_WARP, slot, 0) + __popc(writers & (own - 1));
    row.bits = is_apart ? own : row.bits;
    if (writers & own && slot < (unsigned long long)round.capacity)
        round.contenders[slot] = row;
}

/* For a warp whose lanes each have a row of their own, and all of whose positions go apart. */
PXI_DEVICE void pxi_add_lane_contenders(const pxi_round_arguments &round, pxi_contender row)
{
    const int through = pxi_warp_scan(__popc(row.bits));
    unsigned long long slot = 0;
    if (pxi_lane() == 31 && through > 0)
        slot = atomicAdd(&round.tally->contenders, (unsigned long long)through);
    slot = __shfl_sync(PXI_WHOLE_WARP, slot, 31) + through - __popc(row.bits);
    for (uint32_t rest = row.bits; rest && slot < (unsigned long long)round.capacity; slot++) {
        row.bits = rest & -rest;
        rest -= row.bits;
        round.contenders[slot] = row;
    }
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

/* A block's view of a tile of estimated merits, a column to a thread. */
template <typename Reader> struct pxi_tile_peaks {
    const pxi_round_arguments &round;
    int index, left, top;
    pxi_span span;
    Reader merit_at;

    __device__ __forceinline__ double slack(double merit) const
    {
        return pxi_estimate_slack(pxi_job_at(round, index).pattern.scoring.method, merit);
    }

    __device__ __forceinline__ bool is_surely_beaten(int x, int y, double merit) const
    {
        double best = -INFINITY;
#pragma unroll
        for (int near = 0; near < 9; near++)
            if (span.holds(x + near % 3 - 1, y + near / 3 - 1))
                best = fmax(best, (double)merit_at(x + near % 3 - 1, y + near / 3 - 1));
        return best - slack(best) > merit + slack(merit);
    }

    /* Lists the first position that has the tile's greatest estimate. */
    template <typename T> __device__ __forceinline__ void add_greatest(T greatest) const
    {
        const int x = (int)threadIdx.x;
        int y = span.top;
        while (span.holds(x, y) && merit_at(x, y) != greatest)
            y++;
        const int first = -pxi_block_max(span.holds(x, y) ? -(y * PXI_TILE_WIDTH + x) : -INT32_MAX);
        if (first < INT32_MAX && pxi_warp() == 0)
            pxi_add_contenders(round, {INFINITY, index, left + first % PXI_TILE_WIDTH,
                                       top + first / PXI_TILE_WIDTH, 1});
    }

    /* Lists this thread's column's contenders in up to 32 rows. */
    template <typename T>
    __device__ __forceinline__ void add_rows(int first, int end, T least, double most) const
    {
        const int x = (int)threadIdx.x;
        uint32_t own = 0;
#pragma unroll 8
        for (int y = first; y < end; y++)
            own |= (uint32_t)(merit_at(x, y) >= least) << (y - first);
        for (uint32_t rows = __reduce_or_sync(PXI_WHOLE_WARP, own); rows; rows &= rows - 1) {
            const int y = first + __ffs((int)rows) - 1;
            const bool contends = own >> (y - first) & 1 && !is_surely_beaten(x, y, merit_at(x, y));
            pxi_add_contenders(round, {most, index, left + 32 * pxi_warp(), top + y,
                                       __ballot_sync(PXI_WHOLE_WARP, contends)});
        }
    }

    __device__ __forceinline__ void collect() const
    {
        using T = decltype(merit_at(0, 0));
        const pxi_aim aim = pxi_job_at(round, index).aim;
        const int x = (int)threadIdx.x, bottom = span.holds(x, span.top) ? span.bottom : 0;
        T own = -INFINITY;
#pragma unroll 8
        for (int y = span.top; y < bottom; y++)
            own = fmax(own, merit_at(x, y));
        double bar = pxi_current_bar(round, index);
        if (aim != PXI_AIM_ALL) {
            const T greatest = pxi_block_max(own);
            if (aim == PXI_AIM_SURVEY)
                return add_greatest(greatest);
            if (x == 0 && greatest - slack(greatest) > bar)
                pxi_lift_bar(round, index, greatest - slack(greatest));
            bar = fmax(bar, greatest - slack(greatest));
        }
        const double most = pxi_warp_max(own + slack(own));
        if (!(most >= bar))
            return;
        const T least = (T)(bar - 1.5 * slack(bar)); /* with room for this rounding */
        for (int first = span.top; first < span.bottom; first += 32)
            add_rows(first, min(first + 32, bottom), least, most);
    }
};

/* For a block of PXI_TILE_THREADS. `merit_at` takes a position within the span. */
template <typename Reader>
PXI_DEVICE void pxi_collect_peaks(const pxi_round_arguments &round, int index, int left, int top,
                                  pxi_span span, Reader merit_at)
{
    pxi_tile_peaks<Reader>{round, index, left, top, span, merit_at}.collect();
}
