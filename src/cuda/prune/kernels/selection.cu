/* Greedy suppression, by all bins at once.
 *
 * Each bin shows the first of its candidates that it has not seen suppressed. That is a hit once it
 * precedes what every bin within its reach shows. What a bin shows only moves later in the order,
 * so an outdated view of it can delay a decision but never change one, and no block awaits another.
 */
#include "cuda/prune/kernels/candidates.cuh"
#include "cuda/prune/kernels/selection.h"

/* A bin's state is one of these, plus four times the index of the candidate that it shows. */
enum : uint32_t { UNREAD, OPEN, HAS_HIT, EMPTY, KINDS };

constexpr int BINS_ACROSS = 5, OWN_LANE = BINS_ACROSS * BINS_ACROSS / 2;
constexpr uint32_t NO_SLOT = ~0U;

PXI_DEVICE const pxi_gpu_job &job_at(const pxi_selection_arguments &task, int index)
{
    return task.round.jobs ? task.round.jobs[index] : task.round.job;
}

/* It is never 0. Columns and rows start at -2, and a piece has under 2^22 of each. */
PXI_DEVICE unsigned long long key_of(int job, int column, int row)
{
    return (unsigned long long)(job + 1) << 48 | (unsigned long long)(row + 2) << 24 | (column + 2);
}

PXI_DEVICE uint32_t first_slot(const pxi_selection_arguments &task, unsigned long long key)
{
    return (uint32_t)(key * 0x9E3779B97F4A7C15 >> (64 - task.slot_bits));
}

PXI_DEVICE uint32_t next_slot(const pxi_selection_arguments &task, uint32_t slot)
{
    return (slot + 1) & ((1U << task.slot_bits) - 1);
}

PXI_DEVICE uint32_t find_slot(const pxi_selection_arguments &task, unsigned long long key)
{
    for (uint32_t slot = first_slot(task, key);; slot = next_slot(task, slot)) {
        const unsigned long long held = task.slots[slot].key;
        if (held == key || held == 0)
            return held ? slot : NO_SLOT;
    }
}

/* ---- Sorting into bins, with a thread for each candidate ---- */

template <typename Step>
PXI_DEVICE void for_own_candidate(const pxi_selection_arguments &task, Step step)
{
    const int index = (int)(blockIdx.x * PXI_SELECTION_THREADS + threadIdx.x);
    pxi_await_previous_kernel();
    if (index < task.count)
        step(task.round.confirmed[index], task.places[index]);
}

PXI_KERNEL(count_in_bins, pxi_selection_arguments, task, PXI_SELECTION_THREADS)
{
    for_own_candidate(task, [&](const pxi_confirmed &own, pxi_bin_place &place) {
        const pxi_gpu_job &job = job_at(task, own.job);
        const unsigned long long key =
            key_of(own.job, own.candidate.x / job.bin_width, own.candidate.y / job.bin_height);
        uint32_t slot = first_slot(task, key);
        for (;; slot = next_slot(task, slot)) {
            const unsigned long long held = atomicCAS(&task.slots[slot].key, 0ULL, key);
            if (held == 0 || held == key)
                break;
        }
        place = {slot, atomicAdd(&task.slots[slot].count, 1U)};
    });
}

PXI_KERNEL(lay_out_bins, pxi_selection_arguments, task, PXI_SELECTION_THREADS)
{
    for_own_candidate(task, [&](const pxi_confirmed &, pxi_bin_place place) {
        if (place.rank > 0)
            return;
        pxi_bin &bin = task.slots[place.slot];
        bin.start = atomicAdd(&task.counters->binned, bin.count);
        task.bins[atomicAdd(&task.counters->bins, 1U)] = place.slot;
    });
}

PXI_KERNEL(fill_bins, pxi_selection_arguments, task, PXI_SELECTION_THREADS)
{
    for_own_candidate(task, [&](const pxi_confirmed &own, pxi_bin_place place) {
        task.binned[task.slots[place.slot].start + place.rank] = own;
    });
}

/* ---- Suppression, with a warp for each bin ---- */

/* A lane has one of the 5 x 5 bins around the warp's own. */
struct neighbourhood {
    const pxi_selection_arguments &task;
    pxi_bin &bin;
    uint32_t start, end, slot;
    int width, height, least_shared;
    pxi_span place; /* of the lane's bin */
    uint32_t state;
    pxi_confirmed shown;

