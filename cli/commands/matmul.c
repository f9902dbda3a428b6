#include "operation.h"

static bool compute(pxh_context *context, const picture *inputs, pxh_image *result)
{
    const pxh_image *a = &inputs[0].pixels, *b = &inputs[1].pixels;
    return create_array(b->width, a->height, 1, a->type, result) &&
           succeeded(pxh_matmul(context, a, b, result));
}

static exit_status run(const invocation *call)
{
    return run_operation(call, compute);
}

static const command_example examples[] = {
    {"matmul a.npy b.npy -o product.npy", "Multiply"},
    {0},
};

const command matmul_command = {
    .name = "matmul",
    .operands = "A B",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Multiply two matrices",
    .description = "Both are float32 or both float64. The product is taken at full precision, by "
                   "OpenBLAS or on a GPU by cuBLAS.",
    .options = {operation_options},
    .examples = examples,
    .run = run,
};
