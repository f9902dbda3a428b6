/* Choosing a template's edge points, and the factor by which it and its images are shrunk. */
#include "core/image.h"
#include "core/rescale.h"
#include "shape/contrast.h"
#include "shape/shape.h"

enum {
    LEAST_POINTS = 8,
    AMPLE_POINTS = 160,        /* fewer match too much by chance */
    SURPLUS_POINTS = 1000,     /* more can spare their finest detail */
    LEAST_CHAIN = 5,           /* shorter ones are mostly specks */
    MASK_SLACK = 2,            /* edges this near to the mask count, so that its outline does */
    LONGEST_SIDE = 256,        /* in working pixels; a longer copy is shrunk */
    LONGEST_SCALED_SIDE = 384, /* the same, at the greatest scale */
    SHORTEST_SIDE = 40,        /* none is shrunk further than this */
};

/* In the template's own pixels. */
#define BORDER_GAP 0.75

/* A template with weaker edges, in standard deviations of its noise, is shrunk while each step
 * raises that ratio by LEAST_GAIN. */
#define AMPLE_NOISE_MULTIPLE 10.0
#define LEAST_GAIN 1.2

/* An edge is soft if its rise over 8 pixels is this many times that over 4, as under a Gaussian
 * blur of 2 pixels. A template with more such edges is shrunk. */
#define SOFT_RISE 1.3
#define MOST_SOFT_SHARE (1 / 3.0)

/* Glints and scratches differ from one part to the next, and most vanish in coarser pixels. So a
 * template with more than SURPLUS_POINTS is shrunk a step if that leaves under this share of its
 * edges' length. */
#define LASTING_SHARE 0.9

/* Whether a value within MASK_SLACK of the pixel is over `level`; or under it. */
static bool is_near(const pxh_image *plane, int64_t x, int64_t y, float level, bool is_over)
{
    const pxh_rect around = pxi_rect_intersect(pxi_rect_grow(pxi_rect(x, y, 1, 1), MASK_SLACK),
                                               pxi_rect(0, 0, plane->width, plane->height));
    for (int64_t row = around.y; row < around.y + around.height; row++)
        for (int64_t column = around.x; column < around.x + around.width; column++)
            if ((pxi_floats(plane)[row * plane->width + column] > level) == is_over)
                return true;
    return false;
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

/* The template's border cuts an edge that lies on it, and moves its crest inwards. */
static bool is_clear_of_border(const pxi_shape_picture *shrunk, pxh_point crest)
{
    const double gap = BORDER_GAP / shrunk->factor, start = PXI_PICTURE_MARGIN - 0.5;
    return crest.x > start + gap && crest.y > start + gap && crest.x < shrunk->end.x - gap &&
           crest.y < shrunk->end.y - gap;
}

/* Near clear pixels, the colours' edges depend on the ground. */
static bool may_be_point(const pxi_shape_picture *shrunk, pxi_outline_point point,
                         bool is_of_colours)
{
    return is_clear_of_border(shrunk, pxi_crest_of(point)) &&
           (!shrunk->mask.data || is_near(&shrunk->mask, point.x, point.y, 0, true)) &&
           !(is_of_colours && shrunk->alpha.data &&
             is_near(&shrunk->alpha, point.x, point.y, 0.5F, false));
}

/* The edges with a gradient over `least` that may be points: those of `cover` or, if that is NULL,
 * of the colours. */
static pxh_status find_crests(pxh_context *context, const pxi_shape_picture *shrunk,
                              const pxh_image *cover, double least, pxi_edge_map *map)
{
    pxi_edge_job job = {
        .limits = {(float)(least * least), (float)(least * least)},
        .map = pxi_size_edge_map(shrunk->width, shrunk->height, cover ? 1 : shrunk->channels)};
    for (int channel = 0; channel < job.map.channels; channel++)
        job.channels[channel] = pxi_plain_source(cover ? *cover : shrunk->colours[channel]);
    PXI_TAKE(job.map.words, &context->scratch, pxi_edge_map_words(&job.map));
    PXI_TRY(pxi_cpu_shape.find_edges(context, &job));
    *map = job.map;
    merge_channels(map);
    for (int32_t y = 0; y < map->height; y++)
        for (int32_t x = 0; x < map->width; x++) {
            uint32_t *word = map->words + (int64_t)y * map->columns + x;
            if (*word &&
                !may_be_point(shrunk, (pxi_outline_point){.x = x, .y = y, .word = *word}, !cover))
                *word = 0;
        }
    return PXH_OK;
}

static uint32_t strength_at(const pxi_contrast *levels, double gradient)
{
    const double ratio = gradient / levels->least;
    return pxi_strength_of_ratio((float)fmax(ratio * ratio, 1));
}

/* Appends the chains of edges with a gradient over the threshold, and clears them from the map. */
static pxh_status append_chains(pxh_context *context, const pxi_edge_map *map, pxi_contrast levels,
                                bool has_sign, pxi_outline *outline)
{
    const uint32_t least = strength_at(&levels, levels.threshold),
                   typical = strength_at(&levels, levels.typical);
    const int64_t area = (int64_t)map->columns * map->rows;
    int64_t strong = 0;
    for (int64_t i = 0; i < area; i++) {
        map->words[i] = pxi_strength_of(map->words[i]) >= least ? map->words[i] : 0;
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
                                map->words[start], 0, has_sign};
        map->words[start] = 0;
        for (int64_t depth = 1; depth > 0;) {
            pxi_outline_point point = stack[--depth];
            point.strength = (int16_t)((int)pxi_strength_of(point.word) - (int)typical);
            points[outline->count++] = point;
            for (int i = 0; i < 9; i++) { /* no edge lies on the map's border */
                const int32_t x = point.x + i % 3 - 1, y = point.y + i / 3 - 1;
                uint32_t *word = map->words + (int64_t)y * map->columns + x;
                if (*word)
                    stack[depth++] = (pxi_outline_point){x, y, *word, 0, has_sign};
                *word = 0;
            }
        }
        if (outline->count - first < LEAST_CHAIN)
            outline->count = first;
    }
    return PXH_OK;
}

