#include "pose/descent.h"

#include "pose/boxes.h"
#include "pose/grid.h"
#include "pose/ridge.h"
#include "pose/rim.h"

/* bench/pose_recall.py measures what these choices find. Distances are in cells. */
#define NEED_SLACK 0.95F
#define NEED_CEILING 0.88F /* as a share of the bar: a stage's pose is not yet the best */
#define PATIENCE 0.1F      /* a fit's slack, as a share of its need */
#define RETRY_SHARE 0.92   /* of the bar, or of 0.8 if that is more */
#define SAME_REACH 0.4     /* fits that end this close have found the same peak... */
#define SAME_TURN 0.3      /* ...unless this far apart in radians or in log scale */
#define COARSE_PRECISION 0.3F
#define DRIFT 2.0F
#define SCOUT_LEAD 0.05 /* the bar stays this far below a hit that is known */
#define TWIN_VISIBLE 0.93
#define TWIN_REACH 4.0
#define LEAST_VISIBLE_EARLY 0.75

enum { COARSE_STEPS = 3, LAST_STEPS = 16, BEAM_TRIALS = 24, LEAST_TRIALS_TO_SCOUT = 16 };

typedef struct rivalry {
    const pxi_trial *trials, *challenged;
    double reach, turn;
} rivalry;

static bool displaces(const void *argument, size_t index)
{
    const rivalry *held = argument;
    const pxi_trial *a = &held->trials[index], *b = held->challenged;
    if (a->score <= b->score || fabs(a->pose.x - b->pose.x) > held->reach ||
        fabs(a->pose.y - b->pose.y) > held->reach ||
        fabs(a->pose.log_scale - b->pose.log_scale) > held->turn)
        return false;
    const double turn = fabs(a->pose.angle - b->pose.angle);
    return turn <= held->turn || fabs(turn - 2 * PXI_PI) <= held->turn;
}

/* Drops each trial that has a better one within `reach` pixels, whatever their order. */
static pxh_status thin(const pxi_model *model, double reach, pxi_trial *trials, size_t *count)
{
    pxi_grid grid;
    PXI_TRY(pxi_make_grid(*count, reach, &grid));
    for (size_t i = 0; i < *count; i++)
        pxi_grid_add(&grid, i, trials[i].pose.x, trials[i].pose.y);
    for (pxi_trial *trial = trials; trial < trials + *count; trial++) {
        const double turn = reach / (model->radius * expf((float)trial->pose.log_scale));
        const rivalry held = {trials, trial, reach, turn < SAME_TURN ? turn : SAME_TURN};
        if (pxi_grid_any(&grid, trial->pose.x, trial->pose.y, displaces, &held))
            trial->rung = -1;
    }
    pxi_free_grid(&grid);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if (trials[i].rung >= 0)
            trials[kept++] = trials[i];
    *count = kept;
    return PXH_OK;
}

/* The side of the trial's next stage; 0 for the last stage, which comes after all others. */
static int64_t rank_of(const pxi_model *model, const pxi_trial *trial)
{
    const pxi_rung *rung = &model->rungs[trial->rung];
    return trial->stage == rung->stages - 1 ? 0 : rung->stage[trial->stage].side;
}

/* Moves the trials of the highest rank to the end, and says how many they are. */
static size_t gather_next(const pxi_model *model, pxi_trials *trials, int64_t *rank)
{
    pxi_trial *items = trials->items;
    *rank = 0;
    for (size_t i = 0; i < trials->count; i++)
        *rank = pxi_max(*rank, rank_of(model, &items[i]));
    size_t waiting = 0;
    for (size_t i = 0; i < trials->count; i++)
        if (rank_of(model, &items[i]) != *rank) {
            const pxi_trial moved = items[i];
            items[i] = items[waiting];
            items[waiting++] = moved;
        }
    return trials->count - waiting;
}

static void enter_stage(const pxi_descent *descent, const pxi_model *model, bool is_last,
                        pxi_trial *trial)
{
    const pxi_rung *rung = &model->rungs[trial->rung];
    const pxi_stage *stage = &rung->stage[trial->stage];
    const float bar = (float)descent->bar;
    if (trial->stage <= 1 || stage[-1].side > 1)
        trial->former_score = trial->score;
    trial->may_retry = trial->stage > 0 && stage->is_quick;
    trial->texture = stage->texture;
    trial->inset = stage->inset;
    trial->skips_rows = !is_last && !stage->is_quick;
    trial->need = descent->beam ? -1
                  : is_last
                      ? bar - 0x1p-20F
                      : fminf(NEED_SLACK * pxi_coarse_need(bar, stage->share), NEED_CEILING * bar);
    trial->slack = PATIENCE * fabsf(trial->need);
    trial->stage++;
}

static size_t keep_promising(const pxi_descent *descent, bool is_last, pxi_trial *trials,
                             size_t count)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (trials[i].score >= trials[i].need &&
            pxi_visible_share(model, trials[i].pose, descent->area_width, descent->area_height) >=
                (is_last ? PXI_LEAST_VISIBLE : LEAST_VISIBLE_EARLY))
            trials[kept++] = trials[i];
    return kept;
}

static size_t narrow_beam(size_t hits, pxi_trial *trials, size_t count)
{
    const float least =
        pxi_score_floor(&trials->score, sizeof *trials, count, BEAM_TRIALS + 4 * hits + count / 6);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (trials[i].score >= least)
            trials[kept++] = trials[i];
    return kept;
}

