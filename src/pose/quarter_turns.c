#include "pose/quarter_turns.h"

#include "core/image.h"
#include "match/moments.h"
#include "match/select/hits.h"
#include "match/upright.h"
#include "pose/hits.h"
#include "pose/matcher.h"
#include "pose/ranges.h"

static const char turns_kind;

static bool is_one(const pxh_range *range)
{
    return !range || (range->low == 1 && range->high == 1);
}

bool pxi_wants_only_quarter_turns(const pxh_template_options *options)
{
    if (options->angle_step == 0)
        return options->mirror && !options->angle && !options->scale && !options->stretch;
    return fmod(options->angle_step, 90) == 0 && is_one(options->scale) && is_one(options->stretch);
}

static pxh_image flip_columns(pxh_image view)
{
    view.data = pxi_pixel_at(&view, view.width - 1, 0);
    view.pixel_stride = -view.pixel_stride;
    return view;
}

/* The same memory, read as the turned picture. */
static pxh_image turn_view(pxh_image view, const pxi_quarter_turn *turn)
{
    view = turn->mirrored ? flip_columns(view) : view;
    for (int64_t quarters = (llround(turn->degrees / 90) % 4 + 4) % 4; quarters > 0; quarters--) {
        const pxh_image flipped = flip_columns(view);
        view = flipped;
        view.width = flipped.height;
        view.height = flipped.width;
        view.row_stride = flipped.pixel_stride;
        view.pixel_stride = flipped.row_stride;
    }
    return view;
}

static pxh_status copy_turned(const pxh_image *from, const pxi_quarter_turn *turn, pxh_image *to)
{
    const pxh_image view = turn_view(*from, turn);
    *to = pxh_image_view(NULL, view.width, view.height, view.channels, view.type);
    to->data = pxi_allocate((size_t)(to->height * to->row_stride));
    if (!to->data)
        return PXH_ERROR_MEMORY;
    pxi_copy_pixels(&view, to);
    return PXH_OK;
}

static pxh_status turn_pattern(pxi_isa isa, const pxi_pattern *from, const pxi_quarter_turn *turn,
                               pxi_pattern *to)
{
    if (!from->pixels.data)
        return PXH_OK;
    PXI_TRY(copy_turned(&from->pixels, turn, &to->pixels));
    if (from->mask) {
        const pxh_image mask =
            pxh_image_view(from->mask, from->pixels.width, from->pixels.height, 1, PXH_UINT8);
        pxh_image turned;
        PXI_TRY(copy_turned(&mask, turn, &turned));
        to->mask = turned.data;
    }
    PXI_TRY(pxi_finish_pattern(isa, from->scoring.method, to));
    to->scoring.is_glyph = from->scoring.is_glyph;
    return PXH_OK;
}

static pxh_status make_turned(pxh_context *context, const pxh_template_options *options,
                              const pxh_template *templ, pxi_quarter_turn *turn)
{
    pxh_template *made = turn->templ = pxi_allocate_zeroed(sizeof *made);
    if (!made)
        return PXH_ERROR_MEMORY;
    made->matcher = options->method == PXH_MOMENTS ? &pxi_moments_matcher : &pxi_upright_matcher;
    made->channels = templ->channels;
    made->may_skip_alpha = templ->may_skip_alpha;
    PXI_TRY(turn_pattern(context->isa, &templ->pattern, turn, &made->pattern));
    PXI_TRY(turn_pattern(context->isa, &templ->colours, turn, &made->colours));
    made->width = made->pattern.pixels.width;
    made->height = made->pattern.pixels.height;
    made->default_threshold = NAN;
    return made->matcher->prepare(context, options, made);
}

static void destroy_turns(pxi_attachment *attachment)
{
    pxi_quarter_turns *turns = (pxi_quarter_turns *)attachment;
    for (size_t i = 0; i < turns->count; i++)
        pxh_template_destroy(turns->items[i].templ);
    pxi_free(turns);
}

static bool holds_one(pxh_range range)
{
    return range.low <= 1 && range.high >= 1;
}

pxh_status pxi_attach_quarter_turns(pxh_context *context, const pxh_template_options *options,
                                    bool only_upright, pxh_template *templ)
{
    const pxi_ranges *ranges = &templ->ranges;
    if (!holds_one(ranges->scale) || !holds_one(ranges->stretch))
        return PXH_OK;
    pxi_quarter_turns *turns = pxi_allocate_zeroed(sizeof *turns);
    if (!turns)
        return PXH_ERROR_MEMORY;
    turns->attachment = (pxi_attachment){.kind = &turns_kind, .destroy = destroy_turns};
    pxi_attach(templ, &turns->attachment);
    for (int i = 0; i < (ranges->mirror ? 8 : 4); i++) {
        const double degrees = 90 * (ceil(ranges->angle.low / 90) + i % 4) + 0.0;
        const bool is_step = ranges->angle_step == 0 || fabs(remainder(degrees - ranges->angle.low,
                                                                       ranges->angle_step)) < 1e-9;
        if (degrees > ranges->angle.high || !is_step ||
            (only_upright && (i >= 4 || fmod(degrees, 360) != 0)))
            continue;
        turns->items[turns->count] = (pxi_quarter_turn){NULL, degrees, i >= 4};
        PXI_TRY(make_turned(context, options, templ, &turns->items[turns->count++]));
    }
    return PXH_OK;
}

