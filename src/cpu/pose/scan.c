#include "cpu/pose/scan.h"

#include <stdatomic.h>

#include "core/pool.h"
#include "cpu/pose/kernels/pose.h"

/* With a border of neighbours, a whole tile fills its vectors and blocks. */
enum { TILE_WIDTH = 8 * PXI_SCAN_COLUMNS - 2, TILE_HEIGHT = 4 * PXI_SCAN_ROWS - 2 };
enum { JOBS_PER_THREAD = 8, GRADE_STRIDE = TILE_WIDTH + PXI_SCAN_COLUMNS };

#define MOST_TAPS_PER_JOB 5e8
#define NANOSECONDS_PER_TAP 0.02

/* A job is some of the batches on one tile. */
typedef struct scan_task {
    const pxi_pose_kernels *kernels;
    const pxi_model *model;
    const pxi_scan *scan;
    int64_t columns, shares;
    pxi_harvest *harvest;
    _Atomic size_t count;
} scan_task;

typedef struct scan_tile {
    pxh_rect inner, border; /* the border takes in the neighbours */
    pxi_batch_job job;      /* its cells and scores start at the border's top left */
    pxi_seed *seeds;
    int32_t *grades; /* from the inner top left; NULL without plots */
} scan_tile;

static void clear_scores(float *scores, int64_t count, int64_t step)
{
    for (int64_t i = 0; i < count; i++)
        scores[i * step] = PXI_NO_SCORE;
}

static float *scores_at(const scan_tile *tile, int member, int64_t x, int64_t y)
{
    const pxi_batch_job *job = &tile->job;
    return job->scores + member * job->score_size + (y - tile->border.y) * job->score_stride + x -
           tile->border.x;
}

/* Gives no score to the positions around those that the probe may take. */
static void fence_scores(const scan_tile *tile, int member, pxh_rect block)
{
    const int64_t stride = tile->job.score_stride;
    float *corner = scores_at(tile, member, block.x - 1, block.y - 1);
    clear_scores(corner, block.width + 2, 1);
    clear_scores(corner + (block.height + 1) * stride, block.width + 2, 1);
    clear_scores(corner, block.height + 2, stride);
    clear_scores(corner + block.width + 1, block.height + 2, stride);
}

static void reap_probe(scan_task *task, const scan_tile *tile, int member)
{
    const pxi_coarse_template *probe = &tile->job.probes[member];
    const int32_t number = (int32_t)(probe - task->model->probes);
    const pxh_rect positions = pxi_probe_positions(probe, &task->scan->cells.image);
    const pxh_rect inner = pxi_rect_intersect(tile->inner, positions);
    if (pxi_rect_is_empty(inner))
        return;
    if (!pxi_rect_contains(positions, tile->border.x, tile->border.y) ||
        !pxi_rect_contains(positions, tile->inner.x + tile->inner.width,
                           tile->inner.y + tile->inner.height))
        fence_scores(tile, member, pxi_rect_intersect(tile->border, positions));
    size_t count = 0;
    for (int64_t y = inner.y; y < inner.y + inner.height; y++) {
        const float *scores = scores_at(tile, member, inner.x, y);
        count += (size_t)task->kernels->find_peaks(
            scores, tile->job.score_stride, inner.width, task->scan->need,
            (pxi_seed){.x = (int32_t)inner.x, .y = (int32_t)y, .probe = number},
            tile->seeds + count);
        if (tile->grades)
            task->kernels->raise_grades(scores, inner.width, number,
                                        tile->grades + (y - tile->inner.y) * GRADE_STRIDE +
                                            inner.x - tile->inner.x);
    }
    const size_t first = count ? atomic_fetch_add(&task->count, count) : 0;
    for (size_t i = 0; i < count && first + i < task->harvest->room; i++)
        task->harvest->seeds[first + i] = tile->seeds[i];
}

static void scan_batch(scan_task *task, scan_tile *tile, int64_t first)
{
    const pxi_scan *scan = task->scan;
    pxi_batch_job *job = &tile->job;
    job->probes = task->model->probes + scan->first_probe + first;
    job->members = (int32_t)pxi_min(PXI_COARSE_BATCH, scan->probes - first);
    pxh_rect block = {0};
    for (int member = 0; member < job->members; member++) {
        const pxh_rect own = pxi_rect_intersect(
            tile->border, pxi_probe_positions(&job->probes[member], &scan->cells.image));
        block = pxi_rect_is_empty(own) ? block : pxi_rect_unite(block, own);
    }
    block.x -= tile->border.x;
    block.y -= tile->border.y;
    task->kernels->score(job, block);
    for (int member = 0; member < job->members; member++)
        reap_probe(task, tile, member);
}

