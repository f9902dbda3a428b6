/* A watcher keeps each template's candidates from frame to frame.
 *
 * A candidate depends only on the pixels near it. So a change makes stale just the candidates
 * within a template's reach of it, and those are found again as one part of the frame. The hits are
 * then selected from all of the candidates, as they are for any image that is searched in parts. */
#include <stdlib.h>

#include "core/image.h"
#include "frames/backend.h"
#include "frames/candidates.h"
#include "frames/changes.h"
#include "pose/quarter_turns.h"

/* A template keeps at most this many candidates, or one for so many pixels, at which they take
 * about as much memory as a grey frame. */
enum { FEW_CANDIDATES = 4096, PIXELS_A_CANDIDATE = 256 };

/* Scoring this many candidates that will be suppressed adds little to a search. */
enum { CHEAP_CANDIDATES = 256 };

/* How a template's list is brought up to date. */
typedef enum renewal {
    RENEW_STALE,      /* the candidates near the changes */
    RENEW_CANDIDATES, /* all of them */
    RENEW_HITS,       /* a fresh search, which leaves only what may become hits */
} renewal;

typedef struct watched {
    const pxh_template *templ;
    size_t index;      /* in the caller's list */
    pxh_rect reach;    /* the pixels that a candidate depends on, from the one that owns it */
    bool is_crowded;   /* it had too many candidates to keep, in a frame of this size */
    renewal renewal;   /* the latest */
    size_t last_count; /* of candidates, when they were last kept */
} watched;

struct pxh_watcher {
    size_t count;
    const pxh_template **templates;
    pxh_hits *candidates; /* in the same order */
    pxh_hits *hits;       /* selected from those */
    bool *has_hits;       /* false once a template's candidates have changed */
    watched *members;     /* the shortest reach first */
    int64_t usual_reach;

    pxh_find_options options;
    double threshold, tolerance, overhang; /* what the options point to */
    pxh_rect region;

    pxi_kept_frame frame; /* its pixels within `area` */
    pxh_rect area;
    int64_t width, height;
};

static int64_t area_of(pxh_rect rect)
{
    return rect.width * rect.height;
}

/* ---- Making one ---- */

static pxh_rect reach_of(const pxh_template *templ)
{
    const int64_t margin = templ->matcher->margin(templ);
    if (!pxi_is_owned_by_corner(templ))
        return pxi_rect_grow(pxi_rect(0, 0, 1, 1), margin);
    /* A quarter turn swaps the sides. */
    const int64_t side = pxi_max(templ->width, templ->height);
    const bool may_turn = templ->matcher == &pxi_quarter_turn_matcher;
    return pxi_rect_grow(
        pxi_rect(0, 0, may_turn ? side : templ->width, may_turn ? side : templ->height),
        margin - side);
}

static int compare_reaches(const void *a, const void *b)
{
    const watched *first = a, *second = b;
    const int64_t difference = area_of(first->reach) - area_of(second->reach);
    if (difference != 0)
        return difference < 0 ? -1 : 1;
    return first->index < second->index ? -1 : 1;
}

static const double *hold(const double *given, double *held)
{
    *held = given ? *given : 0;
    return given ? held : NULL;
}

static void hold_options(pxh_watcher *watcher, const pxh_find_options *options)
{
    watcher->options = *options;
    watcher->options.threshold = hold(options->threshold, &watcher->threshold);
    watcher->options.tolerance = hold(options->tolerance, &watcher->tolerance);
    watcher->options.overhang = hold(options->overhang, &watcher->overhang);
    if (options->region) {
        watcher->region = *options->region;
        watcher->options.region = &watcher->region;
    }
}