const pxi_quarter_turns *pxi_quarter_turns_of(const pxh_template *templ)
{
    return (const pxi_quarter_turns *)pxi_find_attachment(templ, &turns_kind, 0);
}

pxi_pose pxi_quarter_turn_pose(const pxi_quarter_turn *turn, int64_t x, int64_t y)
{
    return (pxi_pose){.x = (double)x + (double)(turn->templ->width - 1) / 2,
                      .y = (double)y + (double)(turn->templ->height - 1) / 2,
                      .angle = turn->degrees * (PXI_PI / 180),
                      .mirrored = turn->mirrored};
}

static pxh_status prepare(pxh_context *context, const pxh_template_options *options,
                          pxh_template *templ)
{
    PXI_TRY(pxi_set_ranges(options, templ));
    PXI_TRY(pxi_attach_quarter_turns(context, options, false, templ));
    templ->default_threshold = pxi_quarter_turns_of(templ)->items[0].templ->default_threshold;
    return PXH_OK;
}

static int64_t margin(const pxh_template *templ)
{
    return pxi_upright_matcher.margin(templ);
}

static pxh_status select_hits(const pxh_template *templ, const pxh_find_options *options,
                              pxh_hits *candidates)
{
    return pxi_select_poses(templ, pxi_shared_pixels, options, candidates);
}

/* An upright search with a limit stops at that many candidates that no one hit of its own size can
 * suppress. A turned hit may touch several of those, so it is asked for that many times more. */
static pxi_search start_turned(const pxi_search *whole, const pxh_template *turned)
{
    const int64_t span = turned->width + turned->height;
    const int64_t touched = pxi_divide_up(span, 2 * pxi_min(turned->width, turned->height));
    pxi_search search = pxi_start_search(turned, whole->options, whole->threshold);
    search.overlap = 0;
    search.limit =
        whole->limit > 1 ? pxi_min(whole->limit, PXH_MAX_CANDIDATES) * touched : whole->limit;
    return search;
}

/* Appends the hits of each turn that fits the area, as poses of the whole template. */
static pxh_status find_turns(pxh_context *context, const pxi_scope *scope, const pxi_search *whole,
                             pxh_hits *hits)
{
    const pxi_quarter_turns *turns = pxi_quarter_turns_of(whole->templ);
    const pxi_quarter_turn *fitting[PXI_MOST_QUARTER_TURNS];
    pxi_search searches[PXI_MOST_QUARTER_TURNS];
    pxh_hits found[PXI_MOST_QUARTER_TURNS] = {0};
    size_t count = 0;
    for (const pxi_quarter_turn *turn = turns->items; turn < turns->items + turns->count; turn++)
        if (turn->templ->matcher->fits(turn->templ, scope->area)) {
            fitting[count] = turn;
            searches[count++] = start_turned(whole, turn->templ);
        }
    pxi_scope candidates = *scope;
    candidates.selects = false;
    pxh_status status =
        count ? searches->templ->matcher->search(context, &candidates, searches, count, found)
              : PXH_OK;
    for (size_t i = 0; i < count; i++) {
        status = status == PXH_OK ? pxi_reserve_hits(hits, found[i].count) : status;
        for (size_t j = 0; j < found[i].count && status == PXH_OK; j++) {
            pxh_hit *hit = &hits->items[hits->count++];
            *hit = found[i].items[j];
            pxi_set_hit_pose(hit, whole->templ, pxi_quarter_turn_pose(fitting[i], hit->x, hit->y));
        }
        pxi_free(searches[i].found.items);
        pxh_hits_free(&found[i]);
    }
    return status;
}

/* Centres are refined ahead of selection, as they are when an image comes in parts. */
static pxh_status search(pxh_context *context, const pxi_scope *scope, pxi_search *searches,
                         size_t count, pxh_hits *hits)
{
    for (size_t i = 0; i < count; i++) {
        const size_t known = hits[i].count;
        PXI_TRY(find_turns(context, scope, &searches[i], &hits[i]));
        if (searches[i].options->subpixel && hits[i].count > known)
            PXI_TRY(pxi_refine_centres(context, &scope->part, searches[i].templ,
                                       hits[i].items + known, hits[i].count - known));
        if (scope->selects)
            PXI_TRY(select_hits(searches[i].templ, searches[i].options, &hits[i]));
    }
    return PXH_OK;
}

const pxi_matcher pxi_quarter_turn_matcher = {.prepare = prepare,
                                              .margin = margin,
                                              .fits = pxi_some_pose_fits,
                                              .search = search,
                                              .select = select_hits,
                                              .refines_centres = true};
