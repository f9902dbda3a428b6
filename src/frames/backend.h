/* What watchers and stacks ask of a device. */
#pragma once

#include "core/backend.h"
#include "frames/tiles.h"

typedef struct pxi_frames_backend {
    /* Gives the frame itself, or a copy in the device's scratch, with interleaved channels that the
     * device's matcher reads as they lie. */
    pxh_status (*pack)(pxh_context *context, const pxh_image *frame, pxh_image *packed);

    /* Makes `kept` equal to `frame`, and sets each of the host's flags to whether its tile
     * differed. Both images are packed alike. */
    pxh_status (*absorb)(pxh_context *context, const pxh_image *frame, const pxh_image *kept,
                         const pxi_tile_flags *changed);

    /* Copies frames that have one layout and lie in the device's memory to one image in its
     * scratch, each under the last. NULL on a device that searches frames one by one. */
    pxh_status (*stack)(pxh_context *context, const pxh_image *frames, size_t count,
                        pxh_image *stacked);

    /* Until it is set to 0 again, upright searches take their image for a stack of frames of this
     * height. A window that straddles two of them is no position. NULL if `stack` is. */
    void (*set_frame_height)(pxh_context *context, int64_t height);
} pxi_frames_backend;

PXI_DECLARE_BACKEND(frames);
