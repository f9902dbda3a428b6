/* A template turned by quarters, or mirrored, is an upright template again, with the same pixels in
 * other places. Searching for those is exact and complete. */
#pragma once

#include "match/matcher.h"
#include "pose/pose.h"

enum { PXI_MOST_QUARTER_TURNS = 8 };

typedef struct pxi_quarter_turn {
    pxh_template *templ;
    double degrees; /* within the ranges */
    bool mirrored;
} pxi_quarter_turn;

typedef struct pxi_quarter_turns {
    pxi_attachment attachment;
    size_t count;
    pxi_quarter_turn items[PXI_MOST_QUARTER_TURNS];
} pxi_quarter_turns;

/* The matcher for options that allow no other poses. */
extern const pxi_matcher pxi_quarter_turn_matcher;
bool pxi_wants_only_quarter_turns(const pxh_template_options *options);

/* Gives the template an upright one for each quarter turn that its ranges hold, or for the
 * template as it is alone. */
pxh_status pxi_attach_quarter_turns(pxh_context *context, const pxh_template_options *options,
                                    bool only_upright, pxh_template *templ);

/* NULL if none were attached. */
const pxi_quarter_turns *pxi_quarter_turns_of(const pxh_template *templ);

/* The pose of the turned template with its top left at (x, y). */
pxi_pose pxi_quarter_turn_pose(const pxi_quarter_turn *turn, int64_t x, int64_t y);
