/* pxh_block_reduce. */
#include <inttypes.h>

#include "core/image.h"
#include "primitives/fit.h"
#include "primitives/primitives.h"

pxh_status pxh_reduction_from_name(const char *name, pxh_reduction *reduction)
{
    static const char *const names[] = {[PXH_REDUCE_MAX] = "max",
                                        [PXH_REDUCE_MIN] = "min",
                                        [PXH_REDUCE_SUM] = "sum",
                                        [PXH_REDUCE_MEAN] = "mean"};
    PXI_REQUIRE(name);
    PXI_REQUIRE(reduction);
    for (size_t i = 0; i < PXI_LENGTH(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *reduction = (pxh_reduction)i;
            return PXH_OK;
        }
    }
    return PXI_FAIL(PXH_ERROR_VALUE, "unknown reduction \"%s\": use max, min, sum or mean", name);
}

pxh_type pxh_reduction_type(pxh_reduction reduction, pxh_type type)
{
    return reduction == PXH_REDUCE_MEAN  ? PXH_FLOAT64
           : reduction == PXH_REDUCE_SUM ? pxh_sum_type(type)
                                         : type;
}

static int64_t block_count(int64_t length, int64_t block)
{
    return length / block + (length % block != 0);
}

static pxh_status reduce(pxh_context *context, const pxh_image *image, int64_t block_width,
                         int64_t block_height, pxh_reduction reduction, const pxh_image *blocks)
{
    if (reduction == PXH_REDUCE_SUM)
        PXI_TRY(pxi_check_block_sums_fit(context, image, block_width, block_height));
    return PXI_BACKEND(context, primitives)
        ->block_reduce(context, image, block_width, block_height, reduction, blocks);
}

pxh_status pxh_block_reduce(pxh_context *context, const pxh_image *image, int64_t block_width,
                            int64_t block_height, pxh_reduction reduction, const pxh_image *blocks)
{
    PXI_TRY(pxi_check_real(context, image, "the image"));
    if ((unsigned)reduction > PXH_REDUCE_MEAN)
        return PXI_FAIL(PXH_ERROR_VALUE, "reduction %d does not exist", (int)reduction);
    if (block_width < 1 || block_height < 1)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the block has %" PRId64 " rows and %" PRId64
                        " columns but needs at least one of each",
                        block_height, block_width);
    const pxh_image shape = {.width = block_count(image->width, block_width),
                             .height = block_count(image->height, block_height),
                             .channels = image->channels,
                             .type = pxh_reduction_type(reduction, image->type)};
    PXI_TRY(pxi_check_result(context, blocks, "the output", shape, image, "the image"));
    if (pxi_image_is_empty(image))
        return PXH_OK;
    PXI_TRY(pxi_begin_call(context));
    return pxi_end_call(context, reduce(context, image, pxi_min(block_width, image->width),
                                        pxi_min(block_height, image->height), reduction, blocks));
}
