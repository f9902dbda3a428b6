/* A fit follows the template's inside and is blind to its outline. Where the inside is smooth, it
 * can end with the template's border on background of another brightness, which costs much score.
 */
#pragma once

#include "pose/pyramid.h"

/* Moves off the background those front runners that it costs score, if they might meet their need.
 */
pxh_status pxi_clear_borders(pxh_context *context, const pxh_template *templ,
                             const pxi_fit *last_fit, pxi_hypothesis *hypotheses, size_t count);
