/* Coarse cells may leave a pose loose in some direction, as along a line or around a disc. Finer
 * detail then peaks too far along that ridge for one fit to reach. */
#pragma once

#include "pose/model/model.h"
#include "pose/refine/fit.h"

enum { PXI_STARTS_EACH_WAY = 3, PXI_MOST_RIDGE_STARTS = PXI_FREEDOMS * 2 * PXI_STARTS_EACH_WAY };

/* Writes copies of a fitted hypothesis along its loosest ridges, or in every direction, and gives
 * their number. */
size_t pxi_list_ridge_starts(const pxi_model *model, const pxi_fit *fit,
                             const pxi_hypothesis *former, bool tries_all, pxi_hypothesis *starts);
