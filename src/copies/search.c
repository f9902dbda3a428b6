/* From a template's proposers to its copies. Candidates are verified first and suppressed last, so
 * that a look-alike never hides a copy. Photographs are the exception: their score is most of their
 * rule, so suppression may go first, and spare the matcher the scores of many peaks. */
#include "copies/search.h"

#include <stdlib.h>

#include "copies/backend.h"
#include "copies/rules.h"
#include "copies/verify.h"
#include "core/explain.h"
#include "match/overhang.h"
#include "match/select/hits.h"
#include "match/select/suppression.h"
#include "match/upright.h"

typedef struct copy_search {
    pxh_context *context;
    const pxi_scope *scope;
    const pxh_find_options *options;
    const pxi_reference **references;
    size_t count;
    pxh_hits *hits;
    bool *is_finished;
    pxh_find_options unlimited; /* for searches whose candidates are still to be verified */
} copy_search;

/* Of many candidates, the first to be verified have about this many cells together. */
enum { FIRST_CELLS = 1 << 17 };

static const pxi_pairs no_pairs;

static pxh_status take_references(pxh_context *context, const pxh_template *const *templates,
                                  size_t count, const pxi_reference ***references)
{
    PXI_TAKE(*references, &context->scratch, count);
    for (size_t i = 0; i < count; i++)
        PXI_TRY(pxi_reference_of(context, templates[i], &(*references)[i]));
    return PXH_OK;
}

/* Whether the template's own matcher proposes all of its candidates. */
static bool proposes_itself(const copy_search *state, const pxi_reference *reference)
{
    return state->options->threshold || reference->proposers->templ == reference->templ;
}

static bool is_photograph(const copy_search *state, size_t index)
{
    return state->references[index]->appearance.kind == PXH_KIND_PHOTOGRAPHED;
}

static pxi_search start_proposer(const copy_search *state, const pxi_reference *reference,
                                 int index, const pxh_find_options *options)
{
    const pxi_proposer *proposer = &reference->proposers[index];
    pxi_search search =
        state->options->threshold
            ? pxi_start_search(reference->templ, options, *state->options->threshold)
            : pxi_start_search(proposer->templ, options, proposer->threshold);
    if (reference->appearance.kind == PXH_KIND_DRAWN &&
        reference->templ->options.polarity == PXH_POLARITY_SAME) {
        search.luma_tolerance = PXI_HOVER_LEVELS / reference->appearance.levels.gain;
        search.chroma_tolerance = PXI_HOVER_CHROMA / reference->appearance.levels.gain;
    }
    return search;
}

typedef enum occasion {
    FOR_INK, /* the hits came from a glyph's ink distances */
    FOR_ALL,
    TO_EXPLAIN,
} occasion;

/* Verifies the hits that have no verdict yet. */
static pxh_status verify_lists(const copy_search *state, size_t first, size_t end, occasion when)
{
    const pxi_mark mark = pxi_arena_mark(&state->context->scratch);
    size_t room = 0, count = 0;
    pxi_claim *claims = NULL;
    for (size_t i = first; i < end; i++)
        room += state->hits[i].count;
    PXI_TAKE(claims, &state->context->scratch, room);
    for (size_t i = first; i < end; i++) {
        const pxi_reference *reference = state->references[i];
        const pxh_kind kind = reference->appearance.kind;
        pxi_claim claim = {reference, NULL, kind == PXH_KIND_DRAWN || when == FOR_INK,
                           kind == PXH_KIND_GLYPH && state->options &&
                               !proposes_itself(state, reference)};
        for (size_t j = 0; j < state->hits[i].count; j++) {
            claim.hit = &state->hits[i].items[j];
            if (isnan(claim.hit->mismatch))
                claims[count++] = claim;
        }
    }
    PXI_TRY(pxi_verify(state->context, &state->scope->part, claims, count, when == TO_EXPLAIN));
    pxi_arena_release(mark);
    return PXH_OK;
}

/* Returns whether it dropped any. */
static bool keep_copies(const copy_search *state, pxh_hits *hits)
{
    const double tolerance = state->options->tolerance ? *state->options->tolerance : INFINITY;
    const size_t count = hits->count;
    hits->count = 0;
    for (size_t i = 0; i < count; i++)
        if (!hits->items[i].flaw && hits->items[i].difference <= tolerance)
            hits->items[hits->count++] = hits->items[i];
    return hits->count < count;
}

