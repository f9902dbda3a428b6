/* A volume template's cells, in the form that match/bounds.h tests. Its words hold here too, with a
 * third axis, and with cells whose sides may differ. */
#pragma once

#include "cpu/volume/kernels/voxel_cells.h"
#include "volume/job.h"

/* The finest level whose test costs at most `taps_per_position`, in the context's scratch. It has
 * no taps if no bound applies, or if its cells would be no smaller than `most_samples`. */
pxh_status pxi_make_volume_level(const pxi_volume_job *job, int64_t taps_per_position,
                                 int64_t most_samples, pxi_volume_level *level);

/* Writes each phase's bound threshold for the similarity `threshold`, and returns the group's. */
float pxi_volume_level_thresholds(const pxi_volume_level *level, double threshold, float *phases);
