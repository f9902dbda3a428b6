#include "pose/refine/refinement.h"

#include "pose/ranges.h"
#include "pose/refine/border.h"
#include "pose/refine/ranking.h"
#include "pose/refine/retry.h"
#include "pose/refine/visible.h"

/* bench/pose_recall.py measures what these choices find. A sample is a cell of the stage, and a
 * cell is one of the level's coarsest. */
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
#define RETRY_GRACE                                                                                \
    0.8F /* on the need, so that a hypothesis with its border on the background is cleared */

#define KNOWN_REACH 3.0       /* cells: a second pass's hit this near a known one is no news... */
#define SURE_KNOWN_REACH 10.0 /* ...nor is a sure one this near, which lies on the same ridge */

enum { COARSE_STEPS = 3, LAST_STEPS = 16, FRONT_RUNNERS = 3, BEAM_RUNNERS = 5, FINE_SIDE = 2 };

/* The hypotheses that take a stage together. */
typedef struct heat {
    const pxi_refinement *descent;
    const pxi_model *model;
    pxh_context *context;
    pxi_hypothesis *hypotheses;
    size_t count;
} heat;

static const pxi_scale_level *level_of(const heat *state, const pxi_hypothesis *hypothesis)
{
    return &state->model->levels[hypothesis->level];
}

static const pxi_stage *stage_of(const heat *state, const pxi_hypothesis *hypothesis)
{
    return &level_of(state, hypothesis)->stage[hypothesis->stage];
}

static int32_t stages_left(const heat *state, const pxi_hypothesis *hypothesis)
{
    return level_of(state, hypothesis)->stages - 1 - hypothesis->stage;
}

static pxh_status rank(heat *state, pxi_rivalry_rule rule)
{
    return pxi_rank_hypotheses(state->context, rule, state, state->hypotheses, state->count);
}

/* Poses that differ by `reach` pixels at the centre or at the template's typical radius. */
static pxi_rivalry within(const heat *state, const pxi_hypothesis *hypothesis, double reach,
                          double most_turn)
{
    const double turn = reach / (state->model->radius * expf((float)hypothesis->pose.log_scale));
    return (pxi_rivalry){reach, turn < most_turn ? turn : most_turn, 0, 0};
}

static pxi_rivalry same_peak(const void *state, const pxi_hypothesis *hypothesis)
{
    return within(state, hypothesis, PEAK_REACH * (double)stage_of(state, hypothesis)->side,
                  PEAK_TURN);
}

/* The lead must be more than the detail still unseen could make up. */
static pxi_rivalry same_hill(const void *state, const pxi_hypothesis *hypothesis)
{
    pxi_rivalry terms = within(state, hypothesis,
                               HILL_REACH * (double)level_of(state, hypothesis)->side, HILL_TURN);
    terms.lead = HILL_LEAD + stage_of(state, hypothesis)->detail;
    terms.tolerated = hypothesis->stage > 0 && !hypothesis->is_front_runner ? 0 : PXI_UNJUDGED;
    return terms;
}

/* Whether a hypothesis that is about to take its stage would be worth more starts. */
static bool similarities_retry(const heat *state, const pxi_hypothesis *hypothesis)
{
    const pxi_stage *stage = stage_of(state, hypothesis);
    const double threshold = state->descent->threshold > 0.8 ? state->descent->threshold : 0.8;
    return hypothesis->score >= RETRY_SHARE * threshold && stage->is_quick &&
           (hypothesis->stage == 0 || stage[-1].detail > RETRY_DETAIL);
}

static pxi_rivalry front_runners(const void *state, const pxi_hypothesis *hypothesis)
{
    const bool matters = hypothesis->stage > 0 || similarities_retry(state, hypothesis);
    return (pxi_rivalry){FRONT_REACH * (double)level_of(state, hypothesis)->side, INFINITY, 0,
                         matters ? FRONT_RUNNERS - 1 : PXI_UNJUDGED};
}

/* The reach is shorter while hypotheses are cheap, and their scores still say little. */
static pxi_rivalry in_beam(const void *argument, const pxi_hypothesis *hypothesis)
{
    const heat *state = argument;
    const double reach = state->descent->beam_reach;
    return (pxi_rivalry){stages_left(state, hypothesis) > 1 ? reach / 3 : reach, INFINITY, 0,
                         BEAM_RUNNERS - 1};
}

static float need_of(const heat *state, const pxi_hypothesis *hypothesis)
{
    const float threshold = (float)state->descent->threshold;
    return stages_left(state, hypothesis) == 0
               ? threshold - 0x1p-20F
               : fminf(NEED_SLACK * pxi_coarse_need(threshold, stage_of(state, hypothesis)->share),
                       NEED_CEILING * threshold);
}

