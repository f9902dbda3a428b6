/* Setting up sliding windows. */
#pragma once

#include "primitives/window_sums.h"

/* Anchored at the view's own corner. */
pxi_window pxi_window_of(pxh_type type, int64_t width, int64_t height);

/* The same windows in transposed views. Sums that are not exact may round differently. */
pxi_window pxi_transposed_window(const pxi_window *window);
