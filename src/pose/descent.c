#include "pose/descent.h"

#include "core/image.h"
#include "pose/boxes.h"
#include "pose/grid.h"

/* Distances are in cells. bench/pose_recall.py measures what these choices find. */
#define SEED_SLACK 0.95F
#define STAGE_SLACK 0.93F
#define SEED_REACH 1.1  /* a seed gives way to a neighbour... */
#define SEED_LEAD 0.03F /* ...that scores this much more */
#define SAME_REACH 0.4  /* fits that end this close have found the same peak */
#define WIDEST_TURN 0.3 /* nothing further apart in radians or log scale is a neighbour */
#define DRIFT 2.0F
#define LEAST_VISIBLE 0.9
#define LEAST_VISIBLE_EARLY 0.75

enum {
    USUAL_SEEDS = 1 << 18,
    MOST_SEEDS = 1 << 23,
    BEAM_SEEDS = 1024,
    BEAM_TRIALS = 24,
    SCORE_BINS = 1024,
};

/* The greatest multiple of 1 / SCORE_BINS that `wanted` of the scores reach, or -1. */
static float score_floor(const float *scores, size_t stride, size_t count, size_t wanted)
{
    uint32_t bins[SCORE_BINS + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        const float score = *(const float *)((const char *)scores + i * stride);
        if (score > 0)
            bins[pxi_min((int64_t)(score * SCORE_BINS), SCORE_BINS)]++;
    }
    size_t reached = 0;
    for (int bin = SCORE_BINS; bin > 0; bin--) {
        reached += bins[bin];
        if (reached >= wanted)
            return (float)bin / SCORE_BINS;
    }
    return -1;
}

static pxh_status reserve_trials(pxi_trials *trials, size_t extra)
{
    pxi_trial *items = pxi_grow(trials->items, sizeof *items, trials->count,
                                trials->count + extra + 1, &trials->capacity);
    if (!items)
        return PXH_ERROR_MEMORY;
    trials->items = items;
    return PXH_OK;
}

bool pxi_rung_may_fit(const pxi_descent *descent, const pxi_rung *rung)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    const double scale = exp(rung->log_scale - rung->step / 2);
    const double width = scale * (model->solid_u.high - model->solid_u.low);
    const double height = scale * (model->solid_v.high - model->solid_v.low);
    return LEAST_VISIBLE * width * height <=
           (double)descent->area_width * (double)descent->area_height;
}

/* Scans until the seeds fit: with a higher need for a beam, else with more room. */
static pxh_status collect_seeds(pxh_context *context, const pxi_descent *descent, pxi_scan *scan,
                                size_t allowed, pxi_seed **seeds, size_t *count)
{
    const size_t mark = context->scratch.used;
    for (size_t room = USUAL_SEEDS;;) {
        context->scratch.used = mark;
        PXI_TAKE(*seeds, &context->scratch, room);
        PXI_TRY(
            PXI_BACKEND(context, pose)->scan(context, descent->templ, scan, *seeds, room, count));
        const float former_need = scan->need;
        if (descent->beam)
            scan->need = fmaxf(former_need, score_floor(&(*seeds)->score, sizeof **seeds,
                                                        *count < room ? *count : room,
                                                        BEAM_SEEDS + 16 * (size_t)descent->beam));
        if (scan->need == former_need && *count > allowed)
            return PXI_FAIL(PXH_ERROR_LIMIT, "too many poses might meet the threshold: tighten it, "
                                             "or narrow the angle and scale ranges");
        if (*count <= room)
            return PXH_OK;
        if (scan->need == former_need)
            room = *count;
    }
}

