/* The cell bound at one side: a group is closed if its cells are too far from the phases' mean.
 * Where the taps are many and much is open, fft_filter.c makes the same test for less. */
#include "cpu/prune/stages.h"

/* A coarser level with fewer taps rejects too little to be worth making. */
enum { FEWEST_COARSE_TAPS = 25, FINE_SIDE = 4 };

/* The test is first tried on this many spans, unless it is so cheap that the trial would matter. */
enum { SAMPLE_SPANS = 32, FEWEST_SPANS_TO_SAMPLE = 8 * SAMPLE_SPANS };

enum { ROWS_PER_JOB = 8 };

/* The stage may cost this share of finishing without it. */
#define MOST_SHARE 0.6

/* It pays only if no more than this share of the groups survives. The finest cells have no finer
 * ones to go on to, so they must leave few. */
#define MOST_SURVIVORS 0.6
#define MOST_SURVIVORS_AT_SIDE_2 0.1

/* If more than this share of the open positions truly reaches the threshold, no bound pays. */
#define MOST_REACHING 0.25

/* The finest cells are a costly speculation. A lower bound threshold than this means a template
 * that is mostly noise, whose copies seldom score so well. */
#define LEAST_FOR_SPECULATION 0.4F

bool pxi_level_is_useful(const pxi_level_shape *shape)
{
    return shape->taps >= (shape->side > FINE_SIDE ? FEWEST_COARSE_TAPS : 1);
}

static bool was_measured(const pxi_search_state *state, int32_t side)
{
    return state->has_seed_similarities && side == state->seed_side;
}

/* The cost of testing the open groups at this side tap by tap. */
static double direct_cost(const pxi_search_state *state, const pxi_level_shape *shape)
{
    const pxi_open_set *open = &state->open;
    const int64_t factor = open->side / shape->side;
    /* A span splits into `factor` rows of as many spans, of which its open groups fill some. */
    const int64_t in_row = pxi_min(open->span_count * factor,
                                   open->span_count + open->count * (factor - 1) / PXI_SPAN * 2);
    return (double)(factor * in_row) * pxi_span_cost(state->costs, shape);
}

/* The same by FFT. Planning one takes time, so that is skipped where it has no chance. */
static double fft_cost(const pxi_search_state *state, int32_t side, double direct)
{
    const pxh_rect box = pxi_open_box(&state->open, side);
    const double groups = (double)(box.width * box.height);
    const double least = state->costs->fft_setup + groups * state->costs->fft_point;
    return direct > 2 * least ? groups * pxi_fft_filter_rate(state, side) : INFINITY;
}

/* The share of the open groups that would survive, by a sample. */
static double sample_survivors(const pxi_search_state *state, const pxi_placed_level *placed,
                               float threshold)
{
    const pxi_groups_kernels *kernels = PXI_KERNELS(state->exact.isa, groups);
    const int32_t side = placed->level->shape.side, factor = state->open.side / side;
    const pxh_rect box = pxi_open_box(&state->open, side);
    pxh_rect picks[SAMPLE_SPANS];
    int64_t offsets[SAMPLE_SPANS];
    uint16_t open[SAMPLE_SPANS] = {0}, left[SAMPLE_SPANS];
    float similarities[SAMPLE_SPANS * PXI_SPAN];
    pxi_sample_open(&state->open, SAMPLE_SPANS, picks);
    for (int i = 0; i < SAMPLE_SPANS; i++) {
        const int64_t x = picks[i].x * factor / PXI_SPAN * PXI_SPAN;
        offsets[i] = picks[i].y * factor * placed->pitch + x;
        for (int bit = 0; bit < pxi_min(PXI_SPAN, box.x + box.width - x); bit++)
            open[i] |= (uint16_t)(pxi_is_open(&state->open, (x + bit) / factor, picks[i].y) << bit);
    }
    memcpy(left, open, sizeof left);
    kernels->measure_spans(placed, offsets, SAMPLE_SPANS, similarities);
    kernels->test_spans(similarities, SAMPLE_SPANS, threshold, left);
    double share = 0;
    for (int i = 0; i < SAMPLE_SPANS; i++)
        share += (double)pxi_count_bits(left[i]) / pxi_count_bits(open[i]) / SAMPLE_SPANS;
    return share;
}

