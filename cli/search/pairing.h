/* Bringing two files of different depth or colours to one form. */
#pragma once

#include "files/ground.h"
#include "files/picture.h"

/* The `colours` of these forms count all channels but alpha, as `alpha` tells them apart. */

/* Reads through a picture that is not decoded, if its form depends on its values. */
bool measure_picture(pxh_context *context, picture *image, pxh_alpha alpha, pxh_form *form);

/* The form, right against floats alone, of a picture whose values have not been looked at. */
bool assume_form(pxh_context *context, const picture *image, pxh_alpha alpha, pxh_form *form);

/* What a picture of form `own` must become to be matched with one of form `other`. */
pxh_form form_for_pair(const pxh_form *own, const pxh_form *other);

bool is_same_form(const pxh_form *a, const pxh_form *b);

/* Pixels in a wanted form: `view` is the original's or points into `copy`. Start it zeroed; it may
 * be used again, and destroy_array releases `copy`. */
typedef struct adapted {
    pxh_image view, copy;
} adapted;

bool adapt_pixels(pxh_context *context, const pxh_image *pixels, const pxh_form *own,
                  const pxh_form *wanted, bool keeps_alpha, adapted *result);

/* What an image must be laid on before it is adapted, for a template that is decoded. */
pxi_ground ground_for(const picture *image, const picture *templ, pxh_alpha alpha);
bool lay_on_ground(const pxh_image *pixels, pxi_ground ground, adapted *result);
