/* Refining one pose. */
#pragma once

#include "core/isa.h"
#include "pose/refine/pixel_fit.h"
#include "pose/refine/point_fit.h"

typedef struct pxi_pose_fit_kernels {
    /* `values` are the set's own rows. */
    void (*fit_points)(const pxi_fit *fit, const pxi_point_set *set, const float *values,
                       pxi_hypothesis *hypothesis);
    void (*fit_pixels)(const pxi_fit *fit, const pxi_texture *texture, pxi_hypothesis *hypothesis);
} pxi_pose_fit_kernels;

PXI_DECLARE_KERNELS(pose_fit);