pxh_status pxi_predict_cell_bound(pxi_search_state *state, int32_t side, double *cost)
{
    pxh_context *context = state->context;
    const pxi_level_shape shape = pxi_shape_level(state->templ, side);
    if (!pxi_level_is_useful(&shape) || state->reaching_share > MOST_REACHING)
        return PXH_OK;
    const double direct = was_measured(state, side) ? 0 : direct_cost(state, &shape);
    const double all = fmin(direct, fft_cost(state, side, direct)) +
                       (was_measured(state, side) ? 0 : pxi_placing_cost(state, side));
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
    const float threshold = pxi_update_thresholds(state, level, &thresholds);
    if (threshold == -INFINITY ||
        (side == 2 && pxi_is_speculating(state) && threshold < LEAST_FOR_SPECULATION))
        return PXH_OK;
    if (direct > FEWEST_SPANS_TO_SAMPLE * pxi_span_cost(state->costs, &shape)) {
        pxi_placed_level placed;
        PXI_TRY(pxi_place_level(state, side, &placed));
        if (sample_survivors(state, &placed, threshold) >
            (side == 2 ? MOST_SURVIVORS_AT_SIDE_2 : MOST_SURVIVORS))
            return state->collector.search->limit ? PXH_OK : pxi_sample_scores(state);
    }
    *cost = all;
    return PXH_OK;
}

pxh_status pxi_test_groups(const pxi_search_state *state, const pxi_placed_level *placed,
                           pxh_rect groups, const pxi_worker *worker)
{
    enum { SPANS_AT_ONCE = 32 };
    const pxi_groups_kernels *kernels = PXI_KERNELS(state->exact.isa, groups);
    const pxi_open_set *open = &state->open;
    pxi_bound_thresholds thresholds;
    thresholds.for_threshold = NAN;
    const float threshold = pxi_update_thresholds(state, placed->level, &thresholds);
    groups = pxi_rect_intersect(groups, open->box);
    const int64_t bottom = groups.width > 0 ? groups.y + groups.height : groups.y;
    for (int64_t x = groups.x, y = groups.y; y < bottom;) {
        uint16_t *spans[SPANS_AT_ONCE] = {0};
        int64_t offsets[SPANS_AT_ONCE], count = 0;
        float similarities[SPANS_AT_ONCE * PXI_SPAN];
        while (count < SPANS_AT_ONCE && y < bottom) {
            spans[count] = pxi_span_at(open, x, y);
            offsets[count] = y * placed->pitch + x;
            count += *spans[count] != 0;
            x += PXI_SPAN;
            y += x >= groups.x + groups.width;
            x = x >= groups.x + groups.width ? groups.x : x;
        }
        kernels->measure_spans(placed, offsets, count, similarities);
        for (int64_t i = 0; i < count; i++)
            kernels->test_spans(similarities + i * PXI_SPAN, 1, threshold, spans[i]);
        PXI_TRY(placed->level->shape.taps > PXI_MAX_TAPS ? pxi_check_in(worker) : PXH_OK);
    }
    return PXH_OK;
}

typedef struct direct_task {
    const pxi_search_state *state;
    pxi_placed_level placed;
} direct_task;

static pxh_status test_rows(void *argument, int64_t job, const pxi_worker *worker)
{
    const direct_task *task = argument;
    const pxh_rect box = task->state->open.box;
    return pxi_test_groups(task->state, &task->placed,
                           pxi_rect(box.x, box.y + job * ROWS_PER_JOB, box.width, ROWS_PER_JOB),
                           worker);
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
        const double direct = direct_cost(state, &shape);
        if (!was_measured(state, side) && fft_cost(state, side, direct) < direct) {
            by_fft.states[by_fft.count++] = state;
            continue;
        }
        direct_task task = {.state = state};
        PXI_TRY(pxi_place_level(state, side, &task.placed));
        if (was_measured(state, side))
            test_seed_similarities(state, task.placed.level);
        else
            PXI_TRY(pxi_parallel(context, pxi_divide_up(state->open.box.height, ROWS_PER_JOB),
                                 direct, test_rows, &task));
    }
    return by_fft.count > 0 ? pxi_run_fft_filter(&by_fft, side) : PXH_OK;
}
