#include "pose/model/plan.h"

#include "pose/model/level_plan.h"

#define STEP_DISTANCE                                                                              \
    0.9 /* in cells, between neighbouring poses at the template's typical radius */
#define LONGEST_STEP 0.25 /* in radians, and in log scale */
#define PLANNED_THRESHOLD 0.8
#define LEAST_TAPS 48
#define AMPLE_SHARE 0.45
#define SPARE_TAPS 200 /* for each pixel of an image, over all poses */
#define LEAST_CLOSENESS 0.3
#define LEAST_SIGNIFICANCE 2.4 /* of a probe's need, in standard deviations of chance */

enum { MOST_TAPS = 1 << 25 };

/* Sides go 1, 2, 3, 4, 6, 8, 12... */
static int64_t side_below(int64_t side)
{
    return side % 3 == 0 ? side / 3 * 2 : side > 2 ? side / 4 * 3 : side - 1;
}

/* Tries a cell size for the level that starts at `low`. */
static pxh_status try_side(pxi_planner *plan, double low, int64_t side, double caution,
                           pxi_level_plan *draft)
{
    const pxi_model *model = plan->model;
    const double step =
        fmin(STEP_DISTANCE * (double)side / (model->radius * exp(low)), LONGEST_STEP);
    *draft =
        (pxi_level_plan){.level = {.log_scale = low + fmin(step, model->log_scale.high - low) / 2,
                                   .step = step,
                                   .side = side},
                         .caution = caution};
    return pxi_judge_draft(plan, draft);
}

static double significance(const pxi_level_plan *draft)
{
    return pxi_coarse_need(PLANNED_THRESHOLD, draft->level.share) * draft->level.closeness *
           sqrt(draft->least_taps);
}

static bool stands_out(const pxi_level_plan *draft)
{
    return draft->least_taps >= LEAST_TAPS && draft->level.closeness >= LEAST_CLOSENESS &&
           significance(draft) >= LEAST_SIGNIFICANCE;
}

/* Whether the level sees too little of the template, and could afford the next finer cells. */
static bool wants_finer(const pxi_model *model, const pxi_level_plan *draft)
{
    const pxi_scale_level *level = &draft->level;
    const double finer = (double)side_below(level->side), ratio = (double)level->side / finer;
    const double step = level->step / ratio;
    const double poses = pxi_angle_count(model, step) *
                         fmax(1, (model->log_scale.high - model->log_scale.low) / step);
    return level->side > 1 && level->share < AMPLE_SHARE &&
           poses * draft->least_taps * ratio * ratio <= SPARE_TAPS * finer * finer;
}

/* The coarsest cells in which a copy stands out from chance. Failing that, single pixels, and those
 * nearer the edge if that is where the template's detail lies. */
static pxh_status draft_level(pxi_planner *plan, double low, pxi_level_plan *best)
{
    const double coarsest = exp(low) * sqrt((double)plan->sheet->pixels / LEAST_TAPS);
    int64_t side = 1;
    while ((double)side < coarsest)
        side *= 2;
    for (; side >= 1; side = side_below(side)) {
        if (side > 1 && (double)side > coarsest)
            continue;
        PXI_TRY(try_side(plan, low, side, 1, best));
        if (stands_out(best) && !wants_finer(plan->model, best))
            return PXH_OK;
    }
    for (int halves = 1; halves >= 0; halves--) {
        pxi_level_plan bolder;
        PXI_TRY(try_side(plan, low, 1, halves / 2.0, &bolder));
        if (significance(&bolder) > 1.25 * significance(best))
            *best = bolder;
    }
    return PXH_OK;
}

/* Refuses before the work is done, reckoning that the levels to come take half as much as this one.
 */
static pxh_status check_limits(const pxi_model *model, const pxi_level_plan *next)
{
    const double left = model->log_scale.high - next->level.log_scale;
    const double poses =
        pxi_angle_count(model, next->level.step) * fmax(1, left / next->level.step / 2);
    if ((double)model->probe_count + poses > PXH_MAX_POSES)
        return PXI_FAIL(
            PXH_ERROR_LIMIT,
            "the angle and scale ranges take more than %d poses of this template: narrow them",
            PXH_MAX_POSES);
    if ((double)model->tap_count + poses * next->least_taps > MOST_TAPS)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "the template's poses would take more than %zu MB: narrow the angle and "
                        "scale ranges, or crop the template",
                        MOST_TAPS * sizeof(pxi_tap) >> 20);
    return PXH_OK;
}

pxh_status pxi_plan_poses(pxh_context *context, pxi_float_template *sheet, pxi_model *model)
{
    pxi_planner plan = {.context = context, .sheet = sheet, .model = model};
    PXI_TRY(pxi_make_table(sheet, 0));
    double low = model->log_scale.low;
    do {
        pxi_level_plan next = {0};
        PXI_TRY(draft_level(&plan, low, &next));
        PXI_TRY(check_limits(model, &next));
        PXI_TRY(pxi_add_probes(&plan, &next));
        PXI_TRY(pxi_add_stages(&plan, &next));
        pxi_scale_level *levels = pxi_grow(model->levels, sizeof *levels, model->level_count,
                                           model->level_count + 1, &plan.level_capacity);
        if (!levels)
            return PXH_ERROR_MEMORY;
        model->levels = levels;
        levels[model->level_count++] = next.level;
        low += next.level.step;
    } while (low < model->log_scale.high);
    return PXH_OK;
}
