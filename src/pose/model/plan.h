/* Choosing cell sizes and steps from a template's size and detail. */
#pragma once

#include "pose/model/model.h"
#include "pose/model/float_template.h"

/* Fills in the rungs, probes and taps of a model whose ranges are set. */
pxh_status pxi_plan_poses(pxh_context *context, pxi_sheet *sheet, pxi_model *model);
