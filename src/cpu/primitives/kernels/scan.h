/* Running sums of a tile that has been widened to uint32, int64 or float64. */
#pragma once

#include "core/isa.h"
#include "primitives/elements.h"

enum { PXI_SCAN_PADDING = 64, PXI_SCAN_MAX_CHANNELS = 4 };

/* What a row has summed to so far. */
typedef union pxi_carry {
    uint64_t integer;
    pxi_long_sum real;
} pxi_carry;

typedef struct pxi_scan_tile {
    const void *terms; /* no padding */
    int64_t width, height;
    pxi_carry *carries; /* one a row, read and updated; NULL if rows start and end here */
    void *columns;      /* a table's row above the tile, updated likewise; NULL for a row scan */
    char *
        sums; /* rows of unbroken elements; may be `terms`. NULL: just add the terms to `columns` */
    int64_t row_stride;
    /* If above 1, so many channels take turns among the `width` terms of a row. That is for tables
     * alone, and without carries. */
    int64_t channels;
} pxi_scan_tile;

typedef struct pxi_scan_kernels {
    void (*scan)(pxh_type type, const pxi_scan_tile *tile);

    /* The same for a uint32 table, straight from rows of bytes. NULL where that is no faster.
     * `columns` has PXI_SCAN_PADDING spare bytes. */
    void (*scan_bytes)(const pxi_scan_tile *tile, int64_t terms_stride);

    /* Forms a term other than the value itself, for a tile that lies at `rect`. */
    void (*weigh)(pxh_type type, int term, const void *values, pxh_rect rect, void *terms);
} pxi_scan_kernels;

PXI_DECLARE_KERNELS(scan);
