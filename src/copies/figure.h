/* Reading a template into the planes of its reference. */
#pragma once

#include "copies/kernels/planes.h"
#include "copies/reference.h"

enum { PXI_READING_PLANES = 3 + PXH_MAX_CHANNELS };

/* How many planes lie one after another from `figure`. */
int64_t pxi_kept_planes(const pxi_reference *reference);

/* Fills in the planes of a reference whose `raster` is set and whose `figure` points at their
 * memory. `work` is PXI_READING_PLANES planes. */
void pxi_read_template(const pxi_planes_kernels *kernels, pxi_reference *reference, float *work);

/* The luma of planes that hold the template's channels. */
void pxi_mix_figure(const pxi_reference *reference, const float *channels, float *figure);
