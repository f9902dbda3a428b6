/* Finding out whether a card works, without starting CUDA in this process: children that are forked
 * after that cannot use it. */
#include <stdio.h>

#include "core/backend.h"
#include "core/platform.h"
#include "cuda/runtime/runtime.h"

extern pxi_cuda_module pxi_cuda_module_copy;

typedef struct probe {
    int device;
    pxh_status status;
    pxh_context_info info;
    char message[PXI_MESSAGE_SIZE];
} probe;

/* Every kernel is built for the same cards, so one stands for all. */
static pxh_status load_a_kernel(pxh_context *context)
{
    PXI_TRY(pxi_begin_call(context));
    return pxi_end_call(context, pxi_cuda_load(context, &pxi_cuda_module_copy, "copy_elements"));
}

static void try_card(void *argument)
{
    probe *asked = argument;
    pxh_context_options options = PXH_CONTEXT_OPTIONS_INIT;
    options.device = asked->device;
    pxh_context *context = NULL;
    asked->status = pxh_context_create(&options, &context);
    if (asked->status == PXH_OK)
        asked->status = load_a_kernel(context);
    snprintf(asked->message, sizeof asked->message, "%s", pxh_last_error());
    asked->info = pxh_context_describe(context);
    pxh_context_destroy(context);
}

pxh_status pxi_cuda_probe(int device, pxh_context_info *info)
{
    probe asked = {.device = device};
    if (!pxi_cuda_driver_is_unstarted())
        try_card(&asked);
    else if (!pxi_platform_run_in_child(try_card, &asked, sizeof asked))
        return PXI_FAIL(PXH_ERROR_DEVICE, "the process that was to try GPU %d failed", device);
    if (asked.status != PXH_OK)
        return PXI_FAIL(asked.status, "%s", asked.message);
    *info = asked.info;
    return PXH_OK;
}
