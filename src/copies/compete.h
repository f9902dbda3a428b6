/* Giving each place to the template that fits it best. */
#pragma once

#include "core/common.h"

/* Drops each hit that shares its place with a better hit of another template. The lists keep their
 * order. All of the templates have `method`. */
pxh_status pxi_compete(pxh_method method, double overlap, pxh_hits *hits, size_t count);
