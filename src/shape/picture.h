/* A template as planes of floats at the size at which its edges are found. */
#pragma once

#include "core/source.h"
#include "match/template.h"

/* The template's outermost pixels are repeated for this many more on every side, so that a narrow
 * margin of ground outlasts the shrinking. */
enum { PXI_PICTURE_MARGIN = 2 };

/* Its planes are unpadded, and lie in the context's scratch. */
typedef struct pxi_shape_picture {
    int32_t width, height, channels, factor;
    pxh_point end; /* where the template's right and bottom borders lie */
    pxh_image colours[PXH_MAX_CHANNELS];
    pxh_image alpha; /* from 0 to 1; without data if it is the same all over */
    pxh_image mask;  /* likewise */
} pxi_shape_picture;

/* Shrinks the colours as `reading` gives them. Without `has_mask`, only NaN makes a mask. */
pxh_status pxi_make_shape_picture(pxh_context *context, const pxh_template *templ, bool has_mask,
                                  const pxi_source *reading, int32_t factor,
                                  pxi_shape_picture *made);

PXI_INLINE float *pxi_floats(const pxh_image *plane)
{
    return plane->data;
}

/* Of the finite values. It is reversed if there are none. */
pxh_range pxi_range_of_floats(const pxh_image *plane);
