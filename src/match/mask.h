/* What hides a template's pixels: the caller's mask, NaN, and alpha. Masks have a byte a pixel.
 * The images are unpadded host copies. */
#pragma once

#include "core/common.h"

/* Pixels with less than this share of the full alpha take on the background. */
#define PXI_OPAQUE_SHARE 0.98

void pxi_hide_zeros(const pxh_image *given_mask, uint8_t *mask);
void pxi_hide_nans(const pxh_image *pixels, uint8_t *mask);

typedef enum pxi_alpha_kind {
    PXI_ALPHA_IS_CONSTANT,
    PXI_ALPHA_IS_ZERO,
    PXI_ALPHA_IS_SHAPE,
    PXI_ALPHA_IS_LIKE_DATA, /* varied, and seldom clear or opaque */
} pxi_alpha_kind;

/* Judges the last channel, and hides the pixels that are not all but opaque. In a translucent
 * template those are judged by its usual alpha, and not by a few more opaque pixels. */
pxi_alpha_kind pxi_hide_transparent(const pxh_image *pixels, uint8_t *mask);

/* Hides in `mask` the translucent pixels that are far in colour from the first opaque one, as a
 * shadow is. `full` is the greatest alpha. */
void pxi_hide_shadows(const pxh_image *pixels, const uint8_t *opaque, double full, uint8_t *mask);

/* Whether the pixels under the mask are all alike, the last channel apart. */
bool pxi_has_one_colour(const pxh_image *pixels, const uint8_t *mask);
