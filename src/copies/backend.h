/* What the search for copies asks of a device. */
#pragma once

#include "copies/cell.h"
#include "copies/pairs.h"
#include "match/matcher.h"

typedef struct pxi_copies_backend {
    /* pxi_ink_distance_at for every pixel, as bytes in the device's scratch. */
    pxh_status (*ink_distances)(pxh_context *context, const pxh_image *image, const pxi_ink *ink,
                                pxh_image *distances);

    /* For each search that has pairs, leaves in it those of the upright matcher's
     * candidates that pass them, and sets `is_done`. It may leave a search undone, and is NULL on a
     * device whose matcher is quick enough. The searches have no limit. */
    pxh_status (*search_by_pairs)(pxh_context *context, const pxh_part *part,
                                  const pxi_pairs *const *pairs, pxi_search *searches, size_t count,
                                  bool *is_done);

    /* Gives the host the cells of each reading, `stride` floats apart: channel by channel, without
     * margins, and NaN outside the image. It is NULL where the host reads the image itself. */
    pxh_status (*read_cells)(pxh_context *context, const pxh_image *image,
                             const pxi_cell_reading *readings, size_t count, int64_t stride,
                             float *cells);
} pxi_copies_backend;

PXI_DECLARE_BACKEND(copies);
