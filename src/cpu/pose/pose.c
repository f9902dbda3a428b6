/* The operations of the pose search and of tracking, spread over the pool. */
#include <stdatomic.h>

#include "cpu/kernels/pose.h"
#include "cpu/kernels/track.h"
#include "cpu/pool.h"
#include "pose/backend.h"

/* With a border of neighbours, a whole tile fills its vectors and blocks. */
enum { TILE_WIDTH = 8 * PXI_SCAN_COLUMNS - 2, TILE_HEIGHT = 6 * PXI_SCAN_ROWS - 2 };
enum { PIXELS_PER_JOB = 1 << 17, SAMPLES_PER_JOB = 1 << 13, JOBS_PER_THREAD = 8 };

#define MOST_TAPS_PER_JOB 5e8
#define PRODUCTS_PER_JOB 2e7
#define NANOSECONDS_PER_PRODUCT 0.01
#define NANOSECONDS_PER_PIXEL 0.15
#define NANOSECONDS_PER_TAP 0.03
#define NANOSECONDS_PER_SAMPLE 3.0

static pxi_arena *scratch(pxh_context *context)
{
    return &context->scratch;
}

static pxh_status stage(pxh_context *context, const pxh_image *view, pxh_image *resident)
{
    (void)context;
    *resident = *view;
    return PXH_OK;
}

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

/* A job is some of the probes on one tile. */
typedef struct scan_task {
    const pxi_pose_kernels *kernels;
    const pxi_model *model;
    const pxi_scan *scan;
    int64_t columns, shares;
    pxi_seed *seeds;
    size_t room;
    _Atomic size_t count;
} scan_task;

/* Both arrays have the top left of `border`, the tile and its neighbours, at index 0. */
typedef struct scan_tile {
    pxh_rect inner, border;
    const float *cells;
    float *scores;
    int64_t cell_stride, score_stride;
    pxi_seed *seeds;
} scan_tile;

static void clear_scores(float *scores, int64_t count, int64_t step)
{
    for (int64_t i = 0; i < count; i++)
        scores[i * step] = PXI_NO_SCORE;
}

/* Scores `block`, and gives the positions around it no score. */
static void score_tile(const scan_task *task, const scan_tile *tile, const pxi_probe *probe,
                       pxh_rect block)
{
    const int64_t stride = tile->score_stride;
    block.x -= tile->border.x;
    block.y -= tile->border.y;
    task->kernels->score(tile->cells, tile->cell_stride, task->model->taps + probe->first_tap,
                         probe->taps, task->scan->is_glyph, block, tile->scores, stride);
    float *corner = tile->scores + (block.y - 1) * stride + block.x - 1;
    clear_scores(corner, block.width + 2, 1);
    clear_scores(corner + (block.height + 1) * stride, block.width + 2, 1);
    clear_scores(corner, block.height + 2, stride);
    clear_scores(corner + block.width + 1, block.height + 2, stride);
}

static void scan_probe(scan_task *task, const scan_tile *tile, int32_t number)
{
    const pxi_probe *probe = &task->model->probes[number];
    const pxh_rect positions = pxi_probe_positions(probe, &task->scan->cells.image);
    const pxh_rect inner = pxi_rect_intersect(tile->inner, positions);
    if (pxi_rect_is_empty(inner))
        return;
    score_tile(task, tile, probe, pxi_rect_intersect(tile->border, positions));
    size_t count = 0;
    for (int64_t y = inner.y; y < inner.y + inner.height; y++)
        count += (size_t)task->kernels->find_peaks(
            tile->scores + (y - tile->border.y) * tile->score_stride + inner.x - tile->border.x,
            tile->score_stride, inner.width, task->scan->need,
            (pxi_seed){.x = (int32_t)inner.x, .y = (int32_t)y, .probe = number},
            tile->seeds + count);
    const size_t first = count ? atomic_fetch_add(&task->count, count) : 0;
    for (size_t i = 0; i < count && first + i < task->room; i++)
        task->seeds[first + i] = tile->seeds[i];
}

