/* Moving pixels between the host and the card. Host pixels pass through two pinned staging buffers
 * in turn, so that the host's copying overlaps the bus's. */
#include <stdatomic.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "core/backend.h"
#include "core/image.h"
#include "core/pool.h"
#include "cuda/runtime/kernels/copy.h"
#include "cuda/runtime/runtime.h"

enum {
    STAGING_BYTES = 16 << 20,
    LEAST_STAGING_BYTES = 1 << 20,
    JOB_BYTES = 64 << 10,
    MOST_JOBS = 2 * STAGING_BYTES / JOB_BYTES,
    INLINE_BYTES = 64 << 10, /* the driver sends this much along with the command */
    BYTES_PER_NANOSECOND = 8,
    SHARED_NANOSECONDS =
        150000, /* gets ten threads, which outrun the bus; waking more only delays */
};

extern pxi_cuda_module pxi_cuda_module_copy;

static int64_t pixel_bytes(const pxh_image *view)
{
    return view->channels * (int64_t)pxh_type_size(view->type);
}

static size_t packed_bytes(const pxh_image *view)
{
    return (size_t)(view->width * view->height * pixel_bytes(view));
}

static bool is_packed(const pxh_image *view)
{
    return pxi_rows_are_contiguous(view) &&
           (view->height == 1 || view->row_stride == view->width * pixel_bytes(view));
}

typedef struct pointer_facts {
    unsigned memory_type, is_managed;
    int device;
    CUdeviceptr start; /* of its allocation */
    size_t size;
} pointer_facts;

/* Memory that the driver does not know has the type 0. */
static pxh_status inspect(const void *pointer, pointer_facts *facts)
{
    CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {&facts->memory_type, &facts->is_managed, &facts->device, &facts->start,
                      &facts->size};
    *facts = (pointer_facts){0};
    return PXI_CUDA(cuPointerGetAttributes, PXI_LENGTH(attributes), attributes, values,
                    (CUdeviceptr)pointer);
}

/* Whether the bus can take a host view as it is. Two allocations side by side would not do for one
 * copy. */
static bool is_pinned(const pxh_image *view)
{
    pointer_facts facts;
    return is_packed(view) && inspect(view->data, &facts) == PXH_OK && facts.memory_type != 0 &&
           (CUdeviceptr)view->data + packed_bytes(view) <= facts.start + facts.size;
}

pxh_status pxi_cuda_check_view(const pxh_context *context, const pxh_image *view, const char *name)
{
    if (view->memory == PXH_MEMORY_HOST)
        return PXH_OK;
    pointer_facts facts;
    PXI_TRY(inspect(view->data, &facts));
    if (facts.memory_type == 0)
        return PXI_FAIL(PXH_ERROR_VALUE, "%s is said to be in GPU memory, but is not", name);
    if (facts.memory_type == CU_MEMORYTYPE_DEVICE && !facts.is_managed &&
        facts.device != context->device)
        return PXI_FAIL(PXH_ERROR_VALUE, "%s is on GPU %d, but the call runs on GPU %d", name,
                        facts.device, context->device);
    return PXH_OK;
}

pxh_status pxi_cuda_scratch_image(pxh_context *context, int64_t width, int64_t height,
                                  int64_t channels, pxh_type type, pxh_image *image)
{
    size_t bytes = 0;
    *image = pxh_image_view(NULL, width, height, channels, type);
    image->memory = PXH_MEMORY_CUDA;
    PXI_TRY(pxi_image_bytes(image, &bytes));
    image->data = pxi_arena_take(&context->cuda->scratch, bytes);
    return image->data ? PXH_OK : PXH_ERROR_MEMORY;
}

/* ---- On the card ---- */

/* The view as rows of bytes. */
static pxh_image flatten_rows(const pxh_image *view)
{
    pxh_image flat = *view;
    flat.channels = view->width * pixel_bytes(view);
    flat.width = flat.channel_stride = 1;
    flat.pixel_stride = 0;
    return flat;
}

