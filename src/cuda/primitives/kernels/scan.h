/* The arguments of scan.cu. */
#pragma once

#include "core/common.h"

/* A group of lanes walks along a line, or a segment of one. In each step a lane takes some pairs.
 */
enum { PXI_SCAN_THREADS = 128, PXI_SCAN_PAIRS = 4, PXI_SCAN_LANE_STEP = 2 * PXI_SCAN_PAIRS };

typedef struct pxi_row_scan_arguments {
    pxh_image input;
    pxh_image output; /* may be the input. No data: each segment's total is wanted instead */
    void *totals;     /* for each line and segment. With an output, running totals, or NULL */
    int64_t segments, segment_length;
    int32_t group_bits;
    double start_real, start_imaginary;
} pxi_row_scan_arguments;
