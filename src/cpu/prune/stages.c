/* The order of the stages: the cheapest tests go first. */
#include "cpu/prune/stages.h"

#include <stdlib.h>

#include "cpu/prune/box_model.h"

/* Below these thresholds a model needs so many boxes that the rough pass is quicker. */
#define LEAST_THRESHOLD_FOR_NARROW_SCAN 0.85
#define LEAST_THRESHOLD_FOR_WIDE_SCAN 0.95

/* Of the whole search's time without bounds, for the few blocks that resist a hopeful search. */
#define SHARE_FOR_STRAGGLERS 0.2

/* Again if that raised the threshold. */
static pxh_status sweep(pxi_search_state *hunt, int level, bool may_scan)
{
    const double threshold = pxi_pruning_threshold(&hunt->ladder);
    if (!pxi_level_can_reject(hunt, level))
        return PXH_OK;
    PXI_TRY(pxi_sweep_level(hunt, level, may_scan));
    return pxi_pruning_threshold(&hunt->ladder) > threshold ? pxi_sweep_level(hunt, level, may_scan)
                                                            : PXH_OK;
}

static pxh_status start_levels(pxi_search_state *hunt)
{
    const pxi_ladder *ladder = &hunt->ladder;
    const int finest = ladder->count - 1;
    bool may_help = ladder->collector->search->limit > 0;
    for (int level = 0; level < finest || level == 0; level++)
        may_help |= pxi_level_can_reject(hunt, level);
    if (!may_help)
        return PXH_OK;
    /* Cells of side 2 cost much and seldom help, so they wait until a sweep needs them. */
    PXI_TRY(pxi_build_level(
        hunt, finest - (finest > 0 && ladder->levels[finest].level->shape.side == 2)));
    return ladder->collector->search->limit ? pxi_seed_threshold(hunt) : PXH_OK;
}

static bool may_scan(const pxi_search_state *hunt)
{
    const pxh_template *templ = hunt->ladder.exact->templ;
    const double least_threshold = pxi_boxes_are_narrow(templ) ? LEAST_THRESHOLD_FOR_NARROW_SCAN
                                                               : LEAST_THRESHOLD_FOR_WIDE_SCAN;
    return pxi_box_model_cost(templ) < INFINITY && !hunt->shares_rough_pass &&
           (!pxi_has_rough_pass(hunt) || pxi_pruning_threshold(&hunt->ladder) >= least_threshold);
}

/* Other levels come after the sieves. */
static bool is_quick(const pxi_search_state *hunt, int level)
{
    const bool has_sieve =
        pxi_box_model_cost(hunt->ladder.exact->templ) < INFINITY || pxi_has_rough_pass(hunt);
    return level < hunt->ladder.count &&
           (!has_sieve || pxi_sweep_time(&hunt->ladder, level) <
                              0.4 * pxi_scan_time(&hunt->ladder, hunt->block_area));
}

static pxh_status sweep_quick_level(pxi_search_state *hunt, int level)
{
    if (level < hunt->swept_levels || !is_quick(hunt, level))
        return PXH_OK;
    hunt->swept_levels = level + 1;
    return sweep(hunt, level, may_scan(hunt));
}

static pxh_status scan_if_worthwhile(pxi_search_state *hunt)
{
    const double sketching_time = pxi_box_model_cost(hunt->ladder.exact->templ);
    return may_scan(hunt) && pxi_open_time(hunt, hunt->sure_block_time) > 8 * sketching_time
               ? pxi_scan_sketch(hunt)
               : PXH_OK;
}

static pxh_status run_quick_passes(pxi_search_state *party, int count)
{
    pxi_arena *scratch = &party->context->scratch;
    const pxi_mark mark = pxi_arena_mark(scratch);
    for (int32_t side = PXI_MAX_CELL_SIDE; side >= 2; side /= 2) {
        if (side > 2 || party->ladder.hoped_threshold == -INFINITY) /* too dear for a mere hope */
            PXI_TRY(pxi_survey_level(party, count, side));
        for (pxi_search_state *hunt = party; hunt < party + count; hunt++) {
            pxi_arena_release(mark);
            PXI_TRY(sweep_quick_level(hunt, pxi_level_of_side(&hunt->ladder, side)));
        }
    }
    for (pxi_search_state *hunt = party; hunt < party + count; hunt++, pxi_arena_release(mark))
        PXI_TRY(hunt->block_count > 0 ? scan_if_worthwhile(hunt) : PXH_OK);
    return PXH_OK;
}

