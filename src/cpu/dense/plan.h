/* The cost model, and the dense engine and tiles that it picks. Times are nanoseconds on one core
 * of a reference processor; only their ratios matter. */
#pragma once

#include "match/template.h"

typedef enum pxi_dense_engine {
    PXI_DENSE_ONE_BY_ONE, /* few positions */
    PXI_DENSE_DIRECT,
    PXI_DENSE_FFT,
} pxi_dense_engine;

typedef struct pxi_plan {
    pxi_dense_engine engine;
    int64_t columns, rows;           /* of tiles */
    int64_t tile_width, tile_height; /* in positions, without the border */
    int64_t fft_width, fft_height;
    double setup_cost, tile_cost;
} pxi_plan;

#define PXI_ANY_TILE_SIDE INT32_MAX

/* Tiles have sides of at most about `tile_side`, and also score `border` positions all round. */
pxi_plan pxi_plan_dense(const pxh_context *context, const pxh_template *templ, pxh_rect positions,
                        int64_t border, int64_t tile_side);

/* The same for a map that the FFT must make. */
pxi_plan pxi_plan_fft(const pxh_context *context, const pxh_template *templ, pxh_rect positions);

typedef struct pxi_rough_request {
    int64_t width, height, channels; /* of the templates, at most */
    int templates;
    pxh_rect positions;
    int64_t multiple; /* of the tiles' sides */
} pxi_rough_request;

/* Makes room for one more template. */
PXI_INLINE void pxi_join_rough_request(pxi_rough_request *request, int64_t width, int64_t height,
                                       pxh_rect positions)
{
    request->width = pxi_max(request->width, width);
    request->height = pxi_max(request->height, height);
    request->positions = pxi_rect_unite(request->positions, positions);
    request->templates++;
}

/* For an FFT in float. The times are those of one template, with its share of the common work. */
pxi_plan pxi_plan_rough(const pxh_context *context, const pxi_rough_request *request);

/* Of one template's turn on a tile. The work that they have in common takes about as long. */
PXI_INLINE double pxi_rough_turn_time(const pxi_plan *plan, int templates)
{
    return plan->tile_cost * templates / (templates + 1);
}

pxh_rect pxi_tile_positions(const pxi_plan *plan, pxh_rect positions, int64_t tile);

PXI_INLINE double pxi_plan_cost(const pxi_plan *plan)
{
    return plan->setup_cost + (double)(plan->columns * plan->rows) * plan->tile_cost;
}

/* How much longer floating-point vector work takes than with AVX-512. */
double pxi_vector_slowdown(pxi_isa isa);

double pxi_exact_cost(pxi_isa isa, const pxh_template *templ);

/* Whether the short cut can make its float32 scores. */
bool pxi_suits_short_cut(const pxh_template *templ);

/* Bytes in a pixel's sum of squares. */
PXI_INLINE int64_t pxi_square_digits(const pxh_template *templ)
{
    return templ->channels > 1 ? 3 : 2;
}
