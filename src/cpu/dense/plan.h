/* A plan is the engine and the tiles that compute a correlation at the least predicted cost. */
#pragma once

#include "core/pool.h"
#include "cpu/costs.h"
#include "match/template.h"

typedef enum pxi_dense_engine {
    PXI_DENSE_ONE_BY_ONE, /* for few positions */
    PXI_DENSE_DIRECT,
    PXI_DENSE_FFT,
} pxi_dense_engine;

typedef struct pxi_plan {
    pxi_dense_engine engine;
    int64_t columns, rows;           /* of tiles */
    int64_t tile_width, tile_height; /* in positions, without the border */
    int64_t fft_width, fft_height;
    int64_t border; /* positions that a tile also scores, all round */
    int64_t bands;  /* into which threads divide each tile, or 0 */
    double setup_cost, tile_cost;
    double transform_cost;    /* the part of a tile's cost that comes before its bands */
    double tile_bytes;        /* that a thread's transforms take */
    bool has_partial_spectra; /* each tile transforms the template's columns again */
} pxi_plan;

#define PXI_ANY_TILE_SIDE INT32_MAX

/* Tiles have sides of at most about `tile_side`, and also score `border` positions all round. */
pxi_plan pxi_plan_dense(const pxh_context *context, const pxh_template *templ, pxh_rect positions,
                        int64_t border, int64_t tile_side);

/* The same for a map that the FFT must make, without bands. */
pxi_plan pxi_plan_fft(const pxh_context *context, const pxh_template *templ, pxh_rect positions);

/* Templates that are correlated with one plane by an FFT in float. */
typedef struct pxi_filter_request {
    int64_t width, height; /* the templates' greatest */
    int64_t channels;      /* that are summed into the plane */
    int templates;
    pxh_rect positions;
    int64_t multiple; /* of the tiles' width */
} pxi_filter_request;

/* The costs are those of one template, with its share of the work on the image. */
pxi_plan pxi_plan_filter(const pxh_context *context, const pxi_filter_request *request);

pxh_rect pxi_tile_positions(const pxi_plan *plan, pxh_rect positions, int64_t tile);

PXI_INLINE double pxi_plan_cost(const pxi_plan *plan)
{
    return plan->setup_cost + (double)(plan->columns * plan->rows) * plan->tile_cost;
}

/* If the plan's grids are huge, frees the memory that earlier work left for reuse. */
void pxi_make_room_for_tiles(pxh_context *context, const pxi_plan *plan);

/* pxi_parallel for `count` of the plan's tiles, on fewer threads if the tiles are huge. */
pxh_status pxi_run_tiles(pxh_context *context, const pxi_plan *plan, int64_t count, double cost,
                         pxi_job job, void *argument);

/* The cost of one window's exact score. */
double pxi_exact_cost(pxi_isa isa, const pxh_template *templ);

/* Whether the short cut can make its float32 scores. */
bool pxi_suits_short_cut(const pxh_template *templ);

/* Bytes in a pixel's sum of squares. */
PXI_INLINE int64_t pxi_square_digits(const pxh_template *templ)
{
    return templ->channels > 1 ? 3 : 2;
}
