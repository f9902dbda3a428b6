/* From finished hypotheses to hits, with the scores of the template's method. */
#pragma once

#include "match/search.h"
#include "pose/pass.h"

typedef struct pxi_pose_report {
    const pxi_search *search;
    const pxi_pose_pyramid *pyramid;
    pxh_rect area;  /* in the whole image */
    pxh_rect owned; /* in the area */
} pxi_pose_report;

/* The least zncc of a window that has this similarity: no gain and offset bring a window closer to
 * the template than its zncc allows. */
double pxi_implied_zncc(const pxi_scoring *scoring, double similarity);

/* Appends the owned hypotheses that meet the threshold and the tolerance. */
pxh_status pxi_report_hypotheses(const pxi_pose_report *report, const pxi_hypotheses *hypotheses,
                                 pxh_hits *hits);
