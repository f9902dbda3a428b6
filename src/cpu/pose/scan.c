#include "cpu/pose/scan.h"

#include <stdatomic.h>

#include "core/pool.h"
#include "cpu/pose/kernels/scan.h"

/* With its border of rivals, a whole tile fills its vectors and blocks. */
enum { TILE_WIDTH = 128 - 2 * PXI_RIVAL_CELLS, TILE_HEIGHT = 60 - 2 * PXI_RIVAL_CELLS };

#define NANOSECONDS_PER_TAP 0.04

typedef struct scan_task {
    const pxi_pose_scan_kernels *kernels;
    const pxi_model *model;
    const pxi_scan *scan;
    int64_t width, height, columns; /* of the tiles */
    pxi_seeds *seeds;
    _Atomic size_t count;
} scan_task;

typedef struct scan_tile {
    pxh_rect inner, border;        /* the border takes in the rivals */
    pxi_batch_job job;             /* its cells and scores start at the border's top left... */
    float *best;                   /* ...as does this, with the same stride */
    const float *mixes[PXI_MIXES]; /* laid out as the job's cells are */
    pxi_run *runs;
    bool has_passed; /* a colour test; until then the scores need no clearing */
    pxi_seeds peaks;
    pxi_arena *scratch;
} scan_tile;

static void clear_scores(float *scores, int64_t count, int64_t step)
{
    for (int64_t i = 0; i < count; i++)
        scores[i * step] = PXI_NO_SCORE;
}

static int64_t offset_of(const scan_tile *tile, int64_t x, int64_t y)
{
    return (y - tile->border.y) * tile->job.score_stride + x - tile->border.x;
}

/* Gives no score to the positions around those that a coarse template may take. */
static void fence_scores(const scan_tile *tile, float *scores, pxh_rect block)
{
    const int64_t stride = tile->job.score_stride;
    float *corner = scores + offset_of(tile, block.x - 1, block.y - 1);
    clear_scores(corner, block.width + 2, 1);
    clear_scores(corner + (block.height + 1) * stride, block.width + 2, 1);
    clear_scores(corner, block.height + 2, stride);
    clear_scores(corner + block.width + 1, block.height + 2, stride);
}

/* Drops the peaks that the best scores so far rule out. */
static void drop_beaten(const pxi_scan *scan, scan_tile *tile)
{
    size_t kept = 0;
    for (size_t i = 0; i < tile->peaks.count; i++) {
        const pxi_seed peak = tile->peaks.items[i];
        tile->peaks.items[kept] = peak;
        kept += peak.score >=
                pxi_seed_cutoff(scan, pxi_best_rival(tile->best + offset_of(tile, peak.x, peak.y),
                                                     tile->job.score_stride));
    }
    tile->peaks.count = kept;
}

/* Makes room for the peaks of one more coarse template. No two of them are neighbours. */
static pxh_status reserve_peaks(const pxi_scan *scan, scan_tile *tile)
{
    const size_t extra = (size_t)((tile->inner.width / 2 + 1) * (tile->inner.height / 2 + 1));
    pxi_seeds *peaks = &tile->peaks;
    if (peaks->count + extra <= peaks->room)
        return PXH_OK;
    drop_beaten(scan, tile);
    if (2 * (peaks->count + extra) <= peaks->room)
        return PXH_OK;
    const pxi_seed *former = peaks->items;
    peaks->room = 4 * (peaks->count + extra);
    PXI_TAKE(peaks->items, tile->scratch, peaks->room);
    for (size_t i = 0; i < peaks->count; i++)
        peaks->items[i] = former[i];
    return PXH_OK;
}

/* The positions of the tile and its border that a member of the batch may take. */
static pxh_rect scored_by(const pxi_scan *scan, const scan_tile *tile, int member)
{
    return pxi_rect_intersect(tile->border, pxi_coarse_positions(scan, &tile->job.coarse[member]));
}

/* `row` is one row of positions. */
static void raise_row(const scan_task *task, const scan_tile *tile, float *scores, pxh_rect row)
{
    const float tie_breaks[] = {pxi_tie_break(task->scan, row.x, row.y),
                                pxi_tie_break(task->scan, row.x + 1, row.y)};
    const int64_t offset = offset_of(tile, row.x, row.y);
    task->kernels->raise_best(scores + offset, row.width, tie_breaks, tile->best + offset);
}

static void raise_best(const scan_task *task, const scan_tile *tile, int member)
{
    const pxh_rect scored = scored_by(task->scan, tile, member);
    float *scores = tile->job.scores + member * tile->job.score_size;
    if (pxi_rect_is_empty(scored))
        return;
    for (int64_t y = scored.y; y < scored.y + scored.height; y++)
        raise_row(task, tile, scores, pxi_rect(scored.x, y, scored.width, 1));
    if (scored.width < tile->border.width || scored.height < tile->border.height)
        fence_scores(tile, scores, scored);
}

