/* Scoring every position of a tile, to the accuracy that a map promises. */
#pragma once

#include "cpu/dense/tile.h"

/* `positions` is at most a tile with its border. `scores` has their shape, and contiguous aligned
 * rows of float32 or float64. */
pxh_status pxi_score_tile(const pxi_dense *dense, pxh_rect positions, const pxh_image *scores,
                          const pxi_worker *worker);

/* The policy for uncertain windows. While there are more than a pass over their tile is worth, it
 * picks one and asks for a pass that suits windows like it. A pass lowers `*uncertain` by those
 * that it rescores. The caller scores the rest one by one. */
pxh_status pxi_rescore_by_passes(const int64_t *uncertain, double windows_per_pass,
                                 pxh_status (*pass)(void *argument, int64_t index), void *argument);
