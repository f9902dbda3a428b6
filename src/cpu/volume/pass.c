/* A pass over a block on the CPU: from its grids to its scores, a row of positions at a time.
 *
 * Under a mask every sum comes from a grid. Without one only the cross sum does, and the others
 * slide along z, then y, then x. */
#include "cpu/dense/kernels/rows.h"
#include "cpu/volume/fourier.h"
#include "cpu/volume/kernels/voxels.h"
#include "cpu/volume/volume.h"

typedef struct pass_work {
    const pxi_volume_job *job;
    const pxi_volume_task *task;
    const pxi_volume_pass *pass;
    pxi_volume_grid grids[PXI_VOLUME_SUMS];
    int grid_count;
    pxi_tiling tiling;    /* of the positions, among the threads */
    pxi_pending *pending; /* of each part */
} pass_work;

/* One thread's part of the positions. */
typedef struct part {
    const pass_work *work;
    pxi_cuboid positions;
    double *rows[PXI_VOLUME_SUMS]; /* a vector's lanes of rows of each sum */
    int64_t pitch;
    double *spare;
    pxi_voxel_slider slider;
    double *columns; /* sums along z, for each row of voxels after a first row of zeros */
    double *running; /* their sums along y */
    pxi_pending pending;
} part;

static int64_t slider_row_length(const part *own)
{
    return (2 + own->work->pass->has_unusable) * own->slider.pitch;
}

/* Moves the sums of the part's row of voxels to the slice of positions z, which starts negative.
 * The running sums then end with that row. */
static void slide_row(const part *own, int64_t row, int64_t z)
{
    const pxi_volume_job *job = own->work->job;
    const pxi_voxels *voxels = &own->work->task->voxels;
    const int64_t y = own->positions.start[PXI_Y] + row, length = slider_row_length(own);
    PXI_KERNELS(job->context->isa, voxels)
        ->slide(&own->slider, pxi_voxel_at(voxels, 0, y, z + job->size[PXI_Z] - 1),
                z > own->positions.start[PXI_Z] ? pxi_voxel_at(voxels, 0, y, z - 1) : NULL,
                own->columns + (row + 1) * length,
                own->columns + pxi_max(0, row + 1 - job->size[PXI_Y]) * length, own->running);
}

static pxh_status start_sliding(part *own, pxi_arena *scratch)
{
    const pxi_volume_job *job = own->work->job;
    const pxi_volume_pass *pass = own->work->pass;
    const int64_t width = own->work->task->voxels.size[PXI_X];
    const int64_t lead = pxi_round_up(job->size[PXI_X], 8) + PXI_ROW_PADDING / 4;
    own->slider = (pxi_voxel_slider){.type = job->volume.type,
                                     .width = width,
                                     .pitch = pxi_round_up(width, 8),
                                     .running_pitch = lead + pxi_round_up(width, 8) + 8,
                                     .scale = pass->frame.scale,
                                     .pivot = pass->frame.pivot[0],
                                     .clip = pass->clip,
                                     .screens = pass->has_unusable};
    const int64_t rows = own->positions.size[PXI_Y] + job->size[PXI_Y] - 1;
    const int64_t running = 4 * own->slider.running_pitch + lead;
    const int64_t count = (rows + 1) * slider_row_length(own) + running;
    PXI_TAKE(own->running, scratch, count);
    memset(own->running, 0, sizeof(double) * (size_t)count);
    own->columns = own->running + running;
    own->running += lead;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t back = job->size[PXI_Z] - 1; back > 0; back--)
            slide_row(own, row, own->positions.start[PXI_Z] - back);
    return PXH_OK;
}

static void slide_to(const part *own, int64_t row, int64_t z)
{
    const pxi_volume_job *job = own->work->job;
    const int64_t pitch = own->slider.running_pitch, last = row + job->size[PXI_Y] - 1;
    if (row == 0)
        memset(own->running, 0, sizeof(double) * (size_t)(3 * pitch));
    for (int64_t next = row == 0 ? 0 : last; next <= last; next++)
        slide_row(own, next, z);
    double *const sums[] = {own->rows[PXI_SQUARES], own->rows[PXI_VALUES], own->rows[PXI_UNUSABLE],
                            own->spare};
    for (int i = 0; i < (own->slider.screens ? 4 : 2); i += 2)
        PXI_KERNELS(job->context->isa, rows)
            ->slide_across(
                (const double *[]){own->running + i * pitch, own->running + (i + 1) * pitch},
                job->size[PXI_X], own->positions.size[PXI_X], sums + i);
}

static pxi_score resolve(part *own, const pxi_sum_rows *sums, int32_t first, int64_t x,
                         double estimate)
{
    const pxi_volume_pass *pass = own->work->pass;
    const pxi_window_sums window = pxi_sums_at(sums, 1, x);
    const pxi_score score =
        pxi_resolve_window(&own->work->job->templ.pattern.scoring, pass, &window,
                           pass->has_unusable && sums->unusable[x] > 0.5, estimate);
    if (score.value == PXI_PENDING)
        pxi_add_pending(&own->pending, (pxi_pending){1, pxi_pending_key(pass, first + (int32_t)x)});
    return score;
}

static void map_row(part *own, const pxi_sum_rows *sums, int64_t y, int64_t z)
{
    const pxi_volume_task *task = own->work->task;
    const pxi_volume_pass *pass = own->work->pass;
    const int64_t width = task->positions[PXI_X];
    char *row = pxi_voxel_at(&task->map, 0, y, z);
    char *estimates = task->is_fresh ? row : (char *)own->spare;
    const pxh_image scores = pxh_image_view(estimates, width, 1, 1, task->map.type);
    const bool has_uncertain = PXI_KERNELS(own->work->job->context->isa, rows)
                                   ->estimate(&pass->estimator, 1, sums, &scores, 0);
    if (task->is_fresh && !has_uncertain && !pass->has_unusable)
        return;
    const int32_t first = (int32_t)pxi_index_of(task->positions, 0, y, z);
    for (int64_t x = 0, at = 0; x < width; x++, at += scores.pixel_stride)
        if (task->is_fresh || pxi_load_score(&task->map, row + at) == PXI_PENDING)
            pxi_store_score(
                &task->map, row + at,
                resolve(own, sums, first, x, pxi_load_score(&task->map, estimates + at)).value);
}