/* Adds a member's peaks among those of the positions that the tile owns. There is room for them. */
static void collect_peaks(const scan_task *task, scan_tile *tile, int member, pxh_rect positions)
{
    const pxi_coarse_template *coarse = &tile->job.coarse[member];
    const pxh_rect inner = pxi_rect_intersect(tile->inner, positions);
    const float *scores = tile->job.scores + member * tile->job.score_size;
    for (int64_t y = inner.y; y < inner.y + inner.height; y++) {
        const pxi_seed first = {.x = (int32_t)inner.x,
                                .y = (int32_t)y,
                                .coarse = (int32_t)(coarse - task->model->coarse)};
        const int64_t offset = offset_of(tile, inner.x, y);
        tile->peaks.count += (size_t)task->kernels->find_peaks(
            task->scan, scores + offset, tile->best + offset, tile->job.score_stride, inner.width,
            first, tile->peaks.items + tile->peaks.count);
    }
}

static pxh_status scan_batch(const scan_task *task, scan_tile *tile, int64_t first)
{
    const pxi_scan *scan = task->scan;
    pxi_batch_job *job = &tile->job;
    job->coarse = task->model->coarse + scan->first_coarse + first;
    job->members = (int32_t)pxi_min(PXI_COARSE_BATCH, scan->coarse_count - first);
    pxh_rect block = {0};
    for (int member = 0; member < job->members; member++) {
        const pxh_rect own = scored_by(scan, tile, member);
        block = pxi_rect_is_empty(own) ? block : pxi_rect_unite(block, own);
    }
    block.x -= tile->border.x;
    block.y -= tile->border.y;
    task->kernels->score(job, block);
    for (int member = 0; member < job->members; member++)
        raise_best(task, tile, member);
    for (int member = 0; member < job->members; member++) {
        PXI_TRY(reserve_peaks(scan, tile));
        collect_peaks(task, tile, member, scored_by(scan, tile, member));
    }
    return PXH_OK;
}

static pxh_rect positions_of(const scan_task *task, const scan_tile *tile, pxi_run run)
{
    return pxi_rect(tile->border.x + run.x, tile->border.y + run.y, task->kernels->run_length, 1);
}

/* Scores one coarse template where it passes its colour test. No position has a score before or
 * after.
 */
static pxh_status scan_tested(const scan_task *task, scan_tile *tile, int64_t number)
{
    const pxi_scan *scan = task->scan;
    pxi_batch_job *job = &tile->job;
    job->coarse = task->model->coarse + scan->first_coarse + number;
    pxh_rect block = scored_by(scan, tile, 0);
    block.x -= tile->border.x;
    block.y -= tile->border.y;
    const pxi_run *runs = tile->runs;
    const int64_t count = task->kernels->test_colours(&scan->colour_tests[number], tile->mixes,
                                                      job->cell_stride, block, tile->runs);
    if (count == 0)
        return PXH_OK;
    if (!tile->has_passed) {
        clear_scores(tile->best, job->score_size, 1);
        clear_scores(job->scores - job->score_stride - 1, job->score_size, 1);
        tile->has_passed = true;
    }
    task->kernels->score_runs(job, runs, count);
    PXI_TRY(reserve_peaks(scan, tile));
    for (int64_t i = 0; i < count; i++)
        raise_row(task, tile, job->scores, positions_of(task, tile, runs[i]));
    for (int64_t i = 0; i < count; i++)
        collect_peaks(task, tile, 0, positions_of(task, tile, runs[i]));
    for (int64_t i = 0; i < count; i++)
        clear_scores(job->scores + runs[i].y * job->score_stride + runs[i].x,
                     task->kernels->run_length, 1);
    return PXH_OK;
}

/* Copies any rectangle that meets the cells. Beyond them it repeats the nearest, or else has NaN.
 */
static void read_tile(const pxh_image *cells, pxh_rect rect, bool repeats, float *tile)
{
    const int64_t first = pxi_max(-rect.x, 0), end = pxi_min(rect.width, cells->width - rect.x);
    for (int64_t y = rect.y; y < rect.y + rect.height; y++, tile += rect.width) {
        const int64_t nearest = pxi_clamp(y, 0, cells->height - 1);
        memcpy(tile + first, pxi_pixel_at(cells, rect.x + first, nearest),
               (size_t)(end - first) * sizeof *tile);
        for (int64_t x = 0; x < (repeats || y == nearest ? first : end); x++)
            tile[x] = repeats ? tile[first] : NAN;
        for (int64_t x = end; x < rect.width; x++)
            tile[x] = repeats ? tile[end - 1] : NAN;
    }
}

/* Colour tests read too little to be worth a copy. A full scan is quicker on one, whose rows do not
 * contend for the same sets of the cache. */
static bool reads_in_place(const pxi_scan *scan, pxh_rect read)
{
    return scan->colour_tests && read.x >= 0 && read.y >= 0 &&
           read.x + read.width <= scan->cells.width && read.y + read.height <= scan->cells.height;
}

/* Gives the border's top left in a plane that is laid out as the scan's cells are, or in a copy of
 * its rectangle `read`. */
