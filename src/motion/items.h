/* What a pass is given and gives, for C and CUDA alike. passes.h lists the passes.
 *
 * A pass applies one rule to each window of a list, on the device. The items of a pass may run in
 * any order, or at once, so none writes what another reads. */
#pragma once

#include "motion/windows.h"

typedef struct pxi_item {
    int64_t index;  /* in the list */
    int64_t number; /* of the node, or of the vector in its batch */
    int part;       /* for a pass that has several items to a window */
} pxi_item;

/* A rule gives a number for the pass to list, or else this. */
enum { PXI_UNLISTED = -1 };

/* What the host needs to know of a window, to plan a search for it. */
typedef struct pxi_note {
    int64_t number;
    float shift[2];
    float merit;
    uint32_t zero; /* in place of padding, which a GPU would leave unwritten */
} pxi_note;

/* How far searches reach, in a level's pixels. */
typedef struct pxi_reach {
    int32_t near;           /* any window may be searched this far; 0 for none */
    int32_t wide_x, wide_y; /* a few may be searched this far; 0 for none */
    int32_t searched;       /* the side of the square that stands for a window in a search */
} pxi_reach;
