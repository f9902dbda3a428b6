/* The table of stages, and the loop that runs, counts and times them for a batch of searches. */
#include "cpu/prune/stages.h"

#include <assert.h>
#include <stdlib.h>

#include "core/explain.h"

typedef struct stage {
    pxi_stage_id id;
    int32_t side; /* of the groups that it tests */
    enum { RAISES_THRESHOLD, USES_THRESHOLD, COMPARES_WINDOWS, SCORES } kind;
    pxh_status (*predict)(pxi_search_state *state, int32_t side, double *cost);
    /* It has one of these. The second shares work among the searches. */
    pxh_status (*run)(pxi_search_state *state);
    pxh_status (*run_batch)(const pxi_batch_of_searches *batch, int32_t side);
} stage;

/* The cheapest tests go first. */
static const stage stages[] = {
    {PXI_STAGE_SEED, 32, RAISES_THRESHOLD, pxi_predict_seeds, pxi_run_seeds, NULL},
    {PXI_STAGE_CELLS_32, 32, USES_THRESHOLD, pxi_predict_cell_bound, NULL, pxi_run_cell_bound},
    {PXI_STAGE_QUARTERS, 16, USES_THRESHOLD, pxi_predict_quarters, pxi_run_quarters, NULL},
    {PXI_STAGE_SEED, 16, RAISES_THRESHOLD, pxi_predict_seeds, pxi_run_seeds, NULL},
    {PXI_STAGE_CELLS_16, 16, USES_THRESHOLD, pxi_predict_cell_bound, NULL, pxi_run_cell_bound},
    {PXI_STAGE_QUARTERS, 8, USES_THRESHOLD, pxi_predict_quarters, pxi_run_quarters, NULL},
    {PXI_STAGE_SEED, 8, RAISES_THRESHOLD, pxi_predict_seeds, pxi_run_seeds, NULL},
    {PXI_STAGE_CELLS_8, 8, USES_THRESHOLD, pxi_predict_cell_bound, NULL, pxi_run_cell_bound},
    {PXI_STAGE_QUARTERS, 4, USES_THRESHOLD, pxi_predict_quarters, pxi_run_quarters, NULL},
    {PXI_STAGE_SEED, 4, RAISES_THRESHOLD, pxi_predict_seeds, pxi_run_seeds, NULL},
    {PXI_STAGE_CELLS_4, 4, USES_THRESHOLD, pxi_predict_cell_bound, NULL, pxi_run_cell_bound},
    {PXI_STAGE_QUARTERS, 2, USES_THRESHOLD, pxi_predict_quarters, pxi_run_quarters, NULL},
    {PXI_STAGE_SEED, 2, RAISES_THRESHOLD, pxi_predict_seeds, pxi_run_seeds, NULL},
    {PXI_STAGE_CELLS_2, 2, USES_THRESHOLD, pxi_predict_cell_bound, NULL, pxi_run_cell_bound},
    {PXI_STAGE_QUARTERS, 1, USES_THRESHOLD, pxi_predict_quarters, pxi_run_quarters, NULL},
    {PXI_STAGE_PHASES, 1, USES_THRESHOLD, pxi_predict_phase_bound, pxi_run_phase_bound, NULL},
    {PXI_STAGE_REPEATS, 1, COMPARES_WINDOWS, pxi_predict_repeats, pxi_run_repeats, NULL},
    {PXI_STAGE_BOX_FILTER, 1, USES_THRESHOLD, pxi_predict_box_filter, pxi_run_box_filter, NULL},
    {PXI_STAGE_FFT_FILTER, 1, USES_THRESHOLD, pxi_predict_fft_filter, NULL, pxi_run_fft_filter},
    {PXI_STAGE_REPEATS, 1, COMPARES_WINDOWS, pxi_predict_repeats, pxi_run_repeats, NULL},
    {PXI_STAGE_DENSE, 1, SCORES, pxi_predict_dense, pxi_run_dense, NULL},
    {PXI_STAGE_EXACT, 1, SCORES, pxi_predict_exact, pxi_run_exact, NULL},
};

/* Chooses the searches for which the stage is worth running, and sums its predicted costs. */
static pxh_status choose_searches(const stage *next, const pxi_batch_of_searches *all,
                                  pxi_batch_of_searches *chosen, double *predicted)
{
    for (int i = 0; i < all->count; i++) {
        pxi_search_state *state = all->states[i];
        if (state->open.count == 0 || (next->kind != SCORES && !pxi_bounds_may_pay(state)))
            continue;
        const pxi_mark mark = pxi_arena_mark(&state->context->scratch);
        double cost = INFINITY;
        PXI_TRY(next->predict(state, next->side, &cost));
        pxi_arena_release(mark);
        if (cost <= pxi_stage_budget(state)) {
            chosen->states[chosen->count++] = state;
            *predicted += cost;
        }
    }
    return PXH_OK;
}

