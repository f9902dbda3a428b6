/* Handing searches to their matchers. */
#include "match/matcher.h"

pxh_status pxi_run_matchers(pxh_context *context, const pxi_scope *scope, pxi_search *searches,
                            size_t count, pxh_hits *hits)
{
    pxh_status status = PXH_OK;
    for (size_t first = 0, end = 0; first < count && status == PXH_OK; first = end) {
        const pxi_matcher *matcher = searches[first].templ->matcher;
        while (end < count && searches[end].templ->matcher == matcher)
            end++;
        status = matcher->search(context, scope, searches + first, end - first, hits + first);
    }
    for (size_t i = 0; i < count; i++) {
        pxi_free(searches[i].found.items);
        searches[i].found = (pxi_candidates){0};
    }
    return status;
}
