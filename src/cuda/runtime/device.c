/* A CUDA card as a device: its context, its memory, and the order of work between calls. */
#include <stdio.h>

#include "core/backend.h"
#include "core/platform.h"
#include "cuda/runtime/runtime.h"

enum { LEAST_CAPABILITY = 75, KEPT_SHARE_OF_MEMORY = 16 };

static pxh_status read_attribute(CUdevice device, CUdevice_attribute attribute, int *value)
{
    return PXI_CUDA(cuDeviceGetAttribute, value, attribute, device);
}

static pxh_status describe_card(CUdevice device, pxi_cuda_card *card)
{
    int major = 0, minor = 0;
    PXI_TRY(PXI_CUDA(cuDeviceGetName, card->name, sizeof card->name, device));
    PXI_TRY(PXI_CUDA(cuDeviceTotalMem, &card->memory, device));
    PXI_TRY(read_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major));
    PXI_TRY(read_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor));
    card->capability = 10 * major + minor;
    if (card->capability < LEAST_CAPABILITY)
        return PXI_FAIL(PXH_ERROR_DEVICE,
                        "the GPU (%s) is unsupported: its compute capability is %d.%d, below 7.5",
                        card->name, major, minor);
    PXI_TRY(
        read_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &card->multiprocessors));
    PXI_TRY(read_attribute(device, CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO,
                           &card->double_slowness));
    PXI_TRY(read_attribute(device, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
                           &card->reads_pageable));
    return read_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                          &card->shared_bytes);
}

/* The reference is held for good, since loaded modules live in the primary context. */
static pxh_status retain_primary(int number, CUdevice device, pxi_cuda_primary *primary)
{
    static pxi_lock lock;
    static pxi_cuda_primary retained[PXI_CUDA_MAX_DEVICES];
    pxi_lock_acquire(&lock);
    *primary = retained[number];
    pxh_status status = PXH_OK;
    if (!primary->handle) {
        status = PXI_CUDA(cuDevicePrimaryCtxRetain, &primary->handle, device);
        if (status == PXH_OK)
            status = PXI_CUDA(cuCtxGetId, primary->handle, &primary->identity);
    }
    if (status == PXH_OK)
        retained[number] = *primary;
    pxi_lock_release(&lock);
    return status;
}

static pxh_status find_card(int number, pxi_cuda *cuda)
{
    int count = 0;
    CUdevice device = 0;
    PXI_TRY(pxi_cuda_start_driver());
    PXI_TRY(PXI_CUDA(cuDeviceGetCount, &count));
    if (number >= count || number >= PXI_CUDA_MAX_DEVICES)
        return PXI_FAIL(PXH_ERROR_DEVICE, "no GPU %d: the NVIDIA driver sees %d", number, count);
    PXI_TRY(PXI_CUDA(cuDeviceGet, &device, number));
    PXI_TRY(describe_card(device, &cuda->card));
    return retain_primary(number, device, &cuda->primary);
}

void *pxi_cuda_allocate(pxh_context *context, size_t bytes)
{
    CUdeviceptr memory = 0;
    const CUresult result = pxi_driver.cuMemAlloc(&memory, bytes ? bytes : 1);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        pxi_set_message("out of GPU memory: could not allocate %zu bytes on the %s", bytes,
                        context->cuda->card.name);
    else if (result != CUDA_SUCCESS)
        pxi_cuda_failure(result, "cuMemAlloc");
    return result == CUDA_SUCCESS ? (void *)memory : NULL; // NOLINT(performance-no-int-to-ptr)
}

pxh_status pxi_cuda_allocate_pinned(size_t bytes, void **memory)
{
    void *made = NULL;
    PXI_TRY(PXI_CUDA(cuMemHostAlloc, &made, bytes, CU_MEMHOSTALLOC_DEVICEMAP));
    *memory = made;
    return PXH_OK;
}

