/* Keeping a float image's contrast through the conversion to single precision. */
#pragma once

#include "core/context.h"
#include "core/source.h"

/* Sets the scale and pivots from a few of the source's pixels, if its magnitude or offset is
 * extreme. Where those show too little, it goes by the likely values; NULL means zeros. */
pxh_status pxi_rescale_source(pxh_context *context, const double *likely_middle,
                              double likely_spread, pxi_source *source);
