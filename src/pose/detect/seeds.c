#include "pose/detect/seeds.h"

#include "core/explain.h"
#include "match/upright.h"
#include "pose/model/colour_tests.h"
#include "pose/quarter_turns.h"

enum { USUAL_SEEDS = 1 << 17 };

/* The scan repeats the cells at the area's edge, where a copy that overhangs has others. The usual
 * overhang is within its slack. */
#define USUAL_OVERHANG 0.1

static pxi_scan plan_scan(const pxi_pass *pass, const pxi_pose_pyramid *pyramid, pxh_rect seeded,
                          const pxi_scale_level *level)
{
    const pxi_cells *cells = &pyramid->cells[level->size];
    const pxh_image *image = &cells->source.image;
    const pxh_rect wanted = {(int64_t)((double)seeded.x / cells->side) - cells->x,
                             (int64_t)((double)seeded.y / cells->side) - cells->y,
                             (int64_t)((double)seeded.width / cells->side) + 2,
                             (int64_t)((double)seeded.height / cells->side) + 2};
    const double overhang = fmax(pass->overhang, USUAL_OVERHANG);
    const double cutoff = PXI_SCAN_SLACK * pxi_expected_score(pass, level, level->resolved) *
                          fmaxf(level->closeness, 0) * (1 - overhang + USUAL_OVERHANG);
    return (pxi_scan){
        .cells = *image,
        .wanted = pxi_rect_intersect(wanted, pxi_rect(0, 0, image->width, image->height)),
        .odd_x = (int32_t)(cells->x & 1),
        .odd_y = (int32_t)(cells->y & 1),
        .first_coarse = level->first_coarse,
        .coarse_count = level->coarse_count,
        .reach_x = level->reach_x,
        .reach_y = level->reach_y,
        .most_taps = level->most_taps,
        .inside = (float)fmax(1 - 3 * overhang, 0),
        .cutoff = pass->beam_reach > 0 ? 0 : (float)cutoff,
        .rival_share = pass->beam_reach > 0 ? 1 - PXI_CLEAR_LEAD : PXI_SEED_SHARE,
        .is_glyph = pass->templ->pattern.scoring.is_glyph,
        .colour_tests = pass->colour_tests ? pass->colour_tests + level->first_coarse : NULL,
        .tints = {pyramid->tints[level->size][0], pyramid->tints[level->size][1]},
    };
}

static pxi_hypothesis hypothesis_of(const pxi_model *model, const pxi_scale_level *level,
                                    const pxi_cells *cells, pxi_seed seed)
{
    const pxi_coarse_template *coarse = &model->coarse[seed.coarse];
    return (pxi_hypothesis){
        .pose = {((double)(cells->x + seed.x) + seed.dx + 0.5) * cells->side - 0.5,
                 ((double)(cells->y + seed.y) + seed.dy + 0.5) * cells->side - 0.5,
                 pxi_clip(coarse->angle, model->bounds.angle), level->log_scale,
                 pxi_clip(coarse->log_stretch, model->bounds.log_stretch), coarse->mirrored},
        .level = (int32_t)(level - model->levels),
        .score = seed.score,
    };
}

/* Scans again, with more room, if the seeds do not fit. */
static pxh_status scan_level(const pxi_pass *pass, pxi_pose_pyramid *pyramid, pxh_rect seeded,
                             const pxi_scale_level *level, pxi_hypotheses *hypotheses)
{
    pxh_context *context = pyramid->context;
    const pxi_cells *cells = &pyramid->cells[level->size];
    const pxi_scan scan = plan_scan(pass, pyramid, seeded, level);
    if (pxi_rect_is_empty(scan.wanted) || scan.coarse_count == 0)
        return PXH_OK;
    const int64_t start = pxi_stage_clock(context);
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    pxi_seeds seeds = {.count = USUAL_SEEDS};
    while (seeds.count > seeds.room) {
        pxi_arena_release(mark);
        seeds.room = seeds.count;
        PXI_TAKE(seeds.items, &context->scratch, seeds.room);
        PXI_TRY(PXI_BACKEND(context, pose)->scan(context, pass->templ, &scan, &seeds));
        PXI_TRY(pxi_reserve_hypotheses(hypotheses, seeds.count));
    }
    for (size_t i = 0; i < seeds.count; i++)
        hypotheses->items[hypotheses->count++] =
            hypothesis_of(pass->model, level, cells, seeds.items[i]);
    pxi_arena_release(mark);
    pxi_record_stage(context, scan.colour_tests ? PXI_STAGE_POSE_COLOURS : PXI_STAGE_POSE_SCAN,
                     scan.wanted.width * scan.wanted.height * scan.coarse_count,
                     (int64_t)seeds.count, NAN, pxi_stage_clock(context) - start);
    return PXH_OK;
}

