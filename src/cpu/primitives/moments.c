/* The candidates of the moments method. */
#include "match/moments.h"

#include "core/platform.h"
#include "core/pool.h"
#include "cpu/exact/scorer.h"
#include "primitives/window_sums.h"

enum { JOB_ROWS = 32, JOB_COLUMNS = 1024, BATCH = 256, NANOSECONDS_PER_POSITION = 1 };

typedef struct task {
    pxi_exact exact;
    const pxh_image *map;
    pxh_range distances;
    pxi_search *search;
    pxi_lock lock;
    int64_t jobs_across;
} task;

static pxh_status offer(task *work, const pxi_candidate *candidates, size_t count)
{
    pxi_lock_acquire(&work->lock);
    const pxh_status status = pxi_search_offer(work->search, candidates, count);
    pxi_lock_release(&work->lock);
    return status;
}

static pxh_status search_tile(void *argument, int64_t job, const pxi_worker *worker)
{
    task *work = argument;
    const pxh_rect wanted = work->search->wanted;
    const pxh_rect tile = pxi_rect_intersect(
        wanted, pxi_rect(wanted.x + job % work->jobs_across * JOB_COLUMNS,
                         wanted.y + job / work->jobs_across * JOB_ROWS, JOB_COLUMNS, JOB_ROWS));
    const pxh_image map = *work->map;
    const pxh_range distances = work->distances;
    pxi_scorer scorer = {0};
    pxi_candidate batch[BATCH];
    size_t count = 0;
    for (int64_t y = tile.y; y < tile.y + tile.height; y++) {
        for (int64_t x = tile.x; x < tile.x + tile.width; x++) {
            if (!pxi_is_minimum(&map, x, y, distances))
                continue;
            if (!scorer.exact)
                PXI_TRY(pxi_start_scorer(&work->exact, worker->scratch, tile.width, 2, &scorer));
            batch[count] = pxi_candidate_at(&scorer, x, y);
            batch[count++].similarity = -*(const double *)pxi_pixel_at(&map, x, y);
            if (count == BATCH)
                PXI_TRY(offer(work, batch, count));
            count %= BATCH;
        }
    }
    return count ? offer(work, batch, count) : PXH_OK;
}

static pxh_status offer_minima(pxh_context *context, const pxh_image *image, const pxh_image *map,
                               pxh_range distances, pxi_search *search)
{
    const pxh_rect wanted = search->wanted;
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    task work = {.map = map,
                 .distances = distances,
                 .search = search,
                 .jobs_across = pxi_divide_up(wanted.width, JOB_COLUMNS)};
    PXI_TRY(pxi_prepare_exact(context, image, search->templ, &work.exact));
    PXI_TRY(pxi_parallel(context, work.jobs_across * pxi_divide_up(wanted.height, JOB_ROWS),
                         (double)(wanted.width * wanted.height) * NANOSECONDS_PER_POSITION,
                         search_tile, &work));
    pxi_arena_release(mark);
    return PXH_OK;
}

static pxi_arena *scratch(pxh_context *context)
{
    return &context->scratch;
}

const pxi_moments_backend pxi_cpu_moments = {scratch, pxi_pack_image, offer_minima};
