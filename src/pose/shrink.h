/* Shrinking an image to cells, for every matcher with poses. */
#pragma once

#include "core/context.h"
#include "core/source.h"

/* The float32 mean of each whole square of `factor` samples a side, in the device's scratch. The
 * factor is 1.5 or a whole number, for which every device gives the same bits. */
pxh_status pxi_shrink(pxh_context *context, const pxi_source *from, double factor,
                      pxh_image *cells);