static uint64_t sizes_in_use(const pxi_pass *pass)
{
    uint64_t sizes = 0;
    for (size_t i = 0; i < pass->model->level_count; i++) {
        const pxi_scale_level *level = &pass->model->levels[i];
        if (!pxi_level_may_fit(pass, level))
            continue;
        sizes |= UINT64_C(1) << level->size;
        for (int stage = 0; stage < level->stage_count; stage++)
            sizes |= UINT64_C(1) << level->stages[stage].size;
    }
    return sizes;
}

static uint64_t tinted_sizes(const pxi_pass *pass)
{
    uint64_t sizes = 0;
    for (size_t i = 0; i < pass->model->level_count && pass->colour_tests; i++) {
        const pxi_scale_level *level = &pass->model->levels[i];
        if (pxi_level_may_fit(pass, level) && pxi_tests_tints(pass->templ, level))
            sizes |= UINT64_C(1) << level->size;
    }
    return sizes;
}

pxh_status pxi_scan_levels(const pxi_pass *pass, pxi_pose_pyramid *pyramid, pxh_rect seeded,
                           pxi_hypotheses *hypotheses)
{
    const int64_t start = pxi_stage_clock(pyramid->context), pixels = seeded.width * seeded.height;
    PXI_TRY(pxi_make_cells(pyramid, sizes_in_use(pass)));
    PXI_TRY(pxi_make_tints(pyramid, tinted_sizes(pass)));
    pxi_record_stage(pyramid->context, PXI_STAGE_POSE_CELLS, pixels, pixels, NAN,
                     pxi_stage_clock(pyramid->context) - start);
    hypotheses->count = 0;
    for (size_t i = 0; i < pass->model->level_count; i++)
        if (pxi_level_may_fit(pass, &pass->model->levels[i]))
            PXI_TRY(scan_level(pass, pyramid, seeded, &pass->model->levels[i], hypotheses));
    return PXH_OK;
}

/* The level whose scale is nearest to 1. */
static const pxi_scale_level *upright_level(const pxi_model *model)
{
    const pxi_scale_level *nearest = model->levels;
    for (const pxi_scale_level *level = nearest; level < model->levels + model->level_count;
         level++)
        nearest = fabs(level->log_scale) < fabs(nearest->log_scale) ? level : nearest;
    return nearest;
}

static pxh_status adopt_candidates(const pxi_pass *pass, const pxi_quarter_turn *turn,
                                   const pxi_candidates *found, pxi_hypotheses *hypotheses)
{
    const pxi_scale_level *level = upright_level(pass->model);
    PXI_TRY(pxi_reserve_hypotheses(hypotheses, found->count));
    for (size_t i = 0; i < found->count; i++)
        hypotheses->items[hypotheses->count++] = (pxi_hypothesis){
            .pose = pxi_quarter_turn_pose(turn, found->items[i].x, found->items[i].y),
            .level = (int32_t)(level - pass->model->levels),
            .stage = (uint8_t)level->stage_count,
            .score = (float)found->items[i].similarity,
        };
    return PXH_OK;
}

pxh_status pxi_add_exact_seeds(const pxi_pass *pass, const pxi_pose_pyramid *pyramid,
                               pxh_rect seeded, pxi_hypotheses *hypotheses)
{
    const pxi_quarter_turns *turns = pxi_quarter_turns_of(pass->templ);
    if (!turns || turns->count == 0)
        return PXH_OK;
    const pxi_cells *pixels = &pyramid->pixels;
    const int64_t reach = pxi_max(pass->templ->width, pass->templ->height) / 2;
    const pxh_part part = {
        pixels->source.image,
        pixels->x,
        pixels->y,
        pass->area_width,
        pass->area_height,
        pxi_rect(seeded.x - reach, seeded.y - reach, seeded.width + reach, seeded.height + reach)};
    const pxh_find_options options = {0};
    pxi_search searches[PXI_MOST_QUARTER_TURNS];
    for (size_t i = 0; i < turns->count; i++) {
        const bool is_upright = turns->items[i].degrees == 0 && !turns->items[i].mirrored;
        searches[i] = pxi_start_search(
            turns->items[i].templ, &options,
            fmax(pass->threshold, is_upright ? PXI_UPRIGHT_SCORE : PXI_TURNED_SCORE));
    }
    pxh_status status = pxi_search_upright(pyramid->context, &part, searches, turns->count);
    for (size_t i = 0; i < turns->count; i++) {
        if (status == PXH_OK)
            status = adopt_candidates(pass, &turns->items[i], &searches[i].found, hypotheses);
        pxi_free(searches[i].found.items);
    }
    return status;
}
