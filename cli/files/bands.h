/* Reading a picture that is too large to hold, a band of rows at a time. */
#pragma once

#include "files/picture.h"

typedef bool band_visitor(const pxh_part *band, void *user);

/* The bands own about `band_bytes` each, top to bottom, and reach `margin` rows further. */
bool visit_bands(picture *image, int64_t band_bytes, int64_t margin, band_visitor *visit,
                 void *user);

/* The mean of each block of `factor` by `factor` pixels. `small` is for destroy_array, even after a
 * failure; it has the picture's type if that is 8-bit. */
bool shrink_picture(pxh_context *context, picture *image, int64_t factor, pxh_image *small);
