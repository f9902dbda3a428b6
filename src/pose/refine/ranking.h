/* How each trial stands among those near it. No result depends on the trials' order, or on any
 * trial beyond the reach. */
#pragma once

#include "pose/refine/fit.h"
#include "pose/model/model.h"

/* A rival outranks a trial if it scores more than `lead` above it, and lies within `reach` pixels
 * on each axis and within `turn` in angle and in log scale. */
typedef struct pxi_rivalry {
    double reach, turn;
    float lead;
    int32_t tolerated; /* this many may outrank a trial, or any number if PXI_UNJUDGED */
} pxi_rivalry;

enum { PXI_UNJUDGED = -1 };

typedef pxi_rivalry (*pxi_rivalry_rule)(const void *argument, const pxi_trial *trial);

/* Sets each trial's `is_outranked`, by the terms that `rule` gives for it. */
pxh_status pxi_rank_trials(pxh_context *context, pxi_rivalry_rule rule, const void *argument,
                           pxi_trial *trials, size_t count);
