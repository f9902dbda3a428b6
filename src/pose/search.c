/* The search for templates with poses: its passes, and the views of each. */
#include "match/select/hits.h"
#include "pose/hits.h"
#include "pose/matcher.h"
#include "pose/refine/refinement.h"
#include "pose/report.h"

/* Copies are located by zncc, whatever the method. With a limit, a pass at USUAL_THRESHOLD comes
 * first. Unless its hits fill the limit with sure scores, a second pass adds what it finds away
 * from them. Below OPEN_THRESHOLD that is a beam, which follows the best seeds of each
 * neighbourhood. */
#define USUAL_THRESHOLD 0.8
#define OPEN_THRESHOLD 0.5
#define LEAST_THRESHOLD 0.05

enum { BEAM_CELLS = 12, BEAM_SPARE_HITS = 8 };
enum { VIEW_PIXELS = 1 << 24, VIEW_PROBE_POSITIONS = 1 << 26 };

typedef struct hunt {
    pxh_context *context;
    const pxi_search *search;
    pxi_refinement descent;
    pxi_source source;
    pxh_rect area;        /* in the whole image */
    pxh_rect held, owned; /* in the area */
    pxi_hypotheses hypotheses;
    bool is_first_of_two;
    pxi_hypotheses known; /* that pass's finished hypotheses */
    pxh_hits hits;
} hunt;

/* What levels ask of a view, in pixels. */
typedef struct layout {
    int64_t halo;       /* around a hit, the seeds that bear on it */
    int64_t reach;      /* around a seed, what its scan and its fits may read */
    int64_t beam_reach; /* at the most */
    double probes_per_pixel;
} layout;

