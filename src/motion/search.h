/* Searching for windows over any range of offsets, and fitting them where they are found. */
#pragma once

#include "motion/backend.h"

/* The offsets within a reach of a centre, for the window whose top left pixel is (x, y). */
typedef struct pxi_search_range {
    int32_t x, y;
    int32_t centre_x, centre_y, reach_x, reach_y;
} pxi_search_range;

/* Only a square of side `searched`, in the middle of each window, takes part. The count may be
 * 0. */
pxh_status pxi_search_windows(pxh_context *context, const pxi_pair *pair, int32_t searched,
                              const pxi_search_range *ranges, int64_t count, pxi_peaks *peaks);

/* Searches, and fits each window from its best peak. The fit is flagged if that has a rival. */
pxh_status pxi_find_windows(pxh_context *context, const pxi_pair *pair, int32_t searched,
                            pxi_fit_kind kind, const pxi_search_range *ranges, int64_t count,
                            pxi_fit *fits);

/* The device's fit, reported as a stage. The count may be 0. */
pxh_status pxi_fit_windows(pxh_context *context, const pxi_pair *pair, pxi_fit_kind kind,
                           const pxi_start *starts, int64_t count, pxi_fit *fits);

/* Whether a fit is precise, and too close for chance. Others may start from a good one, but it is
 * valid only once it has passed the neighbour check. */
PXI_INLINE bool pxi_fit_is_good(const pxi_fit *fit)
{
    /* Under noise, an error of a whole pixel is then four standard errors. Content that itself
     * changes, in blobs of a coarse grain, has no movement that is defined so finely. */
    const float error_in_noise = 0.25F, error_per_grain = 0.6F, least_grain = 0.7F, most_error = 1;
    /* The best peak of a search reaches this by chance a few times in a hundred. */
    const float least_evidence = 3;
    return !fit->flags && fit->evidence >= least_evidence && fit->error <= most_error &&
           (fit->error <= error_in_noise ||
            fit->error <= error_per_grain * (fit->grain - least_grain));
}