static pxh_status sow(const pxi_descent *descent, pxi_pyramid *pyramid, pxh_rect seeded,
                      const pxi_rung *rung, pxi_trials *trials)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    const int64_t side = rung->side;
    const pxi_cells *cells = NULL;
    PXI_TRY(pxi_pyramid_level(pyramid, side, &cells));
    const pxh_rect wanted = {seeded.x / side - cells->x, seeded.y / side - cells->y,
                             seeded.width / side + 2, seeded.height / side + 2};
    pxi_scan scan = {
        .cells = cells->source,
        .wanted = pxi_rect_intersect(
            wanted, pxi_rect(0, 0, cells->source.image.width, cells->source.image.height)),
        .first_probe = rung->first_probe,
        .probes = rung->probes,
        .reach_x = rung->reach_x,
        .reach_y = rung->reach_y,
        .most_taps = rung->most_taps,
        .need = descent->beam ? -1
                              : SEED_SLACK * pxi_coarse_need(descent->bar, rung->share) *
                                    fmaxf(rung->closeness, 0),
        .is_glyph = descent->templ->pattern.scoring.is_glyph,
    };
    if (pxi_rect_is_empty(scan.wanted) || scan.probes == 0)
        return PXH_OK;

    const size_t mark = pyramid->context->scratch.used;
    pxi_seed *seeds = NULL;
    size_t count = 0;
    PXI_TRY(collect_seeds(pyramid->context, descent, &scan, MOST_SEEDS - trials->count, &seeds,
                          &count));
    PXI_TRY(reserve_trials(trials, count));
    for (const pxi_seed *seed = seeds; seed < seeds + count; seed++)
        if (seed->score >= scan.need)
            trials->items[trials->count++] = (pxi_trial){
                .pose = {(double)((cells->x + seed->x) * side) + (double)(side - 1) / 2,
                         (double)((cells->y + seed->y) * side) + (double)(side - 1) / 2,
                         model->probes[seed->probe].angle, rung->log_scale},
                .rung = (int32_t)(rung - model->rungs),
                .score = seed->score,
            };
    pyramid->context->scratch.used = mark;
    return PXH_OK;
}

typedef struct rivalry {
    const pxi_trial *trials, *challenged;
    double reach, turn;
    float lead;
} rivalry;

static bool displaces(const void *argument, size_t index)
{
    const rivalry *held = argument;
    const pxi_trial *a = &held->trials[index], *b = held->challenged;
    if (a->score < b->score + held->lead || fabs(a->pose.x - b->pose.x) > held->reach ||
        fabs(a->pose.y - b->pose.y) > held->reach ||
        fabs(a->pose.log_scale - b->pose.log_scale) > held->turn)
        return false;
    const double turn = fabs(a->pose.angle - b->pose.angle);
    return a->score > b->score && (turn <= held->turn || fabs(turn - 2 * PXI_PI) <= held->turn);
}

/* Drops each trial that has one within `reach` pixels that scores `lead` more. The outcome does not
 * depend on their order. */
static pxh_status thin(const pxi_model *model, double reach, float lead, pxi_trial *trials,
                       size_t *count)
{
    pxi_grid grid;
    PXI_TRY(pxi_make_grid(*count, reach, &grid));
    for (size_t i = 0; i < *count; i++)
        pxi_grid_add(&grid, i, trials[i].pose.x, trials[i].pose.y);
    for (pxi_trial *trial = trials; trial < trials + *count; trial++) {
        const double turn = reach / (model->radius * expf((float)trial->pose.log_scale));
        const rivalry held = {trials, trial, reach, turn < WIDEST_TURN ? turn : WIDEST_TURN, lead};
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

/* Seeds every rung. Neighbouring rungs of one cell size are thinned together. */
static pxh_status sow_all(const pxi_descent *descent, pxi_pyramid *pyramid, pxh_rect seeded,
                          pxi_trials *trials)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    const pxi_rung *end = model->rungs + model->rung_count;
    size_t first = 0;
    for (const pxi_rung *rung = model->rungs; rung < end; rung++) {
        if (pxi_rung_may_fit(descent, rung))
            PXI_TRY(sow(descent, pyramid, seeded, rung, trials));
        size_t count = trials->count - first;
        if (count == 0 || (rung + 1 < end && rung[1].side == rung->side))
            continue;
        PXI_TRY(
            thin(model, SEED_REACH * (double)rung->side, SEED_LEAD, trials->items + first, &count));
        first = trials->count = first + count;
    }
    return PXH_OK;
}

/* Makes the levels that will be needed, finest first, so that the pixels are read least often. */
static pxh_status make_levels(const pxi_descent *descent, pxi_pyramid *pyramid)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    for (int64_t made = 1;;) {
        int64_t next = INT64_MAX;
        for (const pxi_rung *rung = model->rungs; rung < model->rungs + model->rung_count; rung++)
            for (int i = pxi_rung_may_fit(descent, rung) ? 0 : rung->stages; i < rung->stages; i++)
                if (rung->stage[i].side > made)
                    next = pxi_min(next, rung->stage[i].side);
        if (next == INT64_MAX)
            return PXH_OK;
        const pxi_cells *cells = NULL;
        PXI_TRY(pxi_pyramid_level(pyramid, next, &cells));
        made = next;
    }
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
    const pxi_stage *stage = &model->rungs[trial->rung].stage[trial->stage++];
    trial->texture = stage->texture;
    trial->inset = stage->inset;
    trial->need = descent->beam ? -1
                  : is_last     ? (float)descent->bar - 0x1p-20F
                                : STAGE_SLACK * pxi_coarse_need(descent->bar, stage->share);
}