static pxh_status copy_on_card(pxh_context *context, const pxh_image *from, const pxh_image *to)
{
    pxi_copy_arguments copy = {*from, *to, (int32_t)pxh_type_size(from->type), 0};
    int64_t bits = (int64_t)((uintptr_t)from->data | (uintptr_t)to->data) | from->row_stride |
                   to->row_stride | 16;
    if (pxi_rows_are_contiguous(from) && pxi_rows_are_contiguous(to)) {
        copy.from = flatten_rows(from);
        copy.to = flatten_rows(to);
        bits |= copy.from.channels;
        copy.element_bytes = (int32_t)(bits & -bits);
        copy.from.channels /= copy.element_bytes;
        copy.from.channel_stride = copy.to.channel_stride = copy.element_bytes;
    } else {
        bits |= from->pixel_stride | to->pixel_stride | from->channel_stride | to->channel_stride |
                copy.element_bytes;
    }
    copy.word_bytes = (int32_t)(bits & -bits);
    const int64_t elements = copy.from.width * copy.from.height * copy.from.channels;
    const pxi_cuda_grid grid = {.blocks = pxi_min(pxi_divide_up(elements, PXI_COPY_THREADS),
                                                  64L * context->cuda->card.multiprocessors),
                                .threads = PXI_COPY_THREADS};
    return pxi_cuda_launch(context, &pxi_cuda_module_copy, "copy_elements", grid, &copy);
}

/* ---- Through the staging buffers ---- */

/* Waits for the next staging buffer, and lays it out as an unpadded image of the piece's shape. */
static pxh_status take_staging(pxh_context *context, const pxh_image *piece,
                               pxi_cuda_staging **taken, pxh_image *staged)
{
    pxi_cuda_staging *staging = &context->cuda->stagings[context->cuda->next_staging++ % 2];
    const size_t bytes = packed_bytes(piece);
    if (!staging->idle)
        PXI_TRY(PXI_CUDA(cuEventCreate, &staging->idle, CU_EVENT_DISABLE_TIMING));
    PXI_TRY(pxi_cuda_await_event(context, staging->idle));
    if (staging->size < bytes) {
        const size_t size = (size_t)pxi_round_up((int64_t)bytes, LEAST_STAGING_BYTES);
        void *memory = NULL;
        PXI_TRY(pxi_cuda_allocate_pinned(size, &memory));
        if (staging->memory)
            pxi_driver.cuMemFreeHost(staging->memory);
        staging->memory = memory;
        staging->size = size;
    }
    *taken = staging;
    *staged =
        pxh_image_view(staging->memory, piece->width, piece->height, piece->channels, piece->type);
    return PXH_OK;
}

/* Piece `index` of those that fit a staging buffer: whole rows, or else part of one. It is empty
 * past the last. */
static pxh_rect choose_piece(const pxh_image *view, int64_t index)
{
    const int64_t pixels = pxi_max(1, STAGING_BYTES / pixel_bytes(view));
    const int64_t width = pxi_min(view->width, pixels), height = pixels / width;
    const int64_t across = pxi_divide_up(view->width, width);
    return pxi_rect_intersect(
        pxi_rect(index % across * width, index / across * height, width, height),
        pxi_rect(0, 0, view->width, view->height));
}

typedef struct upload_task {
    pxh_image from, staged;
    char *to;
    CUstream stream;
    int64_t rows_per_job, jobs, sent;
    bool is_shared; /* among several threads */
    _Atomic int64_t next_job;
    _Atomic bool is_staged[MOST_JOBS];
} upload_task;

static pxh_status send_staged_rows(upload_task *task)
{
    const int64_t job_bytes = task->rows_per_job * task->staged.row_stride;
    const int64_t start = task->sent * job_bytes;
    while (task->sent < task->jobs && atomic_load(&task->is_staged[task->sent]))
        task->sent++;
    const int64_t end = pxi_min(task->sent * job_bytes, (int64_t)packed_bytes(&task->staged));
    if (end <= start)
        return PXH_OK;
    return PXI_CUDA(cuMemcpyHtoDAsync, (CUdeviceptr)(task->to + start),
                    (char *)task->staged.data + start, (size_t)(end - start), task->stream);
}

