#include "operation.h"

static bool compute(pxh_context *context, const picture *inputs, pxh_image *result)
{
    const pxh_image *a = &inputs[0].pixels, *b = &inputs[1].pixels;
    return create_array(a->width, a->height, a->channels, a->type, result) &&
           succeeded(pxh_add(context, a, b, result));
}

static exit_status run(const invocation *call)
{
    return run_operation(call, compute);
}

static const command_example examples[] = {
    {"add before.png after.png -o sum.png", "Add two frames"},
    {0},
};

const command add_command = {
    .name = "add",
    .operands = "A B",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Add two images or arrays element by element",
    .description = "The two must have the same shape and type. Integers wrap, as NumPy's do.",
    .options = {operation_options},
    .examples = examples,
    .run = run,
};
