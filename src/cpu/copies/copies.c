/* The CPU's operations for the search for copies. */
#include "copies/kernels/luma.h"
#include "core/pool.h"
#include "cpu/copies/pair_search.h"

enum { PIXELS_A_JOB = 1 << 16 };

#define NANOSECONDS_A_PIXEL 0.4

typedef struct distance_task {
    const pxi_luma_kernels *kernels;
    const pxh_image *image, *distances;
    const pxi_ink *ink;
    int64_t rows_a_job;
} distance_task;

static pxh_status measure_rows(void *argument, int64_t job, const pxi_worker *worker)
{
    const distance_task *task = argument;
    uint8_t *work = NULL;
    PXI_TAKE(work, worker->scratch, PXH_MAX_CHANNELS * task->image->width);
    for (int64_t y = job * task->rows_a_job;
         y < pxi_min((job + 1) * task->rows_a_job, task->image->height); y++)
        task->kernels->ink_distance_row(task->image, task->ink, y, work,
                                        (uint8_t *)pxi_pixel_at(task->distances, 0, y));
    return PXH_OK;
}

static pxh_status ink_distances(pxh_context *context, const pxh_image *image, const pxi_ink *ink,
                                pxh_image *distances)
{
    PXI_TRY(pxi_scratch_image(context, image->width, image->height, 1, PXH_UINT8, distances));
    distance_task task = {PXI_KERNELS(context->isa, luma), image, distances, ink,
                          pxi_divide_up(PIXELS_A_JOB, image->width)};
    return pxi_parallel(context, pxi_divide_up(image->height, task.rows_a_job),
                        NANOSECONDS_A_PIXEL * (double)(image->width * image->height), measure_rows,
                        &task);
}

const pxi_copies_backend pxi_cpu_copies = {ink_distances, pxi_search_by_pairs, NULL};
