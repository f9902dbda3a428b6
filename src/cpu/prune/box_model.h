/* A box model is a template as a few boxes of one value each, the most telling first. Line art,
 * text and icons lose most of their energy to a grid of cells, but keep it in boxes that follow
 * their strokes. */
#pragma once

#include "cpu/costs.h"
#include "cpu/prune/kernels/boxes.h"
#include "match/levels.h"

typedef struct pxi_box_model {
    pxi_attachment attachment;
    bool is_narrow; /* every box sum fits in 16 bits */
    int count;
    pxh_rect boxes[PXI_MAX_BOXES]; /* disjoint, and under the mask */
    double sums[PXI_MAX_BOXES];    /* over the channels, of the template less its mean */
} pxi_box_model;

bool pxi_boxes_are_narrow(const pxh_template *templ);

/* What making it would cost. That is infinite if the template has no use for one. */
double pxi_box_model_cost(const pxi_costs *costs, const pxh_template *templ);

/* Makes it on first use; the template owns it. */
pxh_status pxi_template_box_model(pxh_context *context, const pxh_template *templ,
                                  const pxi_box_model **model);

/* Lays the boxes out for a table with rows `pitch` bytes apart. */
void pxi_place_boxes(const pxi_box_model *model, const pxh_template *templ, int64_t pitch,
                     pxi_box_test *test);

/* Sets the steps that can reject at this threshold; there may be none. */
void pxi_choose_box_steps(const pxi_box_model *model, const pxh_template *templ, double threshold,
                          pxi_box_test *test);