static void enter_stage(const heat *state, pxi_hypothesis *hypothesis)
{
    const pxi_stage *stage = stage_of(state, hypothesis);
    hypothesis->is_front_runner = !hypothesis->is_outranked;
    hypothesis->may_retry = hypothesis->is_front_runner && similarities_retry(state, hypothesis);
    hypothesis->texture = (uint8_t)stage->texture;
    hypothesis->inset = stage->inset;
    hypothesis->skips_rows = stages_left(state, hypothesis) > 0 && !stage->is_quick;
    hypothesis->need = state->descent->beam_reach > 0 ? -1 : need_of(state, hypothesis);
    if (hypothesis->may_retry && stages_left(state, hypothesis) > 0)
        hypothesis->need *= RETRY_GRACE;
}

static void keep(heat *state, bool (*stays)(const heat *state, const pxi_hypothesis *hypothesis))
{
    size_t kept = 0;
    for (size_t i = 0; i < state->count; i++)
        if (stays(state, &state->hypotheses[i]))
            state->hypotheses[kept++] = state->hypotheses[i];
    state->count = kept;
}

static bool is_promising(const heat *state, const pxi_hypothesis *hypothesis)
{
    return hypothesis->score >= hypothesis->need &&
           pxi_model_visible_share(state->model, hypothesis->pose, state->descent->area_width,
                                   state->descent->area_height) >=
               (stages_left(state, hypothesis) == 0 ? PXI_LEAST_VISIBLE : LEAST_VISIBLE_EARLY);
}

static bool is_not_outranked(const heat *state, const pxi_hypothesis *hypothesis)
{
    (void)state;
    return !hypothesis->is_outranked;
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
        state->hypotheses[i].stage++;
    return PXH_OK;
}

/* `side` is 0 for the last stage. */
static pxh_status run_stage(heat *state, pxi_pose_pyramid *pyramid, int64_t side)
{
    const pxh_template *templ = state->descent->templ;
    const bool is_last = side == 0;
    const pxi_cells *cells = NULL;
    PXI_TRY(pxi_pose_pyramid_level(pyramid, is_last ? 1 : side, &cells));
    pxi_fit fit = pxi_fit_to(cells, templ);
    fit.drift = DRIFT;
    fit.precision = is_last ? LAST_PRECISION : COARSE_PRECISION;
    fit.most_steps = is_last ? LAST_STEPS : COARSE_STEPS;
    fit.scores_result = is_last;
    PXI_TRY(rank(state, front_runners));
    for (size_t i = 0; i < state->count; i++)
        enter_stage(state, &state->hypotheses[i]);
    PXI_TRY(pxi_fit_with_retries(state->context, templ, &fit, state->hypotheses, state->count));
    if (!is_last)
        return choose_survivors(state);
    PXI_TRY(pxi_clear_borders(state->context, templ, &fit, state->hypotheses, state->count));
    keep(state, is_promising);
    return PXH_OK;
}

/* The side of the hypothesis's next stage; 0 for the last stage, which comes after all others. */
static int64_t next_side(const heat *state, const pxi_hypothesis *hypothesis)
{
    return stages_left(state, hypothesis) == 0 ? 0 : stage_of(state, hypothesis)->side;
}

/* Narrows the heat to its hypotheses with the coarsest next stage, which move to its end. */
static int64_t gather_coarsest(heat *state)
{
    pxi_hypothesis *hypotheses = state->hypotheses;
    int64_t side = 0, finest = INT64_MAX;
    for (size_t i = 0; i < state->count; i++) {
        side = pxi_max(side, next_side(state, &hypotheses[i]));
        finest = pxi_min(finest, next_side(state, &hypotheses[i]));
    }
    size_t waiting = 0;
    for (size_t i = 0; i < state->count && finest < side; i++)
        if (next_side(state, &hypotheses[i]) != side) {
            const pxi_hypothesis moved = hypotheses[i];
            hypotheses[i] = hypotheses[waiting];
            hypotheses[waiting++] = moved;
        }
    state->hypotheses += waiting;
    state->count -= waiting;
    return side;
}

/* A peak beyond the edge may be one end of a ridge that runs inside, so each seed whose box is
 * partly out of sight gets a twin that is not. */