pxh_status pxh_watcher_create(const pxh_template *const *templates, size_t count,
                              const pxh_find_options *options, pxh_watcher **watcher)
{
    PXI_REQUIRE(watcher);
    *watcher = NULL;
    if (count > 0)
        PXI_REQUIRE(templates);
    pxh_find_options chosen;
    PXI_TRY(pxi_read_find_options(options, &chosen));
    PXI_TRY(pxi_check_templates(templates, count, &chosen));
    pxh_watcher *made =
        pxi_allocate_zeroed(sizeof *made + count * (sizeof(watched) + 2 * sizeof(pxh_hits) +
                                                    sizeof(pxh_template *) + sizeof(bool)));
    if (!made)
        return PXH_ERROR_MEMORY;
    made->count = count;
    made->members = (watched *)(made + 1);
    made->candidates = (pxh_hits *)(made->members + count);
    made->hits = made->candidates + count;
    made->templates = (const pxh_template **)(made->hits + count);
    made->has_hits = (bool *)(made->templates + count);
    hold_options(made, &chosen);
    for (size_t i = 0; i < count; i++) {
        made->templates[i] = templates[i];
        made->members[i] = (watched){templates[i], i, .reach = reach_of(templates[i])};
    }
    qsort(made->members, count, sizeof *made->members, compare_reaches);
    if (count > 0)
        made->usual_reach = (int64_t)sqrt((double)area_of(made->members[count / 2].reach));
    *watcher = made;
    return PXH_OK;
}

void pxh_watcher_destroy(pxh_watcher *watcher)
{
    if (!watcher)
        return;
    for (size_t i = 0; i < watcher->count; i++) {
        pxh_hits_free(&watcher->candidates[i]);
        pxh_hits_free(&watcher->hits[i]);
    }
    pxi_free_kept_frame(&watcher->frame);
    pxi_free(watcher);
}

const pxh_hits *pxh_watcher_candidates(const pxh_watcher *watcher, size_t index)
{
    return watcher && index < watcher->count ? &watcher->candidates[index] : NULL;
}

/* ---- Searching a part again ---- */

/* Templates that search one part together. */
typedef struct batch {
    size_t count;
    size_t *indices;
    const pxh_template **templates;
    pxh_hits *found; /* empty between searches */
    pxh_rect owned, reach;
} batch;

/* The pixels that own the candidates which depend on `change`, a rectangle of the kept frame. */
static pxh_rect stale_owners(const pxh_watcher *watcher, pxh_rect reach, pxh_rect change)
{
    const pxh_rect area = watcher->area;
    return pxi_rect_intersect(area, pxi_rect(area.x + change.x - (reach.x + reach.width - 1),
                                             area.y + change.y - (reach.y + reach.height - 1),
                                             change.width + reach.width - 1,
                                             change.height + reach.height - 1));
}

static void drop_owned(const pxh_template *templ, pxh_rect area, pxh_rect owned, pxh_hits *hits)
{
    const bool by_corner = pxi_is_owned_by_corner(templ);
    const size_t count = hits->count;
    hits->count = 0;
    for (size_t i = 0; i < count; i++) {
        const pxh_hit *hit = &hits->items[i];
        const int64_t x = by_corner ? hit->x : llround(hit->center.x);
        const int64_t y = by_corner ? hit->y : llround(hit->center.y);
        if (!pxi_rect_contains(owned, pxi_min(pxi_max(x, area.x), area.x + area.width - 1),
                               pxi_min(pxi_max(y, area.y), area.y + area.height - 1)))
            hits->items[hits->count++] = *hit;
    }
}

static void add_to_batch(batch *work, const watched *member, pxh_rect owned)
{
    work->owned = work->count ? pxi_rect_unite(work->owned, owned) : owned;
    work->reach = work->count ? pxi_rect_unite(work->reach, member->reach) : member->reach;
    work->indices[work->count] = member->index;
    work->templates[work->count++] = member->templ;
}

/* Competing comes later, and so does the limit unless nothing else bounds the search. A search that
 * selects keeps no measure of the hits for that, except where it verifies them. */
static pxh_find_options choose_options(const pxh_watcher *watcher, renewal way, bool *selects)
{
    pxh_find_options options = watcher->options;
    *selects = way == RENEW_HITS &&
               (!options.compete || pxi_keeps_only_copies(*watcher->templates, &options));
    if (way != RENEW_HITS || (*selects && options.compete))
        options.limit = 0;
    options.compete &= !*selects;
    return options;
}

