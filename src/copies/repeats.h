/* A line or a grid on a screen gives thousands of candidates, of which few differ. Claims whose
 * windows have the very same pixels share one verdict. */
#pragma once

#include "copies/verify.h"

/* Host pixels, and where they lie in the whole image. */
typedef struct pxi_host_view {
    pxh_image pixels;
    int64_t x, y;
} pxi_host_view;

typedef struct pxi_repeats {
    pxi_claim *distinct; /* the claims that must be verified */
    int64_t distinct_count;
    const pxh_hit **originals; /* for each claim, the hit that it repeats, or NULL */
} pxi_repeats;

pxh_status pxi_find_repeats(pxi_arena *scratch, const pxi_host_view *view, const pxi_claim *claims,
                            int64_t count, pxi_repeats *repeats);

/* Gives each repeat the verdict that its original has by now. */
void pxi_repeat_verdicts(const pxi_repeats *repeats, const pxi_claim *claims, int64_t count);
