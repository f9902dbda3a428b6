/* Verifying hits against the image that they were found in. The rules run on the host for every
 * device, so their verdicts are the same on all. */
#pragma once

#include "copies/reference.h"

/* One hit to verify. */
typedef struct pxi_claim {
    const pxi_reference *reference;
    pxh_hit *hit;
    bool meets_pairs;      /* it must pass the reference's pair test */
    bool needs_difference; /* a glyph's hit from a proposer has another template's difference */
} pxi_claim;

/* Sets each hit's `mismatch`, `flaw` and `flaw_at`. Unless `is_explained`, a hit that is no copy
 * gets whichever flaw is quickest to find. */
pxh_status pxi_verify(pxh_context *context, const pxh_part *part, const pxi_claim *claims,
                      size_t count, bool is_explained);
