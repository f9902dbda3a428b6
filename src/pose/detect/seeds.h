/* The hypotheses that a pass starts from, in one view. */
#pragma once

#include "pose/pass.h"

/* Makes the pyramid's cells, and replaces the hypotheses with the seeds that the scan finds in
 * `seeded`, a rectangle of the area. */
pxh_status pxi_scan_levels(const pxi_pass *pass, pxi_pose_pyramid *pyramid, pxh_rect seeded,
                           pxi_hypotheses *hypotheses);

/* Adds the close copies at quarter turns, which the upright search finds without fail. They need
 * only the last fit. */
pxh_status pxi_add_exact_seeds(const pxi_pass *pass, const pxi_pose_pyramid *pyramid,
                               pxh_rect seeded, pxi_hypotheses *hypotheses);
