/* Choosing cell sizes and steps from a template's size and detail. */
#pragma once

#include "pose/model/float_template.h"
#include "pose/model/model.h"

/* Fills in the levels, probes and taps of a model whose ranges are set. */
pxh_status pxi_plan_poses(pxh_context *context, pxi_float_template *sheet, pxi_model *model);
