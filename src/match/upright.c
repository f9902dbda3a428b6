/* Upright searches, view by view: first speculating on a near-perfect copy, if that applies. */
#include "match/upright.h"

#include "core/explain.h"
#include "core/image.h"
#include "match/moments.h"
#include "match/one_colour.h"
#include "match/overhang.h"
#include "match/select/hits.h"
#include "match/select/order.h"
#include "match/speculation.h"

/* Views are at least this many templates a side, so that little is read twice. */
enum { MIN_TEMPLATES_PER_VIEW = 4, VIEW_WIDTH = 8192 };

pxi_search pxi_start_search(const pxh_template *templ, const pxh_find_options *options,
                            double threshold)
{
    return (pxi_search){
        .templ = templ,
        .options = options,
        .threshold = threshold,
        .tolerance = options->tolerance ? *options->tolerance : INFINITY,
        .limit = options->limit,
        .overlap = options->overlap,
        .exhaustive = options->exhaustive,
        .speculation = -INFINITY,
        .last_needed = {-INFINITY, INFINITY, INT32_MAX, INT32_MAX},
    };
}

/* The moments method has an engine of its own. */
static pxh_status run_searches(pxh_context *context, const pxh_image *view, pxi_search *searches,
                               size_t count)
{
    if (searches->templ->matcher != &pxi_moments_matcher)
        return PXI_BACKEND(context, match)->search(context, view, searches, count);
    for (size_t i = 0; i < count; i++)
        PXI_TRY(pxi_moments_search(context, view, &searches[i]));
    return PXH_OK;
}

/* `positions` is relative to the part's pixels, and `reach` is the largest template's size. */
static pxh_status search_view(pxh_context *context, const pxh_part *part, pxh_rect positions,
                              pxh_rect reach, pxi_search *searches, size_t count)
{
    pxh_rect area = pxi_rect_grow(positions, 1);
    area.width += reach.width - 1;
    area.height += reach.height - 1;
    area = pxi_rect_intersect(area, pxi_rect(0, 0, part->pixels.width, part->pixels.height));
    const pxh_image view = pxi_crop(&part->pixels, area);
    positions.x -= area.x;
    positions.y -= area.y;
    for (pxi_search *search = searches; search < searches + count; search++) {
        search->wanted = pxi_rect_intersect(positions, pxi_positions(&view, search->templ));
        search->wanted.width *= search->is_in_round;
        search->origin_x = (int32_t)(part->x + area.x);
        search->origin_y = (int32_t)(part->y + area.y);
    }
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    PXI_TRY(run_searches(context, &view, searches, count));
    pxi_arena_release(mark);
    return pxi_poll_interrupt(context);
}

typedef struct view_grid {
    pxh_rect owned, reach;
    int64_t width, height; /* of a view, in positions */
} view_grid;

static pxh_status search_views(pxh_context *context, const pxh_part *part, const view_grid *grid,
                               pxi_search *searches, size_t count)
{
    const pxh_rect owned = grid->owned;
    for (int64_t y = owned.y; y < owned.y + owned.height; y += grid->height)
        for (int64_t x = owned.x; x < owned.x + owned.width; x += grid->width)
            PXI_TRY(search_view(
                context, part, pxi_rect_intersect(owned, pxi_rect(x, y, grid->width, grid->height)),
                grid->reach, searches, count));
    return PXH_OK;
}

/* A GPU speculates within each view by itself. Across views, it is simply given the speculative
 * threshold. A host image would then cross to it twice, which costs more than this saves. */
static pxh_status speculate_on_gpu(pxh_context *context, const pxh_part *part,
                                   const view_grid *grid, pxi_search *search)
{
    const double threshold = search->threshold;
    if (!pxi_may_speculate(search, threshold) || part->pixels.memory == PXH_MEMORY_HOST ||
        (grid->width >= grid->owned.width && grid->height >= grid->owned.height))
        return PXH_OK;
    search->threshold = PXI_SPECULATIVE_THRESHOLD;
    PXI_TRY(search_views(context, part, grid, search, 1));
    search->is_in_round = search->found.count == 0;
    search->threshold = search->is_in_round ? threshold : search->threshold;
    return PXH_OK;
}

/* The first round speculates where it may. A second follows for each search whose threshold has
 * not risen past what the first one skipped. */
static pxh_status search_rounds(pxh_context *context, const pxh_part *part, const view_grid *grid,
                                pxi_search *searches, size_t count)
{
    for (pxi_search *search = searches; search < searches + count; search++) {
        search->is_in_round = true;
        search->skipped_below = -INFINITY;
        search->speculation = pxi_choose_speculation(search);
    }
    if (count == 1 && context->device != PXH_DEVICE_CPU)
        PXI_TRY(speculate_on_gpu(context, part, grid, searches));
    for (bool has_round = searches->is_in_round; has_round;) {
        PXI_TRY(search_views(context, part, grid, searches, count));
        has_round = false;
        for (pxi_search *search = searches; search < searches + count; search++) {
            has_round |= search->is_in_round = search->threshold < search->skipped_below;
            search->is_repeating = search->is_in_round;
            search->speculation = search->skipped_below = -INFINITY;
        }
    }
    return PXH_OK;
}

