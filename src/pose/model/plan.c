/* Cells that cross the template's border hold some background, which is unknown. So a level keeps
 * its cells within the border if it can. Where the template's contrast lies at the border, as under
 * a tight mask, only very fine cells would see it, at a cost that grows with the fifth power of
 * their fineness. Such a template also gets extended levels, whose cells take in the border
 * and a guess at the background. */
#include "pose/model/plan.h"

#include "pose/model/coarse.h"
#include "pose/model/stages.h"

enum { MOST_MODEL_TAPS = 1 << 25 };

static double spacing_of(const pxi_model *model, double low, int size)
{
    const double radius = model->radius * exp(low + fmax(model->bounds.log_stretch.high, 0));
    return fmin(PXI_POSE_SPACING * pxi_cell_side(size) / radius, PXI_LONGEST_SPACING);
}

/* Of a scan whose levels all cost as much as one of that size at `low`. */
static double cost_of(const pxi_planner *plan, double low, int size)
{
    const pxi_model *model = plan->model;
    const double spacing = spacing_of(model, low, size), side = pxi_cell_side(size);
    const double area = (double)plan->sheet->pixels * exp(2 * low + pxi_middle_stretch(model));
    const double levels =
        fmax(1, (model->bounds.log_scale.high - model->bounds.log_scale.low) / spacing);
    return levels * pxi_coarse_count(plan, spacing) * fmin(area / (side * side), PXI_MOST_TAPS) /
           (side * side);
}

/* Judges cells of that size for the level that starts at `low`. A pose that is larger than its copy
 * has its border on the background, so every copy needs a level at or below its scale. */
static pxh_status try_size(pxi_planner *plan, double low, int size, double inset,
                           pxi_level_plan *tried)
{
    const double spacing = spacing_of(plan->model, low, size);
    const pxh_range scales = plan->model->bounds.log_scale;
    const bool is_first = low == scales.low && inset > 0;
    *tried = (pxi_level_plan){
        .level = {.log_scale = is_first ? low : low + fmin(spacing, scales.high - low) / 2,
                  .spacing = spacing,
                  .size = size,
                  .inset = (float)inset}};
    return pxi_judge_level(plan, tried);
}

/* The least score of a copy, in standard deviations of the score of noise. */
static double significance(const pxi_level_plan *tried)
{
    return pxi_partial_score(PXI_USUAL_THRESHOLD, tried->sites.share) * tried->level.closeness *
           sqrt(tried->least_taps);
}

static bool stands_out(const pxi_level_plan *tried)
{
    return tried->least_taps >= PXI_LEAST_TAPS &&
           significance(tried) >= (tried->is_lone ? PXI_LONE_SIGNIFICANCE : PXI_SIGNIFICANCE);
}

static int coarsest_size(const pxi_planner *plan, double low)
{
    const double area =
        (double)plan->sheet->pixels * exp(2 * low + pxi_middle_stretch(plan->model));
    int size = 0;
    while (size + 1 < PXI_CELL_SIZES && pxi_cell_side(size + 1) <= sqrt(area / PXI_LEAST_TAPS))
        size++;
    return size;
}

/* Takes the coarsest cells in which a copy stands out, or else the best that can be afforded. */
static pxh_status choose_size(pxi_planner *plan, double low, double inset, double most_cost,
                              pxi_level_plan *best)
{
    int size = coarsest_size(plan, low);
    PXI_TRY(try_size(plan, low, size, inset, best));
    while (size-- > 0) {
        const bool is_enough = stands_out(best);
        if (is_enough && best->sites.share >= PXI_AMPLE_SHARE)
            break;
        if (cost_of(plan, low, size) > (is_enough ? PXI_SPARE_COST : most_cost))
            break;
        pxi_level_plan finer;
        PXI_TRY(try_size(plan, low, size, inset, &finer));
        if (stands_out(&finer) || significance(&finer) >= significance(best))
            *best = finer;
    }
    return PXH_OK;
}

