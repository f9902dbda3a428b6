#include "operation.h"

static extent block;
static pxh_reduction reduction = PXH_REDUCE_MAX;

static const char *parse_reduction(const char *text, void *target)
{
    return pxh_reduction_from_name(text, target) == PXH_OK ? NULL : "max, min, sum or mean";
}

static int64_t block_count(int64_t length, int64_t side)
{
    return length ? (length - 1) / side + 1 : 0;
}

static bool compute(pxh_context *context, const picture *inputs, pxh_image *result)
{
    const pxh_image *image = &inputs->pixels;
    return create_array(block_count(image->width, block.width),
                        block_count(image->height, block.height), image->channels,
                        pxh_reduction_type(reduction, image->type), result) &&
           succeeded(
               pxh_block_reduce(context, image, block.width, block.height, reduction, result));
}

static exit_status run(const invocation *call)
{
    return run_operation(call, compute);
}

static const command_option options[] = {
    {"block", 'b', "WxH", parse_extent, &block,
     "The block's width and height, or one number for both", true},
    {"op", 0, "NAME", parse_reduction, &reduction, "max (the default), min, sum or mean", false},
    {0},
};

static const command_example examples[] = {
    {"reduce screen.png --block 8 -o maxima.png", "The brightest value of each 8x8 block"},
    {"reduce parts.png --block 4x2 --op mean -o binned.tif", "Bin pixels"},
    {0},
};

const command reduce_command = {
    .name = "reduce",
    .operands = "IMAGE",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Write the maximum, minimum, sum or mean of each block",
    .description = "Partial blocks at the edges count, and NaN propagates. A maximum or minimum "
                   "keeps the image's type, a sum is int64 or float64, and a mean is float64.",
    .options = {operation_options, options},
    .examples = examples,
    .run = run,
};
