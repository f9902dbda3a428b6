/* From a volume's peaks to its hits: the limit, and greedy suppression among boxes of one size. */
#include <stdlib.h>

#include "core/explain.h"
#include "match/select/order.h"
#include "volume/search.h"

typedef struct kept_box {
    int32_t place[PXI_AXES];
    int32_t next; /* in its bucket, counted from 1 */
} kept_box;

/* Kept boxes are hashed by their cell in a grid, whose sides are twice the reach. */
typedef struct suppression {
    const pxi_volume_search *search;
    bool shares_no_suppressor; /* boxes conflict if any one box might suppress both */
    int64_t reach[PXI_AXES];   /* boxes this far apart on some axis never conflict */
    kept_box *kept;
    int32_t kept_count, *buckets;
    size_t most_kept, bucket_mask;
} suppression;

static void place_candidate(const pxi_volume_job *job, const pxi_candidate *candidate,
                            int32_t place[PXI_AXES])
{
    place[PXI_X] = candidate->x;
    place[PXI_Y] = candidate->y % (int32_t)job->positions.size[PXI_Y];
    place[PXI_Z] = candidate->y / (int32_t)job->positions.size[PXI_Y];
}

static pxh_status sort_and_start(pxi_volume_search *search, bool shares_no_suppressor,
                                 suppression *made)
{
    pxh_context *context = search->job->context;
    const int64_t count = (int64_t)search->found.count, limit = search->options->limit;
    const double overlap = search->options->overlap;
    PXI_TRY(pxi_sort_candidates(context, search->found.items, search->found.count));
    *made = (suppression){.search = search,
                          .shares_no_suppressor = shares_no_suppressor,
                          .most_kept = (size_t)(limit ? pxi_min(limit, count) : count),
                          .bucket_mask = 15};
    /* Overlapping boxes share more than 2 * overlap / (1 + overlap) of each side. */
    for (int axis = 0; axis < PXI_AXES; axis++)
        made->reach[axis] = (1 + shares_no_suppressor) * llround((double)search->job->size[axis] *
                                                                 (1 - overlap) / (1 + overlap)) +
                            1;
    while (made->bucket_mask < made->most_kept)
        made->bucket_mask = 2 * made->bucket_mask + 1;
    PXI_TAKE(made->kept, &context->scratch, made->most_kept);
    PXI_TAKE(made->buckets, &context->scratch, made->bucket_mask + 1);
    memset(made->buckets, 0, sizeof *made->buckets * (made->bucket_mask + 1));
    return PXH_OK;
}

static bool conflict(const suppression *state, const kept_box *a, const kept_box *b)
{
    const int64_t *size = state->search->job->size;
    int64_t shared = 1;
    for (int axis = 0; axis < PXI_AXES; axis++) {
        const int64_t distance = abs(a->place[axis] - b->place[axis]);
        if (distance >= state->reach[axis])
            return false;
        shared *= pxi_max(0, size[axis] - distance);
    }
    return state->shares_no_suppressor ||
           (double)shared / (double)(2 * pxi_volume_of(size) - shared) >
               state->search->options->overlap;
}

/* Keeps the box unless it conflicts with one that was kept. Those within reach lie in its own cell,
 * or in the seven beside its nearest corner. */
static bool keep(suppression *state, const pxi_candidate *candidate)
{
    kept_box box;
    place_candidate(state->search->job, candidate, box.place);
    uint32_t halves[PXI_AXES];
    for (int axis = 0; axis < PXI_AXES; axis++)
        halves[axis] = (uint32_t)box.place[axis] / (uint32_t)state->reach[axis];
    int32_t *own = NULL;
    for (int near = 0; near < 8; near++) {
        uint64_t hash = 0;
        for (int axis = 0; axis < PXI_AXES; axis++) {
            const uint32_t step = near >> axis & 1 ? 2 * (halves[axis] % 2) - 1 : 0;
            hash = (hash + (halves[axis] / 2 + step)) * UINT64_C(0x9E3779B97F4A7C15);
        }
        int32_t *bucket = &state->buckets[hash >> 32 & state->bucket_mask];
        own = near == 0 ? bucket : own;
        for (int32_t link = *bucket; link; link = state->kept[link - 1].next)
            if (conflict(state, &box, &state->kept[link - 1]))
                return false;
    }
    box.next = *own;
    state->kept[state->kept_count] = box;
    *own = ++state->kept_count;
    return true;
}