static pxh_status scan_share(void *argument, int64_t job, const pxi_worker *worker)
{
    scan_task *task = argument;
    const pxi_scan *scan = task->scan;
    const int64_t number = job / task->shares, share = job % task->shares;
    scan_tile tile = {
        .inner = pxi_rect_intersect(scan->wanted,
                                    pxi_rect(scan->wanted.x + number % task->columns * TILE_WIDTH,
                                             scan->wanted.y + number / task->columns * TILE_HEIGHT,
                                             TILE_WIDTH, TILE_HEIGHT))};
    tile.border = pxi_rect_grow(tile.inner, 1);
    const int64_t width = tile.border.width + PXI_SCAN_COLUMNS;
    const int64_t height = tile.border.height + PXI_SCAN_ROWS;
    const pxh_rect read = {tile.border.x - scan->reach_x, tile.border.y - scan->reach_y,
                           width + 2 * (int64_t)scan->reach_x, height + 2 * (int64_t)scan->reach_y};
    float *cells = NULL, *scores = NULL;
    tile.cell_stride = read.width;
    tile.score_stride = width + 2;
    PXI_TAKE(cells, worker->scratch, read.width * read.height + PXI_SCAN_COLUMNS);
    PXI_TAKE(scores, worker->scratch, tile.score_stride * (height + 2));
    PXI_TAKE(tile.seeds, worker->scratch, (TILE_WIDTH / 2 + 1) * (TILE_HEIGHT / 2 + 1));
    task->kernels->read_tile(&scan->cells, read, cells);
    tile.cells = cells + scan->reach_y * read.width + scan->reach_x;
    tile.scores = scores + tile.score_stride + 1;
    for (int64_t probe = share; probe < scan->probes; probe += task->shares)
        scan_probe(task, &tile, scan->first_probe + (int32_t)probe);
    return PXH_OK;
}

static pxh_status scan_cells(pxh_context *context, const pxh_template *templ, const pxi_scan *scan,
                             pxi_seed *seeds, size_t room, size_t *count)
{
    const int64_t columns = pxi_divide_up(scan->wanted.width, TILE_WIDTH);
    const int64_t tiles = columns * pxi_divide_up(scan->wanted.height, TILE_HEIGHT);
    const double taps =
        (double)(scan->wanted.width * scan->wanted.height) * scan->probes * scan->most_taps;
    const int64_t jobs =
        pxi_max((int64_t)context->threads * JOBS_PER_THREAD, (int64_t)(taps / MOST_TAPS_PER_JOB));
    scan_task task = {PXI_KERNELS(context->isa, pose),
                      pxi_pose_model(templ),
                      scan,
                      columns,
                      pxi_min(pxi_divide_up(jobs, tiles), scan->probes),
                      seeds,
                      room,
                      0};
    PXI_TRY(
        pxi_parallel(context, tiles * task.shares, taps * NANOSECONDS_PER_TAP, scan_share, &task));
    *count = task.count;
    return PXH_OK;
}

typedef struct fit_task {
    const pxi_pose_kernels *kernels;
    const pxi_model *model;
    const pxi_fit *fit;
    pxi_trial *trials;
    int64_t count, per_job;
} fit_task;

static pxh_status fit_some(void *argument, int64_t job, const pxi_worker *worker)
{
    (void)worker;
    const fit_task *task = argument;
    for (int64_t i = job * task->per_job; i < pxi_min((job + 1) * task->per_job, task->count); i++)
        task->kernels->fit(task->fit, &task->model->textures[task->trials[i].texture],
                           &task->trials[i]);
    return PXH_OK;
}

static pxh_status fit_trials(pxh_context *context, const pxh_template *templ, const pxi_fit *fit,
                             pxi_trial *trials, size_t count)
{
    const pxi_model *model = pxi_pose_model(templ);
    const pxi_texture *texture = &model->textures[trials->texture];
    const double samples = (pxi_trial_samples(fit, texture, trials->pose) + 200) * texture->planes;
    fit_task task = {PXI_KERNELS(context->isa, pose),         model, fit, trials, (int64_t)count,
                     (int64_t)(SAMPLES_PER_JOB / samples) + 1};
    return pxi_parallel(context, pxi_divide_up(task.count, task.per_job),
                        (double)count * samples * NANOSECONDS_PER_SAMPLE, fit_some, &task);
}

typedef struct track_task {
    const pxi_track_kernels *kernels;
    const pxi_tracking *tracking;
    const pxi_corner *corners;
    pxi_motion *motions;
    int64_t count, per_job;
} track_task;

static pxh_status track_some(void *argument, int64_t job, const pxi_worker *worker)
{
    const track_task *task = argument;
    const int64_t first = job * task->per_job;
    char *workspace = NULL;
    PXI_TAKE(workspace, worker->scratch, task->kernels->workspace_bytes(task->tracking));
    task->kernels->track(task->tracking, task->corners + first,
                         pxi_min(task->per_job, task->count - first), workspace,
                         task->motions + first);
    return PXH_OK;
}

static pxh_status track(pxh_context *context, const pxi_tracking *tracking,
                        const pxi_corner *corners, size_t count, pxi_motion *motions)
{
    const double products = pxi_patch_products(tracking) + 1e5;
    track_task task = {
        PXI_KERNELS(context->isa, track),          tracking, corners, motions, (int64_t)count,
        (int64_t)(PRODUCTS_PER_JOB / products) + 1};
    return pxi_parallel(context, pxi_divide_up(task.count, task.per_job),
                        (double)count * products * NANOSECONDS_PER_PRODUCT, track_some, &task);
}

const pxi_pose_backend pxi_cpu_pose = {scratch, stage, shrink, scan_cells, fit_trials, track};
