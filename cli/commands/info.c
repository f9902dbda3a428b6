/* pixhound info. */
#include <stdio.h>
#include <vips/vips.h>

#include "command.h"
#include "options.h"

static void print_gpu(void)
{
    pxh_context_info info;
    if (pxh_probe_gpu(MAX(common.device, 0), &info) == PXH_OK)
        printf("gpu: %s\n", info.gpu);
    else
        printf("gpu: none (%s)\n", pxh_last_error());
}

static exit_status run(const invocation *call)
{
    const pxh_context_info info = pxh_context_describe(call->context);
    printf("version: %s\ninstruction set: %s\nthreads: %d\n", pxh_version(), info.isa,
           info.threads);
    print_gpu();
    printf("libvips: %d.%d.%d\n", vips_version(0), vips_version(1), vips_version(2));
    return STATUS_OK;
}

static const command_example examples[] = {
    {"info", "See whether --device cuda will work"},
    {0},
};

const command info_command = {
    .name = "info",
    .operands = "",
    .summary = "Show the instruction set, threads and GPU",
    .description = "Prints the version, the instruction set and threads in use, and the GPU or "
                   "why there is none.",
    .examples = examples,
    .run = run,
};
