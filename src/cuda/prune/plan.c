/* Predicts whether the cell bound will pay, and sets the budget beyond which it gives up. */
#include "cuda/prune/plan.h"

#include <stdatomic.h>

#include "match/speculation.h"

enum { MOST_BOUND_BYTES = 40 << 10 };

/* Taps that tell windows apart at a high threshold and at any other, and the taps for each position
 * of a group beyond which a finer level is not worth its cost. */
enum { ENOUGH_TAPS_WHEN_HIGH = 45, ENOUGH_TAPS = 120, MOST_TAP_DENSITY = 4 };

static bool can_reject(const pxi_level *level, double threshold)
{
    const pxi_level_shape *shape = &level->shape;
    for (int phase = 0; phase < shape->side * shape->side; phase++) {
        const float bound_threshold = pxi_phase_threshold(
            shape->bound, shape, (float)fmin(threshold, 0x1p127), level->share[phase]);
        if (pxi_widen_threshold(shape->bound, bound_threshold, level->spread[phase]) == -INFINITY)
            return false;
    }
    return true;
}

/* What a good copy of the template might score. */
static double good_copy_similarity(const pxi_level_shape *shape)
{
    return shape->bound == PXI_BOUND_DISTANCE ? 0 : 0.99;
}

static double tap_density(const pxi_level_shape *shape)
{
    return (double)shape->taps / (shape->side * shape->side);
}

/* Testing every group, and none of their phases. */
static double level_cost(const pxh_context *context, const pxi_level_shape *shape,
                         const pxi_gpu_job *job)
{
    return pxi_area(job->wanted) *
           (pxi_has_tap_rows(shape) ? pxi_gpu_costs.tap_in_rows : pxi_gpu_costs.tap) *
           (pxi_gpu_costs.position_taps + tap_density(shape)) * pxi_gpu_slowness(context);
}

static bool is_affordable(const pxh_context *context, const pxi_level_shape *shape,
                          const pxi_gpu_plan *dense, const pxi_gpu_job *job)
{
    return pxi_cell_bound_bytes(shape) <= MOST_BOUND_BYTES &&
           level_cost(context, shape, job) +
                   (2 + pxi_gpu_seeds(context, job)) * pxi_gpu_costs.launch <=
               pxi_gpu_costs.most_bound_share * dense->cost;
}

/* Chooses the finest level that is cheap, or a finer one while there are too few cells to tell
 * windows apart. A high threshold, such as a seed sets, needs fewer cells. Returns -1 for none. */
static int choose_level(const pxh_context *context, const pxi_levels *levels,
                        const pxi_gpu_plan *dense, const pxi_gpu_job *job)
{
    const bool is_seeded = pxi_gpu_seeds(context, job);
    const int enough_taps = is_seeded || job->threshold >= PXI_SPECULATIVE_THRESHOLD
                                ? ENOUGH_TAPS_WHEN_HIGH
                                : ENOUGH_TAPS;
    for (int index = 0; index < levels->count; index++) {
        const pxi_level_shape *shape = &levels->level[index].shape;
        const pxi_level_shape *next =
            index + 1 < levels->count ? &levels->level[index + 1].shape : NULL;
        const bool is_weak = shape->taps < enough_taps;
        const bool prefers_next = next && is_affordable(context, next, dense, job) &&
                                  (is_weak || tap_density(next) <= MOST_TAP_DENSITY);
        if (!prefers_next && !(is_weak && dense->engine == PXI_GPU_FUSED) &&
            is_affordable(context, shape, dense, job) &&
            can_reject(&levels->level[index],
                       is_seeded ? fmax(job->threshold, good_copy_similarity(shape))
                                 : job->threshold))
            return index;
    }
    return -1;
}

/* Only trying the cell bound tells whether it pays on these images. So after it has cost more than
 * it saved, a template goes without it for a few searches. Where it rests on a seed and a failure
 * would add much, the template's first searches go without it too. */
enum { FIRST_DENSE_TURNS = 2, DENSE_TURNS_AFTER_FAILURE = 7 };

typedef struct bound_history {
    pxi_attachment attachment;
    _Atomic int dense_turns;
} bound_history;

static const char record_kind;

static void destroy_record(pxi_attachment *attachment)
{
    pxi_free(attachment);
}

