/* A template's cells at every phase. They are samples of its box sums, which double in side. */
#pragma once

#include "match/levels.h"

typedef struct pxi_phases_kernels {
    /* Writes each pixel's channel sum less the value returned, which is near their mean. */
    double (*centre)(const pxi_pattern *pattern, float *boxes);
    /* Turns the sums of boxes of `side` into those of twice the side, in place. */
    void (*double_boxes)(float *boxes, int64_t width, int64_t height, int64_t side);
    /* Fills a level whose shape and taps are set. `offset` is what centre returned. */
    void (*fill_level)(const pxi_pattern *pattern, const float *boxes, double offset,
                       pxi_level *level);
} pxi_phases_kernels;

PXI_DECLARE_KERNELS(phases);
