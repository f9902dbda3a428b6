/* One view of the searched area on the device, and its cells. Cells lie on a grid that starts at
 * the area's corner, so a view's cells do not depend on where it was cut. */
#pragma once

#include "pose/backend.h"

/* In the area's grid of that side, the first sample is cell (x, y). */
typedef struct pxi_cells {
    pxi_source source;
    double side;
    int64_t x, y;
} pxi_cells;

typedef struct pxi_pose_pyramid {
    pxh_context *context;
    pxi_mark host_mark, device_mark;
    pxi_cells pixels;
    pxi_cells cells[PXI_CELL_SIZES]; /* floats, by size. The side is 0 until they are made */
    const float *tints[PXI_CELL_SIZES][PXI_TINTS]; /* laid out as those cells are, or NULL */
} pxi_pose_pyramid;

/* Chooses how to read `pixels`, so that their contrast survives in floats. */
pxh_status pxi_choose_source(pxh_context *context, const pxh_template *templ,
                             const pxh_image *pixels, pxi_source *source);

/* `view` is a rectangle of the source's image, whose corner is (x, y) of the area. Closing releases
 * all scratch taken since. */
pxh_status pxi_open_pyramid(pxh_context *context, const pxi_source *source, int64_t x, int64_t y,
                            pxh_rect view, pxi_pose_pyramid *pyramid);
void pxi_close_pyramid(pxi_pose_pyramid *pyramid);

/* Makes the cells of each size whose bit is set. Some may be empty. */
pxh_status pxi_make_cells(pxi_pose_pyramid *pyramid, uint64_t sizes);

/* Makes the tints of cells that are made. The image has three channels. */
pxh_status pxi_make_tints(pxi_pose_pyramid *pyramid, uint64_t sizes);

/* A fit to those cells, over the model's ranges, that takes no step. */
pxi_fit pxi_fit_to(const pxi_cells *cells, const pxh_template *templ);