static void add_level(const pxh_template *templ, const pxi_scale_level *level, layout *needs)
{
    const double radius = hypot((double)templ->width, (double)templ->height) / 2;
    const double largest = fmin(templ->ranges.scale.high, 4 * exp(level->log_scale));
    needs->halo = pxi_max(needs->halo, PXI_HALO_CELLS * level->side + PXI_HALO_PIXELS);
    needs->reach =
        pxi_max(needs->reach, (int64_t)(largest * radius) + 4 * level->side + PXI_HALO_PIXELS);
    needs->beam_reach =
        pxi_max(needs->beam_reach,
                pxi_max(BEAM_CELLS * level->side, (int64_t)(1.5 * radius * exp(level->log_scale))));
    needs->probes_per_pixel += level->probes / (double)(level->side * level->side);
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

/* Keeps those that the view owns, and those just beyond what the part owns. */
static pxh_status remember_hypotheses(hunt *state, pxh_rect owned)
{
    PXI_TRY(pxi_reserve_hypotheses(&state->known, state->hypotheses.count));
    for (size_t i = 0; i < state->hypotheses.count; i++)
        if (pxi_owns_pose(state->area, owned, state->hypotheses.items[i].pose) ||
            !pxi_owns_pose(state->area, state->owned, state->hypotheses.items[i].pose))
            state->known.items[state->known.count++] = state->hypotheses.items[i];
    return PXH_OK;
}

static pxh_status search_view(hunt *state, const layout *needs, pxh_rect owned)
{
    const pxh_rect seeded = pxi_rect_intersect(pxi_rect_grow(owned, needs->halo), state->held);
    pxh_rect view = pxi_rect_intersect(pxi_rect_grow(seeded, needs->reach), state->held);
    view.x -= state->held.x;
    view.y -= state->held.y;
    pxi_pose_pyramid pyramid;
    PXI_TRY(pxi_open_pyramid(state->context, &state->source, state->held.x, state->held.y, view,
                             &pyramid));
    PXI_TRY(pxi_sow(&state->descent, &pyramid, seeded, &state->hypotheses));
    PXI_TRY(pxi_follow_seeds(&state->descent, &pyramid, &state->hypotheses));
    if (state->descent.beam_reach > 0)
        PXI_TRY(pxi_add_middle_pose(&state->descent, &pyramid, owned, &state->hypotheses));
    if (state->is_first_of_two)
        PXI_TRY(remember_hypotheses(state, owned));
    else if (state->known.count > 0)
        PXI_TRY(pxi_drop_known(&state->descent, state->context, &state->known, &state->hypotheses));
    const pxi_pose_report report = {state->search, &pyramid, state->area, owned};
    PXI_TRY(pxi_report_hypotheses(&report, &state->hypotheses, &state->hits));
    pxi_close_pyramid(&pyramid);
    return pxi_poll_interrupt(state->context);
}

static layout lay_out(const pxi_refinement *descent)
{
    const pxi_model *model = pxi_pose_model(descent->templ);
    layout needs = {0};
    for (const pxi_scale_level *level = model->levels; level < model->levels + model->level_count;
         level++)
        if (level == model->levels || pxi_level_may_fit(descent, level))
            add_level(descent->templ, level, &needs);
    needs.halo += beam_halo((int64_t)descent->beam_reach);
    return needs;
}

static pxh_status run_pass(hunt *state)
{
    const pxh_rect owned = state->owned;
    const layout needs = lay_out(&state->descent);
    const double pixels = fmin(VIEW_PIXELS, VIEW_PROBE_POSITIONS / needs.probes_per_pixel);
    const int64_t least = 2 * (needs.halo + needs.reach);
    const int64_t widest = (int64_t)fmax(2 * sqrt(pixels), pixels / (double)owned.height);
    const int64_t width = pxi_piece_length(owned.width, pxi_max(widest, least));
    const int64_t height = pxi_piece_length(owned.height, pxi_max((int64_t)pixels / width, least));
    for (int64_t y = owned.y; y < owned.y + owned.height; y += height)
        for (int64_t x = owned.x; x < owned.x + owned.width; x += width)
            PXI_TRY(search_view(state, &needs,
                                pxi_rect_intersect(owned, pxi_rect(x, y, width, height))));
    return PXH_OK;
}

/* It depends on the whole area, never on the part, so that hits do not depend on the cuts. */
static double choose_beam_reach(const pxi_refinement *descent, int64_t limit)
{
    const double pixels_per_hit = (double)descent->area_width * (double)descent->area_height /
                                  (4 * (double)limit + BEAM_SPARE_HITS);
    return fmin((double)lay_out(descent).beam_reach, sqrt(pixels_per_hit) / 2);
}

static pxh_status select_hits(const pxi_search *search, pxh_hits *hits)
{
    pxh_find_options options = {.overlap = search->overlap, .limit = search->limit};
    return pxi_select_poses(search->templ, pxi_shared_pixels, &options, hits);
}

/* Selects among a copy of the hits, since a later one may yet change which of them stay. */
static pxh_status is_limit_filled(const hunt *state, bool *is_filled)
{
    const pxi_scoring *scoring = &state->search->templ->pattern.scoring;
    pxh_hits copy = {.count = state->hits.count};
    PXI_TAKE(copy.items, &state->context->scratch, copy.count);
    for (size_t i = 0; i < copy.count; i++)
        copy.items[i] = state->hits.items[i];
    PXI_TRY(select_hits(state->search, &copy));
    *is_filled = copy.count == (size_t)state->search->limit &&
                 pxi_implied_zncc(
                     scoring, pxi_similarity(scoring->method, copy.items[copy.count - 1].score)) >=
                     PXI_SURE_SCORE;
    return PXH_OK;
}

static pxh_status run_passes(hunt *state, bool selects)
{
    const pxi_search *search = state->search;
    const pxi_scoring *scoring = &search->templ->pattern.scoring;
    const double threshold = fmin(pxi_implied_zncc(scoring, search->threshold), 1);
    if (search->limit && threshold < USUAL_THRESHOLD) {
        bool is_filled = false;
        state->descent.threshold = USUAL_THRESHOLD;
        state->is_first_of_two = true;
        PXI_TRY(run_pass(state));
        state->is_first_of_two = false;
        /* Of one part among several, only the best hit is sure to outlast suppression. */
        if (selects || search->limit == 1)
            PXI_TRY(is_limit_filled(state, &is_filled));
        if (is_filled)
            return PXH_OK;
        if (threshold < OPEN_THRESHOLD)
            state->descent.beam_reach = choose_beam_reach(&state->descent, search->limit);
    }
    state->descent.threshold =
        fmax(threshold, scoring->method == PXH_ZNCC ? LEAST_THRESHOLD : OPEN_THRESHOLD);
    return run_pass(state);
}

static pxh_status hunt_part(hunt *state, const pxh_part *part, bool selects, pxh_hits *hits)
{
    PXI_TRY(pxi_choose_source(state->context, state->search->templ, &part->pixels, &state->source));
    PXI_TRY(run_passes(state, selects));
    if (selects)
        PXI_TRY(select_hits(state->search, &state->hits));
    PXI_TRY(pxi_reserve_hits(hits, state->hits.count));
    for (size_t i = 0; i < state->hits.count; i++)
        hits->items[hits->count++] = state->hits.items[i];
    return PXH_OK;
}

pxh_status pxi_search_poses(pxh_context *context, const pxh_part *part, pxh_rect area,
                            const pxi_search *search, bool selects, pxh_hits *hits)
{
    const pxh_rect held = {part->x - area.x, part->y - area.y, part->pixels.width,
                           part->pixels.height};
    hunt state = {
        .context = context,
        .search = search,
        .descent = {.templ = search->templ, .area_width = area.width, .area_height = area.height},
        .area = area,
        .held = held,
        .owned = pxi_rect_intersect(held, pxi_rect(part->owned.x - area.x, part->owned.y - area.y,
                                                   part->owned.width, part->owned.height)),
    };
    if (pxi_rect_is_empty(state.owned))
        return PXH_OK;
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    const pxh_status status = hunt_part(&state, part, selects, hits);
    pxi_arena_release(mark);
    pxi_free(state.hypotheses.items);
    pxi_free(state.known.items);
    pxh_hits_free(&state.hits);
    return status;
}
