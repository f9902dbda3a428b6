/* Choosing a template's edge points, and the factor by which it and its images are shrunk. */
#include "core/image.h"
#include "core/rescale.h"
#include "shape/shape.h"

enum {
    LEAST_POINTS = 8,
    LEAST_CHAIN = 5,    /* shorter ones are mostly specks */
    MASK_SLACK = 2,     /* edges this near to the mask count, so that its outline does */
    LONGEST_SIDE = 256, /* in working pixels; a longer template is shrunk */
    SHORTEST_SIDE = 48, /* noise shrinks none further than this */
    AMPLE_POINTS = 200, /* a template that keeps fewer is shrunk less */
};

/* Gradients, as multiples of the noise's standard deviation or of the template's typical edge. */
#define NOISE_MULTIPLE 4.0
#define AMPLE_NOISE_MULTIPLE 10.0
#define WEAKEST_POINT 0.25
#define WEAKEST_IN_IMAGE (1.0 / 128)

/* The gradient's standard deviation under white noise of 1. */
#define NOISE_GRADIENT 76.7

/* Whole numbers make steps of 1 on any slope. */
#define LEAST_INTEGER_STEP 2.0

/* The template, shrunk. */
typedef struct picture {
    int32_t width, height;
    pxh_image colours[PXH_MAX_CHANNELS];
    int32_t channels;
    pxh_image alpha; /* from 0 to 1; no data if the template is opaque */
    pxh_image mask;  /* likewise */
} picture;

/* Gradients that describe a picture. */
typedef struct contrast {
    double least, noise, typical, threshold;
} contrast;

static float *floats(const pxh_image *plane)
{
    return plane->data;
}

static pxh_status shrink(pxh_context *context, pxi_source source, int32_t factor, pxh_image *cells)
{
    PXI_TRY(pxi_scratch_image(context, source.image.width / factor, source.image.height / factor, 1,
                              PXH_FLOAT32, cells));
    return pxi_cpu_shape.shrink(context, &source, factor, cells);
}

/* Of the finite values. It is reversed if there are none. */
static pxh_range range_of(const pxh_image *plane)
{
    pxh_range range = {INFINITY, -INFINITY};
    for (int64_t i = 0; i < plane->width * plane->height; i++) {
        const float value = floats(plane)[i];
        range.low = value < range.low && isfinite(value) ? value : range.low;
        range.high = value > range.high && isfinite(value) ? value : range.high;
    }
    return range;
}

static void normalise(pxh_image *plane)
{
    const pxh_range range = range_of(plane);
    if (!(range.low < range.high && range.high > 0)) {
        plane->data = NULL;
        return;
    }
    for (int64_t i = 0; i < plane->width * plane->height; i++)
        floats(plane)[i] = floats(plane)[i] > 0 ? floats(plane)[i] / (float)range.high : 0;
}

/* Whatever lies under clear pixels is no part of the shape. */
static void lay_on_mean(const pxh_image *alpha, const pxh_image *colour)
{
    const int64_t area = alpha->width * alpha->height;
    double sum = 0, weight = 0;
    for (int64_t i = 0; i < area; i++)
        if (isfinite(floats(colour)[i])) {
            sum += floats(alpha)[i] * floats(colour)[i];
            weight += floats(alpha)[i];
        }
    const float mean = weight > 0 ? (float)(sum / weight) : 0;
    for (int64_t i = 0; i < area; i++)
        floats(colour)[i] =
            floats(alpha)[i] > 0 ? mean + floats(alpha)[i] * (floats(colour)[i] - mean) : mean;
}

static pxh_status make_picture(pxh_context *context, const pxh_template *templ, bool has_mask,
                               const pxi_outline *outline, picture *made)
{
    const int32_t factor = outline->template_factor;
    *made = (picture){.width = (int32_t)templ->width / factor,
                      .height = (int32_t)templ->height / factor,
                      .channels = (int32_t)templ->channels};
    if (templ->given.channels > templ->channels) {
        const pxh_image alpha = pxi_channels(&templ->given, templ->channels, 1);
        PXI_TRY(shrink(context, pxi_plain_source(alpha), factor, &made->alpha));
        normalise(&made->alpha);
    }
    if (templ->pattern.mask && (has_mask || !made->alpha.data)) {
        const pxh_image mask =
            pxh_image_view(templ->pattern.mask, templ->width, templ->height, 1, PXH_UINT8);
        PXI_TRY(shrink(context, pxi_plain_source(mask), factor, &made->mask));
        normalise(&made->mask);
    }
    for (int channel = 0; channel < made->channels; channel++) {
        PXI_TRY(shrink(context, pxi_one_channel(outline->reading, channel), factor,
                       &made->colours[channel]));
        if (made->alpha.data)
            lay_on_mean(&made->alpha, &made->colours[channel]);
    }
    return PXH_OK;
}

