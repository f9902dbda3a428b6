/* Host memory as a device. */
#include "core/backend.h"
#include "core/image.h"
#include "core/pool.h"

enum { BYTES_PER_JOB = 256 << 10, BYTES_PER_NANOSECOND = 10 };

static void *allocate(pxh_context *context, size_t bytes)
{
    (void)context;
    return pxi_allocate(bytes);
}

static void release(pxh_context *context, void *memory)
{
    (void)context;
    pxi_free(memory);
}

static pxi_arena *scratch(pxh_context *context)
{
    return &context->scratch;
}

static pxh_status input(pxh_context *context, const pxh_image *view, const char *name,
                        pxh_image *resident)
{
    (void)context, (void)name;
    *resident = *view;
    return PXH_OK;
}

typedef struct copy_task {
    const pxh_image *from, *to;
    int64_t rows_per_job;
} copy_task;

static pxh_status copy_rows(void *argument, int64_t job, const pxi_worker *worker)
{
    (void)worker;
    const copy_task *task = argument;
    const int64_t y = job * task->rows_per_job;
    const pxh_rect rows = {0, y, task->from->width,
                           pxi_min(task->rows_per_job, task->from->height - y)};
    const pxh_image from = pxi_crop(task->from, rows), to = pxi_crop(task->to, rows);
    pxi_copy_pixels(&from, &to);
    return PXH_OK;
}

static pxh_status copy(pxh_context *context, const pxh_image *from, const pxh_image *to)
{
    const int64_t row_bytes = from->width * from->channels * (int64_t)pxh_type_size(from->type);
    copy_task task = {from, to, pxi_divide_up(BYTES_PER_JOB, row_bytes)};
    return pxi_parallel(context, pxi_divide_up(from->height, task.rows_per_job),
                        (double)(row_bytes * from->height) / BYTES_PER_NANOSECOND, copy_rows,
                        &task);
}

const pxi_device_backend pxi_cpu_device = {.memory = PXH_MEMORY_HOST,
                                           .allocate = allocate,
                                           .release = release,
                                           .scratch = scratch,
                                           .input = input,
                                           .copy = copy};
