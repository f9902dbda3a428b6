/* Host images of any real type, a run of a row at a time, as doubles. */
#pragma once

#include "core/pool.h"

enum { PXI_RUN = 256 };

/* The ranges of the three integer types that matching takes. */
extern const pxh_range pxi_integer_ranges[PXH_INT16 + 1];

/* Refuses an image that cannot be read in this way. */
pxh_status pxi_check_convertible(const pxh_image *image);

/* `count` values of one channel, from (x, y) rightwards. */
void pxi_load_run(const pxh_image *image, int64_t x, int64_t y, int64_t channel, int64_t count,
                  double *run);

/* Into a type that matching takes. Integers round half up and saturate. */
void pxi_store_run(const pxh_image *image, int64_t x, int64_t y, int64_t channel, int64_t count,
                   const double *run);

/* The same samples as one channel, where that is possible: longer runs, read in order. */
pxh_image pxi_flatten(const pxh_image *image);

/* A whole call, whose jobs each take pxi_rows_of_job. */
pxh_status pxi_run_on_rows(pxh_context *context, const pxh_image *image, pxi_job job, void *work);
pxh_rect pxi_rows_of_job(const pxh_image *image, int64_t job);