static pxh_status append_colour_edges(pxh_context *context, const pxh_template_options *options,
                                      const pxi_shape_picture *shrunk, pxi_outline *outline,
                                      pxi_contrast *levels)
{
    pxi_edge_map map;
    *levels = pxi_start_contrast(shrunk, &outline->reading, options->contrast);
    PXI_TRY(find_crests(context, shrunk, NULL, levels->least, &map));
    pxi_measure_noise(shrunk, levels);
    pxi_choose_threshold(&map, AMPLE_POINTS, levels);
    return append_chains(context, &map, *levels, options->polarity != PXH_POLARITY_LOCAL, outline);
}

/* The ground beyond an outline is unknown, so either side of it may be the light one. */
static pxh_status append_outline_of(pxh_context *context, const pxi_shape_picture *shrunk,
                                    const pxh_image *cover, pxi_outline *outline)
{
    pxi_contrast levels = {.least = PXI_STEP_GRADIENT / 32};
    pxi_edge_map map;
    PXI_TRY(find_crests(context, shrunk, cover, levels.least, &map));
    pxi_choose_threshold(&map, AMPLE_POINTS, &levels);
    return append_chains(context, &map, levels, false, outline);
}

static double sample_along(const pxh_image *plane, pxi_outline_point point, double distance)
{
    const double reach = distance / PXI_NORMAL_UNIT;
    const int64_t x =
        pxi_clamp(point.x + llround(reach * pxi_edge_byte(point.word, 0)), 0, plane->width - 1);
    const int64_t y =
        pxi_clamp(point.y + llround(reach * pxi_edge_byte(point.word, 1)), 0, plane->height - 1);
    return pxi_floats(plane)[y * plane->width + x];
}

/* The share of the points on slopes so wide that noise decides where their crests lie. */
static double soft_share(const pxi_shape_picture *shrunk, const pxi_outline *outline)
{
    int32_t soft = 0;
    for (int32_t i = 0; i < outline->count; i++) {
        double inner_squared = 0, inner_by_outer = 0;
        for (int channel = 0; channel < shrunk->channels; channel++) {
            const pxh_image *plane = &shrunk->colours[channel];
            const pxi_outline_point point = outline->points[i];
            const double inner = sample_along(plane, point, 2) - sample_along(plane, point, -2);
            inner_squared += inner * inner;
            inner_by_outer +=
                inner * (sample_along(plane, point, 4) - sample_along(plane, point, -4));
        }
        soft += inner_by_outer > SOFT_RISE * inner_squared;
    }
    return soft / fmax(outline->count, 1);
}