/* Whether a value within MASK_SLACK of the pixel is over `level`; or under it. */
static bool is_near(const pxh_image *plane, int64_t x, int64_t y, float level, bool is_over)
{
    const pxh_rect around = pxi_rect_intersect(pxi_rect_grow(pxi_rect(x, y, 1, 1), MASK_SLACK),
                                               pxi_rect(0, 0, plane->width, plane->height));
    for (int64_t row = around.y; row < around.y + around.height; row++)
        for (int64_t column = around.x; column < around.x + around.width; column++)
            if ((floats(plane)[row * plane->width + column] > level) == is_over)
                return true;
    return false;
}

static uint32_t strength_of(uint32_t word)
{
    return word >> 24;
}

/* Whether the other edge lies alongside, so that it is the same one in another channel. */
static bool is_alongside(uint32_t word, uint32_t other)
{
    return fabsf(pxi_edge_byte(word, 0) * pxi_edge_byte(other, 0) +
                 pxi_edge_byte(word, 1) * pxi_edge_byte(other, 1)) >
           PXI_SHOWN_COSINE * PXI_NORMAL_UNIT * PXI_NORMAL_UNIT;
}

/* Leaves each edge once, in the first channel, as its strongest channel has it. */
static void merge_channels(const pxi_edge_map *map)
{
    const int64_t area = (int64_t)map->columns * map->rows;
    for (int64_t i = area; i < area * map->channels; i++)
        if (map->words[i] > map->words[i % area])
            map->words[i % area] = map->words[i];
    for (int64_t i = 0; i < area && map->channels > 1; i++) {
        uint32_t *here = map->words + i;
        if (!*here)
            continue;
        const bool is_across = fabsf(pxi_edge_byte(*here, 0)) >= fabsf(pxi_edge_byte(*here, 1));
        uint32_t *next = here + (is_across ? 1 : map->columns);
        if (is_alongside(*here, *next))
            *(*next > *here ? here : next) = 0;
    }
}

/* Every edge of the planes with a gradient over `least`, that the picture's mask lets count. */
static pxh_status find_crests(pxh_context *context, const picture *shrunk, const pxh_image *planes,
                              int32_t channels, double least, pxi_edge_map *map)
{
    pxi_edge_job job = {.limits = {(float)(least * least), (float)(least * least)},
                        .map = pxi_size_edge_map(shrunk->width, shrunk->height, channels)};
    for (int channel = 0; channel < channels; channel++)
        job.channels[channel] = pxi_plain_source(planes[channel]);
    PXI_TAKE(job.map.words, &context->scratch, pxi_edge_map_words(&job.map));
    PXI_TRY(pxi_cpu_shape.find_edges(context, &job));
    *map = job.map;
    merge_channels(map);
    const bool avoids_clear = planes == shrunk->colours && shrunk->alpha.data;
    for (int32_t y = 0; y < map->height; y++)
        for (int32_t x = 0; x < map->width; x++) {
            uint32_t *word = map->words + (int64_t)y * map->columns + x;
            if (*word && ((shrunk->mask.data && !is_near(&shrunk->mask, x, y, 0, true)) ||
                          (avoids_clear && is_near(&shrunk->alpha, x, y, 0.5F, false))))
                *word = 0;
        }
    return PXH_OK;
}

/* The gradient of the median strength, given a weight for each. 0 if there is none. */
static double median_gradient(const double weights[PXI_STRENGTHS], double least)
{
    double total = 0, below = 0;
    for (int i = 0; i < PXI_STRENGTHS; i++)
        total += weights[i];
    for (uint32_t i = 0; i < PXI_STRENGTHS && total > 0; i++)
        if (2 * (below += weights[i]) >= total)
            return least * sqrt(pxi_ratio_of_strength(i));
    return 0;
}

/* Edges count by their energy, so that the many faint crests of noise do not outweigh them. */
static double typical_gradient(const pxi_edge_map *map, double least)
{
    double weights[PXI_STRENGTHS] = {0};
    for (int64_t i = 0; i < (int64_t)map->columns * map->rows; i++)
        if (map->words[i])
            weights[strength_of(map->words[i])] +=
                pxi_ratio_of_strength(strength_of(map->words[i]));
    return median_gradient(weights, least);
}

