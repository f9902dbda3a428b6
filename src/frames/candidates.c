/* What watchers and stacks need to know of the matchers. */
#include "frames/candidates.h"

#include "match/moments.h"
#include "match/select/hits.h"
#include "match/upright.h"
#include "pose/quarter_turns.h"

/* Under this cosine, a good share of the peaks in any picture are candidates. */
#define LOOSE_THRESHOLD 0.5

bool pxi_is_owned_by_corner(const pxh_template *templ)
{
    return templ->matcher == &pxi_upright_matcher || templ->matcher == &pxi_moments_matcher ||
           templ->matcher == &pxi_quarter_turn_matcher;
}

bool pxi_may_select_later(pxh_context *context, const pxh_template *templ,
                          const pxh_find_options *options)
{
    /* Every position of a flat area is a candidate for a flat template. */
    const pxi_scoring *scoring = &templ->pattern.scoring;
    if (pxi_is_owned_by_corner(templ) && !(scoring->variance > 0))
        return false;
    pxh_kind kind = PXH_KIND_SWATCH;
    if (pxi_keeps_only_copies(templ, options) &&
        (pxh_template_kind(context, templ, &kind) != PXH_OK || kind == PXH_KIND_SWATCH))
        return false;
    if (!options->limit)
        return true;
    /* With poses, the limit also decides which of them are tried. */
    const double least = pxi_least_similarity(templ, options);
    return pxi_is_owned_by_corner(templ) && least > -INFINITY &&
           !(pxi_is_cosine(scoring->method) && least < LOOSE_THRESHOLD);
}

pxh_status pxi_extend_hits(pxh_hits *hits, const pxh_hit *items, size_t count)
{
    PXI_TRY(pxi_reserve_hits(hits, count));
    for (size_t i = 0; i < count; i++)
        hits->items[hits->count++] = items[i];
    return PXH_OK;
}
