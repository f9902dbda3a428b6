/* The public searches: their arguments, and the way from candidates to hits. */
#include "api/find.h"

#include <inttypes.h>

#include "copies/compete.h"
#include "copies/search.h"
#include "core/image.h"
#include "match/select/hits.h"
#include "match/upright.h"
#include "pose/matcher.h"

typedef struct request {
    const pxh_template *const *templates;
    size_t count;
    pxh_find_options options;
    pxi_scope scope;
    pxh_hits *hits;
} request;

static bool is_within_limits(pxh_rect rect)
{
    const int64_t most = 4 * PXH_MAX_IMAGE_SIDE;
    return rect.x >= -most && rect.x <= most && rect.y >= -most && rect.y <= most &&
           rect.width >= 0 && rect.width <= most && rect.height >= 0 && rect.height <= most;
}

pxh_status pxi_choose_area(int64_t width, int64_t height, const pxh_rect *region, pxh_rect *area)
{
    *area = pxi_rect(0, 0, width, height);
    if (!region)
        return PXH_OK;
    if (is_within_limits(*region))
        *area = pxi_rect_intersect(*area, *region);
    if (!is_within_limits(*region) || pxi_rect_is_empty(*area))
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the region (x %" PRId64 ", y %" PRId64 ", %" PRId64 "x%" PRId64
                        ") holds none of the %" PRId64 "x%" PRId64 " image",
                        region->x, region->y, region->width, region->height, width, height);
    return PXH_OK;
}

pxh_status pxi_check_templates(const pxh_template *const *templates, size_t count,
                               const pxh_find_options *options)
{
    for (size_t i = 0; i < count; i++) {
        const pxh_template *templ = templates[i];
        PXI_REQUIRE(templ);
        PXI_TRY(pxi_check_options_suit(templ, options));
        if (options->compete &&
            templ->pattern.scoring.method != templates[0]->pattern.scoring.method)
            return PXI_FAIL(PXH_ERROR_VALUE, "templates that compete must have one method");
    }
    return PXH_OK;
}

/* Narrows the part to the region and to the templates' channels. */
static pxh_status choose_scope(const pxh_context *context, request *asked)
{
    pxh_part *part = &asked->scope.part;
    pxh_image view = part->pixels;
    PXI_TRY(pxi_choose_area(part->whole_width, part->whole_height, asked->options.region,
                            &asked->scope.area));
    for (size_t i = 0; i < asked->count; i++) {
        const pxh_template *templ = asked->templates[i];
        PXI_TRY(pxi_image_for_template(context, &part->pixels, templ, &view));
        if (templ->channels != asked->templates[0]->channels)
            return PXI_FAIL(PXH_ERROR_VALUE, "the templates differ in their number of channels");
        PXI_TRY(pxi_check_template_fits(templ, asked->scope.area,
                                        asked->options.region ? "the region" : "the image"));
    }
    pxh_rect held =
        pxi_rect_intersect(asked->scope.area, pxi_rect(part->x, part->y, view.width, view.height));
    if (pxi_rect_is_empty(held))
        held = pxi_rect(part->x, part->y, 0, 0);
    part->pixels =
        pxi_crop(&view, pxi_rect(held.x - part->x, held.y - part->y, held.width, held.height));
    part->x = held.x;
    part->y = held.y;
    return PXH_OK;
}

/* Searches for templates `first` to `end`, of which all or none have method zncc. */
static pxh_status search_run(pxh_context *context, const request *asked, size_t first, size_t end)
{
    const pxh_template *const *templates = asked->templates + first;
    const pxh_find_options *options = &asked->options;
    const size_t count = end - first;
    pxh_hits *hits = asked->hits + first;
    if (pxi_keeps_only_copies(*templates, options))
        return pxi_find_copies(context, &asked->scope, templates, count, options, hits);
    pxi_search *searches = NULL;
    PXI_TAKE(searches, &context->scratch, count);
    for (size_t i = 0; i < count; i++)
        searches[i] =
            pxi_start_search(templates[i], options, pxi_least_similarity(templates[i], options));
    PXI_TRY(pxi_run_matchers(context, &asked->scope, searches, count, hits));
    const bool explains = options->verify == PXH_VERIFY_EXPLAIN;
    if (!pxi_is_correlation((*templates)->pattern.scoring.method) ||
        !(explains || options->compete))
        return PXH_OK;
    return pxi_measure_hits(context, &asked->scope.part, templates, count, explains, hits);
}

static pxh_status search_all(pxh_context *context, request *asked)
{
    const pxh_template *const *templates = asked->templates;
    PXI_TRY(choose_scope(context, asked));
    for (size_t first = 0, end = 0; first < asked->count; first = end) {
        const bool is_zncc = pxi_is_correlation(templates[first]->pattern.scoring.method);
        while (end < asked->count &&
               pxi_is_correlation(templates[end]->pattern.scoring.method) == is_zncc)
            end++;
        PXI_TRY(search_run(context, asked, first, end));
    }
    for (size_t i = 0; i < asked->count && asked->options.subpixel; i++)
        if (!templates[i]->matcher->refines_centres && asked->hits[i].count > 0)
            PXI_TRY(pxi_refine_centres(context, &asked->scope.part, templates[i],
                                       asked->hits[i].items, asked->hits[i].count));
    return PXH_OK;
}

