/* Coarse cells may leave a pose loose in some direction, as along a line or around a disc. Finer
 * detail then peaks too far along that ridge for one fit to reach. */
#pragma once

#include "pose/pyramid.h"

/* Fits the trials. Those that had scored `bar` and now score less start again along their ridges,
 * and keep their best result. */
pxh_status pxi_fit_along_ridges(pxh_context *context, const pxh_template *templ, const pxi_fit *fit,
                                double bar, pxi_trial *trials, size_t count);