/* Replaces the candidates that the batch owns, and empties it. */
static pxh_status search_batch(pxh_context *context, pxh_watcher *watcher, batch *work, renewal way)
{
    if (work->count == 0)
        return PXH_OK;
    const pxh_rect area = watcher->area, owned = work->owned, reach = work->reach;
    const pxh_rect held = pxi_rect_intersect(area, pxi_rect(owned.x + reach.x, owned.y + reach.y,
                                                            owned.width + reach.width - 1,
                                                            owned.height + reach.height - 1));
    const pxh_rect kept = {held.x - area.x, held.y - area.y, held.width, held.height};
    const pxh_part part = {pxi_crop(&watcher->frame.pixels, kept),
                           held.x,
                           held.y,
                           watcher->width,
                           watcher->height,
                           owned};
    bool selects = false;
    const pxh_find_options options = choose_options(watcher, way, &selects);
    const pxi_mark mark = pxi_arena_mark(PXI_BACKEND(context, device)->scratch(context));
    pxh_status status = pxi_find_in_part(context, &part, work->templates, work->count, &options,
                                         selects, work->found);
    pxi_arena_release(mark);
    for (size_t i = 0; i < work->count; i++) {
        pxh_hits *candidates = &watcher->candidates[work->indices[i]];
        const size_t count = candidates->count;
        drop_owned(work->templates[i], area, owned, candidates);
        watcher->has_hits[work->indices[i]] &=
            candidates->count == count && work->found[i].count == 0;
        if (status == PXH_OK)
            status = pxi_extend_hits(candidates, work->found[i].items, work->found[i].count);
        pxh_hits_free(&work->found[i]);
    }
    work->count = 0;
    return status;
}

/* Templates share a part for as long as it is at most twice what the first of them needs. */
static pxh_status renew_near(pxh_context *context, pxh_watcher *watcher, batch *work,
                             pxh_rect change)
{
    int64_t most = 0;
    for (const watched *each = watcher->members; each < watcher->members + watcher->count; each++) {
        if (each->renewal != RENEW_STALE)
            continue;
        const pxh_rect stale = stale_owners(watcher, each->reach, change);
        if (area_of(pxi_rect_unite(work->owned, stale)) > most)
            PXI_TRY(search_batch(context, watcher, work, RENEW_STALE));
        most = work->count ? most : 2 * area_of(stale);
        add_to_batch(work, each, stale);
    }
    return search_batch(context, watcher, work, RENEW_STALE);
}

static pxh_status renew_everywhere(pxh_context *context, pxh_watcher *watcher, batch *work,
                                   renewal way)
{
    for (const watched *each = watcher->members; each < watcher->members + watcher->count; each++)
        if (each->renewal == way)
            add_to_batch(work, each, watcher->area);
    return search_batch(context, watcher, work, way);
}

/* ---- An update ---- */

static renewal choose_renewal(pxh_context *context, const pxh_watcher *watcher,
                              const watched *member, const pxi_changes *changes)
{
    const pxh_find_options *options = &watcher->options;
    /* A fit reads floats on a scale that it takes from the whole frame. */
    const bool fits_floats = pxi_type_is_float(watcher->frame.pixels.type) &&
                             (options->subpixel || !pxi_is_owned_by_corner(member->templ));
    if (member->is_crowded || fits_floats || !pxi_may_select_later(context, member->templ, options))
        return RENEW_HITS;
    int64_t stale = 0;
    for (int i = 0; i < changes->count; i++)
        stale += area_of(stale_owners(watcher, member->reach, changes->items[i]));
    /* Where hits are quicker to find than candidates, those wait for a frame that mostly stays. */
    if (2 * stale > area_of(watcher->area))
        return options->limit || member->last_count > CHEAP_CANDIDATES ? RENEW_HITS
                                                                       : RENEW_CANDIDATES;
    return member->renewal == RENEW_HITS ? RENEW_CANDIDATES : RENEW_STALE;
}

