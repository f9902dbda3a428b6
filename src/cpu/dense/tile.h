/* Passes of a dense engine over one tile. An engine yields, a few rows at a time, each window's
 * cross sum and, if the template has a mask, its other sums too. */
#pragma once

#include "core/pool.h"
#include "cpu/dense/box_sums.h"
#include "cpu/dense/plan.h"
#include "cpu/exact/scorer.h"

/* Readable beyond a tile's pixels, if they are bytes. */
enum { PXI_BYTE_ROW_PADDING = 8, PXI_BYTE_COLUMN_PADDING = 72 };

typedef struct pxi_tile pxi_tile;

typedef struct pxi_engine {
    /* Makes what all tiles share, in the context's scratch. */
    pxh_status (*prepare)(pxh_context *context, const pxh_template *templ, const pxi_plan *plan,
                          const void **operands);
    pxh_status (*start_pass)(const void *operands, pxi_tile *tile);
    /* For plans with bands: stages the tile and starts a pass on all threads, for its bands. */
    pxh_status (*start_shared_pass)(pxh_context *context, const void *operands, pxi_tile *tile);
    /* Fills the tile's sums from row y, a multiple of `block_rows`. */
    void (*sum_rows)(const void *operands, pxi_tile *tile, int64_t y);
    /* Or writes just the cross sums, modulo 2^32, for the short cut. */
    void (*sum_words)(const void *operands, pxi_tile *tile, int64_t y, uint32_t *crosses,
                      int64_t pitch);
} pxi_engine;

extern const pxi_engine pxi_direct_engine, pxi_fft_engine;

/* What the tiles of one map or search share. */
typedef struct pxi_dense {
    const pxi_exact *exact;
    pxi_plan plan;
    const pxi_engine *engine; /* NULL to score one by one */
    const void *operands;
    double error;           /* that an estimate may have; it starts as what a map promises */
    const pxi_tile *shared; /* whose bands are being scored, or NULL */
} pxi_dense;

pxh_status pxi_prepare_dense(pxh_context *context, const pxi_exact *exact, const pxi_plan *plan,
                             pxi_dense *dense);

/* The positions, and those of the plan's border that the image has. */
pxh_rect pxi_with_border(const pxi_dense *dense, pxh_rect positions);

struct pxi_tile {
    const pxi_dense *dense;
    const pxh_template *templ;
    pxi_isa isa;
    const pxi_worker *worker;
    pxi_arena *scratch;
    pxh_image packed;       /* under the tile's windows */
    pxh_image pixels;       /* the same, staged with one plane a channel */
    int64_t width, height;  /* in positions */
    int64_t top;            /* the row of the first */
    const pxi_tile *shared; /* if this is a band of it, and still has its frame */

    /* The engine reads with these, and may replace them. It fills in the rest of the frame. */
    pxi_frame frame;
    double clip;       /* a greater |u| is unusable, as is NaN. Infinite: no pixel can be */
    bool has_unusable; /* found by the engine */

    pxi_sum_rows sums; /* `block_rows` rows of each */
    int64_t block_rows;
    pxi_box_sums box;
    void *state; /* the engine's */
};

/* Leaves a frame that suits the whole tile. */
pxh_status pxi_open_tile(const pxi_dense *dense, pxh_rect positions, const pxi_worker *worker,
                         pxi_tile *tile);

/* Also starts the pass that the tile's bands take their sums from. */
pxh_status pxi_open_shared_tile(pxh_context *context, const pxi_dense *dense, pxh_rect positions,
                                pxi_tile *tile);

/* Copies some rows of the tile's packed pixels into its planes. */
void pxi_stage_rows(const pxi_tile *tile, int64_t y, int64_t count);

/* Leaves out the pixels that are far in value from this window's, so that they cost it
 * no accuracy. */
void pxi_frame_window(pxi_tile *tile, int64_t x, int64_t y);

pxh_status pxi_start_pass(pxi_tile *tile);

/* Gives the sums of one or more rows from y, which starts at 0 and skips none. */
pxh_status pxi_next_sums(pxi_tile *tile, int64_t y, pxi_sum_rows *sums);

/* A position in a tile. */
typedef struct pxi_place {
    int32_t x, y;
} pxi_place;

/* Makes a further pass, and scores the places, which are in reading order, from its sums. If those
 * are exact, so are the scores. If not, each value is within `error`, or is NaN. */
pxh_status pxi_rescore_from_sums(pxi_tile *tile, const pxi_place *places, int64_t count,
                                 double error, pxi_score *scores, bool *is_exact);

/* Reads one plane of the tile as u. */
pxi_plane_reader pxi_tile_reader(const pxi_tile *tile, int plane);
