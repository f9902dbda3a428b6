/* Choosing the fits that a level's seeds go through, and making the point sets for them. */
#pragma once

#include "pose/model/plan.h"

pxh_status pxi_add_stages(pxi_planner *plan, pxi_scale_level *level);
