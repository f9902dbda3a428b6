/* Exact scores of single windows in a packed image. */
#pragma once

#include "cpu/exact/kernels/window.h"
#include "cpu/exact/packed.h"

/* A pattern in the form that the window kernels read. */
typedef struct pxi_exact_pattern {
    const pxi_pattern *pattern;
    pxi_byte_operands bytes; /* if `weights` is not NULL */
    double *planes;          /* else [plane][y][pitch] */
    int64_t *counts, pitch;
} pxi_exact_pattern;

/* What every thread shares while one template is sought in one image. */
typedef struct pxi_exact {
    pxh_image image;
    const pxh_template *templ;
    pxi_isa isa;
    pxi_exact_pattern scored, colours;
} pxi_exact;

pxh_status pxi_prepare_exact(pxh_context *context, const pxh_image *packed,
                             const pxh_template *templ, pxi_exact *exact);

/* For one thread's calls of pxi_score_window. */
pxh_status pxi_take_window_buffer(const pxi_exact *exact, pxi_arena *scratch, void **buffer);

/* `prepared` is one of the two in `exact`. */
pxi_score pxi_score_window(const pxi_exact *exact, const pxi_exact_pattern *prepared, int64_t x,
                           int64_t y, void *buffer);
