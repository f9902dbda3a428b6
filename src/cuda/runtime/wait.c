/* Waiting for the card. The driver's own waits cannot be interrupted, so with a caller who may want
 * that they come only once the work is done. */
#include <stdatomic.h>

#include "core/platform.h"
#include "cuda/runtime/runtime.h"

enum { MAIL_NANOSECONDS = 2000000 }; /* later mail is not worth a busy core, or may never come */

#define NOT_POSTED UINT64_MAX

pxh_status pxi_cuda_wait(pxh_context *context)
{
    pxi_cuda *cuda = context->cuda;
    while (context->should_stop &&
           pxi_driver.cuStreamQuery(context->stream) == CUDA_ERROR_NOT_READY)
        PXI_TRY(pxi_poll_interrupt(context));
    PXI_TRY(PXI_CUDA(cuStreamSynchronize, context->stream));
    cuda->is_busy = cuda->is_behind = cuda->borrows_host = cuda->awaits_mail = false;
    return pxi_poll_interrupt(context);
}

pxh_status pxi_cuda_await_event(pxh_context *context, CUevent event)
{
    while (context->should_stop && pxi_driver.cuEventQuery(event) == CUDA_ERROR_NOT_READY)
        PXI_TRY(pxi_poll_interrupt(context));
    return PXI_CUDA(cuEventSynchronize, event);
}

pxh_status pxi_cuda_open_mailbox(pxh_context *context, volatile uint64_t **word)
{
    pxi_cuda *cuda = context->cuda;
    if (cuda->awaits_mail) /* from a call that failed */
        PXI_TRY(pxi_cuda_wait(context));
    if (!cuda->mailbox)
        PXI_TRY(pxi_cuda_allocate_pinned(sizeof **word, &cuda->mailbox));
    *word = cuda->mailbox;
    **word = NOT_POSTED;
    cuda->awaits_mail = true;
    return PXH_OK;
}

pxh_status pxi_cuda_await_mail(pxh_context *context)
{
    const volatile uint64_t *word = context->cuda->mailbox;
    const int64_t deadline = pxi_platform_nanoseconds() + MAIL_NANOSECONDS;
    while (*word == NOT_POSTED)
        if (pxi_platform_nanoseconds() > deadline)
            return pxi_cuda_wait(context);
    atomic_thread_fence(memory_order_acquire);
    context->cuda->awaits_mail = false;
    return pxi_poll_interrupt(context);
}
