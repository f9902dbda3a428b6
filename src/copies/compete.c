/* Hits are ranked across all templates, and suppressed as those of one template are. */
#include "copies/compete.h"

#include <stdlib.h>

#include "core/error.h"
#include "core/memory.h"
#include "match/method.h"
#include "match/select/suppression.h"
#include "pose/boxes.h"

typedef struct entry {
    const pxh_hit *hit;
    size_t list;
    double similarity, area;
} entry;

/* Copies come first, and the one that agrees best leads, since a score also depends on how a copy
 * falls between pixels. Of two that are alike, the larger explains more of the image. */
static int compare_entries(const void *a, const void *b)
{
    const entry *first = a, *second = b;
    const bool are_copies = !first->hit->flaw && !second->hit->flaw;
    const double keys[][2] = {
        {first->hit->flaw != PXH_FLAW_NONE, second->hit->flaw != PXH_FLAW_NONE},
        {are_copies ? fmax(first->hit->mismatch, 0) : 0,
         are_copies ? fmax(second->hit->mismatch, 0) : 0},
        {second->similarity, first->similarity},
        {second->area, first->area},
        {first->hit->difference, second->hit->difference},
        {(double)first->list, (double)second->list}};
    for (size_t i = 0; i < PXI_LENGTH(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return (first->hit > second->hit) - (first->hit < second->hit);
}

typedef struct contest {
    const entry *kept, *tried;
    double overlap;
} contest;

/* A copy within a larger one, such as an icon in a dialog, is another place. A look-alike is not.
 */
static bool is_same_place(const void *argument, size_t index)
{
    const contest *state = argument;
    const entry *winner = &state->kept[index], *tried = state->tried;
    if (winner->list == tried->list)
        return false;
    const double shared = pxi_shared_area(winner->hit->corners, tried->hit->corners);
    return shared > state->overlap * (winner->area + tried->area - shared) ||
           (tried->hit->flaw && !winner->hit->flaw && 2 * shared > tried->area);
}

/* Sets the width of each loser to 0. */
static pxh_status mark_losers(entry *entries, size_t count, double overlap)
{
    int64_t width = 1, height = 1;
    for (size_t i = 0; i < count; i++) {
        width = pxi_max(width, entries[i].hit->width);
        height = pxi_max(height, entries[i].hit->height);
    }
    pxi_suppression suppression;
    contest state = {entries, NULL, overlap};
    PXI_TRY(pxi_suppression_start(&suppression, width, height, 0, false, count));
    suppression.confirm = is_same_place;
    suppression.argument = &state;
    for (size_t i = 0, kept = 0; i < count; i++) {
        state.tried = &entries[i];
        if (pxi_suppression_keep(&suppression, entries[i].hit->x, entries[i].hit->y))
            entries[kept++] = entries[i];
        else
            ((pxh_hit *)entries[i].hit)->width = 0;
    }
    pxi_suppression_end(&suppression);
    return PXH_OK;
}

pxh_status pxi_compete(pxh_method method, double overlap, pxh_hits *hits, size_t count)
{
    size_t total = 0;
    for (size_t list = 0; list < count; list++)
        total += hits[list].count;
    if (count < 2 || total < 2)
        return PXH_OK;
    entry *entries = pxi_allocate(total * sizeof *entries), *next = entries;
    if (!entries)
        return PXH_ERROR_MEMORY;
    for (size_t list = 0; list < count; list++) {
        for (size_t i = 0; i < hits[list].count; i++) {
            const pxh_hit *hit = &hits[list].items[i];
            *next++ =
                (entry){hit, list, pxi_similarity(method, hit->score), pxi_box_area(hit->corners)};
        }
    }
    qsort(entries, total, sizeof *entries, compare_entries);
    const pxh_status status = mark_losers(entries, total, overlap);
    pxi_free(entries);
    for (pxh_hits *list = hits; list < hits + count; list++) {
        const size_t before = list->count;
        list->count = 0;
        for (size_t i = 0; i < before; i++)
            if (list->items[i].width > 0)
                list->items[list->count++] = list->items[i];
    }
    return status;
}
