/* A fit follows the template's inside and is blind to its outline. Where the inside is smooth, it
 * can end with the template's rim on ground of another brightness, which costs much score. */
#pragma once

#include "pose/pyramid.h"

/* Moves off the ground those front runners that it costs score, if they might meet their need. */
pxh_status pxi_clear_rims(pxh_context *context, const pxh_template *templ, const pxi_fit *last_fit,
                          pxi_trial *trials, size_t count);
