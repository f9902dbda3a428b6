/* Scoring every position of a tile, to the accuracy that a map promises. */
#pragma once

#include "cpu/match/exact.h"
#include "cpu/match/tile.h"

typedef struct pxi_dense {
    const pxi_exact *exact;
    pxi_plan plan;
    const pxi_engine *engine; /* NULL to score one by one */
    const void *operands;
} pxi_dense;

pxh_status pxi_prepare_dense(pxh_context *context, const pxi_exact *exact, const pxi_plan *plan,
                             pxi_dense *dense);

/* `positions` is at most a tile with its border. `scores` has their shape, and contiguous aligned
 * rows of float32 or float64. */
pxh_status pxi_score_tile(const pxi_dense *dense, pxh_rect positions, const pxh_image *scores,
                          pxi_arena *scratch);
