/* Volumes on the card. cuFFT transforms the slices, and each frequency is then summed along z. A
 * search is always dense: the bound on cells runs on the CPU alone. */
#include "cuda/volume/kernels/volume.h"

#include <float.h>

#include "cuda/dense/cufft_plans.h"
#include "volume/job.h"

extern pxi_cuda_module pxi_cuda_module_volume_pass, pxi_cuda_module_volume_windows;

static pxh_status launch(const pxi_volume_job *job, pxi_cuda_module *module, const char *kernel,
                         int64_t threads, const void *arguments)
{
    const pxi_cuda_grid grid = {.blocks = pxi_divide_up(threads, PXI_VOLUME_THREADS),
                                .threads = PXI_VOLUME_THREADS};
    return pxi_cuda_launch(job->context, module, kernel, grid, arguments);
}

/* A copy in the card's scratch, or NULL of NULL. */
static pxh_status upload(pxh_context *context, const void *from, size_t bytes, void **copy)
{
    *copy = from ? pxi_arena_take(&context->cuda->scratch, bytes) : NULL;
    if (from && !*copy)
        return PXH_ERROR_MEMORY;
    return from ? pxi_cuda_upload(context, from, *copy, bytes) : PXH_OK;
}

static pxh_status prepare_scorer(pxi_volume_job *job)
{
    const pxi_pattern *pattern = &job->templ.pattern;
    const size_t count = (size_t)pxi_volume_of(job->size);
    void *voxels = NULL, *mask = NULL;
    PXI_TRY(upload(job->context, pattern->pixels.data, count * pxh_type_size(job->volume.type),
                   &voxels));
    PXI_TRY(upload(job->context, pattern->mask, count, &mask));
    pxi_gpu_volume_template *templ = NULL;
    PXI_TAKE(templ, &job->context->scratch, 1);
    *templ = (pxi_gpu_volume_template){pattern->scoring,
                                       pxi_unpadded_voxels(voxels, job->size, job->volume.type),
                                       mask, (int32_t)pattern->first_pixel};
    job->scorer = templ;
    return PXH_OK;
}

/* A search may have changed the method since the template was uploaded. */
static pxi_gpu_volume_template resident_template(const pxi_volume_job *job)
{
    pxi_gpu_volume_template templ = *(const pxi_gpu_volume_template *)job->scorer;
    templ.scoring = job->templ.pattern.scoring;
    return templ;
}

static size_t window_bytes(const pxi_volume_task *task)
{
    return task->windows ? sizeof *task->windows * (size_t)task->count : 0;
}

static pxh_status upload_task(const pxi_volume_job *job, const pxi_volume_task *task,
                              pxi_volume_task *resident)
{
    const pxh_image voxels = pxi_voxels_as_image(&task->voxels),
                    map = pxi_voxels_as_image(&task->map);
    void *windows = NULL;
    PXI_TRY(pxi_cuda_check_view(job->context, &voxels, "the volume"));
    PXI_TRY(pxi_cuda_check_view(job->context, &map, "the map"));
    PXI_TRY(upload(job->context, task->windows, window_bytes(task), &windows));
    *resident = *task;
    resident->windows = windows;
    return PXH_OK;
}

static pxh_status score_pending(const pxi_volume_job *job, const pxi_volume_task *task)
{
    enum { WARPS_PER_MULTIPROCESSOR = 64 };
    const int64_t warps =
        (int64_t)WARPS_PER_MULTIPROCESSOR * job->context->cuda->card.multiprocessors;
    pxi_score_voxels_arguments work = {.templ = resident_template(job),
                                       .per_warp =
                                           (int32_t)pxi_min(32, pxi_divide_up(task->count, warps))};
    PXI_TRY(upload_task(job, task, &work.task));
    PXI_TRY(launch(job, &pxi_cuda_module_volume_windows, "score_voxels",
                   32 * pxi_min(warps, task->count), &work));
    return pxi_cuda_download(job->context, work.task.windows, task->windows, window_bytes(task));
}

