/* From seeds to refined poses, in one view. Hypotheses are fitted in finer and finer cells, and
 * last on the pixels. After each stage, those go on that reach its cutoff and are not clearly
 * beaten by a neighbour. */
#pragma once

#include "pose/pass.h"

/* Seeds this many of the coarsest cells from a pose can bear on it, by drifting there or by
 * outranking one that would have. */
enum { PXI_HALO_CELLS = 20, PXI_HALO_PIXELS = 24 };

/* Leaves the finished hypotheses that meet the pass's threshold and overhang. */
pxh_status pxi_refine_hypotheses(const pxi_pass *pass, pxi_pose_pyramid *pyramid,
                                 pxi_hypotheses *hypotheses);

/* Adds a finished hypothesis in the middle of the area, if that is owned. A flat area has no seeds,
 * but it still has a best pose. */
pxh_status pxi_add_middle_pose(const pxi_pass *pass, pxi_pose_pyramid *pyramid, pxh_rect owned,
                               pxi_hypotheses *hypotheses);
