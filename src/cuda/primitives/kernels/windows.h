/* The arguments of windows.cu. */
#pragma once

#include "primitives/window_sums.h"

enum {
    PXI_WINDOW_THREADS = 64,
    PXI_WINDOW_MOST_THREADS = 768, /* of the one-pass kernel */
    PXI_SLIDE_MOST_THREADS = 1024,
    PXI_WINDOW_BATCH = 4,
    PXI_WINDOW_KEPT_SUMS = 3,
    PXI_WINDOW_SHARED_PLANES = 8 * PXI_WINDOW_BATCH + 1,
};

typedef struct pxi_window_arguments {
    pxh_image image;  /* one channel */
    pxh_image output; /* its four features; or the distances so far, as float32 or float64 */
    pxi_window window;
    int64_t anchors_across, anchors_down;

    int64_t strips; /* of columns, except for two passes */

    /* For exact sums. */
    int64_t strip_width, band_height;

    /* For one pass. */
    int64_t anchors_per_block;
    double *kept; /* [block][batch of a window's rows][sum][thread] */

    /* For two. */
    pxi_column *columns; /* [position's y][pixel's x] */
    pxi_sums *lefts;     /* [y][x] of positions: the sums up to the anchor */

    bool wants_distances;
    pxi_features target, noise;
    double if_undefined;
    const double *earlier; /* [y][x]: the distances over earlier channels, or NULL */
} pxi_window_arguments;
