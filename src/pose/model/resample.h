/* A float template's means over boxes, and the textures that hold them. Beyond its border, a
 * texture repeats the outermost pixels. The grey plane keeps only PXI_BACKGROUND of their contrast,
 * since they may be a thin outline as well as the start of the background. */
#pragma once

#include "pose/model/float_template.h"
#include "pose/model/model.h"

pxh_status pxi_make_table(pxi_float_template *sheet, int plane);

/* The mean of a square of the grey plane, whose table has been made. */
double pxi_box_mean(const pxi_float_template *sheet, double u, double v, double side);

/* Whether a point lies `inset` within the box and the mask. A negative inset reaches beyond. */
bool pxi_lies_within(const pxi_float_template *sheet, double u, double v, double inset);

/* `blur` is the side of the box that each texel averages. Free the texels with pxi_free. */
pxh_status pxi_make_texture(pxi_float_template *sheet, double blur, pxi_texture *texture);

/* Gives the number of the model's texture nearest to `blur`, and makes it if need be. */
pxh_status pxi_need_texture(pxi_model *model, pxi_float_template *sheet, double blur,
                            int32_t *texture);