static pxh_status list_peaks(const pxi_volume_job *job, const pxi_peak_query *query,
                             pxi_volume_survivor **survivors, int64_t *count)
{
    pxh_context *context = job->context;
    const int64_t owned = pxi_volume_of(query->owned.size);
    pxi_volume_peaks_arguments work = {.query = *query};
    uint32_t listed = 0;
    PXI_TAKE(work.survivors, &context->cuda->scratch, owned);
    PXI_TAKE(work.count, &context->cuda->scratch, 1);
    PXI_TRY(pxi_cuda_zero(context, work.count, sizeof listed));
    PXI_TRY(launch(job, &pxi_cuda_module_volume_windows, "list_volume_peaks", owned, &work));
    PXI_TRY(pxi_cuda_download(context, work.count, &listed, sizeof listed));
    *count = listed;
    PXI_TAKE(*survivors, &context->scratch, listed);
    return pxi_cuda_download(context, work.survivors, *survivors, listed * sizeof **survivors);
}

/* ---- The dense engine ---- */

static pxh_status take_grid(const pxi_volume_job *job, int64_t slices, int64_t shift,
                            pxi_gpu_volume_grid *grid)
{
    const int64_t width = job->plan.grid[PXI_X], height = job->plan.grid[PXI_Y];
    *grid = (pxi_gpu_volume_grid){NULL, (int32_t)width, (int32_t)height, (int32_t)slices,
                                  (int32_t)shift};
    PXI_TAKE(grid->values, &job->context->cuda->scratch, 2 * width * height * slices);
    return PXH_OK;
}

static pxh_status transform(const pxi_volume_job *job, const pxi_gpu_volume_grid *grid,
                            bool is_inverse)
{
    return pxi_transform_grids(job->context,
                               (pxi_grid_shape){grid->width, grid->height, grid->slices},
                               grid->values, is_inverse);
}

static pxh_status stage(const pxi_volume_job *job, const pxi_stage_voxels_arguments *work)
{
    const int64_t blocks = pxi_divide_up((int64_t)work->grid.width * work->grid.height,
                                         PXI_STAGED_POINTS * PXI_VOLUME_THREADS);
    PXI_TRY(launch(job, &pxi_cuda_module_volume_pass, "stage_voxels",
                   blocks * work->grid.slices * PXI_VOLUME_THREADS, work));
    return transform(job, &work->grid, false);
}

/* The engine is the spectra of the template's slices, and of the mask's. */
static pxh_status prepare_engine(pxi_volume_job *job)
{
    const pxi_gpu_volume_template *templ = job->scorer;
    pxi_gpu_volume_grid *spectra = NULL;
    PXI_TRY(pxi_load_cufft());
    PXI_TAKE(spectra, &job->context->scratch, 2);
    job->engine = spectra;
    for (int i = 0; i < (templ->mask ? 2 : 1); i++) {
        PXI_TRY(take_grid(job, job->size[PXI_Z], job->size[PXI_X], &spectra[i]));
        const pxi_stage_voxels_arguments work = {
            .voxels = templ->voxels,
            .grid = spectra[i],
            .sum = i ? PXI_VALUES : PXI_CROSS,
            .scale = templ->scoring.scale,
            .pivot = templ->scoring.pivot[0],
            .clip = DBL_MAX,
            .factor = 1 / (double)(job->plan.grid[PXI_X] * job->plan.grid[PXI_Y]),
            .mask = templ->mask};
        PXI_TRY(stage(job, &work));
    }
    return PXH_OK;
}

