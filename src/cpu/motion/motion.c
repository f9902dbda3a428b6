/* The operations of motion/backend.h, spread over the pool. */
#include <stdatomic.h>

#include "core/pool.h"
#include "cpu/dense/spectra.h"
#include "cpu/motion/kernels/motion.h"
#include "motion/backend.h"

/* Rough costs on one core, which only decide how the work is shared out. */
#define SHRINK_NANOSECONDS_PER_PIXEL 0.2
#define BAND_NANOSECONDS_PER_CELL 3.0
#define SEARCH_NANOSECONDS_PER_POINT 3.0
#define FIT_NANOSECONDS_PER_PIXEL 2.5

/* Long enough to hide the cost of starting a job, and short enough to balance the threads. */
#define JOB_NANOSECONDS 3e4

/* A list of like items, such as rows or windows, that share a workspace within a job. */
typedef struct list_task list_task;
struct list_task {
    void (*run)(const list_task *task, int64_t item, void *workspace);
    pxi_isa isa;
    int64_t count, per_job;
    size_t workspace_bytes;
    const void
        *cleared[PXI_MAX_THREADS]; /* each worker's workspace, which its later jobs get too */
};

static pxh_status run_job(void *argument, int64_t job, const pxi_worker *worker)
{
    list_task *task = argument;
    char *workspace = NULL;
    PXI_TAKE(workspace, worker->scratch, task->workspace_bytes);
    if (task->cleared[worker->index] != workspace)
        memset(workspace, 0, task->workspace_bytes);
    task->cleared[worker->index] = workspace;
    const int64_t end = pxi_min((job + 1) * task->per_job, task->count);
    for (int64_t item = job * task->per_job; item < end; item++)
        task->run(task, item, workspace);
    return PXH_OK;
}

static pxh_status run_list(pxh_context *context, list_task *task, double nanoseconds_each)
{
    task->isa = context->isa;
    task->per_job = (int64_t)(JOB_NANOSECONDS / nanoseconds_each) + 1;
    return pxi_parallel(context, pxi_divide_up(task->count, task->per_job),
                        (double)task->count * nanoseconds_each, run_job, task);
}

/* ---- Coarse levels ---- */

typedef struct plane_task {
    list_task list;
    const pxi_frame *frame;
    const pxh_image *cells, *band;
    int32_t factor;
} plane_task;

static void shrink_row(const list_task *list, int64_t y, void *workspace)
{
    const plane_task *task = (const plane_task *)list;
    const pxh_image *cells = task->cells;
    float *row = (float *)pxi_pixel_at(cells, 0, y);
    for (int64_t x = 0; x < cells->row_stride / cells->pixel_stride; x++)
        row[x] = NAN;
    if (y >= PXI_BAND_REACH && y < cells->height - PXI_BAND_REACH)
        PXI_KERNELS(list->isa, coarse)
            ->shrink_row(task->frame, task->factor, y - PXI_BAND_REACH,
                         cells->width - 2 * (int64_t)PXI_BAND_REACH, workspace,
                         row + PXI_BAND_REACH);
}

static pxh_status shrink(pxh_context *context, const pxi_frame *frame, int32_t factor,
                         const pxh_image *cells)
{
    const int64_t width = pxi_round_up(frame->source.image.width, PXI_PLANE_PADDING);
    plane_task task = {
        {shrink_row, .count = cells->height, .workspace_bytes = 2 * (size_t)width * sizeof(float)},
        .frame = frame,
        .cells = cells,
        .factor = factor};
    return run_list(context, &task.list, (double)(width * factor) * SHRINK_NANOSECONDS_PER_PIXEL);
}

static void band_pass_row(const list_task *list, int64_t y, void *workspace)
{
    (void)workspace;
    const plane_task *task = (const plane_task *)list;
    PXI_KERNELS(list->isa, coarse)
        ->band_pass_row(
            (const float *)pxi_pixel_at(task->cells, PXI_BAND_REACH, y + PXI_BAND_REACH),
            task->cells->row_stride / task->cells->pixel_stride, task->band->width,
            (float *)pxi_pixel_at(task->band, 0, y));
}

static pxh_status band_pass(pxh_context *context, const pxh_image *cells, const pxh_image *band)
{
    plane_task task = {{band_pass_row, .count = band->height}, .cells = cells, .band = band};
    return run_list(context, &task.list, (double)band->width * BAND_NANOSECONDS_PER_CELL);
}

/* ---- Searches ---- */

/* The patch takes up at most half of the grid each way, and a small one's grids fit the cache. */
static int32_t tile_side(int32_t window)
{
    enum { LEAST_GRID = 128 };
    return (int32_t)pxi_max(LEAST_GRID + 1 - window, window + 8);
}

/* The next multiple of 16 that is a power of two, or three or five times one. */
static int64_t transform_length(int64_t least)
{
    for (int64_t length = pxi_round_up(least, 16);; length += 16)
        if (length >> __builtin_ctzll((uint64_t)length) <= 5)
            return length;
}

typedef struct search_task {
    list_task list;
    pxi_search_plan plan;
    const pxi_search_tile *tiles;
    pxi_peaks *peaks;
} search_task;

