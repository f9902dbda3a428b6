/* The cell bound at one side: a group is closed if its cells are too far from the phases' mean.
 * Where the taps are many and much is open, fft_filter.c makes the same test for less. */
#include "cpu/prune/spans.h"
#include "cpu/prune/stages.h"
#include "cpu/prune/survivors.h"

/* The stage may cost this share of finishing without it. */
#define MOST_SHARE 0.6

static bool was_measured(const pxi_search_state *state, int32_t side)
{
    return state->has_seed_similarities && side == state->seed_side;
}

double pxi_direct_cost(const pxi_search_state *state, const pxi_level_shape *shape)
{
    const pxi_open_set *open = &state->open;
    const int64_t factor = open->side / shape->side;
    return pxi_visiting_cost(state->costs, shape, pxi_span_cost(state->costs, shape),
                             (double)(open->count * factor * factor),
                             (double)pxi_spans_after_split(open, factor));
}

/* Planning an FFT takes time, so that is skipped where it has no chance. */
double pxi_fft_cost(const pxi_search_state *state, int32_t side, double direct)
{
    const pxh_rect box = pxi_open_box(&state->open, side);
    const double groups = (double)(box.width * box.height);
    const double least = state->costs->fft_setup + groups * state->costs->fft_point;
    return direct > 2 * least ? groups * pxi_fft_filter_rate(state, side) : INFINITY;
}

/* Whether a test of this cost, with that of its survivors' quarters, saves the finer stages more.
 */
static pxh_status check_by_sample(pxi_search_state *state, const pxi_level_shape *shape,
                                  double cost, bool *pays)
{
    pxi_survivors groups = {0}, quarters = {0};
    PXI_TRY(pxi_sample_survivors(state, &state->open, shape->side, cost, &groups, &quarters));
    const double count = (double)pxi_open_positions(&state->open) / (shape->side * shape->side);
    const double by_quarters =
        pxi_visiting_cost(state->costs, shape, pxi_quarters_cost(state->costs, shape),
                          groups.positions * count, groups.spans * count / PXI_SPAN) +
        pxi_cost_of_survivors(state, shape->side / 2, quarters);
    const double onward = fmin(by_quarters, pxi_cost_of_survivors(state, shape->side / 2, groups));
    *pays = cost + onward < pxi_cost_of_survivors(state, shape->side / 2, (pxi_survivors){1, 1});
    return PXH_OK;
}

pxh_status pxi_predict_cell_bound(pxi_search_state *state, int32_t side, double *cost)
{
    pxh_context *context = state->context;
    const pxi_level_shape shape = pxi_shape_level(state->templ, side);
    if (shape.taps == 0)
        return PXH_OK;
    /* If coarser cells rejected nothing, the picture may resemble the template everywhere. */
    if (state->tested.side && !state->collector.search->limit &&
        pxi_open_positions(&state->open) == state->open.width * state->open.height)
        PXI_TRY(pxi_sample_scores(state));
    if (state->reaching_share > PXI_MOST_REACHING)
        return PXH_OK;
    const double direct = was_measured(state, side) ? 0 : pxi_direct_cost(state, &shape);
    const double testing = fmin(direct, pxi_fft_cost(state, side, direct));
    const double all = testing + (was_measured(state, side) ? 0 : pxi_placing_cost(state, side));
    if (all > pxi_stage_budget(state) ||
        all > MOST_SHARE * pxi_finishing_cost(state, state->exact_cost, state->filter_rate))
        return PXH_OK;
    double by_phases = INFINITY;
    PXI_TRY(pxi_finishing_cost_by_phases(state, all, &by_phases));
    if (by_phases < all)
        return PXH_OK;

    const pxi_level *level = NULL;
    pxi_bound_thresholds thresholds;
    thresholds.for_threshold = NAN;
    PXI_TRY(pxi_template_level(state->templ, side, context->isa, &context->scratch, &level));
    if (pxi_update_thresholds(state, level, &thresholds) == -INFINITY)
        return PXH_OK;
    bool pays = false;
    PXI_TRY(check_by_sample(state, &shape, testing, &pays));
    if (!pays)
        return state->collector.search->limit ? PXH_OK : pxi_sample_scores(state);
    *cost = all;
    return PXH_OK;
}

