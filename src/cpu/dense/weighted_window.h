/* One window under weights, summed directly. */
#pragma once

#include "match/weighted.h"

typedef struct pxi_weighted_window {
    double score;                    /* NaN if a pixel with weight is NaN or infinite */
    double firsts[PXH_MAX_CHANNELS]; /* each plane's anchor pixel */
    double spread;                   /* the greatest distance from that of a pixel with weight */
} pxi_weighted_window;

/* `pixels` are float64, and each channel is a plane. */
pxi_weighted_window pxi_sum_weighted_window(const pxi_weighted *weighted, const pxh_image *pixels,
                                            int64_t x, int64_t y);