    __device__ __forceinline__ neighbourhood(const pxi_selection_arguments &given, pxi_bin &own)
        : task(given), bin(own), start(own.start), end(own.start + own.count)
    {
        const int index = (int)(own.key >> 48) - 1;
        const pxi_gpu_job &job = job_at(task, index);
        const int column = (int)(own.key & 0xffffff) - 4 + pxi_lane() % BINS_ACROSS;
        const int row = (int)(own.key >> 24 & 0xffffff) - 4 + pxi_lane() / BINS_ACROSS;
        slot = pxi_lane() <= 2 * OWN_LANE ? find_slot(task, key_of(index, column, row)) : NO_SLOT;
        width = job.pattern.width;
        height = job.pattern.height;
        least_shared = job.least_shared;
        place = {column * job.bin_width, row * job.bin_height, (column + 1) * job.bin_width,
                 (row + 1) * job.bin_height};
    }

    __device__ __forceinline__ void look()
    {
        state = slot == NO_SLOT ? EMPTY : *(volatile uint32_t *)&task.slots[slot].state;
        shown = task.binned[state / KINDS];
    }

    __device__ __forceinline__ bool conflict(int dx, int dy) const
    {
        return max(width - abs(dx), 0) * max(height - abs(dy), 0) >= least_shared;
    }

    /* Calls visit(lane, suppresses) for each lane that has a hit, with this lane's candidate. */
    template <typename Visit>
    __device__ __forceinline__ void each_hit(const pxi_candidate &own, Visit visit) const
    {
        for (uint32_t rest = __ballot_sync(PXI_WHOLE_WARP, state % KINDS == HAS_HIT); rest;
             rest &= rest - 1) {
            const int lane = __ffs((int)rest) - 1;
            const int dx = own.x - __shfl_sync(PXI_WHOLE_WARP, shown.candidate.x, lane);
            const int dy = own.y - __shfl_sync(PXI_WHOLE_WARP, shown.candidate.y, lane);
            visit(lane, (dx || dy) && conflict(dx, dy));
        }
    }

    /* Deals the bin's candidates to the lanes, and calls visit(is_present, index, entry). */
    template <typename Visit> __device__ __forceinline__ void each_candidate(Visit visit) const
    {
        const auto own = [&](int first) { return min((uint32_t)first + pxi_lane(), end - 1); };
        pxi_in_batches<2>((int)start, (int)end, 32,
                          [&](int first) { return task.binned[own(first)]; },
                          [&](int first, const pxi_confirmed &entry) {
                              visit((uint32_t)first + pxi_lane() < end, own(first), entry);
                          });
    }

    __device__ __forceinline__ uint32_t first_unsuppressed() const
    {
        pxi_candidate first = {};
        uint32_t found = 0;
        each_candidate([&](bool stands, uint32_t index, const pxi_confirmed &entry) {
            each_hit(entry.candidate, [&](int, bool suppresses) { stands &= !suppresses; });
            if (stands && (!found || pxi_candidate_precedes(&entry.candidate, &first))) {
                first = entry.candidate;
                found = KINDS * index + OPEN;
            }
        });
        found = __reduce_or_sync(PXI_WHOLE_WARP, pxi_leads_warp(found, first) ? found : 0);
        return found ? found : EMPTY;
    }

    __device__ __forceinline__ uint32_t next_state(uint32_t own_state) const
    {
        const pxi_candidate own = task.binned[own_state / KINDS].candidate,
                            &other = shown.candidate;
        const uint32_t kind = state % KINDS;
        const bool suppresses = kind == HAS_HIT && conflict(own.x - other.x, own.y - other.y);
        if (own_state == UNREAD || __any_sync(PXI_WHOLE_WARP, suppresses))
            return first_unsuppressed();
        const bool may_suppress =
            (kind == UNREAD || (kind == OPEN && pxi_candidate_precedes(&other, &own))) &&
            conflict(own.x - min(max(own.x, place.left), place.right - 1),
                     own.y - min(max(own.y, place.top), place.bottom - 1));
        return __any_sync(PXI_WHOLE_WARP, may_suppress) ? own_state : own_state - OPEN + HAS_HIT;
    }
};

PXI_DEVICE bool is_settled(uint32_t state)
{
    return state % KINDS >= HAS_HIT;
}

/* Returns the bin's new state. */
PXI_DEVICE uint32_t advance(const pxi_selection_arguments &task, pxi_bin &bin, uint32_t state,
                            int sweeps)
{
    neighbourhood around(task, bin);
    for (int sweep = 0; sweep < sweeps && !is_settled(state); sweep++) {
        around.look();
        const uint32_t next = around.next_state(state);
        if (next != state && pxi_lane() == OWN_LANE)
            *(volatile uint32_t *)&bin.state = next;
        state = next;
    }
    return state;
}

