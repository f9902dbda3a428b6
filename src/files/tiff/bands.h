/* A TIFF page whose samples are plain numbers: grey, RGB or bands of data.
 *
 * libvips refuses many of their sizes and layouts, and gives others a meaning of its own. So it is
 * only asked to decompress, with the chunks described as rows of bytes, and the samples are
 * unpacked here. An uncompressed page needs no libvips. */
#pragma once

#include "files/tiff/layout.h"

typedef struct pxi_tiff_bands pxi_tiff_bands;

/* The type that the layout's samples are read as. */
pxh_status pxi_tiff_sample_type(const pxi_tiff_layout *layout, pxh_type *type);

/* Borrows both. Chunks that a sparse file leaves out hold the page's `no_data`, or else zero. */
pxh_status pxi_open_tiff_bands(const pxi_tiff_layout *layout, const pxi_stored_page *page,
                               pxi_tiff_bands **opened);
void pxi_close_tiff_bands(pxi_tiff_bands *bands);

/* Rows are asked for in order. */
pxh_status pxi_read_tiff_bands(pxi_tiff_bands *bands, int64_t top, int64_t count, uint8_t *rows);
