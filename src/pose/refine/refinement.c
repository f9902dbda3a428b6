#include "pose/refine/refinement.h"

#include "pose/boxes.h"
#include "pose/refine/retry.h"
#include "pose/refine/border.h"
#include "pose/refine/ranking.h"

/* bench/pose_recall.py measures what these choices find. A sample is a cell of the stage, and a
 * cell is one of the rung's coarsest. */
#define NEED_SLACK 0.95F
#define NEED_CEILING 0.88F /* as a share of the threshold: a stage's pose is not yet the best */
#define COARSE_PRECISION 0.3F
#define LAST_PRECISION 0.002F
#define DRIFT 2.0F
#define TWIN_VISIBLE 0.93
#define TWIN_REACH 4.0
#define LEAST_VISIBLE_EARLY 0.75

#define PEAK_REACH 0.4 /* samples: fits that end this close have found the same peak... */
#define PEAK_TURN 0.3  /* ...unless this far apart in radians or in log scale */
#define HILL_REACH 2.0 /* cells: a fit this near a clearly better one lies on its slope */
#define HILL_TURN 0.5
#define HILL_LEAD 0.005F
#define FRONT_REACH 6.0 /* cells: only the best few this near each other are worth more starts */
#define RETRY_SHARE                                                                                \
    0.92 /* of the threshold, or of 0.8 if that is more: the least score for a retry */
#define RETRY_DETAIL 0.01 /* less detail than this, brought into line, would gain nothing */
#define RETRY_GRACE 0.8F  /* on the need, so that a trial with its rim on the ground is cleared */

#define KNOWN_REACH 3.0       /* cells: a second pass's hit this near a known one is no news... */
#define SURE_KNOWN_REACH 10.0 /* ...nor is a sure one this near, which lies on the same ridge */

enum { COARSE_STEPS = 3, LAST_STEPS = 16, FRONT_RUNNERS = 3, BEAM_RUNNERS = 5, FINE_SIDE = 2 };

/* The trials that take a stage together. */
typedef struct heat {
    const pxi_descent *descent;
    const pxi_model *model;
    pxh_context *context;
    pxi_trial *trials;
    size_t count;
} heat;

static const pxi_rung *rung_of(const heat *state, const pxi_trial *trial)
{
    return &state->model->rungs[trial->rung];
}

static const pxi_stage *stage_of(const heat *state, const pxi_trial *trial)
{
    return &rung_of(state, trial)->stage[trial->stage];
}

static int32_t stages_left(const heat *state, const pxi_trial *trial)
{
    return rung_of(state, trial)->stages - 1 - trial->stage;
}

static pxh_status rank(heat *state, pxi_rivalry_rule rule)
{
    return pxi_rank_trials(state->context, rule, state, state->trials, state->count);
}

/* Poses that differ by `reach` pixels at the centre or at the template's typical radius. */
static pxi_rivalry within(const heat *state, const pxi_trial *trial, double reach, double most_turn)
{
    const double turn = reach / (state->model->radius * expf((float)trial->pose.log_scale));
    return (pxi_rivalry){reach, turn < most_turn ? turn : most_turn, 0, 0};
}

static pxi_rivalry same_peak(const void *state, const pxi_trial *trial)
{
    return within(state, trial, PEAK_REACH * (double)stage_of(state, trial)->side, PEAK_TURN);
}

/* The lead must be more than the detail still unseen could make up. */
static pxi_rivalry same_hill(const void *state, const pxi_trial *trial)
{
    pxi_rivalry terms =
        within(state, trial, HILL_REACH * (double)rung_of(state, trial)->side, HILL_TURN);
    terms.lead = HILL_LEAD + stage_of(state, trial)->detail;
    terms.tolerated = trial->stage > 0 && !trial->is_front_runner ? 0 : PXI_UNJUDGED;
    return terms;
}

/* Whether a trial that is about to take its stage would be worth more starts. */
static bool similarities_retry(const heat *state, const pxi_trial *trial)
{
    const pxi_stage *stage = stage_of(state, trial);
    const double threshold = state->descent->threshold > 0.8 ? state->descent->threshold : 0.8;
    return trial->score >= RETRY_SHARE * threshold && stage->is_quick &&
           (trial->stage == 0 || stage[-1].detail > RETRY_DETAIL);
}

static pxi_rivalry front_runners(const void *state, const pxi_trial *trial)
{
    const bool matters = trial->stage > 0 || similarities_retry(state, trial);
    return (pxi_rivalry){FRONT_REACH * (double)rung_of(state, trial)->side, INFINITY, 0,
                         matters ? FRONT_RUNNERS - 1 : PXI_UNJUDGED};
}

