/* The rules that decide whether one window is a copy, one for each kind of template. */
#pragma once

#include "copies/figure.h"

/* Hovering lightens or darkens a fill by up to 36 levels in common toolkits. */
#define PXI_HOVER_LEVELS 42.0F

/* In levels. Chroma is a channel less the luma, and hovering moves it by up to 19. */
#define PXI_HOVER_CHROMA 22.0F

/* A window, read into planes of the reference's raster. */
typedef struct pxi_window {
    const pxi_reference *reference;
    const pxi_planes_kernels *kernels;
    float *channels;
    float *weights;    /* the reference's, but 0 where the image has nothing to show */
    float blur;        /* as pxi_read_cells gives it */
    bool is_resampled; /* the template has a pose there */
    double score;
    bool is_explained; /* if not, a rule stops at the first flaw that it meets */
    float *work;       /* PXI_RULE_PLANES planes */
} pxi_window;

enum { PXI_DETAIL_PLANES = PXI_ALIGN_PLANES + 2, PXI_RULE_PLANES = PXI_DETAIL_PLANES + 3 };

typedef struct pxi_verdict {
    pxh_flaw flaw;
    float mismatch;
    int32_t cell; /* where the flaw or the mismatch is worst */
} pxi_verdict;

pxi_verdict pxi_judge_drawn(const pxi_window *window);
pxi_verdict pxi_judge_photographed(const pxi_window *window);
pxi_verdict pxi_judge_glyph(const pxi_window *window);

/* The root mean square of the window less a glyph's ink where that is opaque, in levels. */
double pxi_difference_from_ink(const pxi_window *window);

/* The line that takes the template's figure to a window's: figure * gain + offset. */
typedef struct pxi_exposure {
    float gain, offset, correlation;
} pxi_exposure;

/* The gain is the ratio of the spreads, with the sign of the correlation. It is 0 if either is
 * flat. Uses three planes of the window's work. */
pxi_exposure pxi_fit_exposure(const pxi_window *window, const float *figure);

/* Whether the window shows the template's figure in every detail, whatever its exposure. It uses
 * the first PXI_DETAIL_PLANES planes of the window's work. */
pxi_verdict pxi_judge_detail(const pxi_window *window, const float *figure, pxi_exposure exposure);

/* Whether the window, whose luma is `figure`, has the colours of a drawn template. It uses no more
 * of the window's work than pxi_judge_detail. */
pxi_verdict pxi_judge_colour(const pxi_window *window, const float *figure);

/* The mean distance of the cells around each from their own local mean. `work` is one plane. */
void pxi_measure_edges(const pxi_window *window, const float *plane, float *work, float *edges);
