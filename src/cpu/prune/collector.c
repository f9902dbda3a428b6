/* Offering candidates to a search from several threads. */
#include "cpu/prune/collector.h"

#include <stdatomic.h>

/* A climb cannot be interrupted, so it gives up after so many steps or pixels. */
enum { MOST_STEPS = 12, MOST_PIXELS_CLIMBED = 1 << 23 };

void pxi_start_collector(pxi_search *search, pxi_collector *collector)
{
    *collector =
        (pxi_collector){.search = search, .threshold = search->threshold, .early = *search};
    collector->early.found = (pxi_candidates){0};
    collector->early.next_trim = 0;
}

void pxi_end_collector(pxi_collector *collector)
{
    collector->search->threshold = collector->threshold;
    pxi_free(collector->early.found.items);
}

void pxi_raise_threshold(pxi_collector *collector, double threshold)
{
    double current = collector->threshold;
    while (threshold > current &&
           !atomic_compare_exchange_weak(&collector->threshold, &current, threshold))
        ;
}

static pxh_status offer(pxi_collector *collector, pxi_search *search,
                        const pxi_candidate *candidates, size_t count)
{
    pxi_lock_acquire(&collector->mutex);
    const pxh_status status = pxi_search_offer(search, candidates, count);
    pxi_raise_threshold(collector, search->threshold);
    pxi_lock_release(&collector->mutex);
    return status;
}

pxh_status pxi_collect(pxi_collector *collector, pxi_candidates *list)
{
    const size_t count = list->count;
    list->count = 0;
    return count > 0 ? offer(collector, collector->search, list->items, count) : PXH_OK;
}

pxh_status pxi_offer_early(pxi_collector *collector, const pxi_candidate *peaks, size_t count)
{
    return offer(collector, &collector->early, peaks, count);
}

pxh_status pxi_defer(pxi_collector *collector, const pxi_provisional *items, int64_t count)
{
    pxi_lock_acquire(&collector->mutex);
    const pxh_status status = pxi_search_defer(collector->search, items, (size_t)count);
    pxi_lock_release(&collector->mutex);
    return status;
}

static bool is_beaten(pxi_scorer *scorer, int64_t x, int64_t y, double similarity, unsigned rivals)
{
    const pxh_rect positions = pxi_positions(&scorer->exact->image, scorer->exact->templ);
    for (; rivals; rivals &= rivals - 1) {
        const int near = __builtin_ctz(rivals);
        const int64_t near_x = x + near % 3 - 1, near_y = y + near / 3 - 1;
        if (pxi_rect_contains(positions, near_x, near_y) &&
            pxi_similarity_at(scorer, near_x, near_y) > similarity)
            return true;
    }
    return false;
}

pxh_status pxi_consider(pxi_collector *collector, pxi_scorer *scorer, int64_t x, int64_t y,
                        unsigned rivals, pxi_candidates *list)
{
    const double similarity = pxi_similarity_at(scorer, x, y);
    if (!(similarity >= collector->threshold))
        return PXH_OK;
    if (pxi_wants_only_best(collector->search))
        pxi_raise_threshold(collector, similarity);
    else if (is_beaten(scorer, x, y, similarity, rivals))
        return PXH_OK;
    return pxi_append_candidate(list, pxi_candidate_at(scorer, x, y));
}

/* Moves to the best neighbour, and says whether that is better. */
static bool step_uphill(pxi_scorer *scorer, int64_t *x, int64_t *y)
{
    const pxh_rect positions = pxi_positions(&scorer->exact->image, scorer->exact->templ);
    const int64_t from_x = *x, from_y = *y;
    double best = pxi_similarity_at(scorer, from_x, from_y);
    for (int near = 0; near < 9; near++) {
        const int64_t to_x = from_x + near % 3 - 1, to_y = from_y + near / 3 - 1;
        if (pxi_rect_contains(positions, to_x, to_y) &&
            pxi_similarity_at(scorer, to_x, to_y) > best) {
            best = pxi_similarity_at(scorer, to_x, to_y);
            *x = to_x;
            *y = to_y;
        }
    }
    return *x != from_x || *y != from_y;
}

pxh_status pxi_try_position(pxi_collector *collector, pxi_scorer *scorer, int64_t x, int64_t y)
{
    const double similarity = pxi_similarity_at(scorer, x, y);
    if (pxi_wants_only_best(collector->search))
        pxi_raise_threshold(collector, similarity);
    if (!(similarity > collector->threshold))
        return PXH_OK;
    const int64_t pixels = scorer->exact->templ->pattern.scoring.pixels;
    for (int64_t step = 0; step < pxi_min(MOST_STEPS, MOST_PIXELS_CLIMBED / pixels); step++) {
        if (!step_uphill(scorer, &x, &y)) {
            const pxi_candidate peak = pxi_candidate_at(scorer, x, y);
            return pxi_offer_early(collector, &peak, 1);
        }
    }
    return PXH_OK;
}
