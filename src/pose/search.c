/* The correlation search for a template with poses: its passes, and the views of each. Copies are
 * located by zncc, whatever the method. */
#include "core/explain.h"
#include "match/select/hits.h"
#include "pose/detect/seeds.h"
#include "pose/hits.h"
#include "pose/matcher.h"
#include "pose/model/colour_tests.h"
#include "pose/refine/refinement.h"
#include "pose/report.h"

#define LEAST_THRESHOLD 0.05
#define DEFAULT_OVERHANG 0.1

enum { BEAM_SPARE_HITS = 8 };
enum { VIEW_PIXELS = 1 << 24, VIEW_COARSE_POSITIONS = 1 << 27 };

typedef struct pose_search {
    pxh_context *context;
    const pxi_search *asked;
    pxi_pass pass;
    pxi_source source;
    pxh_rect area;        /* in the whole image */
    pxh_rect held, owned; /* in the area */
    pxi_hypotheses hypotheses;
    pxh_hits hits;
} pose_search;

/* What levels ask of a view, in pixels. */
typedef struct layout {
    int64_t halo;       /* around a hit, the seeds that bear on it */
    int64_t reach;      /* around a seed, what its scan and its fits may read */
    int64_t beam_reach; /* at the most */
    double coarse_per_pixel;
} layout;

static void add_level(const pxh_template *templ, const pxi_scale_level *level, layout *needs)
{
    const double radius =
        hypot((double)templ->width * templ->ranges.stretch.high, (double)templ->height) / 2;
    const double largest = fmin(templ->ranges.scale.high, 4 * exp(level->log_scale));
    const double side = pxi_cell_side(level->size);
    needs->halo = pxi_max(needs->halo, (int64_t)(PXI_HALO_CELLS * side) + PXI_HALO_PIXELS);
    needs->reach = pxi_max(needs->reach, (int64_t)(largest * radius + 6 * side) + PXI_HALO_PIXELS);
    needs->beam_reach =
        pxi_max(needs->beam_reach,
                (int64_t)fmax(PXI_BEAM_CELLS * side, 1.5 * radius * exp(level->log_scale)));
    needs->coarse_per_pixel += level->coarse_count / (side * side);
}

/* A beam compares hypotheses within a third of its reach, and later within all of it. */
static int64_t beam_halo(int64_t beam_reach)
{
    return beam_reach + beam_reach / 2;
}

int64_t pxi_pose_margin(const pxh_template *templ)
{
    const pxi_model *model = pxi_pose_model(templ);
    layout needs = {0};
    for (size_t i = 0; i < model->level_count; i++)
        add_level(templ, &model->levels[i], &needs);
    return needs.halo + beam_halo(needs.beam_reach) + needs.reach;
}

static pxh_status search_view(pose_search *state, const layout *needs, pxh_rect owned)
{
    const pxi_pass *pass = &state->pass;
    const pxh_rect seeded = pxi_rect_intersect(pxi_rect_grow(owned, needs->halo), state->held);
    pxh_rect view = pxi_rect_intersect(pxi_rect_grow(seeded, needs->reach), state->held);
    view.x -= state->held.x;
    view.y -= state->held.y;
    pxi_pose_pyramid pyramid;
    PXI_TRY(pxi_open_pyramid(state->context, &state->source, state->held.x, state->held.y, view,
                             &pyramid));
    PXI_TRY(pxi_scan_levels(pass, &pyramid, seeded, &state->hypotheses));
    if (pass->beam_reach == 0)
        PXI_TRY(pxi_add_exact_seeds(pass, &pyramid, seeded, &state->hypotheses));
    PXI_TRY(pxi_refine_hypotheses(pass, &pyramid, &state->hypotheses));
    if (pass->beam_reach > 0)
        PXI_TRY(pxi_add_middle_pose(pass, &pyramid, owned, &state->hypotheses));
    const pxi_pose_report report = {state->asked, &pyramid, state->area, owned};
    PXI_TRY(pxi_report_hypotheses(&report, &state->hypotheses, &state->hits));
    pxi_close_pyramid(&pyramid);
    return pxi_poll_interrupt(state->context);
}

static layout lay_out(const pxi_pass *pass)
{
    layout needs = {0};
    for (size_t i = 0; i < pass->model->level_count; i++)
        if (i == 0 || pxi_level_may_fit(pass, &pass->model->levels[i]))
            add_level(pass->templ, &pass->model->levels[i], &needs);
    needs.halo += beam_halo((int64_t)pass->beam_reach);
    return needs;
}

