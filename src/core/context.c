/* Making and describing contexts, and what begins and ends every call. */
#include "core/context.h"

#include <stdlib.h>

#include "core/backend.h"
#include "core/image.h"
#include "core/platform.h"

enum {
    KEPT_SCRATCH_BYTES = 128 << 20,
    POLL_NANOSECONDS = 50000000,
    CORE_COUNT_NANOSECONDS = 100000000
};

/* Memory that a context frees suits the next one, so a program that makes one for each call should
 * keep it. After a burst of threads, though, the allocator would hold all of theirs for good. */
enum { MANY_CONTEXTS = 8 };
static _Atomic int live_contexts;

const char *pxh_version(void)
{
    return PXH_VERSION;
}

/* Counting takes longer than a small call does, so each thread trusts its count for a while. */
static int core_count(bool must_count)
{
    static _Thread_local int cores;
    static _Thread_local int64_t next_count;
    const int64_t now = pxi_platform_nanoseconds();
    if (must_count || now >= next_count) {
        cores = pxi_platform_core_count();
        next_count = now + CORE_COUNT_NANOSECONDS;
    }
    return cores;
}

static int thread_count(int asked, bool must_count)
{
    const char *setting = asked > 0 ? NULL : getenv("PIXHOUND_THREADS");
    const int64_t wanted = setting ? strtol(setting, NULL, 10) : asked;
    return (int)pxi_min(wanted > 0 ? wanted : core_count(must_count), PXI_MAX_THREADS);
}

void pxh_context_set_threads(pxh_context *context, int threads)
{
    if (context)
        context->asked_threads = threads;
}

static pxh_status check_options(const pxh_context_options *options)
{
    if (options->device < PXH_DEVICE_CPU)
        return PXI_FAIL(PXH_ERROR_VALUE, "device %d does not exist", options->device);
    if (options->threads < 0)
        return PXI_FAIL(PXH_ERROR_VALUE, "threads is negative");
    if ((unsigned)options->engine > PXH_ENGINE_FFT)
        return PXI_FAIL(PXH_ERROR_VALUE, "engine %d does not exist", (int)options->engine);
#ifndef PXI_HAVE_CUDA
    if (options->device != PXH_DEVICE_CPU)
        return PXI_FAIL(PXH_ERROR_DEVICE,
                        "this pixhound was built without CUDA, which -DPIXHOUND_CUDA=ON adds");
#endif
    return PXH_OK;
}

pxh_status pxh_context_create(const pxh_context_options *options, pxh_context **context)
{
    PXI_REQUIRE(context);
    *context = NULL;
    pxh_context_options chosen = PXH_CONTEXT_OPTIONS_INIT;
    PXI_TRY(pxi_read_options(options, &chosen));
    PXI_TRY(check_options(&chosen));
    pxi_isa isa = PXI_ISA_PORTABLE;
    PXI_TRY(pxi_choose_isa(chosen.isa ? chosen.isa : getenv("PIXHOUND_ISA"), &isa));

    pxh_context *made = pxi_allocate_zeroed(sizeof *made + PXI_MAX_THREADS * sizeof(pxi_arena));
    if (!made)
        return PXH_ERROR_MEMORY;
    made->device = chosen.device;
    made->isa = isa;
    made->engine = chosen.engine;
    made->worker_scratch = (pxi_arena *)(made + 1);
    made->asked_threads = chosen.threads;
    made->threads = thread_count(chosen.threads, false);

    const pxi_device_backend *device = PXI_BACKEND(made, device);
    const pxh_status status = device->open ? device->open(made) : PXH_OK;
    if (status != PXH_OK) {
        pxi_free(made);
        return status;
    }
    live_contexts++;
    *context = made;
    return PXH_OK;
}

static void destroy_scratch(pxi_arena *scratch, bool returns_pages)
{
    for (size_t i = 0; returns_pages && i < scratch->count; i++)
        pxi_platform_discard(scratch->blocks[i].memory, scratch->blocks[i].size);
    pxi_arena_destroy(scratch);
}

