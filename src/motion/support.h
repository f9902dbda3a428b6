/* A patch whose content has gone, or has moved beyond the radius, can still have one clear peak.
 * The patches around it seldom share such a peak, so they settle each doubtful vector. */
#pragma once

#include "core/common.h"

enum { PXI_WITNESSES = 4 };

/* Whether its flags are doubts, which its witnesses settle. */
bool pxi_awaits_witnesses(const pxh_vector *vector);

/* The centre of a witness for a point. */
pxh_point pxi_witness_point(const pxh_vector *vector, int number, int64_t window);

/* Each leaves only public flags: the first on one vector, the second on a whole grid. */
void pxi_settle_point(pxh_vector *vector, const pxh_vector witnesses[PXI_WITNESSES],
                      int64_t window);
void pxi_settle_grid(pxh_vector *vectors, int64_t columns, int64_t rows, int64_t window,
                     int64_t step);
