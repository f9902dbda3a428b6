#include "match/select/hits.h"

#include <stdlib.h>

#include "match/select/suppression.h"

void pxh_hits_free(pxh_hits *hits)
{
    if (!hits)
        return;
    pxi_free(hits->items);
    *hits = (pxh_hits){0};
}

pxh_status pxi_reserve_hits(pxh_hits *hits, size_t extra)
{
    if (extra == 0)
        return PXH_OK;
    pxh_hit *items =
        pxi_grow(hits->items, sizeof *items, hits->count, hits->count + extra, &hits->capacity);
    if (!items)
        return PXH_ERROR_MEMORY;
    hits->items = items;
    return PXH_OK;
}

void pxi_place_hit(pxh_hit *hit, const pxh_template *templ, pxh_point center)
{
    const double x = (double)templ->width / 2, y = (double)templ->height / 2;
    hit->center = center;
    hit->corners[0] = (pxh_point){center.x - x, center.y - y};
    hit->corners[1] = (pxh_point){center.x + x, center.y - y};
    hit->corners[2] = (pxh_point){center.x + x, center.y + y};
    hit->corners[3] = (pxh_point){center.x - x, center.y + y};
}

pxh_status pxi_append_hits(pxh_hits *hits, const pxi_search *search)
{
    const pxh_template *templ = search->templ;
    PXI_TRY(pxi_reserve_hits(hits, search->found.count));
    for (size_t i = 0; i < search->found.count; i++) {
        const pxi_candidate *candidate = &search->found.items[i];
        pxh_hit *hit = &hits->items[hits->count++];
        *hit =
            (pxh_hit){.x = candidate->x,
                      .y = candidate->y,
                      .width = templ->width,
                      .height = templ->height,
                      .score = pxi_similarity(templ->pattern.scoring.method, candidate->similarity),
                      .difference = candidate->difference,
                      .scale = 1,
                      .mismatch = NAN,
                      .stretch = 1};
        const pxh_point center = {candidate->x + (double)(templ->width - 1) / 2,
                                  candidate->y + (double)(templ->height - 1) / 2};
        pxi_place_hit(hit, templ, center);
    }
    return PXH_OK;
}

static int compare_hits(const pxh_hit *a, const pxh_hit *b, double sign)
{
    const pxi_candidate first = {sign * a->score, a->difference, (int32_t)a->x, (int32_t)a->y};
    const pxi_candidate second = {sign * b->score, b->difference, (int32_t)b->x, (int32_t)b->y};
    return pxi_candidate_precedes(&second, &first) - pxi_candidate_precedes(&first, &second);
}

static int compare_higher_first(const void *a, const void *b)
{
    return compare_hits(a, b, 1);
}

static int compare_lower_first(const void *a, const void *b)
{
    return compare_hits(a, b, -1);
}

void pxi_sort_hits(pxh_hits *hits, pxh_method method)
{
    int (*const compare)(const void *, const void *) =
        pxi_lower_is_better(method) ? compare_lower_first : compare_higher_first;
    size_t sorted = 1;
    while (sorted < hits->count && compare(&hits->items[sorted - 1], &hits->items[sorted]) <= 0)
        sorted++;
    if (sorted < hits->count)
        qsort(hits->items, hits->count, sizeof *hits->items, compare);
}

pxh_status pxi_suppress_hits(pxh_hits *hits, const pxh_template *templ,
                             const pxh_find_options *options)
{
    pxi_suppression suppression;
    PXI_TRY(pxi_suppression_start(&suppression, templ->width, templ->height, options->overlap,
                                  false, hits->count));
    size_t kept = 0;
    for (size_t i = 0; i < hits->count && (!options->limit || kept < (size_t)options->limit); i++)
        if (pxi_suppression_keep(&suppression, hits->items[i].x, hits->items[i].y))
            hits->items[kept++] = hits->items[i];
    hits->count = kept;
    pxi_suppression_end(&suppression);
    return PXH_OK;
}
