/* The template as cells of one size show it: its blurred values on a grid. Coarse templates and
 * point sets are both made from these sites. */
#pragma once

#include "pose/model/plan.h"
#include "pose/tuning.h"

typedef struct pxi_site {
    float u, v, value;
} pxi_site;

typedef struct pxi_sites {
    pxi_site *items; /* in the context's scratch */
    int32_t count;
    bool is_thinned; /* they are only the most telling of the cells */
    float share;     /* of the template's variance that all of the cells show */
    float resolved; /* that, over the share of a copy's error that may lie in the part they cover */
} pxi_sites;

/* Lists at most `most` sites that lie `inset` cells within the template. `cell` is in its pixels.
 */
pxh_status pxi_choose_sites(const pxi_planner *plan, double cell, double inset, int32_t most,
                            pxi_sites *sites);

PXI_INLINE float pxi_blurred_at(const pxi_planner *plan, double u, double v, double cell)
{
    const double side = PXI_CELL_BLUR * cell;
    return (float)pxi_box_mean(plan->sheet, u, v, side > 1 ? side : 1);
}
