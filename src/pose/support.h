/* A patch whose content has gone, or has moved beyond the radius, can still have one clear peak.
 * Such a peak is weak, and its neighbours seldom share it. */
#pragma once

#include "core/common.h"

/* Flags as ambiguous each weak vector of a grid that under half of its neighbours agree with. */
void pxi_flag_unsupported(pxh_vector *vectors, int64_t columns, int64_t rows, int64_t step);
