/* How close two different pixel values in a tile can be. It turns "nearly flat" into "flat". */
#pragma once

#include "cpu/dense/tile.h"

/* No two different values of one plane, 0 included, are closer than `gap`; that is 0 if the values
 * are too many. */
pxh_status pxi_find_least_gap(const pxi_tile *tile, double *gap);