/* A swatch has no zncc, so its copies score 1 less their difference as a share of white. */
static void score_swatch(const pxi_reference *reference, pxh_hits *hits)
{
    for (size_t i = 0; i < hits->count; i++)
        hits->items[i].score =
            1 - hits->items[i].difference * reference->appearance.levels.gain / 255;
}

/* Searches that share their work on one image, each for the template with that index. */
typedef struct batch {
    size_t count;
    size_t *indices;
    const pxi_pairs **pairs;
    pxi_search *searches;
    bool *is_done;
    pxh_hits *lists;
} batch;

static pxh_status search_by_pairs(const copy_search *state, const pxi_scope *scope,
                                  const batch *some)
{
    pxh_context *context = state->context;
    const pxi_copies_backend *backend = PXI_BACKEND(context, copies);
    if (!backend->search_by_pairs || state->options->exhaustive ||
        !pxi_stage_is_on(context, PXI_STAGE_PAIR_TEST))
        return PXH_OK;
    pxh_status status = backend->search_by_pairs(context, &scope->part, some->pairs, some->searches,
                                                 some->count, some->is_done);
    for (size_t i = 0; i < some->count; i++) {
        if (some->is_done[i] && status == PXH_OK)
            status = pxi_search_overhang(context, scope, &some->searches[i]);
        if (some->is_done[i] && status == PXH_OK)
            status = pxi_append_hits(&state->hits[some->indices[i]], &some->searches[i]);
        pxi_free(some->searches[i].found.items);
        some->searches[i].found = (pxi_candidates){0};
    }
    return status;
}

/* Appends the candidates of each search, or its hits if it `selects`, by way of its pairs where
 * that is quicker. */
static pxh_status propose(const copy_search *state, const pxh_image *pixels, bool selects,
                          const batch *some)
{
    pxi_scope scope = {state->scope->part, state->scope->area, selects};
    scope.part.pixels = *pixels;
    for (size_t i = 0; i < some->count; i++)
        some->is_done[i] = false;
    const size_t count = some->count;
    PXI_TRY(search_by_pairs(state, &scope, some));
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        if (some->is_done[i])
            continue;
        some->indices[left] = some->indices[i];
        some->searches[left] = some->searches[i];
        some->lists[left++] = state->hits[some->indices[i]];
    }
    const pxh_status status =
        pxi_run_matchers(state->context, &scope, some->searches, left, some->lists);
    for (size_t i = 0; i < left; i++)
        state->hits[some->indices[i]] = some->lists[i];
    return status;
}

/* A matcher that suppresses and limits is quicker than one that gives every candidate. If all that
 * it gives are copies, they are the answer. That is always so for a swatch, and mostly so for the
 * best few hits of a photograph. */
static pxh_status try_selected(const copy_search *state, size_t index)
{
    const pxi_reference *reference = state->references[index];
    const pxh_kind kind = reference->appearance.kind;
    const pxh_find_options *options = state->options;
    /* Across a border, a swatch's sums of squares are not in the order of its differences. */
    const bool is_likely =
        kind == PXH_KIND_SWATCH
            ? !options->overhang
            : options->limit && (kind == PXH_KIND_PHOTOGRAPHED || options->threshold);
    if (!state->scope->selects || !is_likely)
        return PXH_OK;
    pxi_search search = start_proposer(state, reference, 0, state->options);
    PXI_TRY(pxi_run_matchers(state->context, state->scope, &search, 1, &state->hits[index]));
    if (!proposes_itself(state, reference))
        score_swatch(reference, &state->hits[index]);
    PXI_TRY(verify_lists(state, index, index + 1, FOR_ALL));
    state->is_finished[index] = !keep_copies(state, &state->hits[index]);
    if (!state->is_finished[index])
        state->hits[index].count = 0;
    return PXH_OK;
}

