/* The pair test, which an upright copy of a drawn template or of a glyph's ink must pass.
 *
 * A pair is a light and a dark place in one neighbourhood of the template, chosen so that they
 * differ even if either moves by a pixel. A copy keeps a share of that difference at nearly every
 * pair. The test is part of what a copy is, and it is in bytes, so the CPU runs it at every
 * position before it scores any. */
#pragma once

#include "copies/grey_levels.h"
#include "match/template.h"

enum { PXI_MOST_PAIRS = 36, PXI_PAIRS_A_PASS = 3 };

/* Smoothed luma is the binomial mean of 3 x 3 pixels, halved so that differences fit a signed byte.
 * This takes the means of their three columns. */
PXI_INLINE int8_t pxi_smooth_luma(const uint8_t *columns)
{
    return (int8_t)(pxi_binomial(columns[0], columns[1], columns[2]) >> 1);
}

/* Each place is the top left of its 3 x 3 pixels. `least` is in smoothed luma. */
typedef struct pxi_pair {
    int16_t light_x, light_y, dark_x, dark_y;
    int8_t least;
} pxi_pair;

/* Those that reject the most come first. */
typedef struct pxi_pairs {
    pxi_grey_levels levels; /* of the pixels that they are tested on */
    int count, spare;       /* a copy may fail `spare` of them */
    pxi_pair items[PXI_MOST_PAIRS];
} pxi_pairs;

/* A copy keeps 1 / `weakening` of each difference, and may fail one pair in `leniency`, up to two.
 * A template may be too small, faint or large to have any pairs. */
pxh_status pxi_choose_pairs(pxh_context *context, const pxi_pattern *pattern,
                            pxi_grey_levels levels, int weakening, int leniency, pxi_pairs *pairs);

/* The pair at which a window of the template's size fails, or NULL. With an `ink`, the window's
 * distances from that are tested in place of its luma. */
const pxi_pair *pxi_failed_pair(const pxi_pairs *pairs, const pxi_ink *ink,
                                const pxh_image *window);
