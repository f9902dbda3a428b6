/* What kernels need of a template. The template holds it on the host, and the context caches its
 * copy on the card; the pointers here are to that copy, and last until the call ends. */
#pragma once

#include "cuda/prune/kernels/round.h"
#include "cuda/runtime/runtime.h"

/* `colours` may be NULL, and is filled only for a glyph. */
pxh_status pxi_gpu_patterns(pxh_context *context, const pxh_template *templ,
                            pxi_gpu_pattern *pattern, pxi_gpu_pattern *colours);

/* One of pxi_template_levels. */
pxh_status pxi_gpu_level(pxh_context *context, const pxh_template *templ, const pxi_levels *levels,
                         int index, pxi_level *level);

/* How integer samples become unsigned byte digits. */
typedef struct pxi_digits {
    int32_t pivot, template_pivot; /* the least values */
    int32_t count, template_count, square_count;
    double peak; /* the greatest sum over planes of (sample - pivot)^2 */
} pxi_digits;

pxi_digits pxi_choose_digits(const pxh_template *templ);

/* Whether window sums come from running sums, rather than from correlation with the mask. */
PXI_INLINE bool pxi_sums_boxes(const pxh_template *templ)
{
    return !templ->pattern.mask && templ->width <= PXI_BOX_WIDTH;
}

typedef struct pxi_gpu_bands {
    pxi_fused_template fused; /* the tables: each plane's digits, then perhaps the mask */
    const pxi_gpu_frame *frame;
} pxi_gpu_bands;

pxh_status pxi_gpu_template_bands(pxh_context *context, const pxh_template *templ,
                                  pxi_gpu_bands *bands);

/* The same for every use of the template, and for no other. */
pxh_status pxi_gpu_template_serial(const pxh_template *templ, uint64_t *serial);