static pxh_status open_plane(const pxi_scan *scan, const scan_tile *tile, const void *data,
                             pxh_rect read, bool repeats, const float **corner)
{
    pxh_image plane = scan->cells;
    plane.data = (void *)data;
    if (reads_in_place(scan, read)) {
        *corner = (const float *)pxi_pixel_at(&plane, tile->border.x, tile->border.y);
        return PXH_OK;
    }
    float *copy = NULL;
    PXI_TAKE(copy, tile->scratch, read.width * read.height);
    read_tile(&plane, read, repeats, copy);
    *corner = copy + scan->reach_y * read.width + scan->reach_x;
    return PXH_OK;
}

static pxh_status open_tile(const scan_task *task, int64_t number, scan_tile *tile)
{
    const pxi_scan *scan = task->scan;
    tile->inner = pxi_rect_intersect(
        scan->wanted, pxi_rect(scan->wanted.x + number % task->columns * task->width,
                               scan->wanted.y + number / task->columns * task->height, task->width,
                               task->height));
    tile->border = pxi_rect_grow(tile->inner, PXI_RIVAL_CELLS);
    const int64_t width = pxi_round_up(tile->border.width, PXI_SCAN_COLUMNS) + PXI_SCAN_COLUMNS;
    const int64_t height = tile->border.height + PXI_SCAN_ROWS;
    const pxh_rect read = {tile->border.x - scan->reach_x, tile->border.y - scan->reach_y,
                           width + 2 * (int64_t)scan->reach_x, height + 2 * (int64_t)scan->reach_y};
    const int64_t score_size = width * (height + 2);
    float *scores = NULL;
    PXI_TAKE(scores, tile->scratch, PXI_COARSE_BATCH * score_size + PXI_SCAN_COLUMNS);
    PXI_TAKE(tile->best, tile->scratch, score_size);
    tile->job = (pxi_batch_job){.taps = task->model->taps,
                                .is_glyph = scan->is_glyph,
                                .scores = scores + width + PXI_SCAN_COLUMNS,
                                .cell_stride = reads_in_place(scan, read)
                                                   ? scan->cells.row_stride / (int64_t)sizeof(float)
                                                   : read.width,
                                .score_stride = width,
                                .score_size = score_size};
    PXI_TRY(open_plane(scan, tile, scan->cells.data, read, true, &tile->job.cells));
    if (!scan->colour_tests) {
        clear_scores(tile->best, score_size, 1);
        return PXH_OK;
    }
    PXI_TAKE(tile->runs, tile->scratch, score_size);
    for (int i = 0; i < (scan->tints[0] ? PXI_MIXES : 1); i++)
        PXI_TRY(open_plane(scan, tile, i > 0 ? scan->tints[i - 1] : scan->cells.data, read, false,
                           &tile->mixes[i]));
    return PXH_OK;
}

static pxh_status scan_one_tile(void *argument, int64_t job, const pxi_worker *worker)
{
    scan_task *task = argument;
    scan_tile tile = {.scratch = worker->scratch};
    PXI_TRY(open_tile(task, job, &tile));
    const bool has_tests = task->scan->colour_tests;
    for (int64_t i = 0; i < task->scan->coarse_count; i += has_tests ? 1 : PXI_COARSE_BATCH) {
        PXI_TRY(has_tests ? scan_tested(task, &tile, i) : scan_batch(task, &tile, i));
        PXI_TRY(pxi_check_in(worker));
    }
    drop_beaten(task->scan, &tile);
    const size_t first = atomic_fetch_add(&task->count, tile.peaks.count);
    for (size_t i = 0; i < tile.peaks.count && first + i < task->seeds->room; i++)
        task->seeds->items[first + i] = tile.peaks.items[i];
    return PXH_OK;
}

pxh_status pxi_cpu_scan(pxh_context *context, const pxh_template *templ, const pxi_scan *scan,
                        pxi_seeds *seeds)
{
    const pxh_rect wanted = scan->wanted;
    /* A small scan is still cut into a tile for each thread, if they stay worth their borders. */
    const int64_t tallest =
        pxi_clamp(wanted.height * pxi_divide_up(wanted.width, TILE_WIDTH) / context->threads + 1,
                  TILE_HEIGHT / 4, TILE_HEIGHT);
    scan_task task = {
        .kernels = PXI_KERNELS(context->isa, pose_scan),
        .model = pxi_pose_model(templ),
        .scan = scan,
        .width = pxi_piece_length(wanted.width, TILE_WIDTH),
        .height = pxi_piece_length(wanted.height, tallest),
        .seeds = seeds,
    };
    task.columns = pxi_divide_up(wanted.width, task.width);
    const double taps =
        (double)(wanted.width * wanted.height) * scan->coarse_count * scan->most_taps;
    PXI_TRY(pxi_parallel(context, task.columns * pxi_divide_up(wanted.height, task.height),
                         taps * NANOSECONDS_PER_TAP, scan_one_tile, &task));
    seeds->count = task.count;
    return PXH_OK;
}