void pxh_context_destroy(pxh_context *context)
{
    if (!context)
        return;
    if (PXI_BACKEND(context, device)->close)
        PXI_BACKEND(context, device)->close(context);
    const bool is_one_of_many = --live_contexts >= MANY_CONTEXTS;
    if (is_one_of_many) /* First, since freeing the scratch would merge it into the heap's top. */
        pxi_platform_return_free_memory();
    destroy_scratch(&context->scratch, is_one_of_many);
    for (int i = 0; i < context->workers_used; i++)
        destroy_scratch(&context->worker_scratch[i], is_one_of_many);
    pxi_free(context);
}

void pxh_context_set_stream(pxh_context *context, void *stream)
{
    if (context)
        context->stream = stream;
}

void pxh_context_set_interrupt(pxh_context *context, bool (*should_stop)(void *user), void *user)
{
    if (!context)
        return;
    context->should_stop = should_stop;
    context->should_stop_user = user;
}

pxh_context_info pxh_context_describe(const pxh_context *context)
{
    pxh_context_info info = {.isa = ""};
    if (!context)
        return info;
    info.isa = pxi_isa_name(context->isa);
    info.threads = thread_count(context->asked_threads, true);
    if (PXI_BACKEND(context, device)->name)
        PXI_BACKEND(context, device)->name(context, info.gpu, sizeof info.gpu);
    return info;
}

pxh_status pxh_probe_gpu(int device, pxh_context_info *info)
{
    PXI_REQUIRE(info);
    *info = pxh_context_describe(NULL);
    if (device < 0)
        return PXI_FAIL(PXH_ERROR_VALUE, "GPU %d does not exist", device);
#ifdef PXI_HAVE_CUDA
    return pxi_cuda_probe(device, info);
#else
    return check_options(&(pxh_context_options){.device = device});
#endif
}

pxh_status pxi_begin_call(pxh_context *context)
{
    PXI_REQUIRE(context);
    if (context->depth == 0) {
        context->next_poll = 0;
        context->threads = thread_count(context->asked_threads, false);
        if (PXI_BACKEND(context, device)->begin_call)
            PXI_TRY(PXI_BACKEND(context, device)->begin_call(context));
    }
    context->depth++;
    return PXH_OK;
}

pxh_status pxi_end_call(pxh_context *context, pxh_status status)
{
    if (--context->depth > 0)
        return status;
    if (PXI_BACKEND(context, device)->end_call)
        status = PXI_BACKEND(context, device)->end_call(context, status);
    pxi_arena_reset(&context->scratch, KEPT_SCRATCH_BYTES);
    for (int i = 0; i < context->workers_used; i++)
        pxi_arena_reset(&context->worker_scratch[i], KEPT_SCRATCH_BYTES / 2);
    return status;
}

pxh_status pxi_poll_interrupt(pxh_context *context)
{
    if (!context->should_stop)
        return PXH_OK;
    const int64_t now = pxi_platform_nanoseconds();
    if (now < context->next_poll)
        return PXH_OK;
    const bool is_first = context->next_poll == 0;
    context->next_poll = now + POLL_NANOSECONDS;
    if (!is_first && context->should_stop(context->should_stop_user))
        return PXI_FAIL(PXH_ERROR_INTERRUPTED, "interrupted");
    return PXH_OK;
}

pxh_status pxi_check_reachable(const pxh_context *context, const pxh_image *image, const char *name)
{
    if (image->memory != PXH_MEMORY_HOST && context->device == PXH_DEVICE_CPU)
        return PXI_FAIL(PXH_ERROR_VALUE, "%s is in GPU memory, but the call runs on the CPU", name);
    return PXH_OK;
}

pxh_status pxi_scratch_image(pxh_context *context, int64_t width, int64_t height, int64_t channels,
                             pxh_type type, pxh_image *image)
{
    size_t bytes = 0;
    *image = pxh_image_view(NULL, width, height, channels, type);
    PXI_TRY(pxi_image_bytes(image, &bytes));
    image->data = pxi_arena_take(&context->scratch, bytes);
    return image->data ? PXH_OK : PXH_ERROR_MEMORY;
}