static void raise_leader(uint64_t *leader, uint64_t key)
{
    uint64_t former = __atomic_load_n(leader, __ATOMIC_RELAXED);
    while (key > former && !__atomic_compare_exchange_n(leader, &former, key, true,
                                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

static void report_leaders(const scan_task *task, const scan_tile *tile)
{
    const pxi_scan *scan = task->scan;
    const int32_t side = scan->plot_side, left = (int32_t)(tile->inner.x - scan->plots.x);
    for (int32_t row = 0; row < tile->inner.height; row++) {
        const int32_t y = (int32_t)(tile->inner.y - scan->plots.y) + row, down = y % side;
        const int32_t *grades = tile->grades + (int64_t)row * GRADE_STRIDE;
        uint64_t *leader = task->harvest->leaders + y / side * scan->plots.width + left / side;
        for (int32_t i = 0, across = left % side; i < tile->inner.width; across = 0) {
            uint64_t best = 0;
            for (; across < side && i < tile->inner.width; across++, i++) {
                const uint64_t key = pxi_leader_key(grades[i], across, down);
                best = key > best ? key : best;
            }
            raise_leader(leader++, best);
        }
    }
}

static pxh_status open_tile(const scan_task *task, int64_t number, pxi_arena *scratch,
                            scan_tile *tile)
{
    const pxi_scan *scan = task->scan;
    tile->inner = pxi_rect_intersect(scan->wanted,
                                     pxi_rect(scan->wanted.x + number % task->columns * TILE_WIDTH,
                                              scan->wanted.y + number / task->columns * TILE_HEIGHT,
                                              TILE_WIDTH, TILE_HEIGHT));
    tile->border = pxi_rect_grow(tile->inner, 1);
    const int64_t width = pxi_round_up(tile->border.width, PXI_SCAN_COLUMNS) + PXI_SCAN_COLUMNS;
    const int64_t height = tile->border.height + PXI_SCAN_ROWS;
    const pxh_rect read = {tile->border.x - scan->reach_x, tile->border.y - scan->reach_y,
                           width + 2 * (int64_t)scan->reach_x, height + 2 * (int64_t)scan->reach_y};
    const int64_t score_size = width * (height + 2);
    float *cells = NULL, *scores = NULL;
    PXI_TAKE(cells, scratch, read.width * read.height + PXI_SCAN_COLUMNS);
    PXI_TAKE(scores, scratch, PXI_COARSE_BATCH * score_size + PXI_SCAN_COLUMNS);
    PXI_TAKE(tile->seeds, scratch, (TILE_WIDTH / 2 + 1) * (TILE_HEIGHT / 2 + 1));
    if (scan->plot_side) {
        PXI_TAKE(tile->grades, scratch, GRADE_STRIDE * TILE_HEIGHT);
        memset(tile->grades, 0, sizeof *tile->grades * GRADE_STRIDE * TILE_HEIGHT);
    }
    task->kernels->read_tile(&scan->cells, read, cells);
    tile->job = (pxi_batch_job){.taps = task->model->taps,
                                .is_glyph = scan->is_glyph,
                                .cells = cells + scan->reach_y * read.width + scan->reach_x,
                                .scores = scores + width + PXI_SCAN_COLUMNS,
                                .cell_stride = read.width,
                                .score_stride = width,
                                .score_size = score_size};
    return PXH_OK;
}

static pxh_status scan_share(void *argument, int64_t job, const pxi_worker *worker)
{
    scan_task *task = argument;
    scan_tile tile = {0};
    PXI_TRY(open_tile(task, job / task->shares, worker->scratch, &tile));
    for (int64_t first = job % task->shares * PXI_COARSE_BATCH; first < task->scan->probes;
         first += task->shares * PXI_COARSE_BATCH)
        scan_batch(task, &tile, first);
    if (tile.grades)
        report_leaders(task, &tile);
    return PXH_OK;
}

pxh_status pxi_cpu_scan_probes(pxh_context *context, const pxh_template *templ,
                               const pxi_scan *scan, pxi_harvest *harvest)
{
    const int64_t columns = pxi_divide_up(scan->wanted.width, TILE_WIDTH);
    const int64_t tiles = columns * pxi_divide_up(scan->wanted.height, TILE_HEIGHT);
    const double taps =
        (double)(scan->wanted.width * scan->wanted.height) * scan->probes * scan->most_taps;
    const int64_t jobs =
        pxi_max((int64_t)context->threads * JOBS_PER_THREAD, (int64_t)(taps / MOST_TAPS_PER_JOB));
    scan_task task = {
        .kernels = PXI_KERNELS(context->isa, pose),
        .model = pxi_pose_model(templ),
        .scan = scan,
        .columns = columns,
        .shares =
            pxi_min(pxi_divide_up(jobs, tiles), pxi_divide_up(scan->probes, PXI_COARSE_BATCH)),
        .harvest = harvest,
    };
    memset(harvest->leaders, 0, pxi_plot_count(scan) * sizeof *harvest->leaders);
    PXI_TRY(
        pxi_parallel(context, tiles * task.shares, taps * NANOSECONDS_PER_TAP, scan_share, &task));
    harvest->count = task.count;
    return PXH_OK;
}
