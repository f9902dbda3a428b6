/* The arguments of windows.cu. */
#pragma once

#include "primitives/window_sums.h"

enum { PXI_WINDOW_THREADS = 64, PXI_SLIDE_MOST_THREADS = 1024 };

typedef struct pxi_window_arguments {
    pxh_image image;  /* one channel */
    pxh_image output; /* its four features; or the distances so far, as float32 or float64 */
    pxi_window window;

    /* For exact sums: a block slides down a band of positions, in a strip of them. */
    int64_t strips, strip_width, band_height;

    /* For the others. */
    int64_t anchors_across, anchors_down;
    pxi_column *columns; /* [position's y][pixel's x] */
    pxi_sums *lefts;     /* [y][x] of positions: the sums up to the anchor */

    bool wants_distances;
    pxi_features target, noise;
    double if_undefined;
    const double *earlier; /* [y][x]: the distances over earlier channels, or NULL */
} pxi_window_arguments;
