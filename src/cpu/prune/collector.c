#include "cpu/prune/collector.h"

#include <stdatomic.h>

void pxi_raise_bar(pxi_collector *collector, double bar)
{
    double current = collector->bar;
    while (bar > current && !atomic_compare_exchange_weak(&collector->bar, &current, bar))
        ;
}

/* Once a search with a limit of 1 holds a perfect copy, only an earlier position can replace it. */
static void stop_at_perfect_copy(pxi_collector *collector)
{
    const pxi_search *search = collector->search;
    const pxh_method method = search->templ->pattern.scoring.method;
    const pxi_candidate *best = &search->last_needed;
    const bool has_ceiling = pxi_is_normalised(method) || pxi_lower_is_better(method);
    const double perfect_merit = pxi_lower_is_better(method) ? 0 : 1;
    const int64_t x = best->x - search->origin_x, y = best->y - search->origin_y;
    if (search->limit == 1 && has_ceiling && best->difference == 0 &&
        best->merit == perfect_merit && x >= 0 && y >= 0)
        collector->last_place = pxi_place_number(x, y);
}

pxh_status pxi_collect(pxi_collector *collector, pxi_candidates *list)
{
    if (list->count == 0)
        return PXH_OK;
    pthread_mutex_lock(&collector->mutex);
    const pxh_status status = pxi_search_offer(collector->search, list->items, list->count);
    pxi_raise_bar(collector, collector->search->bar);
    stop_at_perfect_copy(collector);
    pthread_mutex_unlock(&collector->mutex);
    list->count = 0;
    return status;
}

static bool is_beaten(pxi_scorer *scorer, int64_t x, int64_t y, double merit, unsigned rivals)
{
    const pxh_rect positions = pxi_positions(&scorer->exact->image, scorer->exact->templ);
    for (; rivals; rivals &= rivals - 1) {
        const int near = __builtin_ctz(rivals);
        const int64_t near_x = x + near % 3 - 1, near_y = y + near / 3 - 1;
        if (pxi_rect_contains(positions, near_x, near_y) &&
            pxi_merit_at(scorer, near_x, near_y) > merit)
            return true;
    }
    return false;
}

pxh_status pxi_consider(pxi_collector *collector, pxi_scorer *scorer, int64_t x, int64_t y,
                        unsigned rivals, pxi_candidates *list)
{
    const double merit = pxi_merit_at(scorer, x, y);
    if (!(merit >= collector->bar))
        return PXH_OK;
    if (pxi_wants_only_best(collector->search))
        pxi_raise_bar(collector, merit);
    else if (is_beaten(scorer, x, y, merit, rivals))
        return PXH_OK;
    return pxi_append_candidate(list, pxi_candidate_at(scorer, x, y));
}
