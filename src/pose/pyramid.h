/* One view of the searched area on the device, and its cells. Cells lie on a grid that starts at
 * the area's corner, so a view's cells do not depend on where it was cut. */
#pragma once

#include "pose/backend.h"

enum { PXI_PYRAMID_LEVELS = 64 };

/* In the area's coordinates, a level's first sample is cell (x, y). */
typedef struct pxi_cells {
    pxi_source source;
    int64_t side, x, y;
} pxi_cells;

typedef struct pxi_pose_pyramid {
    pxh_context *context;
    pxi_mark host_mark, device_mark;
    int count;
    pxi_cells levels[PXI_PYRAMID_LEVELS]; /* the first holds the pixels */
} pxi_pose_pyramid;

/* Chooses how to read `pixels`, so that their contrast survives in floats. */
pxh_status pxi_choose_source(pxh_context *context, const pxh_template *templ,
                             const pxh_image *pixels, pxi_source *source);

/* `view` is a rectangle of the source's image, whose corner is (x, y) of the area. Closing releases
 * all scratch taken since. */
pxh_status pxi_open_pyramid(pxh_context *context, const pxi_source *source, int64_t x, int64_t y,
                            pxh_rect view, pxi_pose_pyramid *pyramid);
void pxi_close_pyramid(pxi_pose_pyramid *pyramid);

/* Makes the level on first use, from the coarsest one that divides it. It may be empty. */
pxh_status pxi_pose_pyramid_level(pxi_pose_pyramid *pyramid, int64_t side, const pxi_cells **level);

/* A fit to those cells, over the model's ranges, that takes no step. */
pxi_fit pxi_fit_to(const pxi_cells *cells, const pxh_template *templ);