static bool is_risky(const pxh_context *context, const pxi_gpu_plan *dense, const pxi_gpu_job *job)
{
    const double cost = 3 * pxi_gpu_costs.launch + pxi_gpu_costs.failed_position *
                                                       pxi_area(job->wanted) *
                                                       pxi_gpu_slowness(context);
    return pxi_gpu_seeds(context, job) && job->threshold < PXI_SPECULATIVE_THRESHOLD &&
           dense->engine == PXI_GPU_FUSED && cost > pxi_gpu_costs.risky_share * dense->cost;
}

static pxh_status take_turn(const pxh_template *templ, int first_dense_turns, bool *is_dense)
{
    bound_history *record = (bound_history *)pxi_find_attachment(templ, &record_kind, 0);
    if (!record) {
        record = pxi_allocate(sizeof *record);
        if (!record)
            return PXH_ERROR_MEMORY;
        record->attachment = (pxi_attachment){.kind = &record_kind, .destroy = destroy_record};
        atomic_init(&record->dense_turns, first_dense_turns);
        pxi_attach(templ, &record->attachment);
    }
    *is_dense = atomic_load(&record->dense_turns) > 0;
    if (*is_dense)
        atomic_fetch_sub(&record->dense_turns, 1);
    return PXH_OK;
}

void pxi_gpu_note_cell_bound(const pxh_template *templ, const pxi_gpu_job *job,
                             const pxi_job_counters *counters, double bound_share)
{
    bound_history *record = (bound_history *)pxi_find_attachment(templ, &record_kind, 0);
    const double dense_share = counters->dense_positions / pxi_area(job->wanted);
    const double testing_share = job->aim == PXI_AIM_BEST ? 0 : pxi_gpu_costs.crowded_share;
    const bool has_failed =
        counters->gave_up ||
        (dense_share > 0 &&
         bound_share + testing_share + pxi_gpu_costs.sparse_share + dense_share > 1);
    if (record && has_failed)
        atomic_store(&record->dense_turns, DENSE_TURNS_AFTER_FAILURE);
}

uint32_t pxi_gpu_most_windows(const pxh_context *context, const pxh_template *templ,
                              const pxi_gpu_plan *dense, const pxi_gpu_job *job)
{
    const double cost =
        pxi_gpu_costs.round + pxi_gpu_plan_exact_map(context, templ, job->wanted, dense).cost;
    const double windows = ceil(cost / pxi_gpu_exact_cost(context, templ));
    return windows < UINT32_MAX ? (uint32_t)windows : 0;
}

pxh_status pxi_gpu_plan_bounds(pxh_context *context, const pxh_template *templ,
                               const pxi_gpu_plan *dense, pxi_gpu_job *job, double *cost)
{
    const bool is_best = job->aim == PXI_AIM_BEST;
    const pxi_levels *levels = NULL;
    bool is_dense = dense->cost < 4 * pxi_gpu_costs.launch;
    if (!is_dense)
        PXI_TRY(take_turn(templ, is_risky(context, dense, job) ? FIRST_DENSE_TURNS : 0, &is_dense));
    if (is_dense)
        return PXH_OK;
    PXI_TRY(pxi_template_levels(templ, context->isa, &context->scratch, &levels));
    const int index = choose_level(context, levels, dense, job);
    if (index < 0)
        return PXH_OK;
    PXI_TRY(pxi_gpu_level(context, templ, levels, index, &job->level));
    const pxi_level_shape *shape = &job->level.shape;
    *cost = level_cost(context, shape, job) + pxi_gpu_costs.launch;
    job->grid.side = shape->side;
    job->quad_cost = (float)(pxi_gpu_costs.quad_tap * shape->taps * pxi_gpu_slowness(context));
    job->budget = (float)(pxi_gpu_costs.budget_share * dense->cost);
    job->candidate_cost =
        (float)((is_best ? 1 : pxi_gpu_costs.peak_windows) * pxi_gpu_exact_cost(context, templ));
    if (dense->engine == PXI_GPU_FUSED) {
        job->budget *= (float)(PXI_TILE_WIDTH * PXI_TILE_HEIGHT / pxi_area(job->wanted));
        job->candidate_cost = job->budget / (float)(is_best ? pxi_gpu_costs.tile_candidates_best
                                                            : pxi_gpu_costs.tile_candidates);
        job->quad_cost *= (float)(is_best ? pxi_gpu_costs.lone_block_factor_best
                                          : pxi_gpu_costs.lone_block_factor);
    }
    return PXH_OK;
}
