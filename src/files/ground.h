/* A drawing on a clear ground.
 *
 * An image's alpha is ignored as a rule. But ink of one colour on a clear ground shows only in the
 * alpha, since the clear pixels may well hold the ink's colour too. For a template of such ink, an
 * image that has alpha is laid on a ground that the ink stands out from. */
#pragma once

#include "pixhound.h"

typedef enum pxi_ground { PXI_NO_GROUND, PXI_BLACK_GROUND, PXI_WHITE_GROUND } pxi_ground;

/* The last channel of both is alpha, and the pixels are in host memory. */

/* No ground unless the template is ink, in 8 or 16 bits. */
pxi_ground pxi_choose_ground(const pxh_image *templ);

/* False if the image is not of 8 or 16 bits, or its alpha is constant: a screenshot's is opaque,
 * or zero if its grabber left the fourth byte alone. */
bool pxi_needs_ground(const pxh_image *image);

/* `laid` has the image's size and type, and no alpha. */
void pxi_lay_on_ground(const pxh_image *image, pxi_ground ground, const pxh_image *laid);
