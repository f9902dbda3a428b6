/* How a TIFF page is cut into strips or tiles, which are both called chunks here, and how they are
 * compressed. A page's samples lie in one plane, or in a plane for each channel. */
#pragma once

#include "files/tiff/directory.h"

typedef struct pxi_tiff_codec {
    int number;
    const char *name;
    bool takes_any_bytes; /* it knows nothing of pixels */
    bool takes_predictor;
    bool logs_damage, is_optional; /* see logs_damage and may_lack_codec in pxi_encoded */
} pxi_tiff_codec;

enum { PXI_TIFF_UNCOMPRESSED = 1, PXI_TIFF_OLD_JPEG = 6, PXI_TIFF_JPEG = 7 };

typedef struct pxi_tiff_layout {
    const pxi_tiff_file *file;
    pxi_directory directory;
    const pxi_tiff_codec *codec;
    int64_t width, height, channels, planes;
    int bits;

    bool is_tiled;
    int64_t chunk_width, chunk_height;
    int64_t row_size;     /* in bytes, of a chunk's row once it is decompressed */
    int64_t across, down; /* chunks in a plane */
    pxi_chunk *chunks;    /* plane by plane, and row by row; for pxi_free */
} pxi_tiff_layout;

/* Fills in the rest from `file` and `directory`, and checks that the file holds every chunk. The
 * chunks of a stack with one directory are those of page `slice`, which is otherwise 0. */
pxh_status pxi_read_layout(pxi_tiff_layout *layout, int64_t slice);

/* The rows that the chunk stores: a plane's last strip may be short, but a tile never is. */
int64_t pxi_chunk_rows(const pxi_tiff_layout *layout, int64_t index);

/* How libvips is to decode the page's chunks. */
pxi_encoded pxi_tiff_encoding(const pxi_tiff_layout *layout);
