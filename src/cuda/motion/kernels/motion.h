/* The arguments of the kernels of coarse.cu, window_search.cu, window_fit.cu and passes.cu. */
#pragma once

#include "motion/passes.h"

enum {
    PXI_COARSE_THREADS = 256,
    PXI_PASS_THREADS = 128,

    /* A block searches one tile, and each thread a run of its offsets. */
    PXI_SEARCH_TILE_SIDE = 32,
    PXI_SEARCH_RUN = 4,
    PXI_SEARCH_THREADS = PXI_SEARCH_TILE_SIDE * PXI_SEARCH_TILE_SIDE / PXI_SEARCH_RUN,

    /* A block fits one window, and each of its warps a band of about so many rows. */
    PXI_FIT_ROWS = 8,
    PXI_MOST_FIT_THREADS = 512,
    PXI_FIT_STATIC_BYTES = 4096, /* of shared memory, at most */
};

/* Grey windows of the usual sides have kernels whose layout is a constant. These are a kernel's
 * name, kind and side, the rows of a band, and the blocks that a multiprocessor should hold. */
#define PXI_FOR_EACH_FIXED_FIT(X)                                                                  \
    X(motion_deform_24, PXI_FIT_DEFORMATION, 24, 8, 4)                                             \
    X(motion_deform_32, PXI_FIT_DEFORMATION, 32, 16, 6)                                            \
    X(motion_deform_64, PXI_FIT_DEFORMATION, 64, 8, 1)                                             \
    X(motion_shift_32, PXI_FIT_SHIFT, 32, 16, 8)                                                   \
    X(motion_shift_64, PXI_FIT_SHIFT, 64, 8, 2)

/* A thread takes each cell. */
typedef struct pxi_shrink_arguments {
    pxi_frame frame;
    pxh_image cells;
    int32_t factor;
} pxi_shrink_arguments;

typedef struct pxi_band_arguments {
    pxh_image cells, band;
} pxi_band_arguments;

typedef struct pxi_window_search_arguments {
    pxi_pair pair;
    const pxi_search_tile *tiles;
    pxi_peaks *peaks;
} pxi_window_search_arguments;

typedef struct pxi_window_fit_arguments {
    pxi_pair pair;
    pxi_fit_layout layout;
    pxi_fit_kind kind;
    const pxi_start *starts;
    pxi_list list;
    int64_t first;     /* in the list */
    float *workspaces; /* one a block; NULL where shared memory holds them */
    pxi_fit *fits;
} pxi_window_fit_arguments;

typedef struct pxi_pass_arguments {
    pxi_pass_state state;
    pxi_pass pass;
    int32_t parts;
    pxi_list list;
    int64_t *listed;           /* NULL if the pass lists nothing; then so are the rest */
    unsigned long long *tally; /* 0 at first */
    volatile uint64_t *mailbox;
} pxi_pass_arguments;
