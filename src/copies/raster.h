/* Verification compares a template and a window cell by cell, in the template's frame.
 *
 * A raster divides the template into square cells, which for most drawn templates are its pixels. A
 * plane holds a float for each cell, and for a margin of cells all round, so a filter can run over
 * it as one long row. */
#pragma once

#include "copies/grey_levels.h"
#include "pose/pose.h"

enum { PXI_RASTER_MARGIN = 8, PXI_RASTER_LANES = 16 };

typedef struct pxi_raster {
    int32_t width, height; /* in cells */
    int32_t pitch, size;   /* floats in a plane's row, and in all of it */
    double step;           /* a cell's side in the template's pixels */
} pxi_raster;

pxi_raster pxi_make_raster(int64_t width, int64_t height, double step);

PXI_INLINE int32_t pxi_cell(const pxi_raster *raster, int32_t x, int32_t y)
{
    return (y + PXI_RASTER_MARGIN) * raster->pitch + x + PXI_RASTER_MARGIN;
}

PXI_INLINE int32_t pxi_middle_cell(const pxi_raster *raster)
{
    return pxi_cell(raster, raster->width / 2, raster->height / 2);
}

/* The template coordinates, as in pose.h, of the middle of the cell with that index. */
PXI_INLINE pxh_point pxi_cell_centre(const pxi_raster *raster, int32_t index)
{
    const int32_t x = index % raster->pitch - PXI_RASTER_MARGIN;
    const int32_t y = index / raster->pitch - PXI_RASTER_MARGIN;
    const pxh_point centre = {(x - (raster->width - 1) / 2.0) * raster->step,
                              (y - (raster->height - 1) / 2.0) * raster->step};
    return centre;
}

/* Where the template lies in an image. */
typedef struct pxi_placement {
    pxh_point centre;
    pxi_linear map;
} pxi_placement;

/* Fills a plane of levels for each of the image's channels, one after another, with the mean of
 * each cell. Fills `known` with 1, or with 0 where a cell lies outside the image or is not finite.
 * Margins become 0. Returns the blur that the cells have from pixels and resampling, as a variance
 * in cells. */
float pxi_read_cells(const pxi_raster *raster, const pxh_image *image, pxi_grey_levels levels,
                     pxi_placement place, float *planes, float *known);
