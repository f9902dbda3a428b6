#include "search.h"

#include <stdlib.h>

void make_scene(input *from, search_scene *scene)
{
    const pxh_type type = next_type(from);
    const int64_t channels = next_byte(from) % 6, width = next_byte(from);
    scene->image = make_view(from, width, next_byte(from) / 2, channels, type, &scene->memory[0]);
    scene->pixels = next_crop(from, &scene->image);
    scene->mask =
        make_view(from, scene->pixels.width, scene->pixels.height, 1, PXH_UINT8, &scene->memory[1]);
    pxh_template_options *options = &scene->options;
    *options = (pxh_template_options)PXH_TEMPLATE_OPTIONS_INIT;
    options->method = (pxh_method)(next_byte(from) % 8);
    options->alpha = (pxh_alpha)(next_byte(from) % 4);
    const int64_t flags = next_byte(from);
    options->mask = flags % 4 ? NULL : &scene->mask;
    options->polarity = (pxh_polarity)(flags >> 6);
}

void free_scene(search_scene *scene)
{
    free(scene->memory[0]);
    free(scene->memory[1]);
}

static pxh_range next_factors(input *from)
{
    const double low = 0.5 + next_number(from);
    return (pxh_range){low, low + (double)(next_byte(from) % 3) / 32};
}

void add_poses(input *from, search_scene *scene)
{
    pxh_template_options *options = &scene->options;
    const int64_t flags = next_byte(from);
    scene->angle.low = 360 * next_number(from);
    scene->angle.high = scene->angle.low + (double)(next_byte(from) % 8);
    scene->scale = next_factors(from);
    scene->stretch = next_factors(from);
    const double contrast = 50 * next_number(from), step = 45.0 * (double)(next_byte(from) % 5);
    options->method = flags & 128 ? PXH_SHAPE : PXH_ZNCC;
    options->angle = flags & 1 ? &scene->angle : NULL;
    options->scale = flags & 2 ? &scene->scale : NULL;
    options->stretch = flags & 4 ? &scene->stretch : NULL;
    options->mirror = flags & 8;
    options->contrast = flags & 16 ? contrast : 0;
    options->angle_step = flags & 32 ? step : 0;
    /* Only shapes are ever searched at every pose. */
    if (flags & 64 && options->method == PXH_ZNCC)
        scene->angle.high += 360;
}

pxh_template *make_template(const search_scene *scene)
{
    pxh_template *templ = NULL;
    pxh_template_create(context_for(PXH_ENGINE_AUTO, 2), &scene->pixels, &scene->options, &templ);
    return templ;
}

void make_request(input *from, search_request *request)
{
    pxh_find_options *options = &request->options;
    *options = (pxh_find_options)PXH_FIND_OPTIONS_INIT;
    const int64_t flags = next_byte(from);
    request->isa = next_byte(from);
    request->threshold = next_number(from);
    request->tolerance = 300 * next_number(from);
    request->overhang = next_number(from);
    request->region.x = next_byte(from) - 20;
    request->region.y = next_byte(from) - 20;
    request->region.width = 2 * next_byte(from);
    request->region.height = next_byte(from);
    options->threshold = flags & 1 ? &request->threshold : NULL;
    options->tolerance = flags & 2 ? &request->tolerance : NULL;
    options->region = flags & 4 ? &request->region : NULL;
    options->overhang = flags & 8 ? &request->overhang : NULL;
    options->subpixel = flags & 16;
    options->compete = flags & 32;
    options->verify = (pxh_verify)(flags >> 6);
    options->limit = next_byte(from) % 8 - 1;
    options->overlap = next_number(from);
}

static bool are_same(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

void assert_same_hits(const pxh_hits *a, const pxh_hits *b)
{
    g_assert_cmpuint(a->count, ==, b->count);
    for (size_t i = 0; i < a->count; i++) {
        const pxh_hit *one = &a->items[i], *other = &b->items[i];
        g_assert(one->x == other->x && one->y == other->y && one->score == other->score);
        g_assert(are_same(one->difference, other->difference));
        g_assert(are_same(one->mismatch, other->mismatch) && one->flaw == other->flaw);
        g_assert(one->angle == other->angle && one->mirrored == other->mirrored);
    }
}

void compare_parts(input *from, const pxh_image *image, const pxh_template *templ,
                   const search_request *request, const pxh_hits *whole)
{
    const pxh_rect bounds = {0, 0, image->width, image->height};
    const int64_t columns[] = {0, next_byte(from) % bounds.width, bounds.width};
    const int64_t rows[] = {0, next_byte(from) % bounds.height, bounds.height};
    pxh_hits hits = {0};
    for (int i = 0; i < 4; i++) {
        const pxh_rect owned = {columns[i % 2], rows[i / 2], columns[i % 2 + 1] - columns[i % 2],
                                rows[i / 2 + 1] - rows[i / 2]};
        if (pxi_rect_is_empty(owned))
            continue;
        const pxh_rect held =
            pxi_rect_intersect(bounds, pxi_rect_grow(owned, pxh_template_describe(templ).margin));
        const pxh_part part = {pxi_crop(image, held), held.x,        held.y,
                               bounds.width,          bounds.height, owned};
        g_assert(pxh_find_part(context_for(PXH_ENGINE_AUTO, request->isa), &part, templ,
                               &request->options, &hits) == PXH_OK);
    }
    g_assert(pxh_select_hits(templ, &request->options, &hits) == PXH_OK);
    assert_same_hits(&hits, whole);
    pxh_hits_free(&hits);
}
