/* What tracking and registration ask of a device. Frames, planes and lists lie in the device's
 * memory, but for those of a search. No list is empty. */
#pragma once

#include "core/backend.h"
#include "motion/passes.h"

/* A plane's rows are padded to a multiple of this many floats, with as many more at its end. */
enum { PXI_PLANE_PADDING = 16 };

typedef struct pxi_motion_backend {
    /* The mean of each cell of `factor` x `factor` pixels, over all colours. Cell (0, 0) lies at
     * (PXI_BAND_REACH, PXI_BAND_REACH) of `cells`, and those beyond the frame are missing. */
    pxh_status (*shrink)(pxh_context *context, const pxi_frame *frame, int32_t factor,
                         const pxh_image *cells);

    /* pxi_band_pass of each of those cells, into a plane without their border. */
    pxh_status (*band_pass)(pxh_context *context, const pxh_image *cells, const pxh_image *band);

    /* The most offsets that a tile of a search may have each way. */
    int32_t (*tile_side)(int32_t window);

    pxh_status (*search)(pxh_context *context, const pxi_pair *pair, const pxi_search_tile *tiles,
                         int64_t count, pxi_peaks *peaks);

    /* Fits each listed start, and writes the fits in the list's order. Each window lies inside the
     * first frame. */
    pxh_status (*fit)(pxh_context *context, const pxi_pair *pair, pxi_fit_kind kind,
                      const pxi_start *starts, pxi_list list, pxi_fit *fits);

    /* `listed` gets what the pass lists, and has the room. It is NULL if the pass lists nothing. */
    pxh_status (*run_pass)(pxh_context *context, pxi_pass pass, const pxi_pass_state *state,
                           pxi_list list, pxi_list *listed);
} pxi_motion_backend;

PXI_DECLARE_BACKEND(motion);