/* cuMemFree does not promise to wait for the work that uses the memory. */
void pxi_cuda_release(pxh_context *context, void *memory)
{
    if (context->cuda->is_busy || context->cuda->is_behind)
        pxi_driver.cuStreamSynchronize(context->stream);
    pxi_driver.cuMemFree((CUdeviceptr)memory);
}

static void *allocate_scratch(void *context, size_t bytes)
{
    return pxi_cuda_allocate(context, bytes);
}

static void release_scratch(void *context, void *memory)
{
    pxi_cuda_release(context, memory);
}

pxi_arena pxi_cuda_arena(pxh_context *context)
{
    return (pxi_arena){.allocate = allocate_scratch, .release = release_scratch, .owner = context};
}

void pxi_cuda_free_unused_scratch(pxh_context *context)
{
    pxi_arena_free_unused(&context->cuda->scratch);
}

static pxh_status open_device(pxh_context *context)
{
    pxi_cuda found = {.scratch = pxi_cuda_arena(context)};
    PXI_TRY(find_card(context->device, &found));
    context->cuda = pxi_allocate(sizeof found);
    if (!context->cuda)
        return PXH_ERROR_MEMORY;
    *context->cuda = found;
    return PXH_OK;
}

/* A forked child must leave the card's things alone, and after a reset they are gone. */
static pxh_status enter(const pxh_context *context)
{
    const pxi_cuda_primary *primary = &context->cuda->primary;
    unsigned long long identity = 0;
    PXI_TRY(pxi_cuda_start_driver());
    if (pxi_driver.cuCtxGetId(primary->handle, &identity) != CUDA_SUCCESS ||
        identity != primary->identity)
        return PXI_FAIL(PXH_ERROR_DEVICE,
                        "GPU %d has been reset or shut down since this process first used it",
                        context->device);
    return PXI_CUDA(cuCtxPushCurrent, primary->handle);
}

static void leave(void)
{
    CUcontext left = NULL;
    pxi_driver.cuCtxPopCurrent(&left);
}

/* Any other stream may be gone when the end of its work is next wanted, so that is marked at once.
 */
static bool is_permanent(CUstream stream)
{
    return stream == NULL || stream == CU_STREAM_LEGACY;
}

static CUresult mark_earlier_work(const pxi_cuda *cuda)
{
    return is_permanent(cuda->last_stream)
               ? pxi_driver.cuEventRecord(cuda->finished, cuda->last_stream)
               : CUDA_SUCCESS;
}

static void release_resources(pxh_context *context)
{
    pxi_cuda *cuda = context->cuda;
    if (cuda->is_behind && mark_earlier_work(cuda) == CUDA_SUCCESS)
        pxi_driver.cuEventSynchronize(cuda->finished);
    cuda->is_behind = false;
    for (pxi_cuda_state *state = cuda->states, *next; state; state = next) {
        next = state->next;
        state->destroy(state);
    }
    pxi_cuda_destroy_cache(context);
    pxi_arena_destroy(&cuda->scratch);
    for (size_t i = 0; i < PXI_LENGTH(cuda->stagings); i++) {
        if (cuda->stagings[i].memory)
            pxi_driver.cuMemFreeHost(cuda->stagings[i].memory);
        if (cuda->stagings[i].idle)
            pxi_driver.cuEventDestroy(cuda->stagings[i].idle);
    }
    if (cuda->mailbox)
        pxi_driver.cuMemFreeHost(cuda->mailbox);
    if (cuda->finished)
        pxi_driver.cuEventDestroy(cuda->finished);
}

static void close_device(pxh_context *context)
{
    if (enter(context) == PXH_OK) {
        release_resources(context);
        leave();
    }
    pxi_free(context->cuda->functions);
    pxi_free(context->cuda);
}

static void name_device(const pxh_context *context, char *name, size_t size)
{
    snprintf(name, size, "%s", context->cuda->card.name);
}

/* A graph would replay kernels on memory that has since been reused, and the cache would count on
 * uploads that never ran. */
