/* The operations of the pose search, spread over the pool. */
#include "cpu/pose/kernels/pose.h"
#include "core/pool.h"
#include "cpu/pose/kernels/fit.h"
#include "cpu/pose/scan.h"

enum { PIXELS_PER_JOB = 1 << 17, SAMPLES_PER_JOB = 1 << 13 };

#define NANOSECONDS_PER_PIXEL 0.15
#define NANOSECONDS_PER_SAMPLE 3.0

typedef struct shrink_task {
    const pxi_pose_kernels *kernels;
    const pxi_source *from;
    const pxh_image *cells;
    int64_t factor, rows_per_job;
} shrink_task;

static pxh_status shrink_rows(void *argument, int64_t job, const pxi_worker *worker)
{
    const shrink_task *task = argument;
    const int64_t end = pxi_min((job + 1) * task->rows_per_job, task->cells->height);
    float *sums = NULL;
    PXI_TAKE(sums, worker->scratch, task->from->image.width + PXI_SCAN_COLUMNS);
    for (int64_t y = job * task->rows_per_job; y < end; y++)
        task->kernels->shrink_row(task->from, task->factor, y, sums,
                                  (float *)pxi_pixel_at(task->cells, 0, y));
    return PXH_OK;
}

static pxh_status shrink(pxh_context *context, const pxi_source *from, int64_t factor,
                         pxh_image *cells)
{
    const pxh_image *image = &from->image;
    PXI_TRY(pxi_scratch_image(context, image->width / factor, image->height / factor, 1,
                              PXH_FLOAT32, cells));
    shrink_task task = {PXI_KERNELS(context->isa, pose), from, cells, factor,
                        pxi_divide_up(PIXELS_PER_JOB, image->width * factor)};
    return pxi_parallel(context, pxi_divide_up(cells->height, task.rows_per_job),
                        (double)(image->width * image->height) * NANOSECONDS_PER_PIXEL, shrink_rows,
                        &task);
}

typedef struct fit_task {
    const pxi_fit_kernels *kernels;
    const pxi_model *model;
    const pxi_fit *fit;
    pxi_hypothesis *hypotheses;
    int64_t count, per_job;
} fit_task;

static pxh_status fit_some(void *argument, int64_t job, const pxi_worker *worker)
{
    (void)worker;
    const fit_task *task = argument;
    for (int64_t i = job * task->per_job; i < pxi_min((job + 1) * task->per_job, task->count); i++)
        task->kernels->fit(task->fit, &task->model->textures[task->hypotheses[i].texture],
                           &task->hypotheses[i]);
    return PXH_OK;
}

static pxh_status fit_hypotheses(pxh_context *context, const pxh_template *templ,
                                 const pxi_fit *fit, pxi_hypothesis *hypotheses, size_t count)
{
    const pxi_model *model = pxi_pose_model(templ);
    const pxi_texture *texture = &model->textures[hypotheses->texture];
    const double samples =
        (pxi_hypothesis_samples(fit, texture, hypotheses->pose) + 200) * texture->planes;
    fit_task task = {
        PXI_KERNELS(context->isa, fit),          model, fit, hypotheses, (int64_t)count,
        (int64_t)(SAMPLES_PER_JOB / samples) + 1};
    return pxi_parallel(context, pxi_divide_up(task.count, task.per_job),
                        (double)count * samples * NANOSECONDS_PER_SAMPLE, fit_some, &task);
}

const pxi_pose_backend pxi_cpu_pose = {shrink, pxi_cpu_scan_probes, fit_hypotheses};