/* What this closes stays closed only if the hope comes true. */
static pxh_status search_hopefully(pxi_search_state *hunt)
{
    const size_t size = sizeof *hunt->blocks * (size_t)hunt->block_count;
    pxi_block_state *before = NULL;
    PXI_TAKE(before, &hunt->context->scratch, hunt->block_count);
    memcpy(before, hunt->blocks, size);
    hunt->ladder.hoped_threshold = PXI_SPECULATIVE_THRESHOLD;
    PXI_TRY(run_quick_passes(hunt, 1));
    /* A copy makes its own block a hard one. The second round has fewer blocks to share
     * its time. */
    for (int round = 0; round < 2 && hunt->ladder.collector->threshold < PXI_SPECULATIVE_THRESHOLD;
         round++)
        PXI_TRY(pxi_retry_blocks(hunt, SHARE_FOR_STRAGGLERS * hunt->sure_block_time *
                                           (double)hunt->block_count));
    const bool has_failed = hunt->ladder.collector->threshold < PXI_SPECULATIVE_THRESHOLD;
    /* Levels that left much open even at that threshold are not worth trying at a lower one. */
    if (!has_failed || pxi_open_share(hunt) < 0.25)
        hunt->swept_levels = 0;
    if (has_failed) {
        memcpy(hunt->blocks, before, size);
        for (int level = 0; level < hunt->ladder.count; level++)
            hunt->ladder.surveys[level].is_done = false;
    }
    hunt->ladder.hoped_threshold = -INFINITY;
    return PXH_OK;
}

static pxh_status run_early_stages(pxi_search_state *hunt)
{
    if (hunt->block_count == 0)
        return PXH_OK;
    if (is_quick(hunt, 0))
        PXI_TRY(start_levels(hunt));
    if (pxi_may_speculate(hunt->collector.search, hunt->collector.threshold))
        PXI_TRY(search_hopefully(hunt));
    /* The closeness that seeding measured lasts only through this stage. */
    return hunt->collector.search->limit ? sweep_quick_level(hunt, 0) : PXH_OK;
}

static pxh_status run_late_stages(pxi_search_state *hunt)
{
    if (hunt->block_count == 0)
        return pxi_search_tiles(hunt->context, &hunt->exact, &hunt->plan, NULL,
                                hunt->plan.columns * hunt->plan.rows, NULL, &hunt->collector);
    for (int level = hunt->swept_levels; level < hunt->ladder.count; level++)
        PXI_TRY(sweep(hunt, level, false));
    return pxi_hand_over(hunt);
}

/* A stage's memory is free for the next, so the closeness that seeding kept goes with it. */
static pxh_status run_each(pxh_status (*stage)(pxi_search_state *), pxi_search_state *party,
                           int count)
{
    pxi_arena *scratch = &party->context->scratch;
    const pxi_mark mark = pxi_arena_mark(scratch);
    for (pxi_search_state *hunt = party; hunt < party + count; hunt++) {
        PXI_TRY(stage(hunt));
        for (int64_t i = 0; i < hunt->block_count; i++)
            hunt->blocks[i].closeness = NULL;
        pxi_arena_release(mark);
    }
    return PXH_OK;
}

static pxh_status run_party(pxh_context *context, pxi_pyramid *pyramid, pxi_search *const *searches,
                            pxi_search_state *party, int count)
{
    for (int i = 0; i < count; i++)
        PXI_TRY(pxi_start_state(context, pyramid, searches[i], &party[i]));
    pxi_plan_rough_pass(party, count);
    PXI_TRY(run_each(run_early_stages, party, count));
    PXI_TRY(run_quick_passes(party, count));
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    PXI_TRY(pxi_run_rough_pass(party, count));
    pxi_arena_release(mark);
    return run_each(run_late_stages, party, count);
}

static int64_t longer_side(const pxi_search *search)
{
    return pxi_max(search->templ->width, search->templ->height);
}

static int compare_sizes(const void *first, const void *second)
{
    const pxi_search *a = *(pxi_search *const *)first, *b = *(pxi_search *const *)second;
    const int64_t by_side = longer_side(a) - longer_side(b),
                  by_width = a->templ->width - b->templ->width;
    return (int)(by_side ? by_side : by_width ? by_width : a->templ->height - b->templ->height);
}

/* A party's tiles suit its largest template, and it holds every member's spectrum at once. */
static int party_size(pxi_search *const *sorted, size_t count)
{
    enum { MOST_SQUARED_SIDES = PXI_MAX_PARTY * 96 * 96 };
    int size = 1;
    while ((size_t)size < count && size < PXI_MAX_PARTY &&
           longer_side(sorted[size]) <= 2 * longer_side(sorted[0]) + 16 &&
           (size + 1) * longer_side(sorted[size]) * longer_side(sorted[size]) <= MOST_SQUARED_SIDES)
        size++;
    return size;
}

pxh_status pxi_run_stages(pxh_context *context, pxi_pyramid *pyramid, pxi_search *searches,
                          size_t count)
{
    pxi_search **sorted = NULL;
    pxi_search_state *party = NULL;
    size_t wanted = 0;
    PXI_TAKE(sorted, &context->scratch, count);
    PXI_TAKE(party, &context->scratch, pxi_min((int64_t)count, PXI_MAX_PARTY));
    for (size_t i = 0; i < count; i++)
        if (!pxi_rect_is_empty(searches[i].wanted))
            sorted[wanted++] = &searches[i];
    qsort(sorted, wanted, sizeof *sorted, compare_sizes);
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    for (size_t first = 0; first < wanted; pxi_arena_release(mark)) {
        const int size = party_size(sorted + first, wanted - first);
        memset(party, 0, sizeof *party * (size_t)size);
        const pxh_status status = run_party(context, pyramid, sorted + first, party, size);
        for (int i = 0; i < size; i++)
            pxi_end_state(&party[i]);
        PXI_TRY(status);
        first += (size_t)size;
    }
    return PXH_OK;
}
