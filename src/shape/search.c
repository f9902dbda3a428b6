/* A shape's search, from an image to hits.
 *
 * Each view of the image gives its edges, then every peak of the grid that reaches a count, then a
 * fit from each seed among those. A hit's score is never more than its seed's count allows, so that
 * count follows from the threshold, and a lower threshold only adds hits. */
#include "core/explain.h"
#include "match/select/hits.h"
#include "pose/hits.h"
#include "shape/shape.h"

/* The grid is a fraction of a pixel off, and has but a sample of the points. Its share of them is
 * still at least this much of the refined one. */
#define GRID_SHARE 0.9

#define USUAL_OVERHANG 0.4

/* A search for the best few tries the usual threshold first, and then lowers it by this factor. */
#define THRESHOLD_DECAY 0.9

/* In working pixels. It bounds the memory. */
enum { VIEW_SIDE = 2048 };

typedef struct shape_search {
    pxh_context *context;
    const pxi_scope *scope;
    const pxi_search *asked;
    const pxi_shape *shape;
    double threshold;
    int32_t least_count; /* of a seed that may reach it */
    pxh_hits *hits;
} shape_search;

/* ---- From a fit to a hit ---- */

static double score_allowed_by(int32_t count)
{
    return count / (GRID_SHARE * PXI_PROBES);
}

static double score_of(const pxi_shape_model *model, const pxi_shape_fit *fit)
{
    return fmin((double)fit->shown / model->point_count, score_allowed_by(fit->seed.count));
}

static int32_t least_count_for(double threshold)
{
    int32_t count = 1;
    while (count < PXI_PROBES && score_allowed_by(count) < threshold)
        count++;
    return count;
}

/* Drops the bits that hold only rounding, so that an exact copy has its exact pose. */
static double tidy(double value, double steps)
{
    return round(value * steps) / steps;
}

static pxh_hit make_hit(const shape_search *search, pxh_rect view, const pxi_shape_fit *fit)
{
    const pxi_shape *shape = search->shape;
    const double factor = shape->outline.image_factor, steps = 1024;
    double values[PXI_AXES];
    for (int i = 0; i < PXI_AXES; i++)
        values[i] = shape->model.axes[i].first +
                    shape->model.axes[i].step * fit->seed.pose.index[i] +
                    tidy(fit->moves[i], steps * shape->model.reach);
    const bool is_mirrored = fit->seed.pose.reading & PXI_MIRRORED;
    pxi_pose pose = {
        0, 0, values[PXI_ANGLE], log(values[PXI_SCALE]), log(values[PXI_STRETCH]), is_mirrored};
    const pxh_point to_anchor = pxi_apply(pxi_pose_linear(pose), shape->anchor.x, shape->anchor.y);
    const pxh_rect area = search->scope->area;
    pose.x = (double)area.x + factor * (double)(view.x + fit->seed.x) +
             tidy(factor * fit->moves[PXI_FIT_X] + (factor - 1) / 2 - to_anchor.x, steps);
    pose.y = (double)area.y + factor * (double)(view.y + fit->seed.y) +
             tidy(factor * fit->moves[PXI_FIT_Y] + (factor - 1) / 2 - to_anchor.y, steps);
    pxh_hit hit = {.score = score_of(&shape->model, fit),
                   .difference =
                       tidy(factor * sqrt((double)fit->squares / fmax(fit->shown, 1)), steps),
                   .mismatch = NAN};
    pxi_set_hit_pose(&hit, search->asked->templ, pose);
    return hit;
}

/* Appends the fits that are hits, and whose centres lie in `owned` or just beyond the area there.
 */
static pxh_status report_fits(const shape_search *search, pxh_rect view, pxh_rect owned,
                              const pxi_shape_fit *fits, size_t count)
{
    const double *overhang = search->asked->options->overhang;
    const int32_t points = search->shape->model.point_count;
    const pxh_rect area = search->scope->area;
    pxh_hits *hits = search->hits;
    PXI_TRY(pxi_check_peak_count(hits->count + count));
    PXI_TRY(pxi_reserve_hits(hits, count));
    for (size_t i = 0; i < count; i++) {
        if (!fits[i].shown || score_of(&search->shape->model, &fits[i]) < search->threshold ||
            points - fits[i].inside > points * (overhang ? *overhang : USUAL_OVERHANG))
            continue;
        const pxh_hit hit = make_hit(search, view, &fits[i]);
        if (hit.difference <= search->asked->tolerance &&
            pxi_rect_contains(owned,
                              pxi_clamp(llround(hit.center.x), area.x, area.x + area.width - 1),
                              pxi_clamp(llround(hit.center.y), area.y, area.y + area.height - 1)))
            hits->items[hits->count++] = hit;
    }
    return PXH_OK;
}