/* From the mixed differences of squares of four pixels, which edges barely raise. */
static double noise_gradient(const picture *shrunk, double least)
{
    const double unit = least / 16, median_per_deviation = 2 * 0.6745;
    const float gain = (float)(NOISE_GRADIENT / median_per_deviation / unit);
    double weights[PXI_STRENGTHS] = {0};
    for (int channel = 0; channel < shrunk->channels; channel++)
        for (int64_t y = 1; y < shrunk->height; y += 2)
            for (int64_t i = y * shrunk->width + 1; i < (y + 1) * shrunk->width; i += 2) {
                const float *at = floats(&shrunk->colours[channel]) + i,
                            *above = at - shrunk->width;
                const float mixed = gain * (at[0] - at[-1] - above[0] + above[-1]);
                if (isfinite(mixed) && (!shrunk->mask.data || floats(&shrunk->mask)[i] > 0))
                    weights[pxi_strength_of_ratio(1 + mixed * mixed)]++;
            }
    return median_gradient(weights, unit);
}

/* Appends the chains of edges with a gradient over the threshold, and clears them from the map. */
static pxh_status append_chains(pxh_context *context, const pxi_edge_map *map, contrast levels,
                                bool has_sign, pxi_outline *outline)
{
    const double ratio = levels.threshold / levels.least;
    const uint32_t least = pxi_strength_of_ratio((float)fmax(ratio * ratio, 1));
    const int64_t area = (int64_t)map->columns * map->rows;
    int64_t strong = 0;
    for (int64_t i = 0; i < area; i++) {
        map->words[i] = strength_of(map->words[i]) >= least ? map->words[i] : 0;
        strong += map->words[i] != 0;
    }
    pxi_outline_point *points = NULL, *stack = NULL;
    PXI_TAKE(points, &context->scratch, outline->count + strong + 1);
    PXI_TAKE(stack, &context->scratch, strong + 1);
    if (outline->count > 0)
        memcpy(points, outline->points, sizeof *points * (size_t)outline->count);
    outline->points = points;
    for (int64_t start = 0; start < area; start++) {
        if (!map->words[start])
            continue;
        const int32_t first = outline->count;
        stack[0] =
            (pxi_outline_point){(int32_t)(start % map->columns), (int32_t)(start / map->columns),
                                map->words[start], has_sign};
        map->words[start] = 0;
        for (int64_t depth = 1; depth > 0;) {
            const pxi_outline_point point = points[outline->count++] = stack[--depth];
            for (int i = 0; i < 9; i++) { /* no edge lies on the map's border */
                const int32_t x = point.x + i % 3 - 1, y = point.y + i / 3 - 1;
                uint32_t *word = map->words + (int64_t)y * map->columns + x;
                if (*word)
                    stack[depth++] = (pxi_outline_point){x, y, *word, has_sign};
                *word = 0;
            }
        }
        if (outline->count - first < LEAST_CHAIN)
            outline->count = first;
    }
    return PXH_OK;
}

static pxh_status append_colour_edges(pxh_context *context, const pxh_template_options *options,
                                      const picture *shrunk, pxi_outline *outline, contrast *levels)
{
    const bool is_float = pxi_type_is_float(outline->reading.image.type);
    const double least_step = is_float ? 0 : LEAST_INTEGER_STEP;
    double span = 0;
    for (int channel = 0; channel < shrunk->channels; channel++) {
        const pxh_range range = range_of(&shrunk->colours[channel]);
        span = fmax(span, range.high - range.low);
    }
    /* A template of one colour says nothing of contrast but by its own magnitude. */
    if (!(span > 0))
        span =
            outline->reading.scale * fmax(fabs(range_of(shrunk->colours).high), is_float ? 1 : 255);
    const double step = options->contrast > 0 ? options->contrast * outline->reading.scale
                                              : fmax(least_step, span * 0x1p-14);
    levels->least = fmin(fmax(PXI_STEP_GRADIENT * step, 1e-15), 1e17);
    pxi_edge_map map;
    PXI_TRY(find_crests(context, shrunk, shrunk->colours, shrunk->channels, levels->least, &map));
    levels->noise = noise_gradient(shrunk, levels->least);
    levels->typical = typical_gradient(&map, levels->least);
    const double typical =
        levels->typical > 0 ? levels->typical : fmin(PXI_STEP_GRADIENT * span, 1e17);
    levels->threshold =
        options->contrast > 0
            ? levels->least
            : fmax(levels->least, fmax(NOISE_MULTIPLE * levels->noise, WEAKEST_POINT * typical));
    const double least =
        options->contrast > 0 ? levels->least : fmax(levels->least, WEAKEST_IN_IMAGE * typical);
    const double greatest = fmax(least, 0.75 * levels->threshold);
    outline->limits = (pxi_edge_limits){(float)(least * least), (float)(greatest * greatest)};
    return append_chains(context, &map, *levels, options->polarity != PXH_POLARITY_LOCAL, outline);
}

