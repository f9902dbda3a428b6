/* A hypothesis that loses score in a stage may have started too far from its peak. */
#pragma once

#include "pose/pyramid.h"

/* Fits the hypotheses. Those that may retry, and now score less, start again from poses near their
 * former one and keep their best result. */
pxh_status pxi_fit_with_retries(pxh_context *context, const pxh_template *templ, const pxi_fit *fit,
                                pxi_hypothesis *hypotheses, size_t count);
