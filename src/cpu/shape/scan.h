/* The CPU's search of the grid of poses. */
#pragma once

#include "shape/backend.h"

/* The `scan` of pxi_shape_backend. */
pxh_status pxi_cpu_scan_shape(pxh_context *context, const pxh_template *templ,
                              const pxi_shape_scan *scan, pxi_shape_peaks *peaks, int64_t *counted);
