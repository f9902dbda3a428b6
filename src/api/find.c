/* The public searches: their arguments, and the way from candidates to hits. */
#include <inttypes.h>

#include "core/image.h"
#include "match/select/hits.h"
#include "match/upright.h"
#include "pose/matcher.h"

typedef enum goal {
    FIND_HITS,
    FIND_BEST,       /* no default threshold */
    FIND_CANDIDATES, /* of one part; no suppression */
} goal;

typedef struct request {
    goal goal;
    pxh_find_options options;
    const pxh_template *const *templates;
    size_t count;
    pxh_hits *hits;
} request;

static pxh_status read_find_options(const pxh_find_options *given, pxh_find_options *options)
{
    *options = (pxh_find_options)PXH_FIND_OPTIONS_INIT;
    PXI_TRY(pxi_read_options(given, options));
    if (options->threshold && isnan(*options->threshold))
        return PXI_FAIL(PXH_ERROR_VALUE, "threshold is NaN");
    if (options->tolerance && !(*options->tolerance >= 0))
        return PXI_FAIL(PXH_ERROR_VALUE, "tolerance must be 0 or more, not %g",
                        *options->tolerance);
    if (options->limit < 0)
        return PXI_FAIL(PXH_ERROR_VALUE, "limit is negative");
    if (!(options->overlap >= 0 && options->overlap <= 1))
        return PXI_FAIL(PXH_ERROR_VALUE, "overlap must be from 0 to 1, not %g", options->overlap);
    return PXH_OK;
}

static bool is_within_limits(pxh_rect rect)
{
    const int64_t most = 4 * PXH_MAX_IMAGE_SIDE;
    return rect.x >= -most && rect.x <= most && rect.y >= -most && rect.y <= most &&
           rect.width >= 0 && rect.width <= most && rect.height >= 0 && rect.height <= most;
}

/* The pixels of the whole image that are searched. */
static pxh_status choose_area(const pxh_part *part, const pxh_rect *region, pxh_rect *area)
{
    *area = pxi_rect(0, 0, part->whole_width, part->whole_height);
    if (!region)
        return PXH_OK;
    if (is_within_limits(*region))
        *area = pxi_rect_intersect(*area, *region);
    if (!is_within_limits(*region) || pxi_rect_is_empty(*area))
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the region (x %" PRId64 ", y %" PRId64 ", %" PRId64 "x%" PRId64
                        ") holds none of the %" PRId64 "x%" PRId64 " image",
                        region->x, region->y, region->width, region->height, part->whole_width,
                        part->whole_height);
    return PXH_OK;
}

static pxh_status choose_threshold(const request *asked, const pxh_template *templ,
                                   double *least_similarity)
{
    const pxh_template_info info = pxh_template_describe(templ);
    double threshold = asked->goal == FIND_BEST ? NAN : info.default_threshold;
    if (asked->options.threshold)
        threshold = *asked->options.threshold;
    if (isnan(threshold) && !asked->options.limit)
        return PXI_FAIL(PXH_ERROR_VALUE, "method %s needs a threshold or a limit",
                        pxh_method_name(info.method));
    *least_similarity = isnan(threshold) ? -INFINITY : pxi_similarity(info.method, threshold);
    return PXH_OK;
}

/* Narrows the part to the region and to the templates' channels, and starts a search for each. */
static pxh_status start_searches(const pxh_context *context, const request *asked, pxh_part *part,
                                 pxh_rect area, pxi_search *searches)
{
    pxh_image view = part->pixels;
    for (size_t i = 0; i < asked->count; i++) {
        const pxh_template *templ = asked->templates[i];
        double threshold = 0;
        PXI_TRY(pxi_image_for_template(context, &part->pixels, templ, &view));
        if (templ->channels != asked->templates[0]->channels)
            return PXI_FAIL(PXH_ERROR_VALUE, "the templates differ in their number of channels");
        PXI_TRY(pxi_check_template_fits(templ, area,
                                        asked->options.region ? "the region" : "the image"));
        PXI_TRY(choose_threshold(asked, templ, &threshold));
        searches[i] = pxi_start_search(templ, &asked->options, threshold);
    }
    area = pxi_rect_intersect(area, pxi_rect(part->x, part->y, view.width, view.height));
    if (pxi_rect_is_empty(area))
        area = pxi_rect(part->x, part->y, 0, 0);
    part->pixels =
        pxi_crop(&view, pxi_rect(area.x - part->x, area.y - part->y, area.width, area.height));
    part->x = area.x;
    part->y = area.y;
    return PXH_OK;
}

/* Searches for templates `first` to `end`, which have one matcher. */
static pxh_status run_matcher(pxh_context *context, const request *asked, const pxi_scope *scope,
                              pxi_search *searches, size_t first, size_t end)
{
    const pxi_matcher *matcher = searches[first].templ->matcher;
    const size_t known = asked->hits[first].count; /* only a part's one list starts with any */
    PXI_TRY(matcher->search(context, scope, searches + first, end - first, asked->hits + first));
    for (size_t i = first; i < end && asked->options.subpixel && !matcher->refines_centres; i++)
        if (asked->hits[i].count > known)
            PXI_TRY(pxi_refine_centres(context, &scope->part, searches[i].templ,
                                       asked->hits[i].items + known, asked->hits[i].count - known));
    return PXH_OK;
}