/* The ground beyond an outline is unknown, so either side of it may be the light one. */
static pxh_status append_outline_of(pxh_context *context, const picture *shrunk,
                                    const pxh_image *cover, pxi_outline *outline)
{
    contrast levels = {.least = PXI_STEP_GRADIENT / 32};
    pxi_edge_map map;
    PXI_TRY(find_crests(context, shrunk, cover, 1, levels.least, &map));
    levels.threshold = WEAKEST_POINT * typical_gradient(&map, levels.least);
    return append_chains(context, &map, levels, false, outline);
}

static pxh_status find_at_factor(pxh_context *context, const pxh_template_options *options,
                                 const pxh_template *templ, int32_t factor, pxi_outline *outline,
                                 contrast *levels)
{
    const double scale = sqrt(templ->ranges.scale.low * templ->ranges.scale.high);
    outline->count = 0;
    outline->image_factor = factor;
    outline->template_factor =
        (int32_t)pxi_clamp(llround(factor / scale), 1, pxi_min(templ->width, templ->height));
    picture shrunk;
    PXI_TRY(make_picture(context, templ, options->mask != NULL, outline, &shrunk));
    PXI_TRY(append_colour_edges(context, options, &shrunk, outline, levels));
    if (shrunk.alpha.data)
        return append_outline_of(context, &shrunk, &shrunk.alpha, outline);
    return shrunk.mask.data && outline->count < LEAST_POINTS
               ? append_outline_of(context, &shrunk, &shrunk.mask, outline)
               : PXH_OK;
}

/* Whether the normals hold a position both ways: the lesser eigenvalue of their scatter. */
static bool fixes_position(const pxi_outline *outline)
{
    double xx = 0, xy = 0, yy = 0;
    for (int32_t i = 0; i < outline->count; i++) {
        const double x = pxi_edge_byte(outline->points[i].word, 0) / PXI_NORMAL_UNIT;
        const double y = pxi_edge_byte(outline->points[i].word, 1) / PXI_NORMAL_UNIT;
        xx += x * x;
        xy += x * y;
        yy += y * y;
    }
    return (xx + yy - hypot(xx - yy, 2 * xy)) / 2 > 1;
}

static pxh_status check_outline(const pxi_outline *outline, const contrast *levels, double given)
{
    if (outline->count >= LEAST_POINTS && fixes_position(outline))
        return PXH_OK;
    const char *reason =
        outline->count >= LEAST_POINTS
            ? "they all run one way, which fixes no position; include a corner or an end"
        : given > 0 ? "none has the given contrast; lower it, or leave it out"
        : levels->typical > 0 && levels->typical < NOISE_MULTIPLE * levels->noise
            ? "nothing in it stands out from its noise; give a contrast to use fainter edges"
            : "it is plain or too small; cut it with a few pixels of ground around the shape";
    return PXI_FAIL(PXH_ERROR_VALUE, "the template has no usable edges: %s", reason);
}

pxh_status pxi_find_outline(pxh_context *context, const pxh_template_options *options,
                            const pxh_template *templ, pxi_outline *outline)
{
    *outline =
        (pxi_outline){.reading = pxi_plain_source(pxi_channels(&templ->given, 0, templ->channels))};
    PXI_TRY(pxi_rescale_source(context, NULL, templ->pattern.peak > 0 ? templ->pattern.peak : 1,
                               &outline->reading));
    const double side = templ->ranges.scale.low * (double)pxi_max(templ->width, templ->height);
    const int32_t usual = (int32_t)ceil(side / LONGEST_SIDE);
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    contrast levels = {0};
    for (int32_t factor = usual, next = 0; factor > 0; factor = next) {
        pxi_arena_release(mark);
        PXI_TRY(find_at_factor(context, options, templ, factor, outline, &levels));
        const int32_t coarser = factor + (factor + 1) / 2;
        const bool is_noisy = options->contrast == 0 && levels.typical > 0 &&
                              levels.typical < AMPLE_NOISE_MULTIPLE * levels.noise;
        next = is_noisy && factor >= usual && side / coarser >= SHORTEST_SIDE  ? coarser
               : outline->count < AMPLE_POINTS && factor <= usual && !is_noisy ? factor / 2
                                                                               : 0;
    }
    return check_outline(outline, &levels, options->contrast);
}
