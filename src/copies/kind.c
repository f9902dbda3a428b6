/* The rules that sort templates into kinds. bench/copies.py measures them. */
#include "copies/kind.h"

#include <stdlib.h>

#include "copies/kernels/luma.h"
#include "core/image.h"

enum { LARGEST_ICON = 64 };

const char *pxh_kind_name(pxh_kind kind)
{
    static const char *const names[] = {"photographed", "drawn", "glyph", "swatch"};
    return (size_t)kind < PXI_LENGTH(names) ? names[kind] : NULL;
}

/* The least and greatest value under the mask in each channel. */
PXI_INLINE void measure_ranges(pxh_type type, const pxi_pattern *pattern, pxh_range *ranges)
{
    const int64_t channels = pattern->pixels.channels;
    for (int64_t c = 0; c < channels; c++) {
        pxh_range range = {INFINITY, -INFINITY};
        for (int64_t i = 0; i < pattern->pixels.width * pattern->pixels.height; i++) {
            const double value = pxi_sample(pattern->pixels.data, i * channels + c, type);
            const bool counts = !pattern->mask || pattern->mask[i];
            range.low = counts && value < range.low ? value : range.low;
            range.high = counts && value > range.high ? value : range.high;
        }
        ranges[c] = range;
    }
}

static double widest_range(const pxi_pattern *pattern, pxh_range *all)
{
    pxh_range ranges[PXH_MAX_CHANNELS] = {{0}};
    double widest = 0;
    PXI_FOR_PIXEL_TYPE(pattern->pixels.type, measure_ranges, pattern, ranges);
    *all = ranges[0];
    for (int64_t c = 0; c < pattern->pixels.channels; c++) {
        widest = fmax(widest, ranges[c].high - ranges[c].low);
        *all = (pxh_range){fmin(all->low, ranges[c].low), fmax(all->high, ranges[c].high)};
    }
    return widest;
}

/* Whether every value is a byte's, on the scale of that white. */
static bool holds_bytes(const pxi_pattern *pattern, double white)
{
    const pxh_image *pixels = &pattern->pixels;
    for (int64_t i = 0; i < pixels->width * pixels->height * pixels->channels; i++) {
        const double level = pxi_sample(pixels->data, i, pixels->type) * 255 / white;
        if (!(fabs(level - rint(level)) < 1e-4))
            return false;
    }
    return true;
}

/* Wider types hold pictures with one of the usual whites, and data on any other scale. The second
 * kind is spread over the middle of the levels. */
static pxi_grey_levels choose_levels(const pxi_pattern *pattern, bool has_alpha)
{
    static const double whites[] = {1, 255, 1023, 4095, 65535};
    if (pattern->pixels.type == PXH_UINT8)
        return (pxi_grey_levels){0, 1};
    pxh_range all;
    const double widest = widest_range(pattern, &all);
    for (size_t i = !pattern->scoring.is_float; i < PXI_LENGTH(whites); i++) {
        const double white = whites[i];
        if (all.low > -white / 16 && all.high < white * 17 / 16 &&
            (widest == 0 || has_alpha || widest > white / 32 ||
             (widest > white / 512 && holds_bytes(pattern, white))))
            return (pxi_grey_levels){0, 255 / white};
    }
    const double span =
        widest > 0 ? all.high / 2 - all.low / 2 : fmax(fabs(all.low), fabs(all.high));
    return (pxi_grey_levels){all.low - span / 3, fmin(96 / span, 0x1p1000)};
}

static uint8_t byte_at(const pxh_image *pixels, pxi_grey_levels levels, int64_t index,
                       int64_t channel)
{
    const char *pixel = (const char *)pixels->data + index * pixels->pixel_stride;
    return PXI_FOR_PIXEL_TYPE(pixels->type, pxi_byte_at, pixels, levels, pixel, channel);
}

/* The median of each channel. */
static pxi_ink find_ink(const pxi_pattern *pattern, pxi_grey_levels levels)
{
    pxi_ink ink = {levels, {0}};
    for (int64_t c = 0; c < pattern->pixels.channels; c++) {
        int64_t counts[256] = {0};
        for (int64_t i = 0; i < pattern->pixels.width * pattern->pixels.height; i++)
            counts[byte_at(&pattern->pixels, levels, i, c)] += !pattern->mask || pattern->mask[i];
        for (int64_t below = counts[0]; 2 * below < pattern->scoring.pixels;)
            below += counts[++ink.colour[c]];
    }
    return ink;
}

