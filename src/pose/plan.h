/* Choosing cell sizes and steps from a template's size and detail. */
#pragma once

#include "pose/model.h"
#include "pose/sheet.h"

/* Gives the number of the model's texture nearest to `blur`, and makes it if need be. */
pxh_status pxi_need_texture(pxi_model *model, pxi_sheet *sheet, bool is_grey, double blur,
                            int32_t *texture);

/* Fills in the rungs, probes and taps of a model whose ranges are set. */
pxh_status pxi_plan_poses(pxh_context *context, pxi_sheet *sheet, pxi_model *model);
