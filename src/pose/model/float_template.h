/* A pattern as floats, from which its textures are made. It lives in the context's scratch. */
#pragma once

#include "match/template.h"

/* Plane 0 is the grey mix, and the pattern's own planes follow it. Hidden pixels repeat the nearest
 * one that counts. */
typedef struct pxi_float_template {
    pxi_arena *scratch;
    int64_t width, height;
    int64_t pixels; /* that count */
    int planes;
    float *values[1 + PXH_MAX_CHANNELS];
    double *tables[1 + PXH_MAX_CHANNELS]; /* summed areas, made on first use */
    float *clearance; /* from a pixel's centre to the mask's edge, negative outside; or NULL */
    double unit;      /* the root of the variance summed over the planes; 1 if that is 0 */
    float grey[PXH_MAX_CHANNELS];
} pxi_float_template;

pxh_status pxi_make_float_template(pxi_arena *scratch, const pxi_pattern *pattern,
                                   pxi_float_template *sheet);
