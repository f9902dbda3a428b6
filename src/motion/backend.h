/* What tracking asks of a device. */
#pragma once

#include "core/backend.h"
#include "motion/motion.h"

/* Frames lie in the device's memory; other arrays lie in the host's. */
typedef struct pxi_motion_backend {
    /* Follows each patch. Its corner may lie outside the frames. */
    pxh_status (*track)(pxh_context *context, const pxi_tracking *tracking,
                        const pxi_corner *corners, size_t count, pxi_motion *motions);
} pxi_motion_backend;

PXI_DECLARE_BACKEND(motion);
