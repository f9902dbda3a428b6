#include "pose/detect/seeds.h"

#include "match/upright.h"

#define NEED_SLACK 0.95F
#define UPRIGHT_THRESHOLD 0.95

#define PLOTS_PER_BEAM_REACH 4.0

enum { USUAL_SEEDS = 1 << 18, MOST_SEEDS = 1 << 22, LEAST_PLOT = 2 };

pxh_status pxi_reserve_hypotheses(pxi_hypotheses *hypotheses, size_t extra)
{
    pxi_hypothesis *items = pxi_grow(hypotheses->items, sizeof *items, hypotheses->count,
                                     hypotheses->count + extra + 1, &hypotheses->capacity);
    if (!items)
        return PXH_ERROR_MEMORY;
    hypotheses->items = items;
    return PXH_OK;
}

pxh_status pxi_append_hypothesis(pxi_hypotheses *hypotheses, pxi_hypothesis hypothesis)
{
    PXI_TRY(pxi_reserve_hypotheses(hypotheses, 1));
    hypotheses->items[hypotheses->count++] = hypothesis;
    return PXH_OK;
}

bool pxi_level_may_fit(const pxi_refinement *descent, const pxi_scale_level *level)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    const double scale = exp(level->log_scale - level->step / 2);
    const double width = scale * (model->solid_u.high - model->solid_u.low);
    const double height = scale * (model->solid_v.high - model->solid_v.low);
    return PXI_LEAST_VISIBLE * width * height <=
           (double)descent->area_width * (double)descent->area_height;
}

static pxh_status too_many(void)
{
    return PXI_FAIL(PXH_ERROR_LIMIT, "too many poses might meet the threshold: tighten it, "
                                     "or narrow the angle and scale ranges");
}

/* Scans again, with more room, if the seeds do not fit. */
static pxh_status collect_seeds(pxh_context *context, const pxh_template *templ,
                                const pxi_scan *scan, size_t allowed, pxi_harvest *harvest)
{
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    for (harvest->room = USUAL_SEEDS;; harvest->room = harvest->count) {
        pxi_arena_release(mark);
        PXI_TAKE(harvest->seeds, &context->scratch, harvest->room);
        PXI_TAKE(harvest->leaders, &context->scratch, pxi_plot_count(scan));
        PXI_TRY(PXI_BACKEND(context, pose)->scan(context, templ, scan, harvest));
        if (harvest->count > allowed)
            return too_many();
        if (harvest->count <= harvest->room)
            return PXH_OK;
    }
}

/* A beam's seeds are the leaders of plots, which lie on a grid that starts at the area's corner. */
static void lay_out_plots(double beam_reach, const pxi_cells *cells, pxi_scan *scan)
{
    const int64_t side = pxi_clamp(llround(beam_reach / PLOTS_PER_BEAM_REACH / (double)cells->side),
                                   LEAST_PLOT, PXI_WIDEST_PLOT);
    scan->need = INFINITY;
    scan->plot_side = (int32_t)side;
    scan->plots.x = scan->wanted.x - (cells->x + scan->wanted.x) % side;
    scan->plots.y = scan->wanted.y - (cells->y + scan->wanted.y) % side;
    scan->plots.width = pxi_divide_up(scan->wanted.x + scan->wanted.width - scan->plots.x, side);
    scan->plots.height = pxi_divide_up(scan->wanted.y + scan->wanted.height - scan->plots.y, side);
}

static pxi_scan plan_scan(const pxi_refinement *descent, const pxi_cells *cells, pxh_rect seeded,
                          const pxi_scale_level *level)
{
    const int64_t side = level->side;
    const pxh_rect wanted = {seeded.x / side - cells->x, seeded.y / side - cells->y,
                             seeded.width / side + 2, seeded.height / side + 2};
    pxi_scan scan = {
        .cells = cells->source,
        .wanted = pxi_rect_intersect(
            wanted, pxi_rect(0, 0, cells->source.image.width, cells->source.image.height)),
        .first_probe = level->first_probe,
        .probes = level->probes,
        .reach_x = level->reach_x,
        .reach_y = level->reach_y,
        .most_taps = level->most_taps,
        .need = NEED_SLACK * pxi_coarse_need(descent->threshold, level->share) *
                fmaxf(level->closeness, 0),
        .is_glyph = descent->templ->pattern.scoring.is_glyph,
    };
    if (descent->beam_reach > 0)
        lay_out_plots(descent->beam_reach, cells, &scan);
    return scan;
}

static pxi_hypothesis trial_of(const pxi_model *model, const pxi_scale_level *level,
                               const pxi_cells *cells, pxi_seed seed)
{
    const double side = (double)level->side;
    return (pxi_hypothesis){
        .pose = {((double)(cells->x + seed.x) + seed.dx + 0.5) * side - 0.5,
                 ((double)(cells->y + seed.y) + seed.dy + 0.5) * side - 0.5,
                 model->probes[seed.probe].angle, level->log_scale, 0, false},
        .level = (int32_t)(level - model->levels),
        .score = seed.score,
    };
}

