/* Tighter tests on the cells that a group has just passed with: of each quarter of its positions
 * against those phases' own mean, and of each position against its own phase. */
#include "cpu/prune/spans.h"
#include "cpu/prune/stages.h"
#include "cpu/prune/survivors.h"

enum { SAMPLES = 16 };

/* Either stage may cost this share of finishing without it. */
#define MOST_SHARE 0.7

typedef struct phase_task {
    pxi_search_state *state;
    pxi_placed_level placed;
    pxi_bound_thresholds thresholds;
    int64_t bands;
} phase_task;

static pxh_status start_task(pxi_search_state *state, phase_task *task)
{
    task->state = state;
    task->bands = pxi_count_bands(state->context, &state->tested);
    task->thresholds.for_threshold = NAN;
    PXI_TRY(pxi_place_level(state, state->tested.side, &task->placed));
    pxi_update_thresholds(state, task->placed.level, &task->thresholds);
    return PXH_OK;
}

/* Runs a job for each band of the tested groups. */
static pxh_status run_bands(pxi_search_state *state, int32_t side, double cost, pxi_job job)
{
    phase_task task;
    PXI_TRY(start_task(state, &task));
    pxi_split_groups(&state->open, side);
    return pxi_parallel(state->context, task.bands, cost, job, &task);
}

static double phases_cost(const pxi_search_state *state)
{
    const pxi_level_shape shape = pxi_shape_level(state->templ, state->tested.side);
    return (double)state->tested.count * pxi_phases_cost(state->costs, &shape);
}

/* ---- Quarters ---- */

static double quarters_cost(const pxi_search_state *state)
{
    const pxi_level_shape shape = pxi_shape_level(state->templ, state->tested.side);
    return pxi_visiting_cost(state->costs, &shape, pxi_quarters_cost(state->costs, &shape),
                             (double)state->tested.count, (double)state->tested.span_count);
}

pxh_status pxi_predict_quarters(pxi_search_state *state, int32_t side, double *cost)
{
    if (state->tested.side != 2 * side)
        return PXH_OK;
    const double all = quarters_cost(state);
    const double without = pxi_cost_of_survivors(state, side, (pxi_survivors){1, 1});
    if (all > MOST_SHARE * without)
        return PXH_OK;
    pxi_survivors left = {0};
    PXI_TRY(pxi_sample_survivors(state, &state->tested, 2 * side, all, NULL, &left));
    if (all + pxi_cost_of_survivors(state, side, left) < without)
        *cost = all;
    return PXH_OK;
}

/* `left` has a bit for each group, for each quarter. Their first is at (x, y). */
static void close_quarters_of_span(const pxi_search_state *state, int64_t x, int64_t y,
                                   const uint16_t *left)
{
    *pxi_span_at(&state->tested, x, y) = left[0] | left[1] | left[2] | left[3];
    for (int64_t row = 0; row < 2 && 2 * y + row < state->open.box.y + state->open.box.height;
         row++) {
        const uint32_t bits = (pxi_double_bits(left[2 * row]) & 0x55555555) |
                              (pxi_double_bits(left[2 * row + 1]) & 0xAAAAAAAA);
        uint16_t *spans = pxi_span_at(&state->open, 2 * x, 2 * y + row);
        spans[0] &= (uint16_t)bits;
        if (2 * x + PXI_SPAN < state->open.box.x + state->open.box.width)
            spans[1] &= (uint16_t)(bits >> PXI_SPAN);
    }
}

/* The quarters have the bits 0 to 3 of `rejected`. */
static void close_quarters_of_group(const pxi_search_state *state, uint32_t x, uint32_t y,
                                    uint32_t rejected)
{
    pxi_close_bits(&state->tested, x, y, rejected == 15);
    pxi_close_bits(&state->open, 2 * x, 2 * y, rejected & 3);
    if (2 * y + 1 < state->open.box.y + state->open.box.height)
        pxi_close_bits(&state->open, 2 * x, 2 * y + 1, rejected >> 2);
}

static void test_quarters(void *argument, const pxi_span *span)
{
    const phase_task *task = argument;
    uint16_t left[PXI_QUARTERS];
    PXI_KERNELS(task->state->exact.isa, groups)
        ->test_quarters(span->placed, span->offset, span->open, task->thresholds.of_quarters, left);
    if (!span->is_gathered) {
        close_quarters_of_span(task->state, span->x[0], span->y[0], left);
        return;
    }
    uint64_t rejected = 0;
    for (int i = 0; i < PXI_QUARTERS; i++)
        rejected |= (uint64_t)(uint16_t)~left[i] << i * PXI_SPAN;
    for (int lane = 0; span->open >> lane; lane++) {
        /* The product brings the bits 0, 16, 32 and 48 side by side. */
        const uint64_t bits = (rejected >> lane & 0x1000100010001) * 0x1000200040008 >> 48;
        close_quarters_of_group(task->state, span->x[lane], span->y[lane], bits & 15);
    }
}

static pxh_status test_band_of_quarters(void *argument, int64_t band, const pxi_worker *worker)
{
    phase_task *task = argument;
    const pxi_open_set *groups = &task->state->tested;
    return pxi_visit_spans(groups, &task->placed, pxi_band_of(groups, task->bands, band), worker,
                           test_quarters, task);
}

pxh_status pxi_run_quarters(pxi_search_state *state)
{
    PXI_TRY(run_bands(state, state->tested.side / 2, quarters_cost(state), test_band_of_quarters));
    const pxi_open_count left = pxi_count_open(&state->tested, state->tested.box);
    state->tested.count = left.groups;
    state->tested.span_count = left.spans;
    state->tested.box = left.box;
    return PXH_OK;
}