static void search_tile(const list_task *list, int64_t item, void *workspace)
{
    const search_task *task = (const search_task *)list;
    task->peaks[item] =
        PXI_KERNELS(list->isa, window_search)->search(&task->plan, &task->tiles[item], workspace);
}

static pxh_status search(pxh_context *context, const pxi_pair *pair, const pxi_search_tile *tiles,
                         int64_t count, pxi_peaks *peaks)
{
    search_task task = {{search_tile, .count = count},
                        {pair, PXI_KERNELS(context->isa, float_fft), .rows = 0},
                        tiles,
                        peaks};
    pxi_search_plan *plan = &task.plan;
    for (int64_t i = 0; i < count; i++) {
        plan->columns = pxi_max(plan->columns, tiles[i].columns);
        plan->rows = pxi_max(plan->rows, tiles[i].rows);
    }
    const pxi_plan grid = {.fft_width = transform_length((plan->columns + pair->window) / 2),
                           .fft_height = transform_length(plan->rows + pair->window - 1)};
    pxi_spectra no_spectra = {.kernels = plan->fft};
    PXI_TRY(pxi_make_spectra(context, &grid, &no_spectra));
    plan->shape = no_spectra.shape;
    task.list.workspace_bytes = PXI_KERNELS(context->isa, window_search)->workspace_bytes(plan);
    return run_list(context, &task.list,
                    no_spectra.points * (double)pair->before.source.image.channels *
                        SEARCH_NANOSECONDS_PER_POINT);
}

/* ---- Fits ---- */

typedef struct fit_task {
    list_task list;
    const pxi_pair *pair;
    pxi_fit_kind kind;
    const pxi_start *starts;
    pxi_list windows;
    pxi_fit *fits;
} fit_task;

static void fit_window(const list_task *list, int64_t item, void *workspace)
{
    const fit_task *task = (const fit_task *)list;
    PXI_KERNELS(list->isa, window_fit)
        ->fit(task->pair, task->kind, &task->starts[pxi_listed(task->windows, item)], workspace,
              &task->fits[item]);
}

static pxh_status fit(pxh_context *context, const pxi_pair *pair, pxi_fit_kind kind,
                      const pxi_start *starts, pxi_list list, pxi_fit *fits)
{
    const pxi_fit_layout at =
        pxi_lay_out_fit(pair->window, pair->before.source.image.channels, kind,
                        PXI_KERNELS(context->isa, window_fit)->lanes, PXI_CPU_BAND_ROWS);
    fit_task task = {
        {fit_window, .count = list.count, .workspace_bytes = (size_t)at.size * sizeof(float)},
        pair,
        kind,
        starts,
        list,
        fits};
    return run_list(context, &task.list,
                    (double)at.plane_size * at.colours * FIT_NANOSECONDS_PER_PIXEL);
}

/* ---- Passes ---- */

enum { PASS_WINDOWS_PER_JOB = 128 };

typedef struct pass_task {
    const pxi_pass_state *state;
    pxi_list list;
    int64_t *listed;
    _Atomic int64_t listed_count;
} pass_task;

PXI_INLINE void apply_rule(pxi_pass pass, pass_task *task, int64_t job)
{
    int64_t listed[PASS_WINDOWS_PER_JOB * PXI_SQUARE_CELLS], count = 0;
    const int64_t end = pxi_min((job + 1) * PASS_WINDOWS_PER_JOB, task->list.count);
    for (int64_t i = job * PASS_WINDOWS_PER_JOB; i < end; i++) {
        const int64_t number = pxi_listed(task->list, i);
        for (int part = 0; part < pxi_pass_parts(pass); part++) {
            listed[count] = pxi_apply_rule(pass, task->state, (pxi_item){i, number, part});
            count += listed[count] != PXI_UNLISTED;
        }
    }
    if (count > 0)
        memcpy(task->listed + atomic_fetch_add(&task->listed_count, count), listed,
               (size_t)count * sizeof *listed);
}

#define DEFINE_JOB(name, rule, ...)                                                                \
    static pxh_status rule##_job(void *task, int64_t job, const pxi_worker *worker)                \
    {                                                                                              \
        (void)worker;                                                                              \
        apply_rule(name, task, job);                                                               \
        return PXH_OK;                                                                             \
    }
PXI_FOR_EACH_PASS(DEFINE_JOB)

static pxh_status run_pass(pxh_context *context, pxi_pass pass, const pxi_pass_state *state,
                           pxi_list list, pxi_list *listed)
{
#define DESCRIBE_JOB(name, rule, state, parts, nanoseconds) {rule##_job, nanoseconds},
    static const struct {
        pxi_job run;
        double nanoseconds;
    } jobs[] = {PXI_FOR_EACH_PASS(DESCRIBE_JOB)};
    pass_task task = {state, list, listed ? listed->numbers : NULL, 0};
    PXI_TRY(pxi_parallel(context, pxi_divide_up(list.count, PASS_WINDOWS_PER_JOB),
                         (double)list.count * jobs[pass].nanoseconds, jobs[pass].run, &task));
    if (listed)
        listed->count = task.listed_count;
    return PXH_OK;
}

const pxi_motion_backend pxi_cpu_motion = {shrink, band_pass, tile_side, search, fit, run_pass};
