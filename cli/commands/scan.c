#include "operation.h"

static bool compute(pxh_context *context, const picture *inputs, pxh_image *result)
{
    const pxh_image *image = &inputs->pixels;
    return create_array(image->width, image->height, image->channels, pxh_sum_type(image->type),
                        result) &&
           succeeded(pxh_row_scan(context, image, result));
}

static exit_status run(const invocation *call)
{
    return run_operation(call, compute);
}

static const command_example examples[] = {
    {"scan parts.png -o sums.npy", "Sum each row from the left"},
    {0},
};

const command scan_command = {
    .name = "scan",
    .operands = "IMAGE",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Write the running sum along each row",
    .description = "The sums are int64, or float64 for floats.",
    .options = {operation_options},
    .examples = examples,
    .run = run,
};
