/* The moments method, which compares a few statistics of each window with the template's. */
#include "match/moments.h"

#include <float.h>
#include <stdlib.h>

#include "core/image.h"
#include "primitives/primitives.h"
#include "primitives/windows.h"

enum { BLOCKS_PER_HIT = 256, MIN_BLOCK_SIDE = 16, WIDENING = 8 };

typedef struct prepared_target {
    pxi_attachment attachment;
    pxi_target target;
} prepared_target;

static const char target_kind;

static void destroy_target(pxi_attachment *attachment)
{
    pxi_free(attachment);
}

static double spread_of(const pxh_image *pixels, int64_t channel)
{
    double low = INFINITY, high = -INFINITY;
    for (int64_t i = 0; i < pixels->width * pixels->height; i++) {
        const double value = pxi_sample(pixels->data, i * pixels->channels + channel, pixels->type);
        low = value < low ? value : low;
        high = value > high ? value : high;
    }
    return high - low;
}

/* How far rounding can move the features of a copy whose anchors fall elsewhere. */
static pxi_features noise_of(const pxh_image *pixels, int64_t channel, double mean)
{
    const double spread = spread_of(pixels, channel);
    const double noise = 4 * DBL_EPSILON * (double)(pixels->width + pixels->height + 8) * spread;
    const double of_mean = spread > 0 ? noise + 2 * DBL_EPSILON * fabs(mean) : 0;
    return (pxi_features){{of_mean, noise * spread, noise, noise}};
}

pxh_status pxi_prepare_moments(pxh_context *context, const pxh_template_options *options,
                               pxh_template *templ)
{
    (void)options;
    const pxh_image *pixels = &templ->pattern.pixels;
    if (templ->pattern.mask)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the moments method needs the whole template, but a mask, alpha or NaN "
                        "hides part of it: use another method");
    const pxi_window window = pxi_window_of(pixels->type, pixels->width, pixels->height);
    pxi_target target = {.if_undefined = NAN};
    const pxh_image features =
        pxh_image_view(target.features, 1, 1, PXI_FEATURE_COUNT * pixels->channels, PXH_FLOAT64);
    PXI_TRY(pxi_cpu_primitives.windows(context, pixels, &window, NULL, &features));
    for (int64_t channel = 0; channel < pixels->channels; channel++) {
        const pxi_features *own = &target.features[channel];
        if (!isfinite(own->of[PXI_VARIANCE]))
            return PXI_FAIL(PXH_ERROR_VALUE, "the template's variance overflows float64");
        if (!window.is_exact)
            target.noise[channel] = noise_of(pixels, channel, own->of[PXI_MEAN]);
    }
    prepared_target *prepared = pxi_allocate(sizeof *prepared);
    if (!prepared)
        return PXH_ERROR_MEMORY;
    *prepared = (prepared_target){{.kind = &target_kind, .destroy = destroy_target}, target};
    pxi_attach(templ, &prepared->attachment);
    return PXH_OK;
}

static pxi_target target_of(const pxh_template *templ)
{
    return ((const prepared_target *)pxi_find_attachment(templ, &target_kind, 0))->target;
}

pxh_status pxi_moments_map(pxh_context *context, const pxh_image *image, const pxh_template *templ,
                           const pxh_image *map)
{
    const pxi_window window = pxi_window_of(image->type, templ->width, templ->height);
    const pxi_target target = target_of(templ);
    return PXI_BACKEND(context, primitives)->windows(context, image, &window, &target, map);
}

/* The distances of the wanted positions and their neighbours; infinite where there is none. */
static pxh_status map_view(pxh_context *context, const pxh_image *image, const pxi_search *search,
                           pxh_image *map)
{
    const pxh_template *templ = search->templ;
    const pxh_rect wanted = search->wanted;
    const pxh_rect positions =
        pxi_rect_intersect(pxi_positions(image, templ), pxi_rect(0, 0, wanted.x + wanted.width + 1,
                                                                 wanted.y + wanted.height + 1));
    *map = pxh_image_view(NULL, positions.width, positions.height, 1, PXH_FLOAT64);
    map->memory = PXI_BACKEND(context, device)->memory;
    map->data = pxi_arena_take(PXI_BACKEND(context, moments)->scratch(context),
                               (size_t)(map->height * map->row_stride));
    if (!map->data)
        return PXH_ERROR_MEMORY;
    pxi_window window = pxi_window_of(image->type, templ->width, templ->height);
    window.origin_x = search->origin_x;
    window.origin_y = search->origin_y;
    pxi_target target = target_of(templ);
    target.if_undefined = INFINITY;
    const pxh_image pixels = pxi_crop(image, pxi_footprint(positions, templ));
    return PXI_BACKEND(context, primitives)->windows(context, &pixels, &window, &target, map);
}

static int compare_distances(const void *a, const void *b)
{
    const double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* The least distance in each block of the map, in rising order. */
static pxh_status rank_blocks(pxh_context *context, const pxh_image *map, int64_t limit,
                              pxh_image *minima)
{
    const double area = (double)(map->width * map->height) / BLOCKS_PER_HIT / (double)limit;
    const int64_t side = pxi_round_up((int64_t)sqrt(area) + 1, MIN_BLOCK_SIDE);
    PXI_TRY(pxi_scratch_image(context, pxi_divide_up(map->width, side),
                              pxi_divide_up(map->height, side), 1, PXH_FLOAT64, minima));
    PXI_TRY(pxh_block_reduce(context, map, side, side, PXH_REDUCE_MIN, minima));
    qsort(minima->data, (size_t)(minima->width * minima->height), sizeof(double),
          compare_distances);
    return PXH_OK;
}

/* A candidate's difference costs a pass over its window. So a search with a limit takes the best
 * first, in widening ranges, until its threshold has risen past the rest. */
static pxh_status search_view(pxh_context *context, const pxh_image *given, pxi_search *search)
{
    const pxi_moments_backend *device = PXI_BACKEND(context, moments);
    pxh_image image, map, minima = {0};
    PXI_TRY(device->place(context, given, &image));
    PXI_TRY(map_view(context, &image, search, &map));
    if (search->limit)
        PXI_TRY(rank_blocks(context, &map, search->limit, &minima));
    const int64_t blocks = minima.width * minima.height;
    pxh_range distances = {-1, -1};
    for (int64_t rank = search->limit; distances.high < fmin(-search->threshold, DBL_MAX);
         rank = pxi_min(rank, blocks) * WIDENING) {
        const double ceiling = rank < blocks ? ((const double *)minima.data)[rank - 1] : INFINITY;
        distances = (pxh_range){distances.high, fmin(ceiling, fmin(-search->threshold, DBL_MAX))};
        if (distances.high > distances.low)
            PXI_TRY(device->offer_minima(context, &image, &map, distances, search));
    }
    return PXH_OK;
}

pxh_status pxi_moments_search(pxh_context *context, const pxh_image *image, pxi_search *search)
{
    if (pxi_rect_is_empty(search->wanted))
        return PXH_OK;
    pxi_arena *scratch = PXI_BACKEND(context, moments)->scratch(context);
    const pxi_mark mark = pxi_arena_mark(scratch);
    const pxh_status status = search_view(context, image, search);
    pxi_arena_release(mark);
    return status;
}
