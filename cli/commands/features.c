#include "operation.h"

static extent window;

static bool compute(pxh_context *context, const picture *inputs, pxh_image *result)
{
    const pxh_image *image = &inputs->pixels;
    return create_array(MAX(0, image->width - window.width + 1),
                        MAX(0, image->height - window.height + 1), 4 * image->channels, PXH_FLOAT64,
                        result) &&
           succeeded(pxh_window_features(context, image, window.width, window.height, result));
}

static exit_status run(const invocation *call)
{
    return run_operation(call, compute);
}

static const command_option options[] = {
    {"window", 'w', "WxH", parse_extent, &window,
     "The window's width and height, or one number for both", true},
    {0},
};

static const command_example examples[] = {
    {"features parts.png --window 14x9 -o features.npy", "Windows 14 pixels wide and 9 high"},
    {0},
};

const command features_command = {
    .name = "features",
    .operands = "IMAGE",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Write the mean, variance and moments of every window",
    .description =
        "Each channel becomes four float64 channels: the window's mean, variance, x moment and y "
        "moment. The result is the image's size less the window's, plus one each way.",
    .options = {operation_options, options},
    .examples = examples,
    .run = run,
};
