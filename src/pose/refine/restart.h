/* Gauss-Newton follows the slope of the template's inside. It cannot see a peak that is a period of
 * some pattern away, nor the step at the template's border. So leaders that show the signs of
 * either get a pattern search: they try a few moves, take the best, and try again. */
#pragma once

#include "pose/pyramid.h"

/* After a fit to points: restarts the leaders that it cost score, from poses around theirs. */
pxh_status pxi_restart_losers(pxh_context *context, const pxh_template *templ, const pxi_fit *fit,
                              pxi_hypothesis *hypotheses, size_t count);

/* After the fit to the pixels: moves off the background the leaders whose border lies on it. */
pxh_status pxi_clear_borders(pxh_context *context, const pxh_template *templ, const pxi_fit *fit,
                             pxi_hypothesis *hypotheses, size_t count);