/* Competing templates are limited after they have competed, unless the limit is all that bounds the
 * search. */
static pxh_find_options options_before_competing(const pxh_template *templ,
                                                 pxh_find_options options)
{
    if (options.compete && (options.threshold || !isnan(templ->default_threshold)))
        options.limit = 0;
    return options;
}

static pxh_status compete(const pxh_template *const *templates, size_t count,
                          const pxh_find_options *options, pxh_hits *hits)
{
    PXI_TRY(pxi_compete((*templates)->pattern.scoring.method, options->overlap, hits, count));
    const bool is_verified =
        pxi_keeps_only_copies(*templates, options) || options->verify == PXH_VERIFY_EXPLAIN;
    for (pxh_hits *list = hits; list < hits + count; list++) {
        if (options->limit && list->count > (size_t)options->limit)
            list->count = (size_t)options->limit;
        for (size_t i = 0; i < list->count && !is_verified; i++) {
            list->items[i].mismatch = NAN;
            list->items[i].flaw = PXH_FLAW_NONE;
            list->items[i].flaw_at = (pxh_point){0, 0};
        }
    }
    return PXH_OK;
}

pxh_status pxi_find_in_part(pxh_context *context, const pxh_part *part,
                            const pxh_template *const *templates, size_t count,
                            const pxh_find_options *options, bool selects, pxh_hits *hits)
{
    PXI_TRY(pxi_check_templates(templates, count, options));
    request asked = {templates, count, *options, {.part = *part, .selects = selects}, hits};
    if (count > 0)
        asked.options = options_before_competing(*templates, *options);
    PXI_TRY(pxi_begin_call(context));
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    pxh_status status = search_all(context, &asked);
    pxi_arena_release(mark);
    status = pxi_end_call(context, status);
    if (status == PXH_OK && selects && options->compete && count > 0)
        status = compete(templates, count, options, hits);
    for (size_t i = 0; i < count && status != PXH_OK; i++)
        hits[i].count = 0;
    return status;
}

pxh_status pxi_select_many(const pxh_template *const *templates, size_t count,
                           const pxh_find_options *options, pxh_hits *candidates)
{
    PXI_TRY(pxi_check_templates(templates, count, options));
    for (size_t i = 0; i < count; i++) {
        const pxh_find_options own = options_before_competing(templates[i], *options);
        PXI_TRY(pxi_keeps_only_copies(templates[i], options)
                    ? pxi_select_copies(templates[i], &own, &candidates[i])
                    : templates[i]->matcher->select(templates[i], &own, &candidates[i]));
    }
    return options->compete && count > 0 ? compete(templates, count, options, candidates) : PXH_OK;
}

pxh_status pxh_find_many(pxh_context *context, const pxh_image *image,
                         const pxh_template *const *templates, size_t count,
                         const pxh_find_options *options, pxh_hits *hits)
{
    if (count > 0) {
        PXI_REQUIRE(templates);
        PXI_REQUIRE(hits);
    }
    for (size_t i = 0; i < count; i++)
        hits[i].count = 0;
    pxh_find_options chosen;
    PXI_TRY(pxi_read_find_options(options, &chosen));
    PXI_TRY(pxi_check_pixels(image, "the image"));
    const pxh_part whole = {.pixels = *image,
                            .whole_width = image->width,
                            .whole_height = image->height,
                            .owned = {0, 0, image->width, image->height}};
    return pxi_find_in_part(context, &whole, templates, count, &chosen, true, hits);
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
    PXI_REQUIRE(templ);
    pxh_find_options chosen;
    PXI_TRY(pxi_read_find_options(options, &chosen));
    const double any_score = pxi_similarity(templ->pattern.scoring.method, -INFINITY);
    if (!chosen.threshold && chosen.verify != PXH_VERIFY_ON)
        chosen.threshold = &any_score;
    chosen.limit = 1;
    chosen.compete = false;
    pxh_hits hits = {0};
    const pxh_status status = pxh_find(context, image, templ, &chosen, &hits);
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
    pxh_find_options chosen;
    PXI_TRY(pxi_read_find_options(options, &chosen));
    PXI_TRY(check_part(part, templ));
    pxh_hits found = {0};
    pxh_status status = pxi_find_in_part(context, part, &templ, 1, &chosen, false, &found);
    if (status == PXH_OK)
        status = pxi_reserve_hits(candidates, found.count);
    for (size_t i = 0; i < found.count && status == PXH_OK; i++)
        candidates->items[candidates->count++] = found.items[i];
    pxh_hits_free(&found);
    return status;
}

pxh_status pxh_select_many(const pxh_template *const *templates, size_t count,
                           const pxh_find_options *options, pxh_hits *candidates)
{
    if (count > 0) {
        PXI_REQUIRE(templates);
        PXI_REQUIRE(candidates);
    }
    pxh_find_options chosen;
    PXI_TRY(pxi_read_find_options(options, &chosen));
    return pxi_select_many(templates, count, &chosen, candidates);
}

pxh_status pxh_select_hits(const pxh_template *templ, const pxh_find_options *options,
                           pxh_hits *candidates)
{
    return pxh_select_many(&templ, 1, options, candidates);
}
