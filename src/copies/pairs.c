/* Choosing a template's pairs, and testing one window. */
#include "copies/pairs.h"

#include <stdlib.h>

#include "copies/kernels/luma.h"

/* A neighbourhood is a square of at least this side, which holds a stroke and its ground. */
enum { LEAST_SIDE = 5, MOST_NEIGHBOURHOODS = 3 * PXI_MOST_PAIRS, MOST_PIXELS = 1 << 22 };

/* In smoothed luma. JPEG or video moves a difference by up to NOISE, and beside strong edges
 * by a share of the template's range. */
enum { NOISE = 3, LEAST_DIFFERENCE = 7, RANGE_OVER_LEAST_DIFFERENCE = 8 };

enum { HIDDEN = -1, DIRECTIONS = 4 };

typedef struct smooth_plane {
    int8_t *values; /* HIDDEN where the mask hides any of the nine pixels */
    int64_t width, height, pitch;
} smooth_plane;

static void hide_masked(const uint8_t *mask, const smooth_plane *plane)
{
    for (int64_t y = 0; y < plane->height + 2; y++)
        for (int64_t x = 0; x < plane->width + 2; x++, mask++)
            for (int64_t row = pxi_max(y - 2, 0); !*mask && row <= pxi_min(y, plane->height - 1);
                 row++)
                for (int64_t column = pxi_max(x - 2, 0); column <= x; column++)
                    plane->values[row * plane->pitch + column] = HIDDEN;
}

static pxh_status smooth_template(pxh_context *context, const pxh_image *pixels,
                                  pxi_grey_levels levels, smooth_plane *plane)
{
    const pxi_luma_kernels *kernels = PXI_KERNELS(context->isa, luma);
    const int64_t pitch = pixels->width + PXI_LUMA_PADDING;
    uint8_t *rows = NULL;
    *plane = (smooth_plane){NULL, pixels->width - 2, pixels->height - 2, pitch};
    PXI_TAKE(plane->values, &context->scratch, pitch * plane->height);
    PXI_TAKE(rows, &context->scratch, 7 * pitch);
    memset(rows, 0, (size_t)(3 * pitch));
    for (int64_t y = 0; y < pixels->height; y++) {
        kernels->luma_row(pixels, levels, y, rows + 3 * pitch, rows + y % 3 * pitch);
        const uint8_t *const three[] = {rows + (y + 1) % 3 * pitch, rows + (y + 2) % 3 * pitch,
                                        rows + y % 3 * pitch};
        if (y >= 2)
            kernels->smooth_row(three, plane->width, rows + 3 * pitch,
                                plane->values + (y - 2) * pitch);
    }
    return PXH_OK;
}

PXI_INLINE int8_t lesser(int8_t a, int8_t b)
{
    return a < b ? a : b;
}

PXI_INLINE int8_t greater(int8_t a, int8_t b)
{
    return a > b ? a : b;
}

/* For each place, the least and the greatest that it shows when it moves by a pixel along either
 * axis. A place beside a hidden one gets values that are never chosen. */
static void find_envelope(const smooth_plane *plane, int8_t *restrict lows, int8_t *restrict highs)
{
    const int8_t *at = plane->values;
    const int64_t pitch = plane->pitch;
    for (int64_t y = 1; y < plane->height - 1; y++) {
        for (int64_t i = y * pitch + 1; i < y * pitch + 1 + pxi_round_up(plane->width - 2, 16);
             i++) {
            lows[i] = lesser(
                lesser(lesser(at[i - 1], at[i + 1]), lesser(at[i - pitch], at[i + pitch])), at[i]);
            const int8_t high = greater(
                greater(greater(at[i - 1], at[i + 1]), greater(at[i - pitch], at[i + pitch])),
                at[i]);
            highs[i] = lows[i] == HIDDEN ? INT8_MAX : high;
        }
    }
}

/* `least` is the whole difference for now. */
static pxi_pair strongest_pair(const int8_t *lows, const int8_t *highs, int64_t pitch,
                               pxh_rect area)
{
    int32_t light = -1, dark = INT32_MAX;
    for (int64_t y = area.y; y < area.y + area.height; y++) {
        for (int64_t i = y * pitch + area.x; i < y * pitch + area.x + area.width; i++) {
            /* The value ranks above the index. */
            const int32_t low = lows[i] * (1 << 24) + (int32_t)i,
                          high = highs[i] << 24 | (int32_t)i;
            light = low > light ? low : light;
            dark = high < dark ? high : dark;
        }
    }
    if (light < 0)
        return (pxi_pair){0};
    const int32_t at_light = light & 0xFFFFFF, at_dark = dark & 0xFFFFFF;
    return (pxi_pair){(int16_t)(at_light % (int32_t)pitch), (int16_t)(at_light / (int32_t)pitch),
                      (int16_t)(at_dark % (int32_t)pitch), (int16_t)(at_dark / (int32_t)pitch),
                      (int8_t)((light >> 24) - (dark >> 24))};
}

