/* Measuring the vectors that a caller wants, from coarse levels to fine. */
#pragma once

#include "motion/backend.h"

/* The grid that is used without a radius is that of this one. */
enum { PXI_USUAL_RADIUS = 8 };

/* Checked options, and the shape of their result. */
typedef struct pxi_field_request {
    pxh_track_options options;
    pxi_wanted wanted;
} pxi_field_request;

/* The pair's window is the options'. The vectors lie in the memory that those name. */
pxh_status pxi_measure_field(pxh_context *context, const pxi_pair *pair,
                             const pxi_field_request *request, pxh_vector *vectors);