/* ---- One view ---- */

/* How far from a hit's centre the positions that decide its seed may lie, in working pixels. */
static int64_t seed_margin(const pxh_template *templ)
{
    const pxi_shape *shape = pxi_shape_of(templ);
    const double to_anchor = hypot(shape->anchor.x, shape->anchor.y) * templ->ranges.scale.high *
                             fmax(templ->ranges.stretch.high, 1) / shape->outline.image_factor;
    return (int64_t)to_anchor + PXI_FIT_TRAVEL + shape->model.near + PXI_PEAK_SIDE + 3;
}

/* And how far from those positions the edges may. */
static int64_t edge_margin(const pxi_shape *shape)
{
    return shape->model.reach + PXI_FIT_REACH + 1;
}

int64_t pxi_shape_margin(const pxh_template *templ)
{
    const pxi_shape *shape = pxi_shape_of(templ);
    return shape->outline.image_factor *
           (seed_margin(templ) + edge_margin(shape) + PXI_VIEW_MARGIN + 1);
}

/* The positions along one axis, for pixels `first` to `end` of an area of that size. Those further
 * beyond the area have too few probes within it. */
static pxh_range span_positions(const shape_search *search, int64_t first, int64_t end,
                                int64_t size)
{
    const int64_t factor = search->shape->outline.image_factor,
                  reach = search->least_count > PXI_PROBES / 2 ? search->shape->model.half_reach
                                                               : search->shape->model.reach;
    const int64_t margin = seed_margin(search->asked->templ), last = size / factor + reach;
    return (pxh_range){(double)(first > 0 ? pxi_max(first / factor - margin, -reach) : -reach),
                       (double)(end < size ? pxi_min(end / factor + margin, last) : last)};
}

static pxh_rect positions_for(const shape_search *search, pxh_rect owned)
{
    const pxh_rect area = search->scope->area;
    const pxh_range x =
        span_positions(search, owned.x - area.x, owned.x + owned.width - area.x, area.width);
    const pxh_range y =
        span_positions(search, owned.y - area.y, owned.y + owned.height - area.y, area.height);
    return pxi_rect((int64_t)x.low, (int64_t)y.low, (int64_t)(x.high - x.low) + 1,
                    (int64_t)(y.high - y.low) + 1);
}

static pxh_status find_peaks(const shape_search *search, const pxi_shape_scan *scan,
                             pxi_shape_peaks *peaks)
{
    pxh_context *context = search->context;
    const int64_t start = pxi_stage_clock(context);
    const int64_t poses = (int64_t)scan->width * scan->height * pxi_group_count(&scan->model, 0);
    int64_t counted = 0;
    PXI_TRY(
        PXI_BACKEND(context, shape)->scan(context, search->asked->templ, scan, peaks, &counted));
    counted = pxi_min(counted, poses);
    if (scan->pyramid.top > 0)
        pxi_record_stage(context, PXI_STAGE_SHAPE_BOUND, poses, counted, NAN, 0);
    pxi_record_stage(context, PXI_STAGE_SHAPE_GRID, counted, (int64_t)peaks->count, NAN,
                     pxi_stage_clock(context) - start);
    return PXH_OK;
}

static pxh_status fit_peaks(const shape_search *search, const pxi_shape_view *view, pxh_rect owned,
                            const pxi_shape_peaks *peaks)
{
    pxh_context *context = search->context;
    const pxi_shape_model *model = &search->shape->model;
    const int64_t start = pxi_stage_clock(context);
    const size_t known = search->hits->count;
    pxi_shape_fit *fits = NULL;
    size_t count = 0;
    PXI_TRY(pxi_choose_seeds(context, model, peaks, &fits, &count));
    if (count > 0)
        PXI_TRY(PXI_BACKEND(context, shape)
                    ->fit(context, search->asked->templ, model, &view->edges.map, fits, count));
    PXI_TRY(report_fits(search, view->rect, owned, fits, count));
    pxi_record_stage(context, PXI_STAGE_SHAPE_FIT, (int64_t)count,
                     (int64_t)(search->hits->count - known), NAN, pxi_stage_clock(context) - start);
    return PXH_OK;
}

