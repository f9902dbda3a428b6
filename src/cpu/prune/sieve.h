/* A pass that tests every open position, patch by patch, and scores the survivors. Several hunts
 * may share the work on a patch. */
#pragma once

#include "cpu/prune/stages.h"

enum { PXI_WORD_BITS = 32 };

typedef struct pxi_patch {
    pxh_image pixels; /* under the largest template's windows */
    int64_t width;    /* in positions, for the smallest */
    void *state;      /* the sieve's; NULL if it cannot test this patch */

    /* The hunt in hand. */
    int index;
    const pxi_ladder *ladder;
    pxi_cascade *cascade;
    pxh_rect area;        /* its positions; every hunt's start at the same corner */
    uint32_t *open_above; /* the row before's bits, if they may still be cleared */
} pxi_patch;

typedef struct pxi_sieve {
    pxi_search_state *hunts[PXI_MAX_PARTY];
    int count;
    int64_t patch_width, patch_height; /* multiples of the ladders' sides */
    double patch_time, turn_time; /* however little is open: for a patch, and each hunt on it */
    double other_time_factor;     /* a block that stays open takes this times its share */

    pxh_rect *patches; /* that are worth sieving */
    int64_t patch_count;

    const void *shared;
    pxh_status (*start_patch)(const void *shared, pxi_patch *patch, pxi_arena *scratch);
    void (*start_turn)(const void *shared, const pxi_patch *patch);
    /* Clears the bits of rejected positions. Rows come in order, counted from the patch's top. */
    void (*test_row)(const void *shared, const pxi_patch *patch, int64_t row, uint32_t *open);
} pxi_sieve;

/* Fills in the patches, from the hunts and the times. */
pxh_status pxi_choose_patches(pxi_sieve *sieve);

/* It stops early if a hoped threshold is reached, since cells may be quicker from there. */
pxh_status pxi_run_sieve(const pxi_sieve *sieve);