/* The reach is shorter while trials are cheap, and their scores still say little. */
static pxi_rivalry in_beam(const void *argument, const pxi_trial *trial)
{
    const heat *state = argument;
    const double reach = state->descent->beam_reach;
    return (pxi_rivalry){stages_left(state, trial) > 1 ? reach / 3 : reach, INFINITY, 0,
                         BEAM_RUNNERS - 1};
}

static float need_of(const heat *state, const pxi_trial *trial)
{
    const float threshold = (float)state->descent->threshold;
    return stages_left(state, trial) == 0
               ? threshold - 0x1p-20F
               : fminf(NEED_SLACK * pxi_coarse_need(threshold, stage_of(state, trial)->share),
                       NEED_CEILING * threshold);
}

static void enter_stage(const heat *state, pxi_trial *trial)
{
    const pxi_stage *stage = stage_of(state, trial);
    trial->is_front_runner = !trial->is_outranked;
    trial->may_retry = trial->is_front_runner && similarities_retry(state, trial);
    trial->texture = (uint8_t)stage->texture;
    trial->inset = stage->inset;
    trial->skips_rows = stages_left(state, trial) > 0 && !stage->is_quick;
    trial->need = state->descent->beam_reach > 0 ? -1 : need_of(state, trial);
    if (trial->may_retry && stages_left(state, trial) > 0)
        trial->need *= RETRY_GRACE;
}

static void keep(heat *state, bool (*stays)(const heat *state, const pxi_trial *trial))
{
    size_t kept = 0;
    for (size_t i = 0; i < state->count; i++)
        if (stays(state, &state->trials[i]))
            state->trials[kept++] = state->trials[i];
    state->count = kept;
}

static bool is_promising(const heat *state, const pxi_trial *trial)
{
    return trial->score >= trial->need &&
           pxi_visible_share(state->model, trial->pose, state->descent->area_width,
                             state->descent->area_height) >=
               (stages_left(state, trial) == 0 ? PXI_LEAST_VISIBLE : LEAST_VISIBLE_EARLY);
}

static bool is_not_outranked(const heat *state, const pxi_trial *trial)
{
    (void)state;
    return !trial->is_outranked;
}

static pxh_status drop_outranked(heat *state, pxi_rivalry_rule rule)
{
    PXI_TRY(rank(state, rule));
    keep(state, is_not_outranked);
    return PXH_OK;
}

static pxh_status choose_survivors(heat *state)
{
    keep(state, is_promising);
    PXI_TRY(drop_outranked(state, same_peak));
    PXI_TRY(drop_outranked(state, state->descent->beam_reach > 0 ? in_beam : same_hill));
    for (size_t i = 0; i < state->count; i++)
        state->trials[i].stage++;
    return PXH_OK;
}

/* `side` is 0 for the last stage. */
static pxh_status run_stage(heat *state, pxi_pyramid *pyramid, int64_t side)
{
    const pxh_template *templ = state->descent->templ;
    const bool is_last = side == 0;
    const pxi_cells *cells = NULL;
    PXI_TRY(pxi_pyramid_level(pyramid, is_last ? 1 : side, &cells));
    pxi_fit fit = pxi_fit_to(cells, templ);
    fit.drift = DRIFT;
    fit.precision = is_last ? LAST_PRECISION : COARSE_PRECISION;
    fit.most_steps = is_last ? LAST_STEPS : COARSE_STEPS;
    fit.scores_result = is_last;
    PXI_TRY(rank(state, front_runners));
    for (size_t i = 0; i < state->count; i++)
        enter_stage(state, &state->trials[i]);
    PXI_TRY(pxi_fit_with_retries(state->context, templ, &fit, state->trials, state->count));
    if (!is_last)
        return choose_survivors(state);
    PXI_TRY(pxi_clear_rims(state->context, templ, &fit, state->trials, state->count));
    keep(state, is_promising);
    return PXH_OK;
}

/* The side of the trial's next stage; 0 for the last stage, which comes after all others. */
static int64_t next_side(const heat *state, const pxi_trial *trial)
{
    return stages_left(state, trial) == 0 ? 0 : stage_of(state, trial)->side;
}

/* Narrows the heat to its trials with the coarsest next stage, which move to its end. */
static int64_t gather_coarsest(heat *state)
{
    pxi_trial *trials = state->trials;
    int64_t side = 0, finest = INT64_MAX;
    for (size_t i = 0; i < state->count; i++) {
        side = pxi_max(side, next_side(state, &trials[i]));
        finest = pxi_min(finest, next_side(state, &trials[i]));
    }
    size_t waiting = 0;
    for (size_t i = 0; i < state->count && finest < side; i++)
        if (next_side(state, &trials[i]) != side) {
            const pxi_trial moved = trials[i];
            trials[i] = trials[waiting];
            trials[waiting++] = moved;
        }
    state->trials += waiting;
    state->count -= waiting;
    return side;
}