/* Leaves each window's sum in the work's grid for it. `totals` is on the card, or NULL. */
static pxh_status correlate(const pxi_volume_job *job, pxi_volume_pass_arguments *work,
                            pxi_volume_sum sum, pxi_volume_totals *totals)
{
    const int64_t *positions = work->task.positions, shift = pxi_divide_up(positions[PXI_X], 2);
    pxi_stage_voxels_arguments staged = {.voxels = work->task.voxels,
                                         .sum = sum,
                                         .scale = work->pass.frame.scale,
                                         .pivot = work->pass.frame.pivot[0],
                                         .clip = work->pass.clip,
                                         .totals = totals,
                                         .factor = 1};
    PXI_TRY(take_grid(job, positions[PXI_Z], shift, &work->grids[sum]));
    const pxi_mark mark = pxi_arena_mark(&job->context->cuda->scratch);
    PXI_TRY(take_grid(job, staged.voxels.size[PXI_Z], shift, &staged.grid));
    PXI_TRY(stage(job, &staged));
    const pxi_sum_along_z_arguments summed = {
        staged.grid, ((const pxi_gpu_volume_grid *)job->engine)[sum != PXI_CROSS],
        work->grids[sum]};
    PXI_TRY(launch(job, &pxi_cuda_module_volume_pass, "sum_along_z",
                   pxi_round_up((int64_t)summed.to.width * summed.to.height, 32) *
                       pxi_divide_up(summed.to.slices, PXI_SUMMED_SLICES),
                   &summed));
    pxi_arena_release(mark);
    return transform(job, &summed.to, true);
}

static pxh_status slide_sums(const pxi_volume_job *job, pxi_volume_pass_arguments *work)
{
    const int64_t *size = work->task.voxels.size, *positions = work->task.positions;
    const int64_t planes = 2 + work->pass.has_unusable;
    const bool is_narrow = job->volume.type == PXH_UINT8 && job->size[PXI_Y] * job->size[PXI_Z] <=
                                                                INT32_MAX / (UINT8_MAX * UINT8_MAX);
    pxi_sliding_sums *both[] = {&work->along_z, &work->along_y};
    for (int i = 0; i < 2; i++) {
        *both[i] = (pxi_sliding_sums){
            NULL, {size[PXI_X], (i ? positions : size)[PXI_Y], positions[PXI_Z]}, is_narrow};
        char *values = NULL;
        PXI_TAKE(values, &job->context->cuda->scratch,
                 planes * pxi_volume_of(both[i]->size) * (is_narrow ? 4 : 8));
        both[i]->values = values;
    }
    PXI_TRY(launch(job, &pxi_cuda_module_volume_pass, "slide_along_z", size[PXI_X] * size[PXI_Y],
                   work));
    return launch(job, &pxi_cuda_module_volume_pass, "slide_along_y",
                  size[PXI_X] * positions[PXI_Z] * planes, work);
}

static pxh_status run_pass(const pxi_volume_job *job, const pxi_volume_task *task,
                           pxi_volume_pass *pass, pxi_pending *pending)
{
    pxh_context *context = job->context;
    pxi_volume_pass_arguments work = {.templ = resident_template(job), .pass = *pass};
    struct results {
        pxi_volume_totals totals;
        pxi_pending pending;
    } *results = NULL;
    PXI_TRY(upload_task(job, task, &work.task));
    PXI_TAKE(results, &context->cuda->scratch, 1);
    PXI_TRY(pxi_cuda_zero(context, results, sizeof *results));
    pxi_volume_totals totals = {0};
    for (int sum = 0; sum < pxi_count_grids(job, &totals); sum++) {
        const bool gives_totals = pxi_gives_totals(job, sum);
        PXI_TRY(correlate(job, &work, sum, gives_totals ? &results->totals : NULL));
        if (gives_totals)
            PXI_TRY(pxi_cuda_download(context, &results->totals, &totals, sizeof totals));
    }
    pxi_complete_pass(job, task, &totals, pass);
    work.pass = *pass;
    work.pending = &results->pending;
    PXI_TRY(work.templ.mask ? PXH_OK : slide_sums(job, &work));
    PXI_TRY(launch(job, &pxi_cuda_module_volume_pass, "finish_voxels",
                   32 * task->positions[PXI_Y] * task->positions[PXI_Z], &work));
    PXI_TRY(pxi_cuda_download(context, work.pending, pending, sizeof *pending));
    return pxi_cuda_download(context, work.task.windows, task->windows, window_bytes(task));
}

const pxi_volume_backend pxi_cuda_volume = {
    .prepare_scorer = prepare_scorer,
    .prepare_engine = prepare_engine,
    .score_pending = score_pending,
    .run_pass = run_pass,
    .list_peaks = list_peaks,
    .grid_bytes = 192 << 20,
    .halves_overlap = true,
    .point_cost = 0.1,
    .voxel_cost = 0.001,
};