/* ---- Phases ---- */

/* `work` holds the taps and a span. */
static void test_group(const phase_task *task, int64_t x, int64_t y, float *work,
                       uint16_t *rejected)
{
    const pxi_groups_kernels *kernels = PXI_KERNELS(task->state->exact.isa, groups);
    const int64_t side = task->state->tested.side;
    float similarities[PXI_MAX_PHASES];
    kernels->measure_phases(&task->placed, y * task->placed.pitch + x, work, similarities);
    kernels->test_phases(similarities, task->thresholds.of_phases, side * side, rejected);
}

pxh_status pxi_finishing_cost_by_phases(pxi_search_state *state, double most, double *cost)
{
    /* At side 2 the quarters are the phases. */
    const int64_t side = state->tested.side, count = pxi_min(SAMPLES, state->tested.count / 8 + 1);
    if (side <= 2 || phases_cost(state) > most)
        return PXH_OK;
    phase_task task;
    pxh_rect picks[SAMPLES];
    float *work = NULL;
    PXI_TRY(start_task(state, &task));
    PXI_TAKE(work, &state->context->scratch, task.placed.level->shape.taps + PXI_SPAN);
    pxi_sample_open(&state->tested, count, picks);
    /* Survivors crowd in a few groups, which a small sample may well miss. */
    int64_t survivors = side * side / 32;
    for (const pxh_rect *pick = picks; pick < picks + count; pick++) {
        uint16_t rejected[PXI_MAX_PHASES / PXI_SPAN];
        test_group(&task, pick->x, pick->y, work, rejected);
        for (int64_t i = 0; i < side * side / PXI_SPAN; i++)
            survivors += PXI_SPAN - pxi_count_bits(rejected[i]);
    }
    const double share = (double)(survivors * state->tested.count) / (double)count /
                         (double)pxi_open_positions(&state->open);
    *cost = phases_cost(state) +
            pxi_finishing_cost(state, fmin(share, 1) * state->exact_cost, state->filter_rate);
    return PXH_OK;
}

pxh_status pxi_predict_phase_bound(pxi_search_state *state, int32_t side, double *cost)
{
    (void)side;
    const double without = pxi_finishing_cost(state, state->exact_cost, state->filter_rate);
    double with = INFINITY;
    PXI_TRY(pxi_finishing_cost_by_phases(state, MOST_SHARE * without, &with));
    if (with < without)
        *cost = phases_cost(state);
    return PXH_OK;
}

static void close_phases(const pxi_open_set *open, int64_t side, int64_t left, int64_t top,
                         const uint16_t *rejected)
{
    const int64_t run = pxi_min(side, PXI_SPAN);
    const pxh_rect inside = pxi_rect_intersect(open->box, pxi_rect(left, top, side, side));
    for (int64_t y = inside.y; y < inside.y + inside.height; y++) {
        for (int64_t x = left; x < inside.x + inside.width; x += run) {
            const int64_t phase = (y - top) * side + x - left;
            const uint32_t bits =
                rejected[phase / PXI_SPAN] >> phase % PXI_SPAN & ((1U << run) - 1);
            *pxi_span_at(open, x, y) &= (uint16_t) ~(bits << x % PXI_SPAN);
        }
    }
}

static pxi_lead better_lead(const phase_task *task, int64_t x, int64_t y, float *work,
                            pxi_lead best)
{
    const pxi_lead group = {.x = (int32_t)x, .y = (int32_t)y};
    const pxi_lead lead = pxi_best_phase(task->state, &task->placed, group, work);
    return lead.similarity > best.similarity ? lead : best;
}

/* A copy that falls just short of a speculation mostly gets this far. So the best position is
 * scored even if it is rejected, and the search then starts again from a high threshold. */
static pxh_status test_phases(void *argument, int64_t job, const pxi_worker *worker)
{
    const phase_task *task = argument;
    const pxi_open_set *groups = &task->state->tested;
    const pxh_rect rows = pxi_band_of(groups, task->bands, job);
    float *work = NULL;
    pxi_lead best = {.similarity = -INFINITY};
    const bool is_speculating = pxi_is_speculating(task->state);
    PXI_TAKE(work, worker->scratch, task->placed.level->shape.taps + PXI_SPAN);
    for (int64_t y = rows.y; y < rows.y + rows.height; y++) {
        for (int64_t first = rows.x; first < rows.x + rows.width; first += PXI_SPAN) {
            for (uint32_t bits = *pxi_span_at(groups, first, y); bits; bits &= bits - 1) {
                const int64_t x = first + __builtin_ctz(bits);
                uint16_t rejected[PXI_MAX_PHASES / PXI_SPAN];
                test_group(task, x, y, work, rejected);
                close_phases(&task->state->open, groups->side, x * groups->side, y * groups->side,
                             rejected);
                if (is_speculating)
                    best = better_lead(task, x, y, work, best);
            }
        }
    }
    if (best.similarity == -INFINITY)
        return PXH_OK;
    pxi_scorer scorer;
    PXI_TRY(pxi_start_scorer(&task->state->exact, worker->scratch, 1, 1, &scorer));
    return pxi_try_position(&task->state->collector, &scorer, best.x, best.y);
}

pxh_status pxi_run_phase_bound(pxi_search_state *state)
{
    return run_bands(state, 1, phases_cost(state), test_phases);
}