/* The bus reads memory faster than it reads lines that other cores have just written. */
static void copy_past_caches(char *to, const char *from, size_t bytes)
{
    size_t done = 0;
#ifdef __SSE2__
    done = (size_t)pxi_min((int64_t)(-(uintptr_t)to % 16), (int64_t)bytes);
    memcpy(to, from, done);
    for (; done + 16 <= bytes; done += 16)
        _mm_stream_si128((__m128i *)(to + done), _mm_loadu_si128((const __m128i *)(from + done)));
    _mm_sfence();
#endif
    memcpy(to + done, from + done, bytes - done);
}

/* Rows are staged from the top, whatever order the pool has for its jobs. The calling thread sends
 * whatever is ready each time it finishes some. */
static pxh_status stage_rows(void *argument, int64_t job, const pxi_worker *worker)
{
    upload_task *task = argument;
    job = atomic_fetch_add(&task->next_job, 1);
    const int64_t y = job * task->rows_per_job;
    const pxh_rect rows = {0, y, task->from.width,
                           pxi_min(task->rows_per_job, task->from.height - y)};
    const pxh_image from = pxi_crop(&task->from, rows), to = pxi_crop(&task->staged, rows);
    if (task->is_shared && is_packed(&from))
        copy_past_caches(to.data, from.data, packed_bytes(&from));
    else
        pxi_copy_pixels(&from, &to);
    atomic_store(&task->is_staged[job], true);
    return worker->index == 0 ? send_staged_rows(task) : PXH_OK;
}

static pxh_status upload_piece(pxh_context *context, const pxh_image *from, char *to)
{
    upload_task task = {.from = *from, .to = to, .stream = pxi_cuda_stream(context)};
    pxi_cuda_staging *staging = NULL;
    PXI_TRY(take_staging(context, from, &staging, &task.staged));
    task.rows_per_job = pxi_divide_up(JOB_BYTES, task.staged.row_stride);
    task.jobs = pxi_divide_up(from->height, task.rows_per_job);
    task.is_shared = pxi_min(context->threads, task.jobs) >= 4;
    pxh_status status =
        pxi_parallel(context, task.jobs,
                     fmin((double)packed_bytes(from) / BYTES_PER_NANOSECOND, SHARED_NANOSECONDS),
                     stage_rows, &task);
    if (status == PXH_OK)
        status = send_staged_rows(&task);
    PXI_TRY(PXI_CUDA(cuEventRecord, staging->idle, task.stream));
    return status;
}

static bool goes_inline(const pxh_context *context, const pxh_image *view)
{
    pointer_facts facts;
    return is_packed(view) && packed_bytes(view) <= INLINE_BYTES &&
           !context->cuda->card.reads_pageable && inspect(view->data, &facts) == PXH_OK &&
           facts.memory_type == 0;
}

static pxh_status upload_packed(pxh_context *context, const pxh_image *from, const pxh_image *to)
{
    const bool is_borrowed = is_pinned(from);
    context->cuda->borrows_host |= is_borrowed;
    if (is_borrowed || goes_inline(context, from))
        return PXI_CUDA(cuMemcpyHtoDAsync, (CUdeviceptr)to->data, from->data, packed_bytes(from),
                        pxi_cuda_stream(context));
    for (int64_t i = 0;; i++) {
        const pxh_rect rect = choose_piece(from, i);
        if (pxi_rect_is_empty(rect))
            return PXH_OK;
        const pxh_image piece = pxi_crop(from, rect);
        PXI_TRY(upload_piece(context, &piece, pxi_pixel_at(to, rect.x, rect.y)));
        PXI_TRY(pxi_poll_interrupt(context));
    }
}

typedef struct download_piece {
    pxi_cuda_staging *staging; /* NULL past the last */
    pxh_image staged, to;
} download_piece;