/* A peak beyond the edge may be one end of a ridge that runs inside, so each seed whose box is
 * partly out of sight gets a twin that is not. */
static pxh_status add_inner_twins(const pxi_descent *descent, pxi_trials *trials)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    const int64_t width = descent->area_width, height = descent->area_height;
    for (size_t i = 0, seeds = trials->count; i < seeds; i++) {
        if (pxi_visible_share(model, trials->items[i].pose, width, height) >= TWIN_VISIBLE)
            continue;
        pxi_trial twin = trials->items[i];
        twin.pose = pxi_pull_inside(model, twin.pose, width, height,
                                    TWIN_REACH * (double)model->rungs[twin.rung].side);
        PXI_TRY(pxi_append_trial(trials, twin));
    }
    return PXH_OK;
}

/* A pose larger than its copy has its rim on the ground, which drowns fine lines. The rung below
 * makes up for that, but the first has none, so its fair seeds get a twin at the least scale. */
static pxh_status add_small_twins(const pxi_descent *descent, pxi_trials *trials)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    const pxi_rung *first = model->rungs;
    if (first->side > FINE_SIDE || first->log_scale == model->log_scale.low)
        return PXH_OK;
    for (size_t i = 0, seeds = trials->count; i < seeds; i++) {
        const pxi_trial *seed = &trials->items[i];
        if (seed->rung > 0 || seed->stage > 0 ||
            seed->score < RETRY_SHARE * descent->threshold * first->closeness)
            continue;
        pxi_trial twin = *seed;
        twin.pose.log_scale = model->log_scale.low;
        PXI_TRY(pxi_append_trial(trials, twin));
    }
    return PXH_OK;
}

pxh_status pxi_follow_seeds(const pxi_descent *descent, pxi_pyramid *pyramid, pxi_trials *trials)
{
    PXI_TRY(add_small_twins(descent, trials));
    PXI_TRY(add_inner_twins(descent, trials));
    for (int64_t side = 1; side > 0 && trials->count > 0;) {
        heat state = {descent, pxi_pose_model(descent->templ), pyramid->context, trials->items,
                      trials->count};
        side = gather_coarsest(&state);
        PXI_TRY(run_stage(&state, pyramid, side));
        trials->count = (size_t)(state.trials - trials->items) + state.count;
    }
    return PXH_OK;
}

pxh_status pxi_add_middle_pose(const pxi_descent *descent, pxi_pyramid *pyramid, pxh_rect owned,
                               pxi_trials *trials)
{
    const heat state = {.descent = descent, .model = pxi_pose_model(descent->templ)};
    pxi_trial trial = {.stage = (uint8_t)(state.model->rungs[0].stages - 1)};
    pxi_fitting_pose(descent->templ, descent->area_width, descent->area_height, &trial.pose);
    if (!pxi_rect_contains(owned, llround(trial.pose.x), llround(trial.pose.y)))
        return PXH_OK;
    pxi_fit fit = pxi_fit_to(pyramid->levels, descent->templ);
    fit.scores_result = true;
    enter_stage(&state, &trial);
    PXI_TRY(pxi_fit_trials(pyramid->context, descent->templ, &fit, &trial, 1));
    return isnan(trial.score) ? PXH_OK : pxi_append_trial(trials, trial);
}

/* No two real scores are more than 2 apart. */
static pxi_rivalry beside_known(const void *state, const pxi_trial *trial)
{
    const double cells = trial->score < PXI_SURE_SCORE ? KNOWN_REACH : SURE_KNOWN_REACH;
    return (pxi_rivalry){cells * (double)rung_of(state, trial)->side, INFINITY, 2,
                         trial->score > 1 ? PXI_UNJUDGED : 0};
}

static bool is_new(const heat *state, const pxi_trial *trial)
{
    return trial->score <= 1 && is_not_outranked(state, trial);
}

/* The known trials join in with a score that outranks any. */
pxh_status pxi_drop_known(const pxi_descent *descent, pxh_context *context, const pxi_trials *known,
                          pxi_trials *trials)
{
    PXI_TRY(pxi_reserve_trials(trials, known->count));
    for (size_t i = 0; i < known->count; i++) {
        trials->items[trials->count] = known->items[i];
        trials->items[trials->count++].score = INFINITY;
    }
    heat state = {descent, pxi_pose_model(descent->templ), context, trials->items, trials->count};
    PXI_TRY(rank(&state, beside_known));
    keep(&state, is_new);
    trials->count = state.count;
    return PXH_OK;
}
