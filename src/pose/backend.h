/* What the correlation pose search asks of a device. */
#pragma once

#include "core/backend.h"
#include "pose/align.h"
#include "pose/model/model.h"
#include "pose/refine/pixel_fit.h"

/* Fits each hypothesis, from its pose. There is at least one. */
typedef pxh_status pxi_fit_operation(pxh_context *context, const pxh_template *templ,
                                     const pxi_fit *fit, pxi_hypothesis *hypotheses, size_t count);

/* Sources and cells lie in the device's memory; other arrays lie in the host's. */
typedef struct pxi_pose_backend {
    /* As pxi_shrink. */
    pxh_status (*shrink)(pxh_context *context, const pxi_source *from, double factor,
                         pxh_image *cells);

    pxh_status (*scan)(pxh_context *context, const pxh_template *templ, const pxi_scan *scan,
                       pxi_seeds *seeds);

    pxi_fit_operation *fit_points, *fit_pixels;

    /* The images are checked, and lie in host memory or the device's. */
    pxh_status (*align)(pxh_context *context, const pxi_alignment *job);
} pxi_pose_backend;

PXI_DECLARE_BACKEND(pose);

/* The context's `fit_pixels`, for any number of hypotheses. */
PXI_INLINE pxh_status pxi_fit_pixels(pxh_context *context, const pxh_template *templ,
                                     const pxi_fit *fit, pxi_hypothesis *hypotheses, size_t count)
{
    return count == 0
               ? PXH_OK
               : PXI_BACKEND(context, pose)->fit_pixels(context, templ, fit, hypotheses, count);
}
