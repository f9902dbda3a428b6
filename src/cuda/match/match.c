/* Matching on the GPU. */
#include "match/search.h"

static pxh_status score_map(pxh_context *context, const pxh_image *image, const pxh_template *templ,
                            const pxh_image *map)
{
    (void)context, (void)image, (void)templ, (void)map;
    return PXI_FAIL(PXH_ERROR_DEVICE, "score maps do not run on the GPU yet");
}

static pxh_status search(pxh_context *context, const pxh_image *image, pxi_search *searches,
                         size_t count)
{
    (void)context, (void)image, (void)searches, (void)count;
    return PXI_FAIL(PXH_ERROR_DEVICE, "searches do not run on the GPU yet");
}

const pxi_match_backend pxi_cuda_match = {score_map, search, INT64_C(1) << 26};
