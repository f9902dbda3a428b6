/* Volumes on the CPU: the exact scores of single windows, and the peaks among estimates. */
#include "cpu/volume/volume.h"

#include <stdatomic.h>

#include "core/image.h"
#include "core/pool.h"
#include "cpu/dense/kernels/rows.h"
#include "cpu/exact/exact.h"

/* A window is copied to a picture like the template's, whose rows are padded to whole vectors. */
static pxh_status prepare_scorer(pxi_volume_job *job)
{
    const pxh_image window = pxh_image_view(NULL, pxi_round_up(job->templ.width, PXI_ALIGNMENT),
                                            job->templ.height, 1, job->volume.type);
    pxi_exact *exact = NULL;
    PXI_TAKE(exact, &job->context->scratch, 1);
    job->scorer = exact;
    return pxi_prepare_exact(job->context, &window, &job->templ, exact);
}

typedef struct scoring_work {
    const pxi_volume_job *job;
    const pxi_volume_task *task;
    int64_t per_job;
} scoring_work;

/* One thread's. `buffer` is NULL until its first window. */
typedef struct window_scorer {
    pxi_exact exact;
    void *buffer;
} window_scorer;

static pxh_status score_window(const scoring_work *work, const pxi_worker *worker,
                               window_scorer *scorer, int32_t index, pxi_score *score)
{
    const int64_t *size = work->job->size;
    pxh_image *picture = &scorer->exact.image;
    if (!scorer->buffer) {
        char *pixels = NULL;
        PXI_TAKE(pixels, worker->scratch, picture->height * picture->row_stride);
        picture->data = memset(pixels, 0, (size_t)(picture->height * picture->row_stride));
        PXI_TRY(pxi_take_window_buffer(&scorer->exact, worker->scratch, &scorer->buffer));
    }
    int64_t place[PXI_AXES];
    pxi_place_of(work->task->positions, index, place);
    const pxi_voxels window = pxi_crop_voxels(&work->task->voxels, place, size);
    pxh_image row = pxh_image_view(NULL, size[PXI_X], size[PXI_Y], 1, window.type);
    for (int64_t z = 0; z < size[PXI_Z]; z++) {
        const pxh_image slice = pxi_slice_of(&window, z);
        row.data = pxi_pixel_at(picture, 0, z);
        pxi_copy_pixels(&slice, &row);
    }
    *score = pxi_score_window(&scorer->exact, &scorer->exact.scored, 0, 0, scorer->buffer);
    return pxi_check_in(worker);
}

static pxh_status score_listed(void *argument, int64_t number, const pxi_worker *worker)
{
    const scoring_work *work = argument;
    window_scorer scorer = {*(const pxi_exact *)work->job->scorer, NULL};
    const int64_t end = pxi_min((number + 1) * work->per_job, work->task->count);
    for (int64_t i = number * work->per_job; i < end; i++) {
        pxi_volume_window *window = &work->task->windows[i];
        if (window->score.value == PXI_PENDING)
            PXI_TRY(score_window(work, worker, &scorer, window->index, &window->score));
    }
    return PXH_OK;
}

static pxh_status score_mapped(void *argument, int64_t number, const pxi_worker *worker)
{
    const scoring_work *work = argument;
    const pxi_volume_task *task = work->task;
    window_scorer scorer = {*(const pxi_exact *)work->job->scorer, NULL};
    const int64_t end = pxi_min((number + 1) * work->per_job, task->count);
    for (int64_t index = number * work->per_job; index < end;) {
        int64_t place[PXI_AXES];
        pxi_place_of(task->positions, (int32_t)index, place);
        char *at = pxi_voxel_at(&task->map, place[PXI_X], place[PXI_Y], place[PXI_Z]);
        const int64_t row_end = pxi_min(end, index + task->positions[PXI_X] - place[PXI_X]);
        for (; index < row_end; index++, at += task->map.stride[PXI_X]) {
            if (!task->is_fresh && pxi_load_score(&task->map, at) != PXI_PENDING)
                continue;
            pxi_score score;
            PXI_TRY(score_window(work, worker, &scorer, (int32_t)index, &score));
            pxi_store_score(&task->map, at, score.value);
        }
    }
    return PXH_OK;
}