/* A renderer leaves its one colour a few levels off. A figure that was cut out of a screenshot has
 * a hard alpha, and some of its old ground in the pixels along its outline: in many shares, unlike
 * a part of a second colour, and not in all of them, unlike an outline that was drawn. */
static bool has_one_ink(const pxi_pattern *pattern, const pxi_ink *ink, bool has_soft_alpha)
{
    enum { INK_TOLERANCE = 12 };
    const int64_t width = pattern->pixels.width, height = pattern->pixels.height;
    const uint8_t *mask = pattern->mask;
    int64_t outline = 0, blends = 0, commonest = 0, by_distance[256] = {0};
    for (int64_t y = 0, i = 0; mask && y < height; y++) {
        for (int64_t x = 0; x < width; x++, i++) {
            if (!mask[i])
                continue;
            const bool is_outline = x == 0 || !mask[i - 1] || x + 1 == width || !mask[i + 1] ||
                                    y == 0 || !mask[i - width] || y + 1 == height ||
                                    !mask[i + width];
            int64_t distance = 0;
            for (int64_t c = 0; c < pattern->pixels.channels; c++)
                distance = pxi_max(
                    distance, abs(byte_at(&pattern->pixels, ink->levels, i, c) - ink->colour[c]));
            /* The corners of a cut figure's inside are blended a little too. */
            if (distance > (has_soft_alpha ? INK_TOLERANCE : is_outline ? 255 : 4 * INK_TOLERANCE))
                return false;
            outline += is_outline;
            if (distance > INK_TOLERANCE) {
                blends++;
                commonest = pxi_max(commonest, ++by_distance[distance]);
            }
        }
    }
    return mask && 4 * blends <= 3 * outline && 2 * commonest <= blends;
}

/* Counts over squares of 2 x 2 pixels of luma. */
typedef struct texture {
    int64_t squares;
    int64_t planar;          /* those that lie exactly on a plane, as no sensor's noise does */
    int64_t unclipped;       /* those planar ones that are neither black nor white */
    int64_t repeated;        /* those with two equal neighbours */
    double steps_2, steps_4; /* sums of powers of the step between neighbours */
    double aligned;          /* the part of steps_2 from edges along an axis */
    double steps_across;     /* the sum of the steps along the rows */
    int32_t histogram[256];
    int32_t rim[256]; /* the histogram of the outermost pixels, if there is no mask */
    int range;
    int64_t width;
} texture;

static void count_squares(const uint8_t *restrict upper, const uint8_t *restrict lower,
                          const uint8_t *restrict counts, int64_t width, texture *sums)
{
    int32_t squares = 0, planar = 0, unclipped = 0, repeated = 0;
    uint64_t steps_across = 0, steps_2 = 0, steps_4 = 0, aligned = 0;
    for (int64_t x = 0; x < width; x++) {
        const int across = abs(upper[x + 1] - upper[x]), down = abs(lower[x] - upper[x]);
        const int is_planar = counts[x] & (upper[x] + lower[x + 1] == upper[x + 1] + lower[x]);
        const uint32_t step = (uint32_t)(counts[x] * (across > down ? across : down));
        squares += counts[x];
        planar += is_planar;
        unclipped += is_planar & (upper[x] > 1) & (upper[x] < 254);
        repeated += counts[x] & ((across == 0) | (down == 0));
        steps_across += (uint32_t)(counts[x] * across);
        steps_2 += step * step;
        aligned += 16 * (uint32_t)(across < down ? across : down) <= step ? step * step : 0;
        steps_4 += step * step * step * step;
    }
    for (int64_t x = 0; x < width; x++)
        sums->histogram[upper[x]] += counts[x];
    sums->squares += squares;
    sums->planar += planar;
    sums->unclipped += unclipped;
    sums->repeated += repeated;
    sums->steps_across += (double)steps_across;
    sums->steps_2 += (double)steps_2;
    sums->aligned += (double)aligned;
    sums->steps_4 += (double)steps_4;
}

static void count_rim(const uint8_t *row, bool is_outermost, texture *sums)
{
    for (int64_t x = 0; x < sums->width; x += is_outermost ? 1 : pxi_max(sums->width - 1, 1))
        sums->rim[row[x]]++;
}

