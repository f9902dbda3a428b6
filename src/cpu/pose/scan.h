/* The pose search's scan on the CPU. A job takes one tile through all of the coarse templates. */
#pragma once

#include "pose/backend.h"

pxh_status pxi_cpu_scan(pxh_context *context, const pxh_template *templ, const pxi_scan *scan,
                        pxi_seeds *seeds);