static int64_t count_positions(const pxi_batch_of_searches *batch)
{
    int64_t count = 0;
    for (int i = 0; i < batch->count; i++)
        count += pxi_open_positions(&batch->states[i]->open);
    return count;
}

static pxh_status run_stage(pxh_context *context, const stage *next,
                            const pxi_batch_of_searches *all)
{
    const int64_t start = pxi_stage_clock(context);
    pxi_batch_of_searches chosen = {.count = 0};
    double predicted = 0;
    PXI_TRY(choose_searches(next, all, &chosen, &predicted));
    if (chosen.count == 0)
        return PXH_OK;

    const int64_t before = count_positions(&chosen);
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    for (int i = 0; i < chosen.count; i++) {
        pxi_search_state *state = chosen.states[i];
        pxi_search *search = state->collector.search;
        if (next->kind == USES_THRESHOLD && pxi_is_speculating(state))
            search->skipped_below = fmax(search->skipped_below, state->speculation);
        PXI_TRY(next->run ? next->run(state) : PXH_OK);
        pxi_arena_release(mark);
    }
    PXI_TRY(next->run_batch ? next->run_batch(&chosen, next->side) : PXH_OK);
    pxi_arena_release(mark);
    for (int i = 0; i < chosen.count; i++) {
        pxi_recount_open(&chosen.states[i]->open);
        if (next->run_batch == pxi_run_cell_bound)
            chosen.states[i]->tested = chosen.states[i]->open;
    }
    assert(count_positions(&chosen) <= before);
    pxi_record_stage(context, next->id, before, count_positions(&chosen), predicted,
                     pxi_stage_clock(context) - start);
    return pxi_poll_interrupt(context);
}

/* The GPU has one stage for the cells of all sides, and its name turns all of ours off. */
static bool is_on(const pxh_context *context, const stage *next)
{
    return pxi_stage_is_on(context, next->id) && (next->run_batch != pxi_run_cell_bound ||
                                                  pxi_stage_is_on(context, PXI_STAGE_CELL_BOUND));
}

/* Lists the states that it starts in the batch, even if it fails. */
static pxh_status run_batch(pxh_context *context, pxi_pyramid *pyramid, pxi_search *const *searches,
                            int count, pxi_batch_of_searches *batch)
{
    pxi_search_state *states = NULL;
    PXI_TAKE(states, &context->scratch, count);
    for (int i = 0; i < count; i++) {
        batch->states[batch->count++] = &states[i];
        PXI_TRY(pxi_start_state(context, pyramid, searches[i], count, &states[i]));
    }
    for (const stage *next = stages; next < stages + PXI_LENGTH(stages); next++)
        PXI_TRY(is_on(context, next) ? run_stage(context, next, batch) : PXH_OK);
    for (int i = 0; i < count; i++) {
        /* Only a speculation may give up. */
        assert(states[i].open.count == 0 || states[i].speculation > -INFINITY);
        if (states[i].open.count > 0)
            searches[i]->skipped_below = INFINITY;
    }
    return PXH_OK;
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

/* A batch's tiles suit its largest template, and it holds every template's spectrum at once. */
static int batch_size(pxi_search *const *sorted, size_t count)
{
    enum { MOST_SQUARED_SIDES = PXI_MAX_BATCH * 128 * 128 };
    int size = 1;
    while ((size_t)size < count && size < PXI_MAX_BATCH &&
           longer_side(sorted[size]) <= 2 * longer_side(sorted[0]) + 16 &&
           (size + 1) * longer_side(sorted[size]) * longer_side(sorted[size]) <= MOST_SQUARED_SIDES)
        size++;
    return size;
}

pxh_status pxi_run_stages(pxh_context *context, pxi_pyramid *pyramid, pxi_search *searches,
                          size_t count)
{
    pxi_search **sorted = NULL;
    size_t wanted = 0;
    PXI_TAKE(sorted, &context->scratch, count);
    for (size_t i = 0; i < count; i++)
        if (!pxi_rect_is_empty(searches[i].wanted))
            sorted[wanted++] = &searches[i];
    qsort(sorted, wanted, sizeof *sorted, compare_sizes);
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    for (size_t first = 0; first < wanted; pxi_arena_release(mark)) {
        const int size = batch_size(sorted + first, wanted - first);
        pxi_batch_of_searches batch = {.count = 0};
        const pxh_status status = run_batch(context, pyramid, sorted + first, size, &batch);
        for (int i = 0; i < batch.count; i++)
            pxi_end_state(batch.states[i]);
        PXI_TRY(status);
        first += (size_t)size;
    }
    return PXH_OK;
}
