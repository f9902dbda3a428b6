/* Refusing integer sums that do not fit, before anything is written. The type settles most cases
 * and the image's extremes nearly all others; what is left is summed in 128 bits on the host. */
#pragma once

#include "core/context.h"

/* Checks that the tables of the first `count` terms fit `type`. It leaves the total of small
 * unsigned pixels to the device, which may need it anyway, by setting `must_check_total`. */
pxh_status pxi_check_tables_fit(pxh_context *context, const pxh_image *image, int count,
                                pxh_type type, bool *must_check_total);

/* Refuses the sum of one channel of an image if a uint32 table cannot hold it. */
pxh_status pxi_check_total(uint64_t total);

pxh_status pxi_check_row_sums_fit(pxh_context *context, const pxh_image *image);
pxh_status pxi_check_block_sums_fit(pxh_context *context, const pxh_image *image,
                                    int64_t block_width, int64_t block_height);