/* The templates that propose themselves share their work on the image. */
static pxh_status propose_together(const copy_search *state, bool are_photographs)
{
    pxi_arena *scratch = &state->context->scratch;
    batch own = {0};
    PXI_TAKE(own.indices, scratch, state->count);
    PXI_TAKE(own.pairs, scratch, state->count);
    PXI_TAKE(own.searches, scratch, state->count);
    PXI_TAKE(own.is_done, scratch, state->count);
    PXI_TAKE(own.lists, scratch, state->count);
    for (size_t i = 0; i < state->count; i++) {
        if (state->is_finished[i] || !proposes_itself(state, state->references[i]) ||
            is_photograph(state, i) != are_photographs)
            continue;
        own.indices[own.count] = i;
        own.pairs[own.count] = state->references[i]->appearance.kind == PXH_KIND_DRAWN
                                   ? &state->references[i]->pairs
                                   : &no_pairs;
        own.searches[own.count++] =
            start_proposer(state, state->references[i], 0, &state->unlimited);
    }
    return own.count == 0 ? PXH_OK
                          : propose(state, &state->scope->part.pixels,
                                    are_photographs && state->scope->selects, &own);
}

static int compare_places(const void *a, const void *b)
{
    const pxh_hit *first = a, *second = b;
    const double keys[][2] = {
        {first->center.y, second->center.y}, {first->center.x, second->center.x},
        {first->angle, second->angle},       {first->scale, second->scale},
        {first->mirrored, second->mirrored}, {second->score, first->score}};
    for (size_t i = 0; i < PXI_LENGTH(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

/* Two proposers may give one place twice. The higher score stands. */
static void drop_repeats(pxh_hits *hits)
{
    if (hits->count < 2)
        return;
    qsort(hits->items, hits->count, sizeof *hits->items, compare_places);
    size_t kept = 1;
    for (size_t i = 1; i < hits->count; i++) {
        pxh_hit same_score = hits->items[i];
        same_score.score = hits->items[kept - 1].score;
        if (compare_places(&same_score, &hits->items[kept - 1]) != 0)
            hits->items[kept++] = hits->items[i];
    }
    hits->count = kept;
}

static pxh_status propose_alone(const copy_search *state, size_t index, int which,
                                const pxh_image *pixels)
{
    const pxi_reference *reference = state->references[index];
    pxh_find_options options = state->unlimited;
    options.tolerance = NULL; /* the proposer's differences are not the template's */
    const pxi_pairs *pairs = which == 0 ? &reference->pairs : &no_pairs;
    pxi_search search = start_proposer(state, reference, which, &options);
    return propose(state, pixels, false,
                   &(batch){1, &index, &pairs, &search, &(bool){false}, &(pxh_hits){0}});
}

static pxh_status propose_glyph(const copy_search *state, size_t index)
{
    pxh_context *context = state->context;
    const pxi_reference *reference = state->references[index];
    const pxh_image *pixels = &state->scope->part.pixels;
    const int64_t start = pxi_stage_clock(context), area = pixels->width * pixels->height;
    if (area == 0)
        return PXH_OK;
    const pxi_mark mark = pxi_arena_mark(PXI_BACKEND(context, device)->scratch(context));
    pxh_image distances;
    PXI_TRY(PXI_BACKEND(context, copies)
                ->ink_distances(context, pixels, &reference->appearance.ink, &distances));
    pxi_record_stage(context, PXI_STAGE_INK_DISTANCE, area, area, NAN,
                     pxi_stage_clock(context) - start);
    PXI_TRY(propose_alone(state, index, 0, &distances));
    pxi_arena_release(mark);
    PXI_TRY(verify_lists(state, index, index + 1, FOR_INK));
    keep_copies(state, &state->hits[index]);
    if (reference->proposer_count > 1) {
        PXI_TRY(propose_alone(state, index, 1, pixels));
        drop_repeats(&state->hits[index]);
    }
    return PXH_OK;
}

/* A glyph and a swatch are sought through templates that were made from them. */
static pxh_status propose_apart(const copy_search *state, size_t index)
{
    if (state->references[index]->appearance.kind == PXH_KIND_GLYPH)
        return propose_glyph(state, index);
    PXI_TRY(propose_alone(state, index, 0, &state->scope->part.pixels));
    score_swatch(state->references[index], &state->hits[index]);
    return PXH_OK;
}

/* Verifies the candidates in order, `size` at first and twice as many each time, and passes over
 * those that a copy verified earlier suppresses. */
static pxh_status select_best_first(const copy_search *state, size_t index, size_t size,
                                    pxi_suppression *suppression)
{
    pxh_hits *hits = &state->hits[index], some = {0};
    copy_search alone = *state;
    alone.references += index;
    alone.hits = &some;
    const size_t count = hits->count;
    const size_t limit = state->options->limit ? (size_t)state->options->limit : count;
    hits->count = 0;
    for (size_t next = 0; next < count && hits->count < limit; size *= 2) {
        some = (pxh_hits){.items = hits->items + hits->count};
        for (; next < count && some.count < size; next++)
            if (!pxi_suppresses(suppression, hits->items[next].x, hits->items[next].y))
                some.items[some.count++] = hits->items[next];
        PXI_TRY(verify_lists(&alone, 0, 1, FOR_ALL));
        keep_copies(state, &some);
        for (size_t i = 0; i < some.count && hits->count < limit; i++)
            if (pxi_suppression_keep(suppression, some.items[i].x, some.items[i].y))
                hits->items[hits->count++] = some.items[i];
    }
    return PXH_OK;
}

/* A line or a grid gives thousands of candidates, and its copies suppress most of them. */
static pxh_status select_if_many(const copy_search *state, size_t index)
{
    const pxi_reference *reference = state->references[index];
    const pxh_template *templ = reference->templ;
    pxh_hits *hits = &state->hits[index];
    if (!state->scope->selects || state->is_finished[index] || state->options->exhaustive ||
        reference->appearance.kind != PXH_KIND_DRAWN || templ->matcher != &pxi_upright_matcher)
        return PXH_OK;
    const size_t size =
        (size_t)pxi_max(FIRST_CELLS / reference->raster.size, state->context->threads);
    if (hits->count <= 2 * size)
        return PXH_OK;
    pxi_sort_hits(hits, templ->pattern.scoring.method);
    pxi_suppression suppression;
    PXI_TRY(pxi_suppression_start(&suppression, templ->width, templ->height,
                                  state->options->overlap, false, hits->count));
    const pxh_status status = select_best_first(state, index, size, &suppression);
    pxi_suppression_end(&suppression);
    state->is_finished[index] = true;
    return status;
}

pxh_status pxi_find_copies(pxh_context *context, const pxi_scope *scope,
                           const pxh_template *const *templates, size_t count,
                           const pxh_find_options *options, pxh_hits *hits)
{
    copy_search state = {context,        scope,        options,
                         .count = count, .hits = hits, .unlimited = *options};
    state.unlimited.limit = 0;
    PXI_TRY(take_references(context, templates, count, &state.references));
    PXI_TAKE(state.is_finished, &context->scratch, count);
    memset(state.is_finished, 0, count * sizeof *state.is_finished);
    for (size_t i = 0; i < count; i++) {
        PXI_TRY(try_selected(&state, i));
        if (!state.is_finished[i] && !proposes_itself(&state, state.references[i]))
            PXI_TRY(propose_apart(&state, i));
    }
    PXI_TRY(propose_together(&state, false));
    PXI_TRY(propose_together(&state, true));
    for (size_t i = 0; i < count; i++)
        PXI_TRY(select_if_many(&state, i));
    PXI_TRY(verify_lists(&state, 0, count, FOR_ALL));
    for (size_t i = 0; i < count; i++) {
        if (!is_photograph(&state, i))
            keep_copies(&state, &hits[i]);
        if (scope->selects && !state.is_finished[i])
            PXI_TRY(pxi_select_copies(templates[i], options, &hits[i]));
    }
    return PXH_OK;
}

pxh_status pxi_select_copies(const pxh_template *templ, const pxh_find_options *options,
                             pxh_hits *candidates)
{
    pxh_find_options unlimited = *options;
    unlimited.limit = 0;
    PXI_TRY(templ->matcher->select(templ, &unlimited, candidates));
    const size_t count = candidates->count, limit = options->limit ? (size_t)options->limit : count;
    candidates->count = 0;
    for (size_t i = 0; i < count && candidates->count < limit; i++)
        if (!candidates->items[i].flaw)
            candidates->items[candidates->count++] = candidates->items[i];
    return PXH_OK;
}

pxh_status pxi_measure_hits(pxh_context *context, const pxh_part *part,
                            const pxh_template *const *templates, size_t count, bool is_explained,
                            pxh_hits *hits)
{
    const pxi_scope scope = {.part = *part};
    copy_search state = {context, &scope, .count = count, .hits = hits};
    PXI_TRY(take_references(context, templates, count, &state.references));
    return verify_lists(&state, 0, count, is_explained ? TO_EXPLAIN : FOR_ALL);
}
