/* What the calls that make score maps have in common. */
#pragma once

#include "match/template.h"

/* Checks the arguments of pxh_score_map, and gives the image's channels that the template meets. */
pxh_status pxi_check_map_call(const pxh_context *context, const pxh_image *image,
                              const pxh_template *templ, const pxh_image *map, pxh_image *view);
