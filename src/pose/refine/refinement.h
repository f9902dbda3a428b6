/* From seeds to refined poses, in one view. */
#pragma once

#include "pose/detect/seeds.h"

/* Seeds this many of the coarsest cells from a pose can bear on it, by drifting there or by
 * outranking one that would have. */
enum { PXI_HALO_CELLS = 20, PXI_HALO_PIXELS = 24 };

/* A pass at a threshold of 0.8 is trusted to find what scores this much. */
#define PXI_SURE_SCORE 0.85

/* Takes the seeds through their stages, and leaves the finished hypotheses that meet their need. */
pxh_status pxi_follow_seeds(const pxi_refinement *descent, pxi_pose_pyramid *pyramid,
                            pxi_hypotheses *hypotheses);

/* Adds a finished hypothesis in the middle of the area, if that is owned. A flat area has no seeds,
 * but it still has a best pose. */
pxh_status pxi_add_middle_pose(const pxi_refinement *descent, pxi_pose_pyramid *pyramid,
                               pxh_rect owned, pxi_hypotheses *hypotheses);

/* Drops the finished hypotheses that lie beside a known one. */
pxh_status pxi_drop_known(const pxi_refinement *descent, pxh_context *context,
                          const pxi_hypotheses *known, pxi_hypotheses *hypotheses);