static pxh_status sow_level(const pxi_refinement *descent, pxi_pose_pyramid *pyramid,
                            pxh_rect seeded, const pxi_scale_level *level,
                            pxi_hypotheses *hypotheses)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    const pxi_cells *cells = NULL;
    PXI_TRY(pxi_pose_pyramid_level(pyramid, level->side, &cells));
    const pxi_scan scan = plan_scan(descent, cells, seeded, level);
    if (pxi_rect_is_empty(scan.wanted) || scan.probes == 0)
        return PXH_OK;

    const pxi_mark mark = pxi_arena_mark(&pyramid->context->scratch);
    const size_t plots = pxi_plot_count(&scan);
    pxi_harvest harvest;
    if (hypotheses->count + plots > MOST_SEEDS)
        return too_many();
    PXI_TRY(collect_seeds(pyramid->context, descent->templ, &scan,
                          MOST_SEEDS - hypotheses->count - plots, &harvest));
    PXI_TRY(pxi_reserve_hypotheses(hypotheses, harvest.count + plots));
    for (size_t i = 0; i < harvest.count; i++)
        hypotheses->items[hypotheses->count++] = trial_of(model, level, cells, harvest.seeds[i]);
    for (size_t plot = 0; plot < plots; plot++) {
        const pxi_seed leader = pxi_leader_of(&scan, (int64_t)plot, harvest.leaders[plot]);
        if (leader.score > PXI_NO_SCORE)
            hypotheses->items[hypotheses->count++] = trial_of(model, level, cells, leader);
    }
    pxi_arena_release(mark);
    return PXH_OK;
}

/* Makes the levels that will be needed, finest first, so that the pixels are read least often. */
static pxh_status make_levels(const pxi_refinement *descent, pxi_pose_pyramid *pyramid)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    for (int64_t made = 1;;) {
        int64_t next = INT64_MAX;
        for (const pxi_scale_level *level = model->levels;
             level < model->levels + model->level_count; level++)
            for (int i = pxi_level_may_fit(descent, level) ? 0 : level->stages; i < level->stages;
                 i++)
                if (level->stage[i].side > made)
                    next = pxi_min(next, level->stage[i].side);
        if (next == INT64_MAX)
            return PXH_OK;
        const pxi_cells *cells = NULL;
        PXI_TRY(pxi_pose_pyramid_level(pyramid, next, &cells));
        made = next;
    }
}

/* The level that holds scale 1, if the ranges hold the template as it is. */
static const pxi_scale_level *upright_level(const pxh_template *templ, double *angle)
{
    const pxi_model *model = pxi_pose_model(templ);
    const double turns = ceil(templ->ranges.angle.low / 360);
    *angle = 2 * PXI_PI * turns;
    if (360 * turns > templ->ranges.angle.high || templ->ranges.scale.low > 1 ||
        templ->ranges.scale.high < 1)
        return NULL;
    const pxi_scale_level *level = model->levels;
    while (level + 1 < model->levels + model->level_count && level->log_scale + level->step / 2 < 0)
        level++;
    return level;
}

/* A close copy at the template's own pose is found by the exact search, and needs only a last fit.
 */
static pxh_status sow_upright(const pxi_refinement *descent, const pxi_pose_pyramid *pyramid,
                              pxh_rect seeded, pxi_hypotheses *hypotheses)
{
    const pxh_template *templ = descent->templ;
    const pxi_cells *pixels = pyramid->levels;
    double angle = 0;
    const pxi_scale_level *level = upright_level(templ, &angle);
    if (!level || templ->pattern.scoring.method != PXH_ZNCC)
        return PXH_OK;
    const pxh_part part = {pixels->source.image,
                           pixels->x,
                           pixels->y,
                           descent->area_width,
                           descent->area_height,
                           pxi_rect(seeded.x - templ->width / 2, seeded.y - templ->height / 2,
                                    seeded.width, seeded.height)};
    pxi_search search = pxi_start_search(templ, &(pxh_find_options){0},
                                         fmax(descent->threshold, UPRIGHT_THRESHOLD));
    pxh_status status = pxi_search_upright(pyramid->context, &part, &search, 1);
    if (status == PXH_OK)
        status = search.found.count > MOST_SEEDS - hypotheses->count
                     ? too_many()
                     : pxi_reserve_hypotheses(hypotheses, search.found.count);
    for (size_t i = 0; i < search.found.count && status == PXH_OK; i++)
        hypotheses->items[hypotheses->count++] = (pxi_hypothesis){
            .pose = {search.found.items[i].x + (double)(templ->width - 1) / 2,
                     search.found.items[i].y + (double)(templ->height - 1) / 2, angle, 0, 0, false},
            .level = (int32_t)(level - pxi_pose_model(templ)->levels),
            .stage = (uint8_t)(level->stages - 1),
            .score = (float)search.found.items[i].similarity,
        };
    pxi_free(search.found.items);
    return status;
}

pxh_status pxi_sow(const pxi_refinement *descent, pxi_pose_pyramid *pyramid, pxh_rect seeded,
                   pxi_hypotheses *hypotheses)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    hypotheses->count = 0;
    PXI_TRY(make_levels(descent, pyramid));
    for (const pxi_scale_level *level = model->levels; level < model->levels + model->level_count;
         level++)
        if (pxi_level_may_fit(descent, level))
            PXI_TRY(sow_level(descent, pyramid, seeded, level, hypotheses));
    return descent->beam_reach > 0 ? PXH_OK : sow_upright(descent, pyramid, seeded, hypotheses);
}