/* A large template is judged by evenly spaced rows. */
static pxh_status measure_texture(pxh_context *context, const pxh_image *pixels,
                                  const uint8_t *mask, pxi_grey_levels levels, texture *sums)
{
    enum { ENOUGH_PIXELS = 1 << 14, ENOUGH_ROWS = 64 };
    const pxi_luma_kernels *kernels = PXI_KERNELS(context->isa, luma);
    const int64_t width = pixels->width, pitch = width + PXI_LUMA_PADDING;
    const int64_t spacing =
        pxi_max(1, pxi_min(width * pixels->height / ENOUGH_PIXELS, pixels->height / ENOUGH_ROWS));
    uint8_t *rows = NULL;
    PXI_TAKE(rows, &context->scratch, 7 * pitch);
    uint8_t *counts = memset(rows + 2 * pitch, 1, (size_t)width);
    *sums = (texture){.width = width};
    for (int64_t y = 0; y + 1 < pixels->height; y += spacing) {
        for (int64_t row = y + (y > 0 && spacing == 1); row <= y + 1; row++) {
            kernels->luma_row(pixels, levels, row, rows + 3 * pitch, rows + row % 2 * pitch);
            if (!mask)
                count_rim(rows + row % 2 * pitch, row == 0 || row == pixels->height - 1, sums);
        }
        for (int64_t x = 0, i = y * width; mask && x + 1 < width; x++, i++)
            counts[x] = mask[i] & mask[i + 1] & mask[i + width] & mask[i + width + 1] & 1;
        count_squares(rows + y % 2 * pitch, rows + (y + 1) % 2 * pitch, counts, width - 1, sums);
    }
    int low = 0, high = 255;
    while (low < high && !sums->histogram[low])
        low++;
    while (low < high && !sums->histogram[high])
        high--;
    sums->range = high - low;
    return PXH_OK;
}

/* The greatest share of the pixels that lie within `width` levels of each other. */
static double commonest_share(const texture *sums, int width)
{
    int32_t greatest = 0;
    for (int32_t level = 0, count = 0; level < 256; level++) {
        count += sums->histogram[level] - (level > width ? sums->histogram[level - width - 1] : 0);
        greatest = count > greatest ? count : greatest;
    }
    return greatest / (double)sums->squares;
}

/* The rim's mean distance from its median, in levels. It is NaN if there is no rim. */
static double rim_deviation(const texture *sums)
{
    int64_t count = 0, distances = 0;
    int median = 0;
    for (int level = 0; level < 256; level++)
        count += sums->rim[level];
    for (int64_t below = sums->rim[0]; 2 * below < count;)
        below += sums->rim[++median];
    for (int level = 0; level < 256; level++)
        distances += (int64_t)sums->rim[level] * abs(level - median);
    return (double)distances / (double)count;
}

/* Lettering is known however soft it is: a row crosses several strokes, and the margin is even. A
 * photograph that is as busy inside is busy at its rim too, and a lone particle has one stroke. */
static bool looks_lettered(const texture *sums)
{
    const double step = sums->steps_across / (double)sums->squares;
    return sums->range > 40 && step * (double)sums->width > 3.3 * sums->range &&
           step > 0.03 * sums->range + 2.5 * rim_deviation(sums);
}

/* No lens gives edges as sharp as a renderer's, and no sensor gives areas as even. Video and JPEG
 * take away some of each, so between the clear cases a logistic regression decides. It was fitted
 * to patches of screens and photographs, and leans to the second. */
static bool looks_drawn(const texture *sums, bool is_icon)
{
    if (sums->steps_2 == 0 || sums->range == 0)
        return false;
    const double squares = (double)sums->squares;
    const double sharpness = fmin(sqrt(sums->steps_4 / sums->steps_2) / sums->range, 1);
    const double aligned = sums->aligned / sums->steps_2;
    if (is_icon ? sharpness > 0.4 : sharpness > 0.6 && (double)sums->planar > 0.45 * squares)
        return true;
    if (looks_lettered(sums))
        return true;
    /* Noise is sharp too, but has no ground or no contrast. Cells and particles have an even
     * ground, but are soft and round. */
    const double ground = commonest_share(sums, (int)pxi_max(sums->range / 16, 1));
    if (ground < 0.22 || sums->range < 24 || sharpness < 0.15 ||
        (sharpness < 0.33 && aligned < 0.18))
        return false;
    /* A few crisp edges amid a sensor's grain are a part under a good lens. */
    const double edge_density = sums->steps_2 / sqrt(sums->steps_4 * squares);
    if ((double)sums->planar < 0.2 * squares && edge_density < 0.36)
        return false;
    const double contrast = sums->range / 255.0;
    return (33.2 - 21.2 * contrast) * sharpness + 8.5 * contrast + 15.6 * edge_density +
               14.4 * commonest_share(sums, 0) +
               (16.4 * (double)sums->unclipped - 8.1 * (double)sums->repeated) / squares >
           23.3;
}

