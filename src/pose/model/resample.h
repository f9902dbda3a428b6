/* A sheet's means over boxes, and the textures that hold them. */
#pragma once

#include "pose/model/float_template.h"
#include "pose/model/model.h"

pxh_status pxi_make_table(pxi_float_template *sheet, int plane);

/* The mean of a square of the grey plane, whose table has been made. */
double pxi_box_mean(const pxi_float_template *sheet, double u, double v, double side);

/* `blur` is the side of the box that each texel averages. Free the texels with pxi_free. */
pxh_status pxi_make_texture(pxi_float_template *sheet, bool is_grey, double blur,
                            pxi_texture *texture);

/* Gives the number of the model's texture nearest to `blur`, and makes it if need be. */
pxh_status pxi_need_texture(pxi_model *model, pxi_float_template *sheet, bool is_grey, double blur,
                            int32_t *texture);

/* The first plane at a point. Fails unless that is `inset` within the template. */
PXI_INLINE bool pxi_sample_texture(const pxi_texture *texture, float u, float v, float inset,
                                   float *value)
{
    const pxi_spots spot = pxi_locate(texture, u, v, inset, true);
    *value = pxi_interpolate(texture, 0, &spot).value;
    return pxi_under_mask(texture, &spot, inset);
}
