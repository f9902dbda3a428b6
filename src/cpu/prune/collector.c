#include "cpu/prune/collector.h"

#include <stdatomic.h>

void pxi_raise_threshold(pxi_collector *collector, double threshold)
{
    double current = collector->threshold;
    while (threshold > current &&
           !atomic_compare_exchange_weak(&collector->threshold, &current, threshold))
        ;
}

/* Once a search with a limit of 1 holds a perfect copy, only an earlier position can replace it. */
static void stop_at_perfect_copy(pxi_collector *collector)
{
    const pxi_search *search = collector->search;
    const pxh_method method = search->templ->pattern.scoring.method;
    const pxi_candidate *best = &search->last_needed;
    const bool has_ceiling = pxi_is_normalised(method) || pxi_lower_is_better(method);
    const double perfect_similarity = pxi_lower_is_better(method) ? 0 : 1;
    const int64_t x = best->x - search->origin_x, y = best->y - search->origin_y;
    if (search->limit == 1 && has_ceiling && best->difference == 0 &&
        best->similarity == perfect_similarity && x >= 0 && y >= 0)
        collector->last_place = pxi_place_number(x, y);
}

pxh_status pxi_collect(pxi_collector *collector, pxi_candidates *list)
{
    if (list->count == 0)
        return PXH_OK;
    pxi_lock_acquire(&collector->mutex);
    const pxh_status status = pxi_search_offer(collector->search, list->items, list->count);
    pxi_raise_threshold(collector, collector->search->threshold);
    stop_at_perfect_copy(collector);
    pxi_lock_release(&collector->mutex);
    list->count = 0;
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