/* Whether it has the antialiased outline or the shadow that a renderer gives. */
static bool has_soft_alpha(const pxh_template *templ)
{
    const pxh_image *alpha = &templ->alpha.pixels;
    int64_t visible = 0;
    for (int64_t i = 0; alpha->data && i < templ->width * templ->height; i++)
        visible += pxi_sample(alpha->data, i, alpha->type) > 0;
    return visible > pxi_colours_of(templ)->scoring.pixels;
}

/* A part against a backlight has edges as sharp and a ground as even as any drawing's. But parts
 * lie at any angle, and of what is on a screen only sprites do, which have an alpha. */
static bool is_loose_part(const pxh_template *templ)
{
    const pxi_ranges *ranges = &templ->ranges;
    const bool is_square = ranges->angle_step > 0 && fmod(ranges->angle_step, 90) == 0;
    return ranges->angle.low < ranges->angle.high && !is_square && !templ->alpha.pixels.data;
}

/* The standard deviation within a channel, in levels. */
static double spread_of(const pxi_scoring *scoring, pxi_grey_levels levels)
{
    return sqrt(scoring->variance / scoring->planes) / (double)scoring->pixels / scoring->scale *
           levels.gain;
}

/* One colour as it is captured: within two levels, or within a few more that do not vary smoothly.
 */
static bool is_plain(const pxi_pattern *pattern, pxi_grey_levels levels, const texture *sums)
{
    const double spread = spread_of(&pattern->scoring, levels);
    pxh_range all;
    if (!(spread <= 2))
        return false;
    const double range = widest_range(pattern, &all) * levels.gain;
    return range < 2.5 || (range < 12.5 && sums->steps_2 > spread * spread * (double)sums->squares);
}

/* A mask or a few labels. These are as faint as the noise on a swatch, but every level counts. */
static bool holds_labels(const pxi_pattern *pattern, pxi_grey_levels levels)
{
    pxh_range all;
    widest_range(pattern, &all);
    return levels.origin == 0 && all.low >= 0 && all.high * levels.gain < 2.5;
}

/* Luma shows the figure unless it has under a third of the spread of some channel. */
static pxh_status choose_channels(pxh_context *context, const pxi_pattern *pattern,
                                  pxi_appearance *appearance, texture *sums)
{
    const pxi_scoring *scoring = &pattern->scoring;
    const double spread = spread_of(scoring, appearance->levels);
    PXI_TRY(measure_texture(context, &pattern->pixels, pattern->mask, appearance->levels, sums));
    const int luma_range = sums->range;
    for (int64_t c = 0; scoring->planes > 1 && luma_range < spread && c < scoring->planes; c++) {
        const pxh_image channel = pxi_channels(&pattern->pixels, c, 1);
        texture own;
        PXI_TRY(measure_texture(context, &channel, pattern->mask, appearance->levels, &own));
        if (own.range > sums->range && own.range > 3 * luma_range) {
            *sums = own;
            appearance->first_channel = c;
            appearance->channel_count = 1;
        }
    }
    return PXH_OK;
}

pxh_status pxi_classify(pxh_context *context, const pxh_template *templ, pxi_appearance *appearance)
{
    const pxi_pattern *pattern = pxi_colours_of(templ);
    const bool has_alpha = templ->alpha.pixels.data != NULL;
    *appearance = (pxi_appearance){.kind = PXH_KIND_SWATCH,
                                   .levels = choose_levels(pattern, has_alpha),
                                   .channel_count = templ->channels};
    const bool is_soft = has_soft_alpha(templ);
    if (has_alpha) {
        appearance->ink = find_ink(pattern, appearance->levels);
        if (has_one_ink(pattern, &appearance->ink, is_soft)) {
            appearance->kind = PXH_KIND_GLYPH;
            return PXH_OK;
        }
    }
    if (pattern->scoring.variance == 0)
        return PXH_OK;
    texture sums;
    PXI_TRY(choose_channels(context, pattern, appearance, &sums));
    const bool is_icon = is_soft && pxi_max(templ->width, templ->height) <= LARGEST_ICON;
    if (!is_plain(pattern, appearance->levels, &sums))
        appearance->kind = !is_loose_part(templ) && looks_drawn(&sums, is_icon)
                               ? PXH_KIND_DRAWN
                               : PXH_KIND_PHOTOGRAPHED;
    else if (holds_labels(pattern, appearance->levels))
        appearance->kind = PXH_KIND_PHOTOGRAPHED;
    return PXH_OK;
}
