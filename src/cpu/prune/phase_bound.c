/* Tighter tests on the cells that a group has just passed with: of each quarter of its positions
 * against those phases' own mean, and of each position against its own phase. */
#include "cpu/prune/stages.h"

enum { SAMPLES = 16, ROWS_PER_JOB = 4 };

/* Either stage may cost this share of finishing without it. */
#define MOST_SHARE 0.7

typedef struct phase_task {
    pxi_search_state *state;
    pxi_placed_level placed;
    pxi_bound_thresholds thresholds;
} phase_task;

static pxh_status start_task(pxi_search_state *state, phase_task *task)
{
    task->state = state;
    task->thresholds.for_threshold = NAN;
    PXI_TRY(pxi_place_level(state, state->tested.side, &task->placed));
    pxi_update_thresholds(state, task->placed.level, &task->thresholds);
    return PXH_OK;
}

/* Runs a job for each few rows of the tested groups. */
static pxh_status run_rows(pxi_search_state *state, int32_t side, double cost, pxi_job job)
{
    phase_task task;
    PXI_TRY(start_task(state, &task));
    pxi_split_groups(&state->open, side);
    return pxi_parallel(state->context, pxi_divide_up(state->tested.box.height, ROWS_PER_JOB), cost,
                        job, &task);
}

static pxh_rect rows_of_job(const pxi_open_set *groups, int64_t job)
{
    const pxh_rect box = groups->box;
    return pxi_rect_intersect(box,
                              pxi_rect(box.x, box.y + job * ROWS_PER_JOB, box.width, ROWS_PER_JOB));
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
    return (double)state->tested.span_count * pxi_quarters_cost(state->costs, &shape);
}

static void test_span(const phase_task *task, int64_t x, int64_t y, uint16_t *survivors)
{
    PXI_KERNELS(task->state->exact.isa, groups)
        ->test_quarters(&task->placed, y * task->placed.pitch + x / PXI_SPAN * PXI_SPAN,
                        *pxi_span_at(&task->state->tested, x, y), task->thresholds.of_quarters,
                        survivors);
}

/* The share of the tested groups' quarters that would survive, by a sample. */
static pxh_status sample_quarters(pxi_search_state *state, double *share)
{
    phase_task task;
    pxh_rect picks[SAMPLES];
    PXI_TRY(start_task(state, &task));
    pxi_sample_open(&state->tested, SAMPLES, picks);
    for (const pxh_rect *pick = picks; pick < picks + SAMPLES; pick++) {
        uint16_t left[PXI_QUARTERS];
        uint64_t bits = 0;
        test_span(&task, pick->x, pick->y, left);
        memcpy(&bits, left, sizeof bits);
        *share += (double)pxi_count_bits(bits) / (PXI_QUARTERS * SAMPLES) /
                  pxi_count_bits(*pxi_span_at(&state->tested, pick->x, pick->y));
    }
    return PXH_OK;
}

pxh_status pxi_predict_quarters(pxi_search_state *state, int32_t side, double *cost)
{
    if (state->tested.side != 2 * side)
        return PXH_OK;
    const double all = quarters_cost(state);
    /* Finer cells reject more, and an FFT tests all of them at a share of the filter's cost. */
    const double by_finer_cells =
        pxi_finishing_cost(state, state->exact_cost, state->filter_rate / (side * side));
    if (all > MOST_SHARE * by_finer_cells)
        return PXH_OK;
    double survivors = 0;
    if (state->tested.span_count > 8 * (int64_t)SAMPLES)
        PXI_TRY(sample_quarters(state, &survivors));
    /* What survives has its phases tested or, if it is a single position, is scored. */
    const double onward = side > 1 ? 2 * phases_cost(state)
                                   : (double)pxi_open_positions(&state->open) * state->exact_cost;
    if (all + fmin(survivors * onward, sqrt(survivors) * by_finer_cells) < by_finer_cells)
        *cost = all;
    return PXH_OK;
}

static pxh_status test_quarters(void *argument, int64_t job, const pxi_worker *worker)
{
    (void)worker;
    const phase_task *task = argument;
    const pxi_open_set *groups = &task->state->tested, *quarters = &task->state->open;
    const pxh_rect rows = rows_of_job(groups, job);
    for (int64_t y = rows.y; y < rows.y + rows.height; y++) {
        for (int64_t x = rows.x; x < rows.x + rows.width; x += PXI_SPAN) {
            uint16_t *span = pxi_span_at(groups, x, y), left[PXI_QUARTERS];
            if (!*span)
                continue;
            test_span(task, x, y, left);
            *span = left[0] | left[1] | left[2] | left[3];
            for (int64_t i = 0; i < PXI_QUARTERS; i++) {
                const uint32_t bits = (pxi_double_bits(left[i / 2 * 2]) & 0x55555555) |
                                      (pxi_double_bits(left[i / 2 * 2 + 1]) & 0xAAAAAAAA);
                const int64_t child_x = 2 * x + i % 2 * PXI_SPAN, child_y = 2 * y + i / 2;
                if (pxi_rect_contains(quarters->box, child_x, child_y))
                    *pxi_span_at(quarters, child_x, child_y) &=
                        (uint16_t)(bits >> i % 2 * PXI_SPAN);
            }
        }
    }
    return PXH_OK;
}

pxh_status pxi_run_quarters(pxi_search_state *state)
{
    PXI_TRY(run_rows(state, state->tested.side / 2, quarters_cost(state), test_quarters));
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
    int64_t survivors = 0;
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

static pxh_status test_phases(void *argument, int64_t job, const pxi_worker *worker)
{
    const phase_task *task = argument;
    const pxi_open_set *groups = &task->state->tested;
    const pxh_rect rows = rows_of_job(groups, job);
    float *work = NULL;
    PXI_TAKE(work, worker->scratch, task->placed.level->shape.taps + PXI_SPAN);
    for (int64_t y = rows.y; y < rows.y + rows.height; y++) {
        for (int64_t first = rows.x; first < rows.x + rows.width; first += PXI_SPAN) {
            for (uint32_t bits = *pxi_span_at(groups, first, y); bits; bits &= bits - 1) {
                const int64_t x = first + __builtin_ctz(bits);
                uint16_t rejected[PXI_MAX_PHASES / PXI_SPAN];
                test_group(task, x, y, work, rejected);
                close_phases(&task->state->open, groups->side, x * groups->side, y * groups->side,
                             rejected);
            }
        }
    }
    return PXH_OK;
}

pxh_status pxi_run_phase_bound(pxi_search_state *state)
{
    return run_rows(state, 1, phases_cost(state), test_phases);
}