static pxh_status run_pass(pose_search *state, double threshold)
{
    const pxh_rect owned = state->owned;
    const layout needs = lay_out(&state->pass);
    const double pixels = fmin(VIEW_PIXELS, VIEW_COARSE_POSITIONS / needs.coarse_per_pixel);
    const int64_t least = 2 * (needs.halo + needs.reach);
    const int64_t widest = (int64_t)fmax(2 * sqrt(pixels), pixels / (double)owned.height);
    const int64_t width = pxi_piece_length(owned.width, pxi_max(widest, least));
    const int64_t height = pxi_piece_length(owned.height, pxi_max((int64_t)pixels / width, least));
    state->pass.threshold = threshold;
    /* A low threshold that the caller did not give is verification's. That one allows for copies
     * that are drawn anew or grainy, whose errors are fine. */
    state->pass.coarse_threshold =
        state->asked->options->threshold ? threshold : fmax(threshold, PXI_USUAL_THRESHOLD);
    for (int64_t y = owned.y; y < owned.y + owned.height; y += height)
        for (int64_t x = owned.x; x < owned.x + owned.width; x += width)
            PXI_TRY(search_view(state, &needs,
                                pxi_rect_intersect(owned, pxi_rect(x, y, width, height))));
    return PXH_OK;
}

/* It depends on the whole area, never on the part, so that hits do not depend on the cuts. */
static double choose_beam_reach(const pxi_pass *pass, int64_t limit)
{
    const double pixels_per_hit = (double)pass->area_width * (double)pass->area_height /
                                  (4 * (double)limit + BEAM_SPARE_HITS);
    return fmin((double)lay_out(pass).beam_reach, sqrt(pixels_per_hit) / 2);
}

static bool has_sure_hit(const pose_search *state)
{
    const pxi_scoring *scoring = &state->asked->templ->pattern.scoring;
    for (size_t i = 0; i < state->hits.count; i++)
        if (pxi_implied_zncc(scoring, pxi_similarity(scoring->method,
                                                     state->hits.items[i].score)) >= PXI_SURE_SCORE)
            return true;
    return false;
}

/* A search for the best stops if the usual threshold gives a sure hit. A limit with a threshold
 * that nearly anything meets is filled from a beam. */
static pxh_status run_passes(pose_search *state)
{
    const int64_t limit = state->asked->limit;
    const pxi_scoring *scoring = &state->asked->templ->pattern.scoring;
    const double threshold = fmin(pxi_implied_zncc(scoring, state->asked->threshold), 1);
    const bool takes_beam = limit > 0 && threshold < PXI_OPEN_THRESHOLD;
    if (takes_beam || (limit == 1 && threshold < PXI_USUAL_THRESHOLD)) {
        PXI_TRY(run_pass(state, PXI_USUAL_THRESHOLD));
        if (limit == 1 && has_sure_hit(state))
            return PXH_OK;
    }
    if (takes_beam)
        state->pass.beam_reach = choose_beam_reach(&state->pass, limit);
    return run_pass(state,
                    fmax(threshold, pxi_is_correlation(scoring->method) ? LEAST_THRESHOLD
                                                                        : PXI_OPEN_THRESHOLD));
}

static pxh_status search_part(pose_search *state, const pxi_scope *scope, pxh_hits *hits)
{
    const pxh_template *templ = state->asked->templ;
    PXI_TRY(pxi_choose_source(state->context, templ, &scope->part.pixels, &state->source));
    /* Limits are in the pixels' own units. */
    if (state->asked->luma_tolerance > 0 && !state->source.is_rescaled &&
        pxi_stage_is_on(state->context, PXI_STAGE_POSE_COLOURS))
        PXI_TRY(pxi_template_colour_tests(state->context, state->asked, &state->pass.colour_tests));
    PXI_TRY(run_passes(state));
    if (scope->selects)
        PXI_TRY(pxi_select_poses(templ, pxi_shared_pixels, state->asked->options, &state->hits));
    PXI_TRY(pxi_reserve_hits(hits, state->hits.count));
    for (size_t i = 0; i < state->hits.count; i++)
        hits->items[hits->count++] = state->hits.items[i];
    return PXH_OK;
}

pxh_status pxi_search_poses(pxh_context *context, const pxi_scope *scope, const pxi_search *search,
                            pxh_hits *hits)
{
    const pxh_part *part = &scope->part;
    const pxh_rect area = scope->area;
    const pxh_rect held = {part->x - area.x, part->y - area.y, part->pixels.width,
                           part->pixels.height};
    pose_search state = {
        .context = context,
        .asked = search,
        .pass = {.templ = search->templ,
                 .model = pxi_pose_model(search->templ),
                 .area_width = area.width,
                 .area_height = area.height,
                 .overhang =
                     search->options->overhang ? *search->options->overhang : DEFAULT_OVERHANG},
        .area = area,
        .held = held,
        .owned = pxi_rect_intersect(held, pxi_rect(part->owned.x - area.x, part->owned.y - area.y,
                                                   part->owned.width, part->owned.height)),
    };
    if (pxi_rect_is_empty(state.owned))
        return PXH_OK;
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    const pxh_status status = search_part(&state, scope, hits);
    pxi_arena_release(mark);
    pxi_free(state.hypotheses.items);
    pxh_hits_free(&state.hits);
    return status;
}
