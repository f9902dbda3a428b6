#include "pose/refine/refinement.h"

#include "core/explain.h"
#include "pose/ranges.h"
#include "pose/refine/ranking.h"
#include "pose/refine/restart.h"

/* Stands for the last stage among the sizes of cells. */
enum { PIXELS = -1 };

/* A share of the box that only the error of a fitted pose puts outside the area. */
#define OVERHANG_SLACK 0.005

/* The hypotheses that take a stage together. */
typedef struct group {
    const pxi_pass *pass;
    pxh_context *context;
    int size;
    pxi_hypothesis *items;
    size_t count;
} group;

static const pxi_scale_level *level_of(const group *all, const pxi_hypothesis *one)
{
    return &all->pass->model->levels[one->level];
}

static int next_size(const group *all, const pxi_hypothesis *one)
{
    const pxi_scale_level *level = level_of(all, one);
    return one->stage < level->stage_count ? level->stages[one->stage].size : PIXELS;
}

static double scanned_side(const group *all, const pxi_hypothesis *one)
{
    return pxi_cell_side(level_of(all, one)->size);
}

static pxi_rivalry same_peak(const void *argument, const pxi_hypothesis *one)
{
    const group *all = argument;
    const pxi_scale_level *level = level_of(all, one);
    const double reach = PXI_SAME_PEAK * pxi_cell_side(all->size);
    const double turn = reach / (all->pass->model->radius * expf((float)level->log_scale));
    return (pxi_rivalry){reach, turn, turn, 0, 0};
}

/* A neighbour of a like scale wins if it leads by more than the unseen detail could make up, or has
 * most of the lead over the cutoff. Other scales are no rivals, so a wider range loses nothing. */
static pxi_rivalry clearly_beaten(const void *argument, const pxi_hypothesis *one)
{
    const group *all = argument;
    const float unseen = 1 - all->pass->model->point_sets[one->reference].share;
    const float lead = (one->score - one->cutoff) * (float)(1 / PXI_RIVAL_SHARE - 1);
    return (pxi_rivalry){PXI_RIVAL_CELLS * scanned_side(all, one), INFINITY,
                         level_of(all, one)->spacing,
                         (float)PXI_CLEAR_LEAD + (lead < unseen ? lead : unseen), 0};
}

static pxi_rivalry in_beam(const void *argument, const pxi_hypothesis *one)
{
    const group *all = argument;
    /* The reach is shorter while fits are cheap, and their scores still say little. */
    const double reach =
        all->pass->beam_reach / (one->stage + 1 < level_of(all, one)->stage_count ? 3 : 1);
    return (pxi_rivalry){reach, INFINITY, INFINITY, 0, (int32_t)PXI_BEAM_WIDTH - 1};
}

static bool may_lead(const group *all, const pxi_hypothesis *one)
{
    return one->score >= PXI_RESTART_SCORE * fmax(all->pass->threshold, PXI_USUAL_THRESHOLD);
}

static pxi_rivalry among_leaders(const void *argument, const pxi_hypothesis *one)
{
    const group *all = argument;
    return (pxi_rivalry){PXI_LEADER_CELLS * scanned_side(all, one), INFINITY, INFINITY, 0,
                         may_lead(all, one) ? (int32_t)PXI_LEADERS - 1 : PXI_UNJUDGED};
}

static void enter_last_stage(const pxi_pass *pass, pxi_hypothesis *one)
{
    const pxi_scale_level *level = &pass->model->levels[one->level];
    const double step = pass->templ->ranges.angle_step * (PXI_PI / 180),
                 first = pass->model->bounds.angle.low;
    if (step > 0)
        one->pose.angle = first + step * round((one->pose.angle - first) / step);
    one->reference = level->texture;
    one->inset = level->pixel_inset;
    one->cutoff = (float)pass->threshold - 0x1p-20F;
}

static void enter_stage(const group *all, pxi_hypothesis *one)
{
    const pxi_pass *pass = all->pass;
    one->is_leader = may_lead(all, one) && !one->is_outranked;
    one->former_score = one->score;
    if (one->is_leader && one->stage > 0)
        one->pose = pxi_pull_inside(pass, one->pose, PXI_DRIFT * scanned_side(all, one));
    if (all->size == PIXELS) {
        enter_last_stage(pass, one);
    } else {
        const pxi_scale_level *level = level_of(all, one);
        one->reference = level->stages[one->stage].points;
        const pxi_point_set *set = &pass->model->point_sets[one->reference];
        const float expected = pxi_expected_score(pass, level, set->resolved) * set->closeness;
        one->cutoff =
            fminf((float)PXI_STAGE_SLACK * expected, (float)(PXI_CUTOFF_CEILING * pass->threshold));
    }
    one->cutoff = pass->beam_reach > 0 ? -1 : one->cutoff;
}

static void keep(group *all, bool (*stays)(const group *all, const pxi_hypothesis *one))
{
    size_t kept = 0;
    for (size_t i = 0; i < all->count; i++)
        if (stays(all, &all->items[i]))
            all->items[kept++] = all->items[i];
    all->count = kept;
}

static bool reaches_cutoff(const group *all, const pxi_hypothesis *one)
{
    (void)all;
    return one->score >= one->cutoff;
}

