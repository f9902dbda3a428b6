/* One pass of a dense engine over one tile. An engine yields, a few rows at a time, each window's
 * cross sum and, if the template has a mask, its other sums too. */
#pragma once

#include "cpu/kernels/rows.h"
#include "cpu/match/plan.h"

typedef struct pxi_tile {
    const pxh_template *templ;
    pxi_isa isa;
    pxi_arena *scratch;
    pxh_image pixels;      /* under the tile's windows, one plane a channel */
    int64_t width, height; /* in positions */

    /* The engine reads with these, and may replace them. It fills in the rest of the frame. */
    pxi_frame frame;
    double clip;       /* a greater |u| is unusable, as is NaN. Infinite: no pixel can be */
    bool has_unusable; /* found by the engine */

    pxi_sum_rows sums; /* `block_rows` rows of each, `pitch` apart */
    int64_t block_rows, pitch;
    void *state; /* the engine's */
} pxi_tile;

typedef struct pxi_engine {
    /* Makes what all tiles share, in the context's scratch. */
    pxh_status (*prepare)(pxh_context *context, const pxh_template *templ, const pxi_plan *plan,
                          const void **operands);
    pxh_status (*start_tile)(const void *operands, pxi_tile *tile);
    /* Fills the tile's sums from row y, a multiple of `block_rows`. */
    void (*sum_rows)(const void *operands, pxi_tile *tile, int64_t y);
    int64_t row_padding, column_padding; /* readable beyond `pixels` */
} pxi_engine;

extern const pxi_engine pxi_direct_engine, pxi_fft_engine;

enum { PXI_MAX_BLOCK_ROWS = 8 };

/* Reads one plane of the tile as u. */
pxi_plane_reader pxi_tile_reader(const pxi_tile *tile, int plane);

/* Running sums over whole boxes, for templates without a mask. The rows are the squares, each
 * plane, the unusable flags if there are any, and a spare one. */
enum { PXI_BOX_ROWS = PXH_MAX_CHANNELS + 3 };

typedef struct pxi_box_sums {
    pxi_plane_reader readers[PXH_MAX_CHANNELS];
    double *columns[PXI_BOX_ROWS], *sums[PXI_BOX_ROWS];
    int count;
    double *screened; /* two rows of a plane and two of flags; NULL if pixels are read in place */
    int64_t pitch;
} pxi_box_sums;

/* The sums will go to the tile's; this puts their rounding error in its frame. */
pxh_status pxi_start_box_sums(pxi_tile *tile, pxi_box_sums *box);

/* Sums the windows in row y, which goes up by one from 0. */
void pxi_advance_box_sums(const pxi_tile *tile, const pxi_box_sums *box, int64_t y);