static pxh_status renew(pxh_context *context, pxh_watcher *watcher, const pxi_changes *changes)
{
    watched *const end = watcher->members + watcher->count;
    batch work = {0};
    PXI_TAKE(work.indices, &context->scratch, watcher->count);
    PXI_TAKE(work.templates, &context->scratch, watcher->count);
    PXI_TAKE(work.found, &context->scratch, watcher->count);
    memset(work.found, 0, watcher->count * sizeof *work.found);
    for (watched *each = watcher->members; each < end; each++) {
        each->is_crowded &= !changes->is_new;
        each->renewal = choose_renewal(context, watcher, each, changes);
    }
    PXI_TRY(renew_everywhere(context, watcher, &work, RENEW_CANDIDATES));
    for (int i = 0; i < changes->count; i++)
        PXI_TRY(renew_near(context, watcher, &work, changes->items[i]));

    const int64_t most = pxi_max(FEW_CANDIDATES, area_of(watcher->area) / PIXELS_A_CANDIDATE);
    for (watched *each = watcher->members; each < end; each++) {
        if (each->renewal == RENEW_HITS)
            continue;
        each->last_count = watcher->candidates[each->index].count;
        if (each->last_count > (size_t)most) {
            pxh_hits_free(&watcher->candidates[each->index]);
            watcher->has_hits[each->index] = false;
            each->is_crowded = true;
            each->renewal = RENEW_HITS;
        }
    }
    return renew_everywhere(context, watcher, &work, RENEW_HITS);
}

static pxh_status take_frame(pxh_context *context, pxh_watcher *watcher, const pxh_image *frame,
                             pxi_changes *changes)
{
    PXI_TRY(pxi_check_pixels(frame, "the image"));
    PXI_TRY(pxi_check_reachable(context, frame, "the image"));
    watcher->frame.is_valid &= frame->width == watcher->width && frame->height == watcher->height;
    watcher->width = frame->width;
    watcher->height = frame->height;
    PXI_TRY(pxi_choose_area(frame->width, frame->height, watcher->options.region, &watcher->area));
    const pxh_image searched = pxi_crop(frame, watcher->area);
    PXI_TRY(pxi_keep_frame(context, &searched, watcher->usual_reach, &watcher->frame, changes));
    return changes->count > 0 ? renew(context, watcher, changes) : PXH_OK;
}

static pxh_status copy_hits(const pxh_hits *from, pxh_hits *to)
{
    to->count = 0;
    return pxi_extend_hits(to, from->items, from->count);
}

/* Selects in the caller's lists, and keeps the hits until the candidates change. Templates that
 * compete are selected together. */
static pxh_status select_hits(pxh_watcher *watcher, size_t first, size_t count,
                              bool needs_selecting, pxh_hits *hits)
{
    bool has_hits = true;
    for (size_t i = first; i < first + count; i++)
        has_hits &= watcher->has_hits[i];
    for (size_t i = first; i < first + count; i++)
        PXI_TRY(copy_hits(has_hits ? &watcher->hits[i] : &watcher->candidates[i], &hits[i]));
    if (has_hits)
        return PXH_OK;
    if (needs_selecting)
        PXI_TRY(
            pxi_select_many(watcher->templates + first, count, &watcher->options, hits + first));
    for (size_t i = first; i < first + count; i++)
        PXI_TRY(copy_hits(&hits[i], &watcher->hits[i]));
    memset(watcher->has_hits + first, true, count);
    return PXH_OK;
}

static pxh_status give_hits(pxh_watcher *watcher, pxh_hits *hits)
{
    if (watcher->options.compete)
        return select_hits(watcher, 0, watcher->count, true, hits);
    for (const watched *each = watcher->members; each < watcher->members + watcher->count; each++)
        PXI_TRY(select_hits(watcher, each->index, 1, each->renewal != RENEW_HITS, hits));
    return PXH_OK;
}

pxh_status pxh_watcher_update(pxh_context *context, pxh_watcher *watcher, const pxh_image *frame,
                              pxh_hits *hits, bool *has_changed)
{
    PXI_REQUIRE(watcher);
    if (watcher->count > 0)
        PXI_REQUIRE(hits);
    for (size_t i = 0; i < watcher->count; i++)
        hits[i].count = 0;
    PXI_TRY(pxi_begin_call(context));
    pxi_changes changes = {0};
    pxh_status status = pxi_end_call(context, take_frame(context, watcher, frame, &changes));
    if (status == PXH_OK)
        status = give_hits(watcher, hits);
    watcher->frame.is_valid &= status == PXH_OK;
    for (size_t i = 0; i < watcher->count && status != PXH_OK; i++)
        hits[i].count = 0;
    if (has_changed)
        *has_changed = changes.count > 0;
    return status;
}
