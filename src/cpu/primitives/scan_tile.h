/* A scan's plan, and the work on one of its tiles. For scan.c alone. */
#pragma once

#include "core/image.h"
#include "cpu/primitives/kernels/scan.h"
#include "primitives/primitives.h"

typedef enum scan_kind { TABLES, ROW_SUMS, PHASORS } scan_kind;

typedef struct scan {
    scan_kind kind;
    const pxh_image *image;
    pxh_image outputs[PXI_TERM_COUNT]; /* of the image's size: a table's border is left out */
    int terms;
    double start[2];
    pxi_isa isa;

    pxh_type type; /* that is summed */
    int64_t size;
    int64_t tile_width, tile_height;
    int64_t interleaved; /* channels that are summed at once: 1, or all in tiles of whole rows */
    bool reads_bytes;    /* with scan_bytes, in place of widening them */
    bool in_bands, is_rehearsal;
    int64_t pieces, piece_length;

    /* What each piece takes over, for each channel and term: the table's row above a band, or a
     * carry for each row of a run of columns. With a stride of 0, pieces run in turn and share. */
    char *handovers;
    int64_t handover_stride;
} scan;

/* One channel of a tile, or all if they are interleaved, and the state of its first term. */
typedef struct tile {
    pxh_rect rect;
    int64_t number, channel;
    pxi_carry *carries;
    char *columns;
    int64_t carries_per_term, columns_per_term;
    void *values, *terms;
} tile;

PXI_INLINE pxh_image view_of(const scan *work, const pxh_image *image, const tile *at)
{
    const pxh_image crop = pxi_crop(image, at->rect);
    return pxi_channels(&crop, at->channel, work->interleaved);
}

/* `at` has the state of the first channel. */
void pxi_scan_one_tile(const scan *work, tile at);
