/* Choosing the fits that a level's seeds go through, and what each of them sees. */
#include "pose/model/level_plan.h"
#include "pose/refine/fit.h"

#define SHARE_INSET 0.25F /* in texels, beyond a stage's own: the outermost cells seldom count */
#define SPREAD_ERROR 2.2
#define SPREAD_SHARE 0.2
#define FEW_CELLS 18

/* The share of the template's variance in the texels that a stage reads. */
static float stage_share(const pxi_planner *plan, const pxi_stage *stage)
{
    const pxi_texture *texture = &plan->model->textures[stage->texture];
    const int32_t stride = texture->width * texture->height > 4096 ? 3 : 1;
    const float spacing = 1 / texture->density, inset = stage->inset + SHARE_INSET * spacing;
    double count = 0, sum = 0, squares = 0;
    for (int32_t y = 0; y < texture->height; y += stride)
        for (int32_t x = 0; x < texture->width; x += stride) {
            const float u = ((float)x - (float)(texture->width - 1) / 2) * spacing;
            const float v = ((float)y - (float)(texture->height - 1) / 2) * spacing;
            float value = 0;
            if (!pxi_sample_texture(texture, u, v, inset, &value))
                continue;
            count++;
            sum += value;
            squares += value * value;
        }
    const double area = (double)(stride * stride) * spacing * spacing;
    const double energy = count ? fmax(squares - sum * sum / count, 0) * area : 0;
    return (float)fmin(energy / (double)plan->sheet->pixels, 1);
}

/* The share of the template's variance that a texture has blurred away, or lost with the colour. */
static float lost_detail(const pxi_planner *plan, const pxi_texture *texture)
{
    const pxi_float_template *sheet = plan->sheet;
    const int64_t area = sheet->width * sheet->height;
    double count = 0, blurred = 0, grey = 0;
    for (int64_t i = 0; i < area; i += 1 + area / 2048 * 2) {
        const float u = (float)(i % sheet->width) - (float)(sheet->width - 1) / 2;
        const int64_t row = i / sheet->width;
        const float v = (float)row - (float)(sheet->height - 1) / 2;
        float value = 0;
        if (!pxi_sample_texture(texture, u, v, PXI_LEAST_INSET, &value))
            continue;
        count++;
        blurred += (value - sheet->values[0][i]) * (value - sheet->values[0][i]);
        grey += sheet->values[0][i] * sheet->values[0][i];
    }
    return count ? (float)(blurred / count + (sheet->planes > 1 ? fmax(1 - grey / count, 0) : 0))
                 : 1;
}

static double box_cells(const pxi_planner *plan, const pxi_scale_level *level, int64_t side)
{
    return (double)(plan->sheet->width * plan->sheet->height) * exp(2 * level->log_scale) /
           (double)(side * side);
}

/* In a few cells that hold little of the template, the need for the worst kind of error is met by
 * chance nearly everywhere. There the error is taken to be spread over coarse and fine detail. */
static float workable_share(float share, double cells)
{
    return (float)fmax(share, fmin(fmin(SPREAD_ERROR * share, SPREAD_SHARE), FEW_CELLS / cells));
}

static pxh_status add_stage(const pxi_planner *plan, pxi_level_plan *to, int64_t side, bool is_last)
{
    pxi_stage *stage = &to->level.stage[to->level.stages++];
    const double cell = (double)side * exp(-to->level.log_scale);
    const float inset = is_last ? pxi_scoring_inset(plan->model, cell)
                                : (float)(to->caution * PXI_CELL_INSET * cell);
    *stage = (pxi_stage){side,
                         0,
                         fmaxf(inset, PXI_LEAST_INSET),
                         to->level.stages == 1 ||
                             box_cells(plan, &to->level, side) <= 2 * PXI_ENOUGH_SAMPLES,
                         0,
                         0};
    PXI_TRY(pxi_need_texture(plan->model, plan->sheet, !is_last, cell, &stage->texture));
    stage->detail = is_last ? 0 : lost_detail(plan, &plan->model->textures[stage->texture]);
    if (!is_last && stage->is_quick)
        stage->share = fminf(stage_share(plan, stage), to->level.stages == 1 ? to->level.share : 1);
    const double ratio = (double)to->level.side / (double)side;
    stage->share = workable_share(stage->share, to->least_taps * ratio * ratio);
    return PXH_OK;
}

/* The first halving weeds out false seeds. After it, a fit is exact enough to skip a size. */
pxh_status pxi_add_stages(const pxi_planner *plan, pxi_level_plan *to)
{
    for (int64_t side = to->level.side; side > 1;) {
        PXI_TRY(add_stage(plan, to, side, false));
        side = side == 3 ? 2 : side == to->level.side ? side / 2 : side == 6 ? 2 : side / 4;
    }
    if (to->level.side == 1 || plan->sheet->planes > 1 ||
        box_cells(plan, &to->level, 1) > 3 * PXI_ENOUGH_SAMPLES)
        PXI_TRY(add_stage(plan, to, 1, false));
    to->level.share = workable_share(to->level.share, to->least_taps);
    return add_stage(plan, to, 1, true);
}
