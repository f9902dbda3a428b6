/* Choosing the scale levels of a model: for each, the size of its cells, and whether its coarse
 * templates keep within the template's border or extend past it. */
#pragma once

#include "pose/model/resample.h"

/* What the files that fill in a model share. */
typedef struct pxi_planner {
    pxh_context *context;
    const pxi_ranges *ranges;
    pxi_float_template *sheet;
    pxi_model *model;
    size_t level_capacity, coarse_capacity, tap_capacity, point_set_capacity, point_value_capacity;
} pxi_planner;

/* Gives a model whose bounds and radius are set its levels, and all that they use. */
pxh_status pxi_plan_poses(pxh_context *context, const pxi_ranges *ranges, pxi_float_template *sheet,
                          pxi_model *model);

/* Of the range, in log stretch. */
PXI_INLINE double pxi_middle_stretch(const pxi_model *model)
{
    return (model->bounds.log_stretch.low + model->bounds.log_stretch.high) / 2;
}

/* The side of a cell of that size at the level's scale, in template pixels. */
PXI_INLINE double pxi_cell_in_template(const pxi_model *model, const pxi_scale_level *level,
                                       int size)
{
    return pxi_cell_side(size) * exp(-level->log_scale - pxi_middle_stretch(model) / 2);
}