static pxh_status search_part(pxh_context *context, const pxh_part *part, pxi_search *searches,
                              size_t count)
{
    pxh_rect reach = {0}, all = {0};
    for (size_t i = 0; i < count; i++) {
        const pxh_rect positions = pxi_positions(&part->pixels, searches[i].templ);
        reach.width = pxi_max(reach.width, searches[i].templ->width);
        reach.height = pxi_max(reach.height, searches[i].templ->height);
        all.width = pxi_max(all.width, positions.width);
        all.height = pxi_max(all.height, positions.height);
    }
    const pxh_rect owned =
        pxi_rect_intersect(all, pxi_rect(part->owned.x - part->x, part->owned.y - part->y,
                                         part->owned.width, part->owned.height));
    if (count == 0 || pxi_rect_is_empty(owned))
        return PXH_OK;

    const int64_t budget = PXI_BACKEND(context, match)->view_positions;
    const int64_t width =
        pxi_piece_length(owned.width, pxi_max(pxi_max(VIEW_WIDTH, budget / owned.height),
                                              MIN_TEMPLATES_PER_VIEW * reach.width));
    const int64_t height = pxi_piece_length(
        owned.height, pxi_max(pxi_divide_up(budget, width), MIN_TEMPLATES_PER_VIEW * reach.height));
    const view_grid grid = {owned, reach, width, height};
    for (size_t i = 0; i < count; i++)
        searches[i].is_in_one_view = width >= owned.width && height >= owned.height;
    return search_rounds(context, part, &grid, searches, count);
}

pxh_status pxi_search_upright(pxh_context *context, const pxh_part *part, pxi_search *searches,
                              size_t count)
{
    const pxh_template *stand_in = NULL;
    if (count == 1)
        PXI_TRY(pxi_find_stand_in(searches, &stand_in));
    if (!stand_in)
        return search_part(context, part, searches, count);
    pxi_search by_distance = *searches;
    by_distance.templ = stand_in;
    by_distance.threshold = -INFINITY;
    const pxh_status status = search_part(context, part, &by_distance, 1);
    pxi_adopt_nearest(searches, &by_distance);
    return status;
}

static pxh_status prepare(pxh_context *context, const pxh_template_options *options,
                          pxh_template *templ)
{
    (void)context;
    templ->default_threshold = pxi_is_correlation(options->method) ? 0.9 : NAN;
    return PXH_OK;
}

/* A window, its neighbours, and what `subpixel` reads around it. */
static int64_t margin(const pxh_template *templ)
{
    return pxi_max(templ->width, templ->height) + 8;
}

static bool fits(const pxh_template *templ, pxh_rect area)
{
    return templ->width <= area.width && templ->height <= area.height;
}

/* Leaves no candidate deferred. With an overhang, more are to come that may suppress others. */
static pxh_status search_and_confirm(pxh_context *context, const pxi_scope *scope,
                                     pxi_search *searches, size_t count)
{
    for (pxi_search *search = searches; search < searches + count; search++)
        search->may_defer = scope->selects && !search->exhaustive && !pxi_wants_only_best(search) &&
                            !search->options->overhang &&
                            pxi_stage_is_on(context, PXI_STAGE_DEFERRED);
    pxh_status status = pxi_search_upright(context, &scope->part, searches, count);
    for (pxi_search *search = searches; search < searches + count; search++) {
        if (status == PXH_OK && search->deferred.count > 0)
            status = PXI_BACKEND(context, match)->confirm(context, &scope->part, search);
        pxi_free(search->deferred.items);
        search->deferred = (pxi_provisionals){0};
    }
    return status;
}

static pxh_status search(pxh_context *context, const pxi_scope *scope, pxi_search *searches,
                         size_t count, pxh_hits *hits)
{
    PXI_TRY(search_and_confirm(context, scope, searches, count));
    for (size_t i = 0; i < count; i++) {
        PXI_TRY(pxi_search_overhang(context, scope, &searches[i]));
        /* Candidates sort far quicker than hits, so a later selection finds these in order. */
        PXI_TRY(scope->selects ? pxi_search_select(context, &searches[i])
                               : pxi_sort_candidates(context, searches[i].found.items,
                                                     searches[i].found.count));
        PXI_TRY(pxi_append_hits(&hits[i], &searches[i]));
    }
    return PXH_OK;
}

static pxh_status select_hits(const pxh_template *templ, const pxh_find_options *options,
                              pxh_hits *candidates)
{
    pxi_sort_hits(candidates, templ->pattern.scoring.method);
    return pxi_suppress_hits(candidates, templ, options);
}

static pxh_status score_map(pxh_context *context, const pxh_image *image, const pxh_template *templ,
                            const pxh_image *map)
{
    return PXI_BACKEND(context, match)->score_map(context, image, templ, map);
}

const pxi_matcher pxi_upright_matcher = {prepare,     margin,    fits, search,
                                         select_hits, score_map, false};
const pxi_matcher pxi_moments_matcher = {pxi_prepare_moments, margin,          fits, search,
                                         select_hits,         pxi_moments_map, false};