static pxh_status score_pending(const pxi_volume_job *job, const pxi_volume_task *task)
{
    enum { JOBS_PER_THREAD = 8 };
    scoring_work work = {job, task,
                         pxi_divide_up(task->count, JOBS_PER_THREAD * job->context->threads)};
    return pxi_parallel(job->context, pxi_divide_up(task->count, work.per_job),
                        (double)task->count * pxi_volume_window_cost(job),
                        task->windows ? score_listed : score_mapped, &work);
}

typedef struct peak_work {
    const pxi_peak_query *query;
    const pxi_rows_kernels *kernels;
    pxi_volume_survivor *survivors;
    _Atomic int64_t count;
} peak_work;

/* Lists the row's columns that are worth the full test. Away from the map's edges, the kernel for
 * pictures sets aside those that lose within their own slice. */
static int64_t list_columns(const peak_work *work, int64_t y, int64_t z, int32_t *columns)
{
    const pxi_peak_query *query = work->query;
    const int64_t width = query->size[PXI_X], inner = pxi_index_of(query->size, 1, y, z);
    int64_t count = 0;
    if (y == 0 || y == query->size[PXI_Y] - 1 || width < 3 ||
        inner + 2 * width + PXI_ROW_PADDING > pxi_volume_of(query->size)) {
        for (; count < width; count++)
            columns[count] = (int32_t)count;
        return count;
    }
    count =
        work->kernels->list_peaks(query->method, pxi_estimate_slack(query->method, 1),
                                  query->scores + inner, width, width - 2, query->floor, columns);
    for (int64_t i = 0; i < count; i++)
        columns[i]++;
    columns[count] = 0;
    columns[count + 1] = (int32_t)width - 1;
    return count + 2;
}

static pxh_status list_slice(void *argument, int64_t number, const pxi_worker *worker)
{
    peak_work *work = argument;
    const pxi_cuboid *owned = &work->query->owned;
    const int64_t z = owned->start[PXI_Z] + number;
    int32_t *columns = NULL;
    pxi_volume_survivor *found = NULL;
    PXI_TAKE(columns, worker->scratch, work->query->size[PXI_X] + PXI_ROW_PADDING);
    PXI_TAKE(found, worker->scratch, owned->size[PXI_X] * owned->size[PXI_Y]);
    int64_t count = 0;
    for (int64_t y = owned->start[PXI_Y]; y < owned->start[PXI_Y] + owned->size[PXI_Y]; y++) {
        for (int64_t i = list_columns(work, y, z, columns); i-- > 0;) {
            const int64_t place[] = {columns[i], y, z};
            count += pxi_cuboid_contains(owned, place) &&
                     pxi_may_be_peak(work->query, place, &found[count]);
        }
    }
    memcpy(work->survivors + atomic_fetch_add(&work->count, count), found,
           sizeof *found * (size_t)count);
    return PXH_OK;
}

static pxh_status list_peaks(const pxi_volume_job *job, const pxi_peak_query *query,
                             pxi_volume_survivor **survivors, int64_t *count)
{
    const int64_t owned = pxi_volume_of(query->owned.size);
    peak_work work = {.query = query, .kernels = PXI_KERNELS(job->context->isa, rows)};
    PXI_TAKE(work.survivors, &job->context->scratch, owned);
    PXI_TRY(pxi_parallel(job->context, query->owned.size[PXI_Z], (double)owned, list_slice, &work));
    *survivors = work.survivors;
    *count = work.count;
    return PXH_OK;
}

const pxi_volume_backend pxi_cpu_volume = {
    .prepare_scorer = prepare_scorer,
    .prepare_engine = pxi_prepare_cpu_volume_engine,
    .score_pending = score_pending,
    .run_pass = pxi_run_cpu_volume_pass,
    .list_peaks = list_peaks,
    .search_by_cells = pxi_search_volume_by_cells,
    .grid_bytes = 80 << 20,
    .point_cost = 12,
    .voxel_cost = 0.08,
};
