#include "operation.h"

static pxh_flip_axes axes = PXH_FLIP_ROWS;

static const char *parse_axes(const char *text, void *target)
{
    if (strcmp(text, "0") == 0)
        *(pxh_flip_axes *)target = PXH_FLIP_ROWS;
    else if (strcmp(text, "1") == 0)
        *(pxh_flip_axes *)target = PXH_FLIP_COLUMNS;
    else if (strcmp(text, "both") == 0 || strcmp(text, "0,1") == 0)
        *(pxh_flip_axes *)target = PXH_FLIP_BOTH;
    else
        return "0, 1 or both";
    return NULL;
}

static bool compute(pxh_context *context, const picture *inputs, pxh_image *result)
{
    (void)result;
    const bool is_vector = inputs->axes < 2; /* which is held as one row */
    if (is_vector && axes != PXH_FLIP_ROWS)
        return about_file(inputs->path, FAIL("the array has no axis 1"));
    return succeeded(pxh_flip(context, &inputs->pixels, is_vector ? PXH_FLIP_COLUMNS : axes));
}

static exit_status run(const invocation *call)
{
    return run_operation(call, compute);
}

static const command_option options[] = {
    {"axis", 'a', "AXIS", parse_axes, &axes,
     "0 for top to bottom (the default), 1 for left to right, or both", false},
    {0},
};

static const command_example examples[] = {
    {"flip screen.png -o upside-down.png", "Top to bottom"},
    {"flip screen.png --axis both -o turned.png", "Turn by 180 degrees"},
    {0},
};

const command flip_command = {
    .name = "flip",
    .operands = "IMAGE",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Mirror an image or array",
    .description = "Flips the pixels in place in memory, then writes them to the output. The input "
                   "file is left as it is.",
    .options = {operation_options, options},
    .examples = examples,
    .run = run,
};
