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

/* The device's fit, reported as a stage. The starts and the fits lie in the device's memory. */
pxh_status pxi_fit_listed(pxh_context *context, const pxi_pair *pair, pxi_fit_kind kind,
                          const pxi_start *starts, pxi_list list, pxi_fit *fits);

/* The same, for starts and fits in the host's memory. */
pxh_status pxi_fit_windows(pxh_context *context, const pxi_pair *pair, pxi_fit_kind kind,
                           const pxi_start *starts, int64_t count, pxi_fit *fits);
