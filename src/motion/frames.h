/* From a caller's two images to frames on the device, and from a frame to its coarse levels. */
#pragma once

#include "motion/backend.h"

/* Checks what tracking and registration both require. The mask may be NULL. */
pxh_status pxi_check_frames(const pxh_context *context, const pxh_image *before,
                            const pxh_image *after, const pxh_image *mask);

/* Fills in the pair's frames, which last until the call ends. The mask covers the second frame too
 * if that has its size. */
pxh_status pxi_open_frames(pxh_context *context, const pxh_image *before, const pxh_image *after,
                           const pxh_image *mask, pxi_pair *pair);

/* A frame at 1 / factor of its size, in the device's scratch. Cell (0, 0) covers the pixels from
 * (0, 0), and cells that the frame would not fill are left out. */
typedef struct pxi_coarse_frame {
    pxi_frame means; /* from which a coarser level is made */
    pxi_frame band;  /* what is matched */
} pxi_coarse_frame;

pxh_status pxi_shrink_frame(pxh_context *context, const pxi_frame *frame, int32_t factor,
                            pxi_coarse_frame *coarse);