static pxh_status add_inner_twins(const pxi_refinement *descent, pxi_hypotheses *hypotheses)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    const int64_t width = descent->area_width, height = descent->area_height;
    for (size_t i = 0, seeds = hypotheses->count; i < seeds; i++) {
        if (pxi_model_visible_share(model, hypotheses->items[i].pose, width, height) >=
            TWIN_VISIBLE)
            continue;
        pxi_hypothesis twin = hypotheses->items[i];
        twin.pose = pxi_pull_inside(model, twin.pose, width, height,
                                    TWIN_REACH * (double)model->levels[twin.level].side);
        PXI_TRY(pxi_append_hypothesis(hypotheses, twin));
    }
    return PXH_OK;
}

/* A pose larger than its copy has its border on the background, which drowns fine lines. The level
 * below makes up for that, but the first has none, so its fair seeds get a twin at the least scale.
 */
static pxh_status add_small_twins(const pxi_refinement *descent, pxi_hypotheses *hypotheses)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    const pxi_scale_level *first = model->levels;
    if (first->side > FINE_SIDE || first->log_scale == model->log_scale.low)
        return PXH_OK;
    for (size_t i = 0, seeds = hypotheses->count; i < seeds; i++) {
        const pxi_hypothesis *seed = &hypotheses->items[i];
        if (seed->level > 0 || seed->stage > 0 ||
            seed->score < RETRY_SHARE * descent->threshold * first->closeness)
            continue;
        pxi_hypothesis twin = *seed;
        twin.pose.log_scale = model->log_scale.low;
        PXI_TRY(pxi_append_hypothesis(hypotheses, twin));
    }
    return PXH_OK;
}

pxh_status pxi_follow_seeds(const pxi_refinement *descent, pxi_pose_pyramid *pyramid,
                            pxi_hypotheses *hypotheses)
{
    PXI_TRY(add_small_twins(descent, hypotheses));
    PXI_TRY(add_inner_twins(descent, hypotheses));
    for (int64_t side = 1; side > 0 && hypotheses->count > 0;) {
        heat state = {descent, pxi_pose_model(descent->templ), pyramid->context, hypotheses->items,
                      hypotheses->count};
        side = gather_coarsest(&state);
        PXI_TRY(run_stage(&state, pyramid, side));
        hypotheses->count = (size_t)(state.hypotheses - hypotheses->items) + state.count;
    }
    return PXH_OK;
}

pxh_status pxi_add_middle_pose(const pxi_refinement *descent, pxi_pose_pyramid *pyramid,
                               pxh_rect owned, pxi_hypotheses *hypotheses)
{
    const heat state = {.descent = descent, .model = pxi_pose_model(descent->templ)};
    pxi_hypothesis hypothesis = {.stage = (uint8_t)(state.model->levels[0].stages - 1)};
    pxi_fitting_pose(descent->templ, descent->area_width, descent->area_height, &hypothesis.pose);
    if (!pxi_rect_contains(owned, llround(hypothesis.pose.x), llround(hypothesis.pose.y)))
        return PXH_OK;
    pxi_fit fit = pxi_fit_to(pyramid->levels, descent->templ);
    fit.scores_result = true;
    enter_stage(&state, &hypothesis);
    PXI_TRY(pxi_fit_hypotheses(pyramid->context, descent->templ, &fit, &hypothesis, 1));
    return isnan(hypothesis.score) ? PXH_OK : pxi_append_hypothesis(hypotheses, hypothesis);
}

/* No two real scores are more than 2 apart. */
static pxi_rivalry beside_known(const void *state, const pxi_hypothesis *hypothesis)
{
    const double cells = hypothesis->score < PXI_SURE_SCORE ? KNOWN_REACH : SURE_KNOWN_REACH;
    return (pxi_rivalry){cells * (double)level_of(state, hypothesis)->side, INFINITY, 2,
                         hypothesis->score > 1 ? PXI_UNJUDGED : 0};
}

static bool is_new(const heat *state, const pxi_hypothesis *hypothesis)
{
    return hypothesis->score <= 1 && is_not_outranked(state, hypothesis);
}

/* The known hypotheses join in with a score that outranks any. */
pxh_status pxi_drop_known(const pxi_refinement *descent, pxh_context *context,
                          const pxi_hypotheses *known, pxi_hypotheses *hypotheses)
{
    PXI_TRY(pxi_reserve_hypotheses(hypotheses, known->count));
    for (size_t i = 0; i < known->count; i++) {
        hypotheses->items[hypotheses->count] = known->items[i];
        hypotheses->items[hypotheses->count++].score = INFINITY;
    }
    heat state = {descent, pxi_pose_model(descent->templ), context, hypotheses->items,
                  hypotheses->count};
    PXI_TRY(rank(&state, beside_known));
    keep(&state, is_new);
    hypotheses->count = state.count;
    return PXH_OK;
}
