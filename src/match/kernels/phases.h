/* A template's cells at every phase. They are samples of its box sums, which double in side. */
#pragma once

#include "match/levels.h"

/* A sum for each pixel of the template's top left corner, or of all of it. */
typedef struct pxi_box_plane {
    float *sums;
    int64_t width, height;
} pxi_box_plane;

typedef struct pxi_phases_kernels {
    /* Writes each pixel's channel sum less the value returned, which is near their mean. */
    double (*centre)(const pxi_pattern *pattern, const pxi_box_plane *boxes);
    /* Turns the sums of boxes of `side` into those of twice the side, in place. */
    void (*double_boxes)(const pxi_box_plane *boxes, int64_t side);
    /* Fills a level whose shape and taps are set. `offset` is what centre returned. */
    void (*fill_level)(const pxi_pattern *pattern, const pxi_box_plane *boxes, double offset,
                       pxi_level *level);
} pxi_phases_kernels;

PXI_DECLARE_KERNELS(phases);