static int direction_of(const pxi_pair *pair)
{
    const int x = pair->light_x - pair->dark_x, y = pair->light_y - pair->dark_y;
    return abs(x) > abs(y) ? x > 0 : 2 + (y > 0);
}

/* Pairs across one straight edge all pass together, so the directions take turns, each with its
 * strongest pair that is left. */
static void keep_strongest(pxi_pair *found, int count, int weakening, pxi_pairs *pairs)
{
    int strongest = 0;
    uint8_t directions[MOST_NEIGHBOURHOODS];
    for (int i = 0; i < count; i++) {
        strongest = (int)pxi_max(strongest, found[i].least);
        directions[i] = (uint8_t)direction_of(&found[i]);
    }
    const int weakest = (int)pxi_max(LEAST_DIFFERENCE, strongest / RANGE_OVER_LEAST_DIFFERENCE);
    for (int turn = 0, empty = 0; empty < DIRECTIONS && pairs->count < PXI_MOST_PAIRS; turn++) {
        int best = -1, difference = weakest - 1;
        for (int i = 0; i < count; i++) {
            if (directions[i] == turn % DIRECTIONS && found[i].least > difference) {
                best = i;
                difference = (uint8_t)found[i].least;
            }
        }
        empty = best < 0 ? empty + 1 : 0;
        if (best < 0)
            continue;
        pairs->items[pairs->count] = found[best];
        pairs->items[pairs->count++].least = (int8_t)pxi_max(difference / weakening - NOISE, 1);
        found[best].least = 0;
    }
}

pxh_status pxi_choose_pairs(pxh_context *context, const pxi_pattern *pattern,
                            pxi_grey_levels levels, int weakening, int leniency, pxi_pairs *pairs)
{
    const pxh_image *pixels = &pattern->pixels;
    const int64_t width = pixels->width - 4, height = pixels->height - 4;
    *pairs = (pxi_pairs){.levels = levels};
    if (width < 1 || height < 1 || pxi_max(pixels->width, pixels->height) > INT16_MAX ||
        (pixels->width + PXI_LUMA_PADDING) * pixels->height > MOST_PIXELS)
        return PXH_OK;
    smooth_plane plane;
    int8_t *lows = NULL, *highs = NULL;
    PXI_TRY(smooth_template(context, pixels, levels, &plane));
    if (pattern->mask)
        hide_masked(pattern->mask, &plane);
    PXI_TAKE(lows, &context->scratch, plane.pitch * plane.height);
    PXI_TAKE(highs, &context->scratch, plane.pitch * plane.height);
    find_envelope(&plane, lows, highs);

    int64_t side = LEAST_SIDE;
    while (pxi_max(width / side, 1) * pxi_max(height / side, 1) > MOST_NEIGHBOURHOODS)
        side++;
    const int64_t columns = pxi_max(width / side, 1), rows = pxi_max(height / side, 1);
    pxi_pair found[MOST_NEIGHBOURHOODS];
    for (int64_t i = 0; i < columns * rows; i++) {
        const int64_t x = i % columns * width / columns, y = i / columns * height / rows;
        found[i] = strongest_pair(lows, highs, plane.pitch,
                                  pxi_rect(1 + x, 1 + y, (i % columns + 1) * width / columns - x,
                                           (i / columns + 1) * height / rows - y));
    }
    keep_strongest(found, (int)(columns * rows), weakening, pairs);
    pairs->spare = (int)pxi_min(pairs->count / leniency, PXI_PAIRS_A_PASS - 1);
    return PXH_OK;
}

typedef struct tested_window {
    const pxh_image *pixels;
    pxi_grey_levels levels;
    const pxi_ink *ink;
} tested_window;

PXI_INLINE int smooth_typed(pxh_type type, const tested_window *window, int64_t x, int64_t y)
{
    uint8_t columns[3], bytes[3];
    for (int column = 0; column < 3; column++) {
        for (int row = 0; row < 3; row++)
            bytes[row] =
                window->ink
                    ? pxi_ink_distance_at(type, window->pixels, window->ink, x + column, y + row)
                    : pxi_luma_at(type, window->pixels, window->levels, x + column, y + row);
        columns[column] = pxi_binomial(bytes[0], bytes[1], bytes[2]);
    }
    return pxi_smooth_luma(columns);
}

static int smooth_at(const tested_window *window, int64_t x, int64_t y)
{
    return PXI_FOR_PIXEL_TYPE(window->pixels->type, smooth_typed, window, x, y);
}

const pxi_pair *pxi_failed_pair(const pxi_pairs *pairs, const pxi_ink *ink, const pxh_image *window)
{
    const tested_window tested = {window, pairs->levels, ink};
    int failures = 0;
    for (const pxi_pair *pair = pairs->items; pair < pairs->items + pairs->count; pair++) {
        failures += smooth_at(&tested, pair->light_x, pair->light_y) -
                        smooth_at(&tested, pair->dark_x, pair->dark_y) <
                    pair->least;
        if (failures > pairs->spare)
            return pair;
    }
    return NULL;
}