static size_t keep_promising(const pxi_descent *descent, bool is_last, pxi_trial *trials,
                             size_t count)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (trials[i].score >= trials[i].need &&
            pxi_visible_share(model, trials[i].pose, descent->area_width, descent->area_height) >=
                (is_last ? LEAST_VISIBLE : LEAST_VISIBLE_EARLY))
            trials[kept++] = trials[i];
    return kept;
}

static size_t narrow_beam(size_t hits, pxi_trial *trials, size_t count)
{
    const float least =
        score_floor(&trials->score, sizeof *trials, count, BEAM_TRIALS + 4 * hits + count / 6);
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
    fit.precision = is_last ? 0.002F : 0.15F;
    fit.most_steps = is_last ? 16 : 6;
    fit.scores_result = is_last;
    for (size_t i = 0; i < *count; i++)
        enter_stage(descent, model, is_last, &trials[i]);
    PXI_TRY(PXI_BACKEND(pyramid->context, pose)
                ->fit(pyramid->context, descent->templ, &fit, trials, *count));
    *count = keep_promising(descent, is_last, trials, *count);
    if (is_last)
        return PXH_OK;
    PXI_TRY(thin(model, SAME_REACH * (double)rank, 0, trials, count));
    if (descent->beam)
        *count = narrow_beam((size_t)descent->beam, trials, *count);
    return PXH_OK;
}

pxh_status pxi_follow_seeds(const pxi_descent *descent, pxi_pyramid *pyramid, pxh_rect seeded,
                            pxi_trials *trials)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    trials->count = 0;
    PXI_TRY(make_levels(descent, pyramid));
    PXI_TRY(sow_all(descent, pyramid, seeded, trials));
    for (int64_t rank = 1; rank > 0 && trials->count > 0;) {
        size_t count = gather_next(model, trials, &rank);
        const size_t waiting = trials->count - count;
        PXI_TRY(run_stage(descent, pyramid, rank, trials->items + waiting, &count));
        trials->count = waiting + count;
    }
    return PXH_OK;
}

pxh_status pxi_try_pose(const pxi_descent *descent, pxi_pyramid *pyramid, pxi_pose pose,
                        pxi_trials *trials)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    const pxi_fit fit = pxi_fit_to(pyramid->levels, descent->templ);
    trials->count = 0;
    PXI_TRY(reserve_trials(trials, 1));
    trials->items[0] = (pxi_trial){.pose = pose, .stage = model->rungs[0].stages - 1};
    enter_stage(descent, model, true, trials->items);
    PXI_TRY(PXI_BACKEND(pyramid->context, pose)
                ->fit(pyramid->context, descent->templ, &fit, trials->items, 1));
    trials->count = !isnan(trials->items[0].score);
    return PXH_OK;
}