static pxh_status start_download(pxh_context *context, const pxh_image *from, const pxh_image *to,
                                 int64_t index, download_piece *piece)
{
    const pxh_rect rect = choose_piece(from, index);
    piece->staging = NULL;
    if (pxi_rect_is_empty(rect))
        return PXH_OK;
    piece->to = pxi_crop(to, rect);
    PXI_TRY(take_staging(context, &piece->to, &piece->staging, &piece->staged));
    PXI_TRY(PXI_CUDA(cuMemcpyDtoHAsync, piece->staged.data,
                     (CUdeviceptr)pxi_pixel_at(from, rect.x, rect.y), packed_bytes(&piece->to),
                     pxi_cuda_stream(context)));
    return PXI_CUDA(cuEventRecord, piece->staging->idle, context->stream);
}

static pxh_status download_packed(pxh_context *context, const pxh_image *from, const pxh_image *to)
{
    download_piece current, next;
    PXI_TRY(start_download(context, from, to, 0, &current));
    for (int64_t i = 1; current.staging; i++, current = next) {
        PXI_TRY(start_download(context, from, to, i, &next));
        PXI_TRY(pxi_cuda_await_event(context, current.staging->idle));
        PXI_TRY(pxi_cpu_device.copy(context, &current.staged, &current.to));
        PXI_TRY(pxi_poll_interrupt(context));
    }
    return PXH_OK;
}

pxh_status pxi_cuda_copy(pxh_context *context, const pxh_image *from, const pxh_image *to)
{
    const bool is_upload = from->memory == PXH_MEMORY_HOST;
    if (!is_upload && to->memory != PXH_MEMORY_HOST)
        return copy_on_card(context, from, to);
    if (is_packed(is_upload ? to : from))
        return is_upload ? upload_packed(context, from, to) : download_packed(context, from, to);

    const pxi_mark mark = pxi_arena_mark(&context->cuda->scratch);
    pxh_image packed;
    PXI_TRY(pxi_cuda_scratch_image(context, from->width, from->height, from->channels, from->type,
                                   &packed));
    PXI_TRY(pxi_cuda_copy(context, from, &packed));
    PXI_TRY(pxi_cuda_copy(context, &packed, to));
    pxi_arena_release(mark);
    return PXH_OK;
}

static pxh_image view_bytes(const void *memory, size_t bytes)
{
    return pxh_image_view(memory, (int64_t)bytes, 1, 1, PXH_UINT8);
}

pxh_status pxi_cuda_upload(pxh_context *context, const void *from, void *to, size_t bytes)
{
    const pxh_image source = view_bytes(from, bytes), target = view_bytes(to, bytes);
    return bytes ? upload_packed(context, &source, &target) : PXH_OK;
}

pxh_status pxi_cuda_download(pxh_context *context, const void *from, void *to, size_t bytes)
{
    const pxh_image source = view_bytes(from, bytes), target = view_bytes(to, bytes);
    return bytes ? download_packed(context, &source, &target) : PXH_OK;
}

pxh_status pxi_cuda_output(pxh_context *context, const pxh_image *view, const char *name,
                           pxh_image *resident)
{
    PXI_TRY(pxi_cuda_check_view(context, view, name));
    if (view->memory == PXH_MEMORY_HOST || !pxi_image_is_aligned(view) ||
        !pxi_rows_are_contiguous(view))
        return pxi_cuda_scratch_image(context, view->width, view->height, view->channels,
                                      view->type, resident);
    *resident = *view;
    return PXH_OK;
}

pxh_status pxi_cuda_input(pxh_context *context, const pxh_image *view, const char *name,
                          pxh_image *resident)
{
    const pxh_image given = *view;
    PXI_TRY(pxi_cuda_output(context, &given, name, resident));
    return resident->data == given.data ? PXH_OK : pxi_cuda_copy(context, &given, resident);
}

pxh_status pxi_cuda_deliver(pxh_context *context, const pxh_image *resident, const pxh_image *view)
{
    return resident->data == view->data ? PXH_OK : pxi_cuda_copy(context, resident, view);
}
