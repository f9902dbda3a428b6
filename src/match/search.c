/* Collecting a search's candidates, and choosing the hits among them. */
#include "match/search.h"

#include <inttypes.h>

#include "core/explain.h"
#include "match/select/order.h"
#include "match/select/suppression.h"

static pxh_status check_count(size_t count)
{
    if (count <= (size_t)PXH_MAX_CANDIDATES)
        return PXH_OK;
    return PXI_FAIL(PXH_ERROR_LIMIT,
                    "more than %" PRId64 " places meet the threshold: tighten it, or set a limit",
                    PXH_MAX_CANDIDATES);
}

pxh_status pxi_append_candidate(pxi_candidates *list, pxi_candidate candidate)
{
    if (list->count == list->capacity) {
        PXI_TRY(check_count(list->count + 1));
        pxi_candidate *items =
            pxi_grow(list->items, sizeof *items, list->count, list->count + 1, &list->capacity);
        if (!items)
            return PXH_ERROR_MEMORY;
        list->items = items;
    }
    list->items[list->count++] = candidate;
    return PXH_OK;
}

enum { CANDIDATES_PER_POLL = 1 << 16 };

static pxh_status sort_and_start_suppression(pxh_context *context, pxi_search *search,
                                             bool shares_no_suppressor,
                                             pxi_suppression *suppression)
{
    const size_t count = search->found.count;
    PXI_TRY(pxi_sort_candidates(context, search->found.items, count));
    return pxi_suppression_start(suppression, search->templ->width, search->templ->height,
                                 search->overlap, shares_no_suppressor,
                                 search->limit ? (size_t)pxi_min(search->limit, (int64_t)count)
                                               : count);
}

/* A candidate is a hit or is suppressed by a better one. So once `limit` of them share no possible
 * suppressor, the hits are settled ahead of the last, whatever is found later. */
static pxh_status trim(pxi_search *search)
{
    pxi_candidates *found = &search->found;
    pxi_suppression suppression;
    PXI_TRY(sort_and_start_suppression(NULL, search, true, &suppression));
    for (size_t i = 0; i < found->count; i++) {
        if (pxi_suppression_keep(&suppression, found->items[i].x, found->items[i].y) &&
            suppression.kept_count == search->limit) {
            search->last_needed = found->items[i];
            search->threshold = found->items[i].similarity;
            found->count = i + 1;
        }
    }
    pxi_suppression_end(&suppression);
    search->next_trim = found->count + found->count / 2 + 1;
    return PXH_OK;
}

pxh_status pxi_search_offer(pxi_search *search, const pxi_candidate *candidates, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        pxi_candidate candidate = candidates[i];
        if (!pxi_rect_contains(search->wanted, candidate.x, candidate.y) ||
            !(candidate.similarity >= search->threshold &&
              candidate.difference <= search->tolerance))
            continue;
        candidate.x += search->origin_x;
        candidate.y += search->origin_y;
        if (!pxi_candidate_precedes(&candidate, &search->last_needed))
            continue;
        if (search->limit == 1) {
            search->found.count = 0;
            search->last_needed = candidate;
            search->threshold = candidate.similarity;
        }
        PXI_TRY(pxi_append_candidate(&search->found, candidate));
    }
    const bool may_trim = search->limit > 1 && search->found.count >= (size_t)search->limit &&
                          search->found.count >= search->next_trim;
    return may_trim ? trim(search) : PXH_OK;
}

pxh_status pxi_search_defer(pxi_search *search, const pxi_provisional *items, size_t count)
{
    pxi_provisionals *list = &search->deferred;
    if (count == 0)
        return PXH_OK;
    PXI_TRY(check_count(list->count + count));
    pxi_provisional *grown =
        pxi_grow(list->items, sizeof *grown, list->count, list->count + count, &list->capacity);
    if (!grown)
        return PXH_ERROR_MEMORY;
    list->items = grown;
    for (const pxi_provisional *next = items; next < items + count; next++) {
        if (!pxi_rect_contains(search->wanted, next->candidate.x, next->candidate.y))
            continue;
        grown[list->count] = *next;
        grown[list->count].candidate.x += search->origin_x;
        grown[list->count++].candidate.y += search->origin_y;
    }
    return PXH_OK;
}

pxh_status pxi_search_select(pxh_context *context, pxi_search *search)
{
    pxi_candidates *found = &search->found;
    if (found->count < 2)
        return PXH_OK;
    const int64_t start = pxi_stage_clock(context);
    pxi_suppression suppression;
    PXI_TRY(sort_and_start_suppression(context, search, false, &suppression));
    const size_t limit = search->limit ? (size_t)search->limit : found->count;
    size_t kept = 0;
    pxh_status status = PXH_OK;
    for (size_t i = 0; i < found->count && kept < limit && status == PXH_OK; i++) {
        if (pxi_suppression_keep(&suppression, found->items[i].x, found->items[i].y))
            found->items[kept++] = found->items[i];
        if ((i + 1) % CANDIDATES_PER_POLL == 0)
            status = pxi_poll_interrupt(context);
    }
    pxi_record_stage(context, PXI_STAGE_SUPPRESS, (int64_t)found->count, (int64_t)kept, NAN,
                     pxi_stage_clock(context) - start);
    found->count = kept;
    pxi_suppression_end(&suppression);
    return status;
}
