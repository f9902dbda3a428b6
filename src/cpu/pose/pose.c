/* The operations of the pose search, spread over the pool. */
#include "core/pool.h"
#include "cpu/pose/kernels/fit.h"
#include "cpu/pose/kernels/scan.h"
#include "cpu/pose/scan.h"

enum { PIXELS_PER_JOB = 1 << 17, SAMPLES_PER_JOB = 1 << 13 };

#define NANOSECONDS_PER_PIXEL 0.15
#define NANOSECONDS_PER_SAMPLE 3.0
#define NANOSECONDS_PER_CUBIC 30.0
#define SAMPLES_PER_FIT 100 /* what the steps themselves are worth */

typedef struct shrink_task {
    const pxi_pose_scan_kernels *kernels;
    const pxi_source *from;
    const pxh_image *cells;
    double factor;
    int64_t rows_per_job;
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

static pxh_status shrink(pxh_context *context, const pxi_source *from, double factor,
                         pxh_image *cells)
{
    const pxh_image *image = &from->image;
    PXI_TRY(pxi_scratch_image(context, (int64_t)((double)image->width / factor),
                              (int64_t)((double)image->height / factor), 1, PXH_FLOAT32, cells));
    shrink_task task = {PXI_KERNELS(context->isa, pose_scan), from, cells, factor,
                        pxi_divide_up(PIXELS_PER_JOB, image->width * (int64_t)factor)};
    return pxi_parallel(context, pxi_divide_up(cells->height, task.rows_per_job),
                        (double)(image->width * image->height) * NANOSECONDS_PER_PIXEL, shrink_rows,
                        &task);
}

typedef struct fit_task {
    const pxi_pose_fit_kernels *kernels;
    const pxi_model *model;
    const pxi_fit *fit;
    bool is_on_points;
    pxi_hypothesis *hypotheses;
    int64_t count, per_job;
} fit_task;

static pxh_status fit_some(void *argument, int64_t job, const pxi_worker *worker)
{
    (void)worker;
    const fit_task *task = argument;
    const pxi_model *model = task->model;
    for (int64_t i = job * task->per_job; i < pxi_min((job + 1) * task->per_job, task->count);
         i++) {
        pxi_hypothesis *one = &task->hypotheses[i];
        if (task->is_on_points) {
            const pxi_point_set *set = &model->point_sets[one->reference];
            task->kernels->fit_points(task->fit, set, model->point_values + set->first, one);
        } else {
            task->kernels->fit_pixels(task->fit, &model->textures[one->reference], one);
        }
    }
    return PXH_OK;
}

static pxh_status fit_all(pxh_context *context, fit_task *task, double samples)
{
    samples += SAMPLES_PER_FIT;
    task->kernels = PXI_KERNELS(context->isa, pose_fit);
    task->per_job = (int64_t)(SAMPLES_PER_JOB / samples) + 1;
    return pxi_parallel(context, pxi_divide_up(task->count, task->per_job),
                        (double)task->count * samples * NANOSECONDS_PER_SAMPLE, fit_some, task);
}

static pxh_status fit_points(pxh_context *context, const pxh_template *templ, const pxi_fit *fit,
                             pxi_hypothesis *hypotheses, size_t count)
{
    fit_task task = {NULL, pxi_pose_model(templ), fit, true, hypotheses, (int64_t)count, 0};
    return fit_all(context, &task, task.model->point_sets[hypotheses->reference].count);
}

static pxh_status fit_pixels(pxh_context *context, const pxh_template *templ, const pxi_fit *fit,
                             pxi_hypothesis *hypotheses, size_t count)
{
    fit_task task = {NULL, pxi_pose_model(templ), fit, false, hypotheses, (int64_t)count, 0};
    const pxi_texture *texture = &task.model->textures[hypotheses->reference];
    return fit_all(context, &task, pxi_pixels_under(texture, hypotheses->pose) * texture->planes);
}

static pxh_status align_row(void *argument, int64_t y, const pxi_worker *worker)
{
    (void)worker;
    const pxi_alignment *job = argument;
    for (int64_t x = 0; x < job->aligned.width; x++)
        pxi_align_pixel(job, x, y);
    return PXH_OK;
}

static pxh_status align(pxh_context *context, const pxi_alignment *job)
{
    pxi_alignment task = *job;
    const double samples =
        (double)(task.aligned.width * task.aligned.height * task.aligned.channels) *
        task.samples_u * task.samples_v;
    return pxi_parallel(context, task.aligned.height, samples * NANOSECONDS_PER_CUBIC, align_row,
                        &task);
}

const pxi_pose_backend pxi_cpu_pose = {shrink, pxi_cpu_scan, fit_points, fit_pixels, align};