/* Refuses before the work is done, reckoning that the levels to come take half as much each. */
static pxh_status check_limits(const pxi_planner *plan, const pxi_level_plan *next)
{
    const pxi_model *model = plan->model;
    const double left = model->bounds.log_scale.high - next->level.log_scale;
    const double poses =
        pxi_coarse_count(plan, next->level.spacing) * fmax(1, left / next->level.spacing / 2);
    if ((double)model->coarse_count + poses > PXH_MAX_POSES)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "the ranges take more than %d poses of this template: narrow them",
                        PXH_MAX_POSES);
    if ((double)model->tap_count + poses * next->least_taps > MOST_MODEL_TAPS)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "the template's poses would take more than %zu MB: narrow the ranges, or "
                        "crop the template",
                        MOST_MODEL_TAPS * sizeof(pxi_tap) >> 20);
    return PXH_OK;
}

static pxh_status add_level(pxi_planner *plan, pxi_level_plan *next)
{
    pxi_model *model = plan->model;
    PXI_TRY(check_limits(plan, next));
    PXI_TRY(pxi_add_coarse_templates(plan, next));
    PXI_TRY(pxi_add_stages(plan, &next->level));
    pxi_scale_level *levels = pxi_grow(model->levels, sizeof *levels, model->level_count,
                                       model->level_count + 1, &plan->level_capacity);
    if (!levels)
        return PXH_ERROR_MEMORY;
    model->levels = levels;
    levels[model->level_count++] = next->level;
    return PXH_OK;
}

/* Adds the levels that start at `*low`, and moves it past them. Extended levels have their own
 * spacing, and reach up to `*extended_to`. */
static pxh_status add_levels(pxi_planner *plan, double most_cost, double *low, double *extended_to)
{
    pxi_level_plan inner, extended;
    PXI_TRY(choose_size(plan, *low, PXI_CELL_INSET, most_cost, &inner));
    const double end = inner.level.log_scale + inner.level.spacing / 2;
    if (!stands_out(&inner) && *extended_to < fmin(end, plan->model->bounds.log_scale.high)) {
        const double start = fmax(*low, *extended_to);
        PXI_TRY(choose_size(plan, start, -PXI_CELL_OUTSET, PXI_MOST_COST, &extended));
        if (significance(&extended) >= significance(&inner)) {
            PXI_TRY(add_level(plan, &extended));
            *extended_to = start + extended.level.spacing;
        }
    }
    if (significance(&inner) < PXI_LEAST_SIGNIFICANCE && *extended_to > *low) {
        *low = *extended_to;
        return PXH_OK;
    }
    *low = end;
    return add_level(plan, &inner);
}

pxh_status pxi_plan_poses(pxh_context *context, const pxi_ranges *ranges, pxi_float_template *sheet,
                          pxi_model *model)
{
    pxi_planner plan = {.context = context, .ranges = ranges, .sheet = sheet, .model = model};
    /* Tables are made ahead, since they must outlive the scratch of each level. */
    for (int plane = 0;
         plane <= (ranges->scale.low * sqrt(ranges->stretch.low) < 1 ? sheet->planes : 0); plane++)
        PXI_TRY(pxi_make_table(sheet, plane));
    /* Finer cells are worth more if they would see most of the template, a pixel from its border.
     */
    pxi_sites inside;
    PXI_TRY(pxi_choose_sites(&plan, 1 / PXI_CELL_BLUR, PXI_CELL_BLUR, 1, &inside));
    model->inner_share = inside.share;
    const double most_cost = inside.share >= PXI_INNER_SHARE ? PXI_INNER_COST : PXI_MOST_COST;
    double low = model->bounds.log_scale.low, extended_to = -INFINITY;
    do {
        const pxi_mark mark = pxi_arena_mark(&context->scratch);
        PXI_TRY(add_levels(&plan, most_cost, &low, &extended_to));
        pxi_arena_release(mark);
    } while (low < model->bounds.log_scale.high);
    return PXH_OK;
}
