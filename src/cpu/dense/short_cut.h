/* A quicker way from an engine's sums to scores, for the commonest map: see kernels/zncc.h. */
#pragma once

#include "cpu/dense/kernels/zncc.h"
#include "cpu/dense/tile.h"

typedef struct pxi_short_cut {
    pxi_tile *tile;
    pxi_zncc_tile zncc;
    uint32_t *crosses;
    int64_t block_rows;
} pxi_short_cut;

/* In place of pxi_start_pass, for float32 scores where pxi_suits_short_cut. */
pxh_status pxi_start_short_cut(pxi_tile *tile, pxi_short_cut *cut);

/* Writes `block_rows` rows from y, NaN where uncertain, and says whether there may be one. */
bool pxi_take_short_cut(const pxi_short_cut *cut, const pxh_image *scores, int64_t y);
