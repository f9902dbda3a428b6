/* Tracking one patch. */
#pragma once

#include "cpu/isa.h"
#include "pose/motion.h"

typedef struct pxi_track_kernels {
    size_t (*workspace_bytes)(const pxi_tracking *tracking);
    /* `workspace` is aligned, and of that size. */
    void (*track)(const pxi_tracking *tracking, const pxi_corner *corners, int64_t count,
                  void *workspace, pxi_motion *motions);
} pxi_track_kernels;

PXI_DECLARE_KERNELS(track);
