/* Refining one pose. */
#pragma once

#include "core/isa.h"
#include "pose/refine/fit.h"

typedef struct pxi_fit_kernels {
    void (*fit)(const pxi_fit *fit, const pxi_texture *texture, pxi_hypothesis *hypothesis);
} pxi_fit_kernels;

PXI_DECLARE_KERNELS(fit);
