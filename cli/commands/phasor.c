#include "operation.h"

static pxh_point start = {0, 1};

static bool compute(pxh_context *context, const picture *inputs, pxh_image *result)
{
    const pxh_image *phase = &inputs->pixels;
    return create_array(phase->width, phase->height, phase->channels,
                        phase->type == PXH_FLOAT32 ? PXH_COMPLEX64 : PXH_COMPLEX128, result) &&
           succeeded(pxh_phasor_scan(context, phase, start.x, start.y, result));
}

static exit_status run(const invocation *call)
{
    return run_operation(call, compute);
}

static const command_option options[] = {
    {"start", 0, "RE,IM", parse_point, &start, "The first element of each row; the default is 0,1",
     false},
    {0},
};

static const command_example examples[] = {
    {"phasor phases.npy --start 1,0 -o phasors.npy", "Start each row at 1"},
    {0},
};

const command phasor_command = {
    .name = "phasor",
    .operands = "PHASES",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Turn a complex number along each row by its phases",
    .description =
        "Each row starts at --start, and each later element is the one before times exp(i phase). "
        "The phases are radians: float32 gives complex64, and float64 complex128.",
    .options = {operation_options, options},
    .examples = examples,
    .run = run,
};
