/* The arguments of tables.cu. */
#pragma once

#include "core/common.h"

/* A warp takes a tile: a strip of columns in a band of rows. */
enum { PXI_TABLE_THREADS = 128, PXI_TABLE_LANE_COLUMNS = 4, PXI_TABLE_STRIP = 128 };

typedef struct pxi_table_arguments {
    pxh_image image;
    pxh_image tables[4]; /* without their borders */
    int64_t strips, bands;
    int32_t terms, band_height;

    /* These hold uint64_t or double, with a plane for each channel and term, or are NULL if unused.
     * The first kernel writes each tile's own sums; the second reads running sums of those. */
    void *rights;  /* [plane][strip][y]: the tile's rows, run on over the strips */
    void *bottoms; /* [plane][band][strip][x]: the last row of the tile's table, run on over the
                      bands */
    void *corners; /* [plane][band][strip]: the table at the tile's last pixel */

    /* If not NULL, it gets the greatest of the channels' totals, which must fit uint32. */
    volatile uint64_t *posted_total;
} pxi_table_arguments;