static void list_row(part *own, const pxi_sum_rows *sums, int64_t y, int64_t z)
{
    const pxi_volume_task *task = own->work->task;
    const int32_t first = (int32_t)pxi_index_of(task->positions, 0, y, z);
    for (pxi_volume_window *window = task->windows + pxi_count_windows_before(task, first);
         window < task->windows + task->count && window->index < first + task->positions[PXI_X];
         window++)
        if (window->score.value == PXI_PENDING)
            window->score = resolve(own, sums, first, window->index - first, NAN);
}

static void finish_row(part *own, int64_t row, int64_t z)
{
    const pass_work *work = own->work;
    const pxi_fft_kernels *kernels = PXI_KERNELS(work->job->context->isa, fft);
    const int64_t y = own->positions.start[PXI_Y] + row, lane = row % kernels->lanes;
    for (int sum = 0; lane == 0 && sum < work->grid_count; sum++) {
        const pxi_volume_grid *grid = &work->grids[sum];
        const pxi_fft_rows rows = {own->rows[sum], own->pitch, own->positions.size[PXI_X]};
        kernels->inverse_rows(&grid->shape, grid->values, z * grid->slice_rows + y,
                              !work->job->templ.pattern.scoring.is_float, &rows, own->spare);
    }
    if (own->columns)
        slide_to(own, row, z);
    const int64_t offset = own->columns ? 0 : lane * own->pitch;
    const pxi_sum_rows sums = {.cross = own->rows[PXI_CROSS] + lane * own->pitch,
                               .squares = own->rows[PXI_SQUARES] + offset,
                               .sum = {own->rows[PXI_VALUES] + offset},
                               .unusable = own->rows[PXI_UNUSABLE] + offset,
                               .rows = 1};
    if (work->task->windows)
        list_row(own, &sums, y, z);
    else
        map_row(own, &sums, y, z);
}

static pxh_status finish_part(void *argument, int64_t number, const pxi_worker *worker)
{
    const pass_work *work = argument;
    const int64_t lanes = PXI_KERNELS(work->job->context->isa, fft)->lanes;
    part own = {.work = work, .positions = pxi_block_at(&work->tiling, number)};
    own.pitch = pxi_round_up(own.positions.size[PXI_X], PXI_ROW_PADDING) + 24;
    PXI_TAKE(own.spare, worker->scratch, 2 * lanes * work->job->plan.grid[PXI_X]);
    for (int sum = 0; sum < PXI_VOLUME_SUMS; sum++) {
        PXI_TAKE(own.rows[sum], worker->scratch, lanes * own.pitch);
        memset(own.rows[sum], 0, sizeof(double) * (size_t)(lanes * own.pitch));
    }
    PXI_TRY(work->job->templ.pattern.mask ? PXH_OK : start_sliding(&own, worker->scratch));
    for (int64_t slice = 0; slice < own.positions.size[PXI_Z]; slice++) {
        for (int64_t row = 0; row < own.positions.size[PXI_Y]; row++)
            finish_row(&own, row, own.positions.start[PXI_Z] + slice);
        PXI_TRY(pxi_check_in(worker));
    }
    work->pending[number] = own.pending;
    return PXH_OK;
}

/* Each part first slides over a template's depth and height, so parts are few. Bands of rows also
 * keep a part's sums along z in the cache. */
static pxi_tiling share_out(const pxi_volume_job *job, const int64_t positions[PXI_AXES])
{
    enum { BAND_ROWS = 96 };
    const int64_t threads = job->context->threads;
    const int64_t bands =
        pxi_max(pxi_divide_up(positions[PXI_Y], pxi_max(BAND_ROWS, 2 * job->size[PXI_Y])),
                threads / positions[PXI_Z]);
    const int64_t runs = threads > bands ? threads / bands : bands % threads ? threads : 1;
    return (pxi_tiling){{{0}, {positions[PXI_X], positions[PXI_Y], positions[PXI_Z]}},
                        {positions[PXI_X], pxi_round_up(pxi_divide_up(positions[PXI_Y], bands), 8),
                         pxi_divide_up(positions[PXI_Z], runs)}};
}

pxh_status pxi_run_cpu_volume_pass(const pxi_volume_job *job, const pxi_volume_task *task,
                                   pxi_volume_pass *pass, pxi_pending *pending)
{
    pass_work work = {
        .job = job, .task = task, .pass = pass, .tiling = share_out(job, task->positions)};
    pxi_volume_totals totals = {0};
    for (; work.grid_count < pxi_count_grids(job, &totals); work.grid_count++)
        PXI_TRY(pxi_correlate_block(job, task, pass, work.grid_count, &work.grids[work.grid_count],
                                    pxi_gives_totals(job, work.grid_count) ? &totals : NULL));
    pxi_complete_pass(job, task, &totals, pass);

    const int64_t parts = pxi_block_count(&work.tiling);
    PXI_TAKE(work.pending, &job->context->scratch, parts);
    PXI_TRY(pxi_parallel(job->context, parts, job->plan.pass_cost / 3, finish_part, &work));
    for (int64_t i = 0; i < parts; i++)
        pxi_add_pending(pending, work.pending[i]);
    return PXH_OK;
}
