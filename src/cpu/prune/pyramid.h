/* An image's cells at each side, as bounds.h lays them out. Templates sought together share it. */
#pragma once

#include "cpu/costs.h"
#include "match/levels.h"

typedef struct pxi_cell_plane {
    float *cells; /* rows are padded, so that two spans may be read from any cell */
    int64_t columns, rows, pitch;
    bool is_built;
} pxi_cell_plane;

typedef struct pxi_pyramid {
    pxh_image image; /* packed */
    pxi_cell_plane planes[PXI_MAX_LEVELS];
} pxi_pyramid;

/* Reserves every plane in the context's scratch, and builds none. */
pxh_status pxi_start_pyramid(pxh_context *context, const pxh_image *packed, pxi_pyramid *pyramid);

/* Builds the planes from side `finest` up that are not yet built. */
pxh_status pxi_build_pyramid(pxh_context *context, pxi_pyramid *pyramid, int32_t finest);

/* What that would cost. */
double pxi_pyramid_cost(const pxi_costs *costs, const pxi_pyramid *pyramid, int32_t finest);

PXI_INLINE int pxi_plane_index(int32_t side)
{
    return __builtin_ctz((unsigned)side) - 1;
}

PXI_INLINE const pxi_cell_plane *pxi_plane_of(const pxi_pyramid *pyramid, int32_t side)
{
    return &pyramid->planes[pxi_plane_index(side)];
}

/* The plane as an image. At side 1 that is the image itself, whose channels are still apart. */
pxh_image pxi_cells_of(const pxi_pyramid *pyramid, int32_t side);
