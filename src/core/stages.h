/* Every stage that a search can report, under the name that users see. A stage is one step that
 * takes in positions, or whatever else its search counts, and passes some of them on.
 *
 * An OPTIONAL stage only saves time, so a caller can turn it off. The answer depends on a NEEDED
 * one, which always runs. Devices that do the same step give it the same name. */
#pragma once

// clang-format off
#define PXI_FOR_EACH_STAGE(X)                                                                      \
    /* Upright searches. */                                                                        \
    X(SEED, "seed", OPTIONAL)             /* scores likely positions, to raise the threshold */    \
    X(CELL_BOUND, "cell-bound", OPTIONAL) /* rejects positions by the sums over cells */           \
    X(CELLS_32, "cells-32", OPTIONAL)     /* the CPU reports that for each side of cell */         \
    X(CELLS_16, "cells-16", OPTIONAL)                                                              \
    X(CELLS_8, "cells-8", OPTIONAL)                                                                \
    X(CELLS_4, "cells-4", OPTIONAL)                                                                \
    X(CELLS_2, "cells-2", OPTIONAL)                                                                \
    X(QUARTERS, "quarters", OPTIONAL)     /* tests each quarter of the groups that are left */     \
    X(PHASES, "phases", OPTIONAL)         /* tests each position of the groups that are left */    \
    X(REPEATS, "repeats", OPTIONAL)       /* spares windows that repeat an earlier one */          \
    X(BOX_FILTER, "box-filter", OPTIONAL) /* rejects positions by the sums over a few boxes */     \
    X(FFT_FILTER, "fft-filter", OPTIONAL) /* rejects positions by a correlation in float */        \
    X(DENSE, "dense", NEEDED)             /* scores whole tiles */                                 \
    X(EXACT, "exact", NEEDED)             /* scores each position that is left */                  \
    X(DEFERRED, "deferred", OPTIONAL)     /* scores a dense tile's peaks only if unsuppressed */   \
                                                                                                   \
    /* Upright searches on the GPU alone. */                                                       \
    X(CELL_SUMS, "cell-sums", OPTIONAL) /* sums the cells that the cell bound tests */             \
    X(TILE_SEED, "tile-seed", OPTIONAL) /* raises the threshold to suit each tile's peak */        \
    X(CONFIRM, "confirm", NEEDED)       /* scores candidates exactly, and keeps the peaks */       \
                                                                                                   \
    /* Copies. */                                                                                  \
    X(PAIR_TEST, "pair-test", OPTIONAL)     /* rejects positions by light and dark places */       \
    X(PAIR_SCORE, "pair-score", NEEDED)     /* scores what passes, and finds its peaks */          \
    X(INK_DISTANCE, "ink-distance", NEEDED) /* each pixel's distance from a glyph's ink */         \
    X(OVERHANG, "overhang", NEEDED)         /* scores positions across the border */               \
    X(VERIFY, "verify", NEEDED)             /* tells copies from look-alikes */                    \
                                                                                                   \
    /* Poses. */                                                                                   \
    X(POSE_CELLS, "pose-cells", NEEDED) /* shrinks the image */                                    \
    X(POSE_COLOURS, "pose-colours", OPTIONAL) /* scans only where a drawing's colours are */       \
    X(POSE_SCAN, "pose-scan", NEEDED) /* finds seeds with coarse templates */                      \
    X(POSE_CELL_FIT, "pose-cell-fit", NEEDED) /* refines in cells */                               \
    X(POSE_RESTART, "pose-restart", NEEDED) /* tries other starts */                               \
    X(POSE_PIXEL_FIT, "pose-pixel-fit", NEEDED) /* refines on the pixels */                        \
    X(POSE_BORDER, "pose-border", NEEDED) /* moves borders off the background */                   \
                                                                                                   \
    /* Shapes. */                                                                                  \
    X(SHAPE_EDGES, "shape-edges", NEEDED)   /* finds the edges, and their planes of bits */        \
    X(SHAPE_BOUND, "shape-bound", OPTIONAL) /* rejects groups of poses, within shape-grid */       \
    X(SHAPE_GRID, "shape-grid", NEEDED)     /* counts the edges at each pose that is left */       \
    X(SHAPE_FIT, "shape-fit", NEEDED)       /* refines and scores the best of them */              \
                                                                                                   \
    /* Motion. */                                                                                  \
    X(COARSE_LEVELS, "coarse-levels", NEEDED) /* shrinks the frames */                             \
    X(COARSE_SHIFTS, "coarse-shifts", NEEDED) /* proposes shifts of a whole frame */               \
    X(WINDOW_SEARCH, "window-search", NEEDED) /* scores a window's whole offsets */                \
    X(WINDOW_FIT, "window-fit", NEEDED) /* passes on the fits that are good */                     \
    X(NEIGHBOUR_CHECK, "neighbour-check", NEEDED) /* passes on the valid vectors */                \
                                                                                                   \
    /* Volumes. */                                                                                 \
                                                                                                   \
    /* Watchers. */                                                                                \
    X(CHANGES, "changes", NEEDED) /* finds the pixels that differ from the last frame */           \
                                                                                                   \
    /* Any search. */                                                                              \
    X(SUPPRESS, "suppress", NEEDED) /* orders candidates, and drops those that overlap */
// clang-format on

#define PXI_STAGE_CONSTANT(constant, name, need) PXI_STAGE_##constant,

typedef enum pxi_stage_id { PXI_FOR_EACH_STAGE(PXI_STAGE_CONSTANT) PXI_STAGE_COUNT } pxi_stage_id;