static pxh_status search_view(const shape_search *search, pxh_rect owned)
{
    pxh_context *context = search->context;
    const pxi_shape *shape = search->shape;
    const pxh_rect positions = positions_for(search, owned);
    const bool has_bound =
        !search->asked->exhaustive && pxi_stage_is_on(context, PXI_STAGE_SHAPE_BOUND);
    pxi_shape_scan scan = {.model = shape->model,
                           .pyramid.top = has_bound ? shape->model.top : 0,
                           .least_count = search->least_count};

    const int64_t start = pxi_stage_clock(context);
    pxi_shape_view view;
    PXI_TRY(pxi_open_view(context, shape, search->scope,
                          pxi_rect_grow(positions, edge_margin(shape)), &view));
    PXI_TRY(pxi_prepare_scan(context, &view, positions, &scan));
    const int64_t pixels = view.rect.width * view.rect.height;
    pxi_record_stage(context, PXI_STAGE_SHAPE_EDGES, pixels, pixels, NAN,
                     pxi_stage_clock(context) - start);

    pxi_shape_peaks peaks = {0};
    pxh_status status = find_peaks(search, &scan, &peaks);
    if (status == PXH_OK)
        status = fit_peaks(search, &view, owned, &peaks);
    pxi_free(peaks.items);
    return status;
}

/* ---- The whole ---- */

static pxh_status search_views(const shape_search *search)
{
    pxh_context *context = search->context;
    const pxh_rect area = search->scope->area;
    const pxh_rect owned = pxi_rect_intersect(search->scope->part.owned, area);
    const int64_t factor = search->shape->outline.image_factor;
    if (pxi_rect_is_empty(owned) || area.width < factor || area.height < factor)
        return PXH_OK;
    const int64_t width = pxi_piece_length(owned.width, VIEW_SIDE * factor);
    const int64_t height = pxi_piece_length(owned.height, VIEW_SIDE * factor);
    const pxi_mark host = pxi_arena_mark(&context->scratch);
    const pxi_mark device = pxi_arena_mark(PXI_BACKEND(context, device)->scratch(context));
    for (int64_t y = owned.y; y < owned.y + owned.height; y += height)
        for (int64_t x = owned.x; x < owned.x + owned.width; x += width) {
            PXI_TRY(search_view(search, pxi_rect_intersect(pxi_rect(x, y, width, height), owned)));
            pxi_arena_release(device);
            pxi_arena_release(host);
            PXI_TRY(pxi_poll_interrupt(context));
        }
    return PXH_OK;
}

static pxh_status select_hits(const shape_search *search)
{
    const int64_t start = pxi_stage_clock(search->context), count = (int64_t)search->hits->count;
    PXI_TRY(pxi_select_shapes(search->asked->templ, search->asked->options, search->hits));
    pxi_record_stage(search->context, PXI_STAGE_SUPPRESS, count, (int64_t)search->hits->count, NAN,
                     pxi_stage_clock(search->context) - start);
    return PXH_OK;
}

static pxh_status search_shape(shape_search *search)
{
    const pxi_search *asked = search->asked;
    const size_t known = search->hits->count;
    /* A part cannot tell how many of its hits will outlast the other parts'. */
    const bool may_stop = search->scope->selects ? asked->limit > 0 : asked->limit == 1;
    search->threshold =
        may_stop ? fmax(asked->threshold, asked->templ->default_threshold) : asked->threshold;
    for (;;) {
        search->hits->count = known;
        search->least_count = least_count_for(search->threshold);
        PXI_TRY(search_views(search));
        if (search->scope->selects)
            PXI_TRY(select_hits(search));
        if (search->threshold == asked->threshold ||
            search->hits->count - known >= (size_t)asked->limit)
            return PXH_OK;
        search->threshold *= THRESHOLD_DECAY;
        if (search->threshold < fmax(asked->threshold, score_allowed_by(PXI_PROBES / 16)))
            search->threshold = asked->threshold;
    }
}

pxh_status pxi_search_shapes(pxh_context *context, const pxi_scope *scope, pxi_search *searches,
                             size_t count, pxh_hits *hits)
{
    for (size_t i = 0; i < count; i++) {
        shape_search search = {context, scope, &searches[i], pxi_shape_of(searches[i].templ),
                               .hits = &hits[i]};
        PXI_TRY(search_shape(&search));
    }
    return PXH_OK;
}