/* The last block to end tells the host how far the bins have come. */
PXI_DEVICE void report(const pxi_selection_arguments &task, uint32_t settled,
                       uint32_t deferred_hits)
{
    pxi_selection_counters &counters = *task.counters;
    settled = pxi_block_sum(pxi_lane() == 0 ? settled : 0);
    deferred_hits = pxi_block_sum(pxi_lane() == 0 ? deferred_hits : 0);
    if (threadIdx.x > 0)
        return;
    atomicAdd(&counters.settled, settled);
    atomicAdd(&counters.deferred_hits, deferred_hits);
    __threadfence();
    if (atomicAdd(&counters.blocks_done, 1U) % gridDim.x < gridDim.x - 1)
        return;
    __threadfence();
    *task.round.mailbox =
        (uint64_t)__ldcg(&counters.deferred_hits) << 32 | __ldcg(&counters.settled);
}

/* A warp with several bins comes back to each in turn, since one may await another. */
PXI_KERNEL(sweep_bins, pxi_selection_arguments, task, PXI_SELECTION_THREADS, PXI_SELECTION_BLOCKS)
{
    pxi_await_previous_kernel();
    const int count = (int)task.counters->bins;
    const int visits = count > pxi_grid_warps() ? PXI_SWEEPS : 1;
    uint32_t settled = 0, deferred_hits = 0;
    for (int visit = 0; visit < visits; visit++) {
        for (int first = pxi_grid_warp(); first < count; first += 32 * pxi_grid_warps()) {
            const int own = first + pxi_lane() * pxi_grid_warps();
            const uint32_t slot = own < count ? task.bins[own] : 0;
            const uint32_t before =
                own < count ? *(volatile uint32_t *)&task.slots[slot].state : EMPTY;
            for (uint32_t rest = __ballot_sync(PXI_WHOLE_WARP, !is_settled(before)); rest;
                 rest &= rest - 1) {
                const int lane = __ffs((int)rest) - 1;
                pxi_bin &bin = task.slots[__shfl_sync(PXI_WHOLE_WARP, slot, lane)];
                const uint32_t state = advance(task, bin, __shfl_sync(PXI_WHOLE_WARP, before, lane),
                                               PXI_SWEEPS / visits);
                settled += is_settled(state) ? bin.count : 0;
                deferred_hits += state % KINDS == HAS_HIT && task.binned[state / KINDS].is_deferred;
            }
            __syncwarp();
        }
    }
    report(task, settled, deferred_hits);
}

/* Whether the hit in that lane is sure to precede the candidate, once both have their scores. */
PXI_DEVICE bool surely_precedes(const neighbourhood &around, int lane, const pxi_confirmed &own)
{
    const pxi_confirmed &hit = around.shown;
    const double bound = hit.candidate.similarity;
    const pxh_method method = job_at(around.task, own.job).pattern.scoring.method;
    const double least = hit.is_deferred ? bound - 2 * pxi_estimate_slack(method, bound) : INFINITY;
    return own.candidate.similarity < __shfl_sync(PXI_WHOLE_WARP, least, lane);
}

/* Lists the lanes' candidates that `want` a score, as far as there is room, and says which. */
PXI_DEVICE bool add_to_batch(const pxi_selection_arguments &task, bool wants,
                             const pxi_confirmed &own)
{
    wants &= pxi_take_places(task.counters->batched, wants) < (unsigned long long)task.most_batched;
    const unsigned long long place = pxi_take_places(task.round.counters->candidates, wants);
    if (wants)
        task.round.candidates[place] = {INFINITY, own.candidate.x,   own.candidate.y,
                                        1,        (uint16_t)own.job, own.neighbours};
    return wants;
}

/* Fills the round's lists again. */
PXI_KERNEL(sift_bins, pxi_selection_arguments, task, PXI_SELECTION_THREADS, PXI_SELECTION_BLOCKS)
{
    pxi_await_previous_kernel();
    for (int i = pxi_grid_warp(); i < (int)task.counters->bins; i += pxi_grid_warps()) {
        neighbourhood around(task, task.slots[task.bins[i]]);
        around.look();
        around.each_candidate([&](bool stays, uint32_t, const pxi_confirmed &own) {
            bool is_likely = true;
            around.each_hit(own.candidate, [&](int lane, bool suppresses) {
                stays &= !(suppresses && task.sifting == PXI_SIFT_HITS);
                is_likely &= !(task.sifting == PXI_SIFT_LIKELY &&
                               surely_precedes(around, lane, own) && suppresses);
            });
            stays &= !add_to_batch(task, stays && own.is_deferred && is_likely, own);
            pxi_publish(task.round, stays, own);
        });
    }
}
