/* Running sums over whole windows, for templates without a mask. */
#pragma once

#include "cpu/dense/kernels/rows.h"

/* The rows are the squares, each plane, the unusable flags if there are any, and a spare one. */
enum { PXI_BOX_ROWS = PXH_MAX_CHANNELS + 3 };

typedef struct pxi_box_sums {
    pxi_plane_reader readers[PXH_MAX_CHANNELS];
    double *columns[PXI_BOX_ROWS];
    double *spare; /* for sums that nobody reads */
    int count;
    double *screened; /* two rows of a plane and two of flags; NULL if pixels are read in place */
    int64_t pitch;
} pxi_box_sums;

struct pxi_tile;

/* Also puts their rounding error in the tile's frame. */
pxh_status pxi_start_box_sums(struct pxi_tile *tile);

/* Sums the windows in `count` rows from y into the tile's sums. Rows come in order. */
void pxi_advance_box_sums(const struct pxi_tile *tile, int64_t y, int64_t count);
