/* Advice after a miss, which is tried before it is given. */
#pragma once

#include "search/pattern.h"

/* Says which of --scale and --angle finds a hit that an upright search lacked, or gives NULL.
 * `pixels` is the whole image, of form `image_form` before it was adapted to the template. */
char *hint_at_poses(pxh_context *context, const pattern *source, const pxh_form *image_form,
                    const pxh_image *pixels, pxh_find_options options);
