/* How each hypothesis stands among those near it. No result depends on the hypotheses' order, or on
 * any hypothesis beyond the reach. */
#pragma once

#include "core/context.h"
#include "pose/refine/gauss_newton.h"

/* A rival outranks a hypothesis if it scores more than `lead` above it, and lies within `reach`
 * pixels on each axis within `turn` in angle and in log stretch, and within `growth` in log scale.
 * Only an infinite `turn` takes in mirror images. */
typedef struct pxi_rivalry {
    double reach, turn, growth;
    float lead;
    int32_t tolerated; /* this many may outrank a hypothesis, or any number if PXI_UNJUDGED */
} pxi_rivalry;

enum { PXI_UNJUDGED = -1 };

typedef pxi_rivalry (*pxi_rivalry_rule)(const void *argument, const pxi_hypothesis *hypothesis);

/* Sets each hypothesis's `is_outranked`, by the terms that `rule` gives for it. */
pxh_status pxi_rank_hypotheses(pxh_context *context, pxi_rivalry_rule rule, const void *argument,
                               pxi_hypothesis *hypotheses, size_t count);