static pxh_status refuse_capture(CUstream stream)
{
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (!is_permanent(stream))
        PXI_TRY(PXI_CUDA(cuStreamIsCapturing, stream, &capture));
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE)
        return PXI_FAIL(
            PXH_ERROR_DEVICE,
            "the stream is being captured into a CUDA graph, which pixhound's calls cannot join");
    return PXH_OK;
}

/* Scratch and cached constants pass from call to call, so a new stream waits for the old one. */
static pxh_status follow_earlier_calls(pxh_context *context)
{
    pxi_cuda *cuda = context->cuda;
    PXI_TRY(refuse_capture(context->stream));
    if (!cuda->finished)
        PXI_TRY(PXI_CUDA(cuEventCreate, &cuda->finished, CU_EVENT_DISABLE_TIMING));
    if (cuda->is_behind &&
        (context->stream != cuda->last_stream || context->stream == CU_STREAM_PER_THREAD)) {
        PXI_TRY(pxi_cuda_status(mark_earlier_work(cuda), "cuEventRecord"));
        PXI_TRY(PXI_CUDA(cuStreamWaitEvent, context->stream, cuda->finished, 0));
    }
    cuda->last_stream = context->stream;
    return PXH_OK;
}

static pxh_status begin_call(pxh_context *context)
{
    PXI_TRY(enter(context));
    const pxh_status status = follow_earlier_calls(context);
    if (status != PXH_OK)
        leave();
    return status;
}

static CUresult mark_end_of_work(pxh_context *context)
{
    pxi_cuda *cuda = context->cuda;
    const bool must_wait = cuda->borrows_host;
    cuda->is_busy = cuda->borrows_host = false;
    cuda->is_behind = !must_wait;
    if (must_wait)
        return pxi_driver.cuStreamSynchronize(context->stream);
    return is_permanent(context->stream)
               ? CUDA_SUCCESS
               : pxi_driver.cuEventRecord(cuda->finished, context->stream);
}

static pxh_status end_call(pxh_context *context, pxh_status status)
{
    pxi_cuda *cuda = context->cuda;
    const CUresult result = cuda->is_busy ? mark_end_of_work(context) : CUDA_SUCCESS;
    if (status == PXH_OK)
        status = pxi_cuda_status(result, "the end of the call");
    pxi_cuda_renew_cache(context);
    pxi_arena_reset(&cuda->scratch,
                    status == PXH_ERROR_MEMORY ? 0 : cuda->card.memory / KEPT_SHARE_OF_MEMORY);
    leave();
    return status;
}

static void finish(pxh_context *context)
{
    pxi_driver.cuStreamSynchronize(context->stream);
}

pxi_cuda_state *pxi_cuda_open_state(pxh_context *context, const void *kind, size_t size,
                                    void (*destroy)(pxi_cuda_state *state))
{
    pxi_cuda *cuda = context->cuda;
    for (pxi_cuda_state *state = cuda->states; state; state = state->next)
        if (state->kind == kind)
            return state;
    pxi_cuda_state *made = pxi_allocate_zeroed(size);
    if (made) {
        *made = (pxi_cuda_state){kind, destroy, cuda->states};
        cuda->states = made;
    }
    return made;
}

static pxh_status copy(pxh_context *context, const pxh_image *from, const pxh_image *to)
{
    PXI_TRY(pxi_cuda_check_view(context, from, "the source"));
    PXI_TRY(pxi_cuda_check_view(context, to, "the destination"));
    return pxi_cuda_copy(context, from, to);
}

static pxi_arena *scratch(pxh_context *context)
{
    return &context->cuda->scratch;
}

const pxi_device_backend pxi_cuda_device = {.open = open_device,
                                            .close = close_device,
                                            .name = name_device,
                                            .begin_call = begin_call,
                                            .end_call = end_call,
                                            .finish = finish,
                                            .memory = PXH_MEMORY_CUDA,
                                            .allocate = pxi_cuda_allocate,
                                            .release = pxi_cuda_release,
                                            .scratch = scratch,
                                            .input = pxi_cuda_input,
                                            .copy = copy};