typedef struct group_test {
    const pxi_open_set *open;
    float threshold;
} group_test;

static void test_span(void *argument, const pxi_span *span)
{
    const group_test *test = argument;
    const pxi_groups_kernels *kernels = PXI_KERNELS(test->open->isa, groups);
    float similarities[PXI_SPAN];
    uint16_t left = span->open;
    kernels->measure_span(span->placed, span->offset, similarities);
    kernels->test_spans(similarities, 1, test->threshold, &left);
    if (!span->is_gathered)
        *pxi_span_at(test->open, span->x[0], span->y[0]) = left;
    for (uint32_t rejected = span->is_gathered ? span->open ^ left : 0; rejected;
         rejected &= rejected - 1) {
        const int lane = __builtin_ctz(rejected);
        pxi_close_bits(test->open, span->x[lane], span->y[lane], 1);
    }
}

pxh_status pxi_test_groups(const pxi_search_state *state, const pxi_placed_level *placed,
                           pxh_rect groups, const pxi_worker *worker)
{
    pxi_bound_thresholds thresholds;
    thresholds.for_threshold = NAN;
    group_test test = {&state->open, pxi_update_thresholds(state, placed->level, &thresholds)};
    return pxi_visit_spans(&state->open, placed, groups, worker, test_span, &test);
}

typedef struct direct_task {
    const pxi_search_state *state;
    pxi_placed_level placed;
    int64_t bands;
} direct_task;

static pxh_status test_band(void *argument, int64_t band, const pxi_worker *worker)
{
    const direct_task *task = argument;
    return pxi_test_groups(task->state, &task->placed,
                           pxi_band_of(&task->state->open, task->bands, band), worker);
}

static void test_seed_similarities(const pxi_search_state *state, const pxi_level *level)
{
    const pxi_open_set *open = &state->open;
    const int64_t spans = pxi_divide_up(open->width, (int64_t)open->side * PXI_SPAN);
    pxi_bound_thresholds thresholds;
    thresholds.for_threshold = NAN;
    const float threshold = pxi_update_thresholds(state, level, &thresholds);
    for (int64_t y = open->box.y; y < open->box.y + open->box.height; y++)
        PXI_KERNELS(state->exact.isa, groups)
            ->test_spans(state->seed_similarities + y * spans * PXI_SPAN + open->box.x,
                         pxi_divide_up(open->box.width, PXI_SPAN), threshold,
                         pxi_span_at(open, open->box.x, y));
}

pxh_status pxi_run_cell_bound(const pxi_batch_of_searches *batch, int32_t side)
{
    pxh_context *context = batch->states[0]->context;
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    pxi_batch_of_searches by_fft = {.count = 0};
    for (int i = 0; i < batch->count; i++, pxi_arena_release(mark)) {
        pxi_search_state *state = batch->states[i];
        const pxi_level_shape shape = pxi_shape_level(state->templ, side);
        pxi_split_groups(&state->open, side);
        const double direct = pxi_direct_cost(state, &shape);
        if (!was_measured(state, side) && pxi_fft_cost(state, side, direct) < direct) {
            by_fft.states[by_fft.count++] = state;
            continue;
        }
        direct_task task = {.state = state, .bands = pxi_count_bands(context, &state->open)};
        PXI_TRY(pxi_place_level(state, side, &task.placed));
        if (was_measured(state, side))
            test_seed_similarities(state, task.placed.level);
        else
            PXI_TRY(pxi_parallel(context, task.bands, direct, test_band, &task));
    }
    return by_fft.count > 0 ? pxi_run_fft_filter(&by_fft, side) : PXH_OK;
}