static pxh_status run_stage(const pxi_descent *descent, pxi_pyramid *pyramid, int64_t rank,
                            pxi_trial *trials, size_t *count)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    const bool is_last = rank == 0;
    const pxi_cells *cells = NULL;
    PXI_TRY(pxi_pyramid_level(pyramid, is_last ? 1 : rank, &cells));
    pxi_fit fit = pxi_fit_to(cells, descent->templ);
    fit.drift = DRIFT;
    fit.precision = is_last ? 0.002F : COARSE_PRECISION;
    fit.most_steps = is_last ? LAST_STEPS : COARSE_STEPS;
    fit.scores_result = is_last;
    for (size_t i = 0; i < *count; i++)
        enter_stage(descent, model, is_last, &trials[i]);
    PXI_TRY(pxi_fit_along_ridges(pyramid->context, descent->templ, &fit,
                                 RETRY_SHARE * fmax(descent->bar, 0.8), trials, *count));
    if (is_last)
        PXI_TRY(
            pxi_clear_rims(pyramid->context, descent->templ, &fit, descent->bar, trials, *count));
    *count = keep_promising(descent, is_last, trials, *count);
    if (is_last)
        return PXH_OK;
    PXI_TRY(thin(model, SAME_REACH * (double)rank, trials, count));
    if (descent->beam)
        *count = narrow_beam((size_t)descent->beam, trials, *count);
    return PXH_OK;
}

/* A peak beyond the edge may be one end of a ridge that runs inside, so each seed whose box is
 * partly out of sight gets a twin that is not. */
static pxh_status add_twins(const pxi_descent *descent, pxi_trials *trials)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    const int64_t width = descent->area_width, height = descent->area_height;
    for (size_t i = 0, seeds = trials->count; i < seeds; i++) {
        pxi_trial twin = trials->items[i];
        if (pxi_visible_share(model, twin.pose, width, height) >= TWIN_VISIBLE)
            continue;
        twin.pose = pxi_pull_inside(model, twin.pose, width, height,
                                    TWIN_REACH * (double)model->rungs[twin.rung].side);
        PXI_TRY(pxi_reserve_trials(trials, 1));
        trials->items[trials->count++] = twin;
    }
    return PXH_OK;
}

/* Runs the next stage of the trials that are furthest behind. Its rank is 0 if all are finished. */
static pxh_status advance(const pxi_descent *descent, pxi_pyramid *pyramid, pxi_trials *trials,
                          int64_t *rank)
{
    size_t count = gather_next(pxi_pose_model(descent->templ), trials, rank);
    const size_t waiting = trials->count - count;
    if (count > 0)
        PXI_TRY(run_stage(descent, pyramid, *rank, trials->items + waiting, &count));
    trials->count = waiting + count;
    return PXH_OK;
}

static bool precedes(pxi_pose a, pxi_pose b)
{
    return a.y != b.y ? a.y < b.y : a.x != b.x ? a.x < b.x : a.angle < b.angle;
}

/* Finishes a copy of the most promising trial ahead of the others, and raises the bar by it. */
static pxh_status send_scout(pxi_descent *descent, pxi_pyramid *pyramid, const pxi_trials *trials,
                             pxi_trials *scout)
{
    const pxi_trial *best = trials->items;
    for (const pxi_trial *trial = best; trial < trials->items + trials->count; trial++)
        if (trial->score > best->score ||
            (trial->score == best->score && precedes(trial->pose, best->pose)))
            best = trial;
    *scout->items = *best;
    scout->count = 1;
    for (int64_t rank = 1; rank > 0;)
        PXI_TRY(advance(descent, pyramid, scout, &rank));
    if (scout->count > 0)
        descent->bar = fmax(descent->bar, scout->items->score - SCOUT_LEAD);
    return PXH_OK;
}

pxh_status pxi_follow_seeds(const pxi_descent *descent, pxi_pyramid *pyramid, pxi_trials *trials)
{
    pxi_descent rising = *descent;
    pxi_trial scouted;
    pxi_trials scout = {&scouted, 0, 1};
    PXI_TRY(add_twins(descent, trials));
    if (descent->wants_one && !descent->beam && trials->count >= LEAST_TRIALS_TO_SCOUT)
        PXI_TRY(send_scout(&rising, pyramid, trials, &scout));
    for (int64_t rank = 1; rank > 0;)
        PXI_TRY(advance(&rising, pyramid, trials, &rank));
    PXI_TRY(pxi_reserve_trials(trials, scout.count));
    if (scout.count > 0)
        trials->items[trials->count++] = scouted;
    return PXH_OK;
}

pxh_status pxi_try_pose(const pxi_descent *descent, pxi_pyramid *pyramid, pxi_pose pose,
                        pxi_trials *trials)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    const pxi_fit fit = pxi_fit_to(pyramid->levels, descent->templ);
    trials->count = 0;
    PXI_TRY(pxi_reserve_trials(trials, 1));
    trials->items[0] = (pxi_trial){.pose = pose, .stage = model->rungs[0].stages - 1};
    enter_stage(descent, model, true, trials->items);
    PXI_TRY(PXI_BACKEND(pyramid->context, pose)
                ->fit(pyramid->context, descent->templ, &fit, trials->items, 1));
    trials->count = !isnan(trials->items[0].score);
    return PXH_OK;
}