static bool is_hit(const group *all, const pxi_hypothesis *one)
{
    return reaches_cutoff(all, one) &&
           pxi_overhang_of(all->pass, one->pose) <= all->pass->overhang + OVERHANG_SLACK;
}

static bool is_not_outranked(const group *all, const pxi_hypothesis *one)
{
    (void)all;
    return !one->is_outranked;
}

static pxh_status drop_outranked(group *all, pxi_rivalry_rule rule)
{
    PXI_TRY(pxi_rank_hypotheses(all->context, rule, all, all->items, all->count));
    keep(all, is_not_outranked);
    return PXH_OK;
}

static pxh_status fit_to_cells(group *all, const pxi_cells *cells)
{
    const pxh_template *templ = all->pass->templ;
    pxi_fit fit = pxi_fit_to(cells, templ);
    fit.drift = PXI_DRIFT;
    fit.precision = PXI_STAGE_PRECISION;
    fit.most_steps = PXI_STAGE_STEPS;
    if (cells->source.image.width < 2 || cells->source.image.height < 2)
        return PXH_OK;
    PXI_TRY(PXI_BACKEND(all->context, pose)
                ->fit_points(all->context, templ, &fit, all->items, all->count));
    PXI_TRY(pxi_restart_losers(all->context, templ, &fit, all->items, all->count));
    keep(all, reaches_cutoff);
    PXI_TRY(drop_outranked(all, same_peak));
    return drop_outranked(all, all->pass->beam_reach > 0 ? in_beam : clearly_beaten);
}

static pxh_status fit_to_pixels(group *all, const pxi_cells *pixels)
{
    const pxh_template *templ = all->pass->templ;
    pxi_fit fit = pxi_fit_to(pixels, templ);
    fit.held |= (unsigned)(templ->ranges.angle_step > 0) << PXI_TURN;
    fit.drift = PXI_DRIFT;
    fit.precision = PXI_LAST_PRECISION;
    fit.most_steps = PXI_LAST_STEPS;
    PXI_TRY(pxi_fit_pixels(all->context, templ, &fit, all->items, all->count));
    PXI_TRY(pxi_clear_borders(all->context, templ, &fit, all->items, all->count));
    keep(all, is_hit);
    return PXH_OK;
}

static pxh_status run_stage(group *all, const pxi_pose_pyramid *pyramid)
{
    const int64_t start = pxi_stage_clock(all->context), entered = (int64_t)all->count;
    PXI_TRY(pxi_rank_hypotheses(all->context, among_leaders, all, all->items, all->count));
    for (size_t i = 0; i < all->count; i++)
        enter_stage(all, &all->items[i]);
    PXI_TRY(all->size == PIXELS ? fit_to_pixels(all, &pyramid->pixels)
                                : fit_to_cells(all, &pyramid->cells[all->size]));
    for (size_t i = 0; i < all->count; i++)
        all->items[i].stage++;
    pxi_record_stage(all->context,
                     all->size == PIXELS ? PXI_STAGE_POSE_PIXEL_FIT : PXI_STAGE_POSE_CELL_FIT,
                     entered, (int64_t)all->count, NAN, pxi_stage_clock(all->context) - start);
    return PXH_OK;
}

/* Narrows the group to the hypotheses with the coarsest next stage, which move to its end. */
static void gather_coarsest(group *all)
{
    all->size = PIXELS;
    for (size_t i = 0; i < all->count; i++)
        all->size = (int)pxi_max(all->size, next_size(all, &all->items[i]));
    size_t waiting = all->count;
    for (size_t i = all->count; i-- > 0;)
        if (next_size(all, &all->items[i]) == all->size && i != --waiting) {
            const pxi_hypothesis moved = all->items[i];
            all->items[i] = all->items[waiting];
            all->items[waiting] = moved;
        }
    all->items += waiting;
    all->count -= waiting;
}

pxh_status pxi_refine_hypotheses(const pxi_pass *pass, pxi_pose_pyramid *pyramid,
                                 pxi_hypotheses *hypotheses)
{
    for (int size = 0; size != PIXELS && hypotheses->count > 0;) {
        group all = {pass, pyramid->context, 0, hypotheses->items, hypotheses->count};
        gather_coarsest(&all);
        PXI_TRY(run_stage(&all, pyramid));
        size = all.size;
        hypotheses->count = (size_t)(all.items - hypotheses->items) + all.count;
    }
    return PXH_OK;
}

pxh_status pxi_add_middle_pose(const pxi_pass *pass, pxi_pose_pyramid *pyramid, pxh_rect owned,
                               pxi_hypotheses *hypotheses)
{
    pxi_hypothesis middle = {0};
    pxi_fitting_pose(pass->templ, pass->area_width, pass->area_height, &middle.pose);
    if (!pxi_rect_contains(owned, llround(middle.pose.x), llround(middle.pose.y)))
        return PXH_OK;
    const pxi_fit fit = pxi_fit_to(&pyramid->pixels, pass->templ);
    enter_last_stage(pass, &middle);
    PXI_TRY(pxi_fit_pixels(pyramid->context, pass->templ, &fit, &middle, 1));
    PXI_TRY(pxi_reserve_hypotheses(hypotheses, 1));
    if (!isnan(middle.score))
        hypotheses->items[hypotheses->count++] = middle;
    return PXH_OK;
}