static pxh_status find_at_factor(pxh_context *context, const pxh_template_options *options,
                                 const pxh_template *templ, int32_t factor, pxi_outline *outline,
                                 pxi_contrast *levels)
{
    const double scale = sqrt(templ->ranges.scale.low * templ->ranges.scale.high);
    outline->count = 0;
    outline->image_factor = factor;
    outline->template_factor =
        (int32_t)pxi_clamp(llround(factor / scale), 1, pxi_min(templ->width, templ->height));
    pxi_shape_picture shrunk;
    PXI_TRY(pxi_make_shape_picture(context, templ, options->mask != NULL, &outline->reading,
                                   outline->template_factor, &shrunk));
    PXI_TRY(append_colour_edges(context, options, &shrunk, outline, levels));
    levels->is_soft = soft_share(&shrunk, outline) > MOST_SOFT_SHARE;
    /* A mask's outline is among the colours' edges already, if they show it. */
    const pxh_image *cover = shrunk.alpha.data                                   ? &shrunk.alpha
                             : shrunk.mask.data && outline->count < LEAST_POINTS ? &shrunk.mask
                                                                                 : NULL;
    outline->limits = pxi_limits_for_images(levels, cover != NULL);
    if (!cover)
        return PXH_OK;
    *levels = (pxi_contrast){.is_given = levels->is_given}; /* an outline has no noise */
    return append_outline_of(context, &shrunk, cover, outline);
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

static pxh_status check_outline(const pxi_outline *outline, const pxi_contrast *levels)
{
    const bool is_noise = !levels->is_given && levels->strong > 0 &&
                          levels->strong < PXI_POINT_NOISE_MULTIPLE * levels->white_noise;
    if (!is_noise && outline->count >= LEAST_POINTS && fixes_position(outline))
        return PXH_OK;
    const char *reason =
        is_noise ? "nothing in it stands out from its noise; give a contrast to use fainter edges"
        : outline->count >= LEAST_POINTS
            ? "they all run one way, which fixes no position; include a corner or an end"
        : levels->is_given
            ? "none has the given contrast; lower it, or leave it out"
            : "it is plain or too small; cut it with a few pixels of ground around the shape";
    return PXI_FAIL(PXH_ERROR_VALUE, "the template has no usable edges: %s", reason);
}

static bool is_noisy(const pxi_contrast *levels)
{
    return levels->strong > 0 && levels->strong < AMPLE_NOISE_MULTIPLE * levels->noise;
}

/* Of the smallest copy and of the largest. */
static pxh_range longer_sides(const pxh_template *templ)
{
    const double side = (double)pxi_max(templ->width, templ->height);
    return (pxh_range){templ->ranges.scale.low * side, templ->ranges.scale.high * side};
}

/* The grid's steps are sized for the largest copy, so a wide range of scales shrinks further. */
static int32_t factor_for_size(const pxh_template *templ)
{
    const pxh_range sides = longer_sides(templ);
    return (int32_t)fmax(
        ceil(sides.low / LONGEST_SIDE),
        fmin(ceil(sides.high / LONGEST_SCALED_SIDE), floor(sides.low / SHORTEST_SIDE)));
}

/* Takes steps to coarser pixels while they make a better outline. They sharpen soft edges, and lift
 * edges out of noise, but not out of texture. The first may also be taken to lose fine detail. */
static pxh_status coarsen(pxh_context *context, const pxh_template_options *options,
                          const pxh_template *templ, pxi_outline *outline, pxi_contrast *levels)
{
    for (bool has_surplus = outline->count > SURPLUS_POINTS;
         has_surplus || levels->is_soft || is_noisy(levels); has_surplus = false) {
        const int32_t factor = outline->image_factor + (outline->image_factor + 1) / 2;
        if (longer_sides(templ).low / factor < SHORTEST_SIDE)
            break;
        pxi_outline coarser = *outline;
        pxi_contrast next = {0};
        PXI_TRY(find_at_factor(context, options, templ, factor, &coarser, &next));
        const bool is_clearer =
            coarser.count >= pxi_min(outline->count, AMPLE_POINTS) / 2 &&
            (levels->is_soft || (is_noisy(levels) && next.strong * levels->noise >=
                                                         LEAST_GAIN * levels->strong * next.noise));
        const bool is_plainer = has_surplus && coarser.count >= AMPLE_POINTS &&
                                (double)coarser.count * coarser.template_factor <
                                    LASTING_SHARE * outline->count * outline->template_factor;
        if (!is_clearer && !is_plainer)
            break;
        *outline = coarser;
        *levels = next;
    }
    return PXH_OK;
}

pxh_status pxi_find_outline(pxh_context *context, const pxh_template_options *options,
                            const pxh_template *templ, pxi_outline *outline)
{
    *outline =
        (pxi_outline){.reading = pxi_plain_source(pxi_channels(&templ->given, 0, templ->channels))};
    PXI_TRY(pxi_rescale_source(context, NULL, templ->pattern.peak > 0 ? templ->pattern.peak : 1,
                               &outline->reading));
    int32_t factor = factor_for_size(templ);
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    pxi_contrast levels = {0};
    PXI_TRY(find_at_factor(context, options, templ, factor, outline, &levels));

    /* Small details that lie far apart need their own size. */
    while (factor > 1 && outline->count < AMPLE_POINTS && !levels.is_soft && !is_noisy(&levels)) {
        pxi_arena_release(mark);
        PXI_TRY(find_at_factor(context, options, templ, factor /= 2, outline, &levels));
    }

    if (!levels.is_given)
        PXI_TRY(coarsen(context, options, templ, outline, &levels));
    return check_outline(outline, &levels);
}