static pxh_status run_searches(pxh_context *context, const request *asked, pxh_part part,
                               pxi_search *searches)
{
    pxi_scope scope = {.part = part, .selects = asked->goal != FIND_CANDIDATES};
    PXI_TRY(choose_area(&part, asked->options.region, &scope.area));
    PXI_TRY(start_searches(context, asked, &scope.part, scope.area, searches));
    for (size_t first = 0, end = 0; first < asked->count; first = end) {
        while (end < asked->count && searches[end].templ->matcher == searches[first].templ->matcher)
            end++;
        PXI_TRY(run_matcher(context, asked, &scope, searches, first, end));
    }
    return PXH_OK;
}

static pxh_status find_in_part(pxh_context *context, const request *asked, const pxh_part *part)
{
    PXI_TRY(pxi_begin_call(context));
    pxi_search *searches = pxi_arena_take(&context->scratch, asked->count * sizeof *searches);
    if (!searches)
        return pxi_end_call(context, PXH_ERROR_MEMORY);
    memset(searches, 0, asked->count * sizeof *searches);
    const pxh_status status = run_searches(context, asked, *part, searches);
    for (size_t i = 0; i < asked->count; i++)
        pxi_free(searches[i].found.items);
    return pxi_end_call(context, status);
}

static void clear_hits(const request *asked)
{
    for (size_t i = 0; i < asked->count; i++)
        asked->hits[i].count = 0;
}

static pxh_status find_in_image(pxh_context *context, const request *asked, const pxh_image *image)
{
    PXI_TRY(pxi_check_pixels(image, "the image"));
    const pxh_part whole = {.pixels = *image,
                            .whole_width = image->width,
                            .whole_height = image->height,
                            .owned = {0, 0, image->width, image->height}};
    const pxh_status status = find_in_part(context, asked, &whole);
    if (status != PXH_OK)
        clear_hits(asked);
    return status;
}

pxh_status pxh_find_many(pxh_context *context, const pxh_image *image,
                         const pxh_template *const *templates, size_t count,
                         const pxh_find_options *options, pxh_hits *hits)
{
    if (count > 0) {
        PXI_REQUIRE(templates);
        PXI_REQUIRE(hits);
    }
    request asked = {.goal = FIND_HITS, .templates = templates, .count = count, .hits = hits};
    clear_hits(&asked);
    PXI_TRY(read_find_options(options, &asked.options));
    return find_in_image(context, &asked, image);
}

pxh_status pxh_find(pxh_context *context, const pxh_image *image, const pxh_template *templ,
                    const pxh_find_options *options, pxh_hits *hits)
{
    return pxh_find_many(context, image, &templ, 1, options, hits);
}

pxh_status pxh_best(pxh_context *context, const pxh_image *image, const pxh_template *templ,
                    const pxh_find_options *options, pxh_hit *hit, bool *found)
{
    PXI_REQUIRE(hit);
    PXI_REQUIRE(found);
    *found = false;
    pxh_hits hits = {0};
    request asked = {.goal = FIND_BEST, .templates = &templ, .count = 1, .hits = &hits};
    PXI_TRY(read_find_options(options, &asked.options));
    asked.options.limit = 1;
    const pxh_status status = find_in_image(context, &asked, image);
    *found = hits.count > 0;
    if (*found)
        *hit = hits.items[0];
    pxh_hits_free(&hits);
    return status;
}

static pxh_status check_part(const pxh_part *part, const pxh_template *templ)
{
    PXI_TRY(pxi_check_pixels(&part->pixels, "the part"));
    const pxh_rect whole = {0, 0, part->whole_width, part->whole_height};
    const pxh_rect held = {part->x, part->y, part->pixels.width, part->pixels.height};
    if (whole.width > PXH_MAX_IMAGE_SIDE || whole.height > PXH_MAX_IMAGE_SIDE)
        return PXI_FAIL(PXH_ERROR_LIMIT,
                        "the whole image is past the limit of %" PRId64 " pixels a side",
                        PXH_MAX_IMAGE_SIDE);
    if (!is_within_limits(held) || !is_within_limits(part->owned) || held.x < 0 || held.y < 0 ||
        held.x + held.width > whole.width || held.y + held.height > whole.height)
        return PXI_FAIL(PXH_ERROR_VALUE, "the part does not lie within the whole image");
    const int64_t margin = pxh_template_describe(templ).margin;
    const pxh_rect needed = pxi_rect_intersect(pxi_rect_grow(part->owned, margin), whole);
    const pxh_rect present = pxi_rect_intersect(needed, held);
    if (present.width != needed.width || present.height != needed.height)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the part's pixels must reach %" PRId64 " beyond what it owns", margin);
    return PXH_OK;
}

pxh_status pxh_find_part(pxh_context *context, const pxh_part *part, const pxh_template *templ,
                         const pxh_find_options *options, pxh_hits *candidates)
{
    PXI_REQUIRE(part);
    PXI_REQUIRE(templ);
    PXI_REQUIRE(candidates);
    request asked = {.goal = FIND_CANDIDATES, .templates = &templ, .count = 1, .hits = candidates};
    PXI_TRY(read_find_options(options, &asked.options));
    PXI_TRY(check_part(part, templ));
    return find_in_part(context, &asked, part);
}

pxh_status pxh_select_hits(const pxh_template *templ, const pxh_find_options *options,
                           pxh_hits *candidates)
{
    PXI_REQUIRE(templ);
    PXI_REQUIRE(candidates);
    pxh_find_options chosen;
    PXI_TRY(read_find_options(options, &chosen));
    return templ->matcher->select(templ, &chosen, candidates);
}
