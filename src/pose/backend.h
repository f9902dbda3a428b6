/* What the pose search asks of a device. */
#pragma once

#include "core/backend.h"
#include "pose/model/model.h"
#include "pose/refine/fit.h"

/* Sources lie in the device's memory; other arrays lie in the host's. */
typedef struct pxi_pose_backend {
    /* The float32 mean of each whole block of factor x factor samples, in the device's scratch. */
    pxh_status (*shrink)(pxh_context *context, const pxi_source *from, int64_t factor,
                         pxh_image *cells);

    pxh_status (*scan)(pxh_context *context, const pxh_template *templ, const pxi_scan *scan,
                       pxi_harvest *harvest);

    /* Climbs from each hypothesis's pose. There is at least one. */
    pxh_status (*fit)(pxh_context *context, const pxh_template *templ, const pxi_fit *fit,
                      pxi_hypothesis *hypotheses, size_t count);
} pxi_pose_backend;

PXI_DECLARE_BACKEND(pose);

/* The context's `fit`, for any number of hypotheses. */
PXI_INLINE pxh_status pxi_fit_hypotheses(pxh_context *context, const pxh_template *templ,
                                         const pxi_fit *fit, pxi_hypothesis *hypotheses,
                                         size_t count)
{
    return count == 0 ? PXH_OK
                      : PXI_BACKEND(context, pose)->fit(context, templ, fit, hypotheses, count);
}
