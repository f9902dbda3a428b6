/* Tracking. `track` takes one patch at a time, of any size and type. `abreast` takes small patches
 * of bytes, one in each lane of a vector. */
#pragma once

#include "core/isa.h"
#include "motion/motion.h"

typedef struct pxi_track_kernels {
    size_t (*workspace_bytes)(const pxi_tracking *tracking);
    /* `workspace` is aligned, and of that size. */
    void (*track)(const pxi_tracking *tracking, const pxi_corner *corners, int64_t count,
                  void *workspace, pxi_motion *motions);
} pxi_track_kernels;

typedef pxi_track_kernels pxi_abreast_kernels;

/* `abreast` is quickest on a multiple of this many patches. */
enum { PXI_PATCHES_ABREAST = 16, PXI_WIDEST_ABREAST_RADIUS = 32 };

/* Idle lanes cost as much as busy ones, which matters for a few large patches. */
PXI_INLINE bool pxi_tracks_abreast(const pxi_tracking *tracking, size_t count)
{
    return pxi_tracks_bytes(tracking) && tracking->radius <= PXI_WIDEST_ABREAST_RADIUS &&
           (count >= PXI_PATCHES_ABREAST || pxi_patch_products(tracking) < 1e6);
}

PXI_DECLARE_KERNELS(track);
PXI_DECLARE_KERNELS(abreast);