/* Sets `used` to how many candidates it took to reach the limit, or to all. If `moves_kept`, the
 * kept ones move to the front. */
static pxh_status suppress(suppression *state, bool moves_kept, size_t *used)
{
    enum { CANDIDATES_PER_POLL = 1 << 16 };
    const pxi_candidates *found = &state->search->found;
    for (*used = 0; *used < found->count && (size_t)state->kept_count < state->most_kept;) {
        const pxi_candidate candidate = found->items[(*used)++];
        if (keep(state, &candidate) && moves_kept)
            found->items[state->kept_count - 1] = candidate;
        if (*used % CANDIDATES_PER_POLL == 0)
            PXI_TRY(pxi_poll_interrupt(state->search->job->context));
    }
    return PXH_OK;
}

static void need_nothing_after(pxi_volume_search *search, pxi_candidate last)
{
    search->last_needed = last;
    search->threshold = last.similarity;
}

pxh_status pxi_keep_volume_peak(pxi_volume_search *search, pxi_candidate peak)
{
    if (search->options->limit == 1) {
        search->found.count = 0;
        need_nothing_after(search, peak);
    }
    return pxi_append_candidate(&search->found, peak);
}

/* A candidate is a hit or is suppressed by a better one. So once `limit` of them share no possible
 * suppressor, the hits are settled ahead of the last, whatever is found later. */
pxh_status pxi_trim_volume_peaks(pxi_volume_search *search)
{
    pxi_candidates *found = &search->found;
    const int64_t limit = search->options->limit;
    if (limit < 2 || found->count < (size_t)limit || found->count < search->next_trim)
        return PXH_OK;
    const pxi_mark mark = pxi_arena_mark(&search->job->context->scratch);
    suppression state;
    size_t used = 0;
    PXI_TRY(sort_and_start(search, true, &state));
    PXI_TRY(suppress(&state, false, &used));
    found->count = used;
    if (state.kept_count == limit)
        need_nothing_after(search, found->items[found->count - 1]);
    search->next_trim = found->count + found->count / 2 + 1;
    pxi_arena_release(mark);
    return PXH_OK;
}

static pxh_volume_hit make_hit(const pxi_volume_search *search, const pxi_candidate *candidate)
{
    const int64_t *size = search->job->size;
    int32_t place[PXI_AXES];
    place_candidate(search->job, candidate, place);
    pxh_volume_hit hit = {.x = place[PXI_X],
                          .y = place[PXI_Y],
                          .z = place[PXI_Z],
                          .width = size[PXI_X],
                          .height = size[PXI_Y],
                          .depth = size[PXI_Z],
                          .score = pxi_similarity(search->options->method, candidate->similarity),
                          .difference = candidate->difference};
    for (int axis = 0; axis < PXI_AXES; axis++)
        hit.center[axis] = place[axis] + (double)(size[axis] - 1) / 2;
    return hit;
}

pxh_status pxi_select_volume_hits(pxi_volume_search *search, pxh_volume_hits *hits)
{
    pxh_context *context = search->job->context;
    const int64_t start = pxi_stage_clock(context);
    suppression state;
    size_t used = 0;
    PXI_TRY(sort_and_start(search, false, &state));
    PXI_TRY(suppress(&state, true, &used));
    const size_t count = (size_t)state.kept_count;
    pxh_volume_hit *items = pxi_grow(hits->items, sizeof *items, 0, count, &hits->capacity);
    if (!items)
        return PXH_ERROR_MEMORY;
    hits->items = items;
    for (hits->count = 0; hits->count < count; hits->count++)
        items[hits->count] = make_hit(search, &search->found.items[hits->count]);
    pxi_record_stage(context, PXI_STAGE_SUPPRESS, (int64_t)search->found.count, state.kept_count,
                     NAN, pxi_stage_clock(context) - start);
    return PXH_OK;
}
