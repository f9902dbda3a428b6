/* From seeds to refined poses, in one view. */
#pragma once

#include "pose/seeds.h"

/* Seeds this many of the coarsest cells from a pose can bear on it, by drifting there or by
 * displacing one that would have. */
enum { PXI_HALO_CELLS = 16, PXI_HALO_PIXELS = 24 };

/* Takes the seeds through their stages, and leaves the finished trials that reach the bar. */
pxh_status pxi_follow_seeds(const pxi_descent *descent, pxi_pyramid *pyramid, pxi_trials *trials);

/* Replaces the trials with one, scored at `pose`. */
pxh_status pxi_try_pose(const pxi_descent *descent, pxi_pyramid *pyramid, pxi_pose pose,
                        pxi_trials *trials);
