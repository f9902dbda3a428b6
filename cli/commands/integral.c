#include "operation.h"

static bool wants_uint32, wants_moments;

static bool tabulate_moments(pxh_context *context, const pxh_image *image, const pxh_image *all)
{
    pxh_image tables[4];
    for (int64_t channel = 0; channel < image->channels; channel++) {
        pxh_image plane = *image;
        plane.data = (char *)image->data + channel * image->channel_stride;
        plane.channels = 1;
        for (int i = 0; i < 4; i++) {
            tables[i] = *all;
            tables[i].data = (char *)all->data + (4 * channel + i) * all->channel_stride;
            tables[i].channels = 1;
        }
        if (!succeeded(pxh_moment_tables(context, &plane, tables)))
            return false;
    }
    return true;
}

static bool compute(pxh_context *context, const picture *inputs, pxh_image *result)
{
    const pxh_image *image = &inputs->pixels;
    if (wants_uint32 && (wants_moments || pxh_sum_type(image->type) != PXH_INT64))
        return FAIL("--uint32 is for integer pixels, without --moments");
    if (!create_array(image->width + 1, image->height + 1,
                      image->channels * (wants_moments ? 4 : 1),
                      wants_uint32 ? PXH_UINT32 : pxh_sum_type(image->type), result))
        return false;
    return wants_moments ? tabulate_moments(context, image, result)
                         : succeeded(pxh_integral(context, image, result));
}

static exit_status run(const invocation *call)
{
    return run_operation(call, compute);
}

static const command_option options[] = {
    {"uint32", 0, NULL, NULL, &wants_uint32, "Write uint32, and fail if a sum does not fit", false},
    {"moments", 0, NULL, NULL, &wants_moments, "Write the four moment tables", false},
    {0},
};

static const command_example examples[] = {
    {"integral screen.png -o table.npy", "Tabulate each channel"},
    {"integral screen.png --uint32 -o table.tif", "Halve the size, if the sums fit"},
    {0},
};

const command integral_command = {
    .name = "integral",
    .operands = "IMAGE",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Write an image's summed-area table",
    .description = "The table is one row and one column larger than the image, and those first "
                   "ones are zero. It is int64, or float64 for floats.\nWith --moments each "
                   "channel becomes four: the tables of I, I*I, x*I and y*I.",
    .options = {operation_options, options},
    .examples = examples,
    .run = run,
};
