/* A pass that tests every open position, patch by patch, and scores the survivors. */
#pragma once

#include "cpu/match/hunt.h"

enum { PXI_WORD_BITS = 32 };

typedef struct pxi_patch {
    const pxi_ladder *ladder;
    pxh_rect area;        /* positions */
    pxh_image pixels;     /* under their windows */
    void *state;          /* the sieve's; NULL if it cannot test this patch */
    pxi_cascade *cascade; /* the sieve adds its own time to this one's */
} pxi_patch;

typedef struct pxi_sieve {
    int64_t patch_width, patch_height; /* multiples of the ladder's side */
    double patch_time;                 /* however little of a patch is open */
    double other_block_time;           /* of the way that a block will take if it stays open */
    const void *shared;
    pxh_status (*start_patch)(const void *shared, pxi_patch *patch, pxi_arena *scratch);
    /* Clears the bits of rejected positions. Rows come in order, counted from the patch's top. */
    void (*test_row)(const void *shared, const pxi_patch *patch, int64_t row, uint32_t *open);
} pxi_sieve;

/* It stops early if the hoped bar is reached, since cells may be quicker from there. */
pxh_status pxi_run_sieve(pxi_hunt *hunt, const pxi_sieve *sieve);
