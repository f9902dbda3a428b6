/* Scoring every position of a tile, to the accuracy that a map promises. */
#pragma once

#include "cpu/dense/tile.h"

/* `positions` is at most a tile with its border. `scores` has their shape, and contiguous aligned
 * rows of float32 or float64. */
pxh_status pxi_score_tile(const pxi_dense *dense, pxh_rect positions, const pxh_image *scores,
                          const pxi_worker *worker);
