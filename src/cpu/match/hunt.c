#include "cpu/match/hunt.h"

#include "cpu/match/sketch.h"

/* A level with fewer taps rejects too little to start from. */
enum { GOOD_START_TAPS = 25, BATCH_TIME = 8000 };

/* Without levels, blocks still need a size. */
enum { DEFAULT_GROUP_SIDE = 4 };

/* Below these bars a sketch needs so many boxes that the rough pass is quicker. */
#define LEAST_BAR_FOR_NARROW_SCAN 0.85
#define LEAST_BAR_FOR_WIDE_SCAN 0.95

/* Of the whole search's time without bounds, for the few blocks that resist a hopeful search. */
#define SHARE_FOR_STRAGGLERS 0.2

typedef struct batch_task {
    pxi_hunt *hunt;
    pxi_block_job job;
    void *argument;
    int64_t count, size;
} batch_task;

static pxh_status run_batch(void *argument, int64_t batch, const pxi_worker *worker)
{
    const batch_task *task = argument;
    for (int64_t i = batch * task->size; i < pxi_min((batch + 1) * task->size, task->count); i++) {
        PXI_TRY(task->job(task->hunt, task->argument, i, &task->hunt->cascades[worker->index],
                          worker->scratch));
        worker->scratch->used = 0;
    }
    return PXH_OK;
}

pxh_status pxi_run_block_jobs(pxi_hunt *hunt, int64_t count, double time, pxi_block_job job,
                              void *argument)
{
    batch_task task = {hunt, job, argument, count, 1 + (int64_t)(BATCH_TIME / time)};
    return pxi_parallel(hunt->context, pxi_divide_up(count, task.size), (double)count * time,
                        run_batch, &task);
}

pxh_status pxi_build_level(pxi_hunt *hunt, int level)
{
    pxi_ladder *ladder = &hunt->ladder;
    PXI_TRY(
        pxi_build_pyramid(hunt->context, hunt->pyramid, ladder->levels[level].level->shape.side));
    for (pxi_placed_level *placed = ladder->levels; placed <= ladder->levels + level; placed++)
        placed->cells = hunt->pyramid->planes[pxi_plane_index(placed->level->shape.side)].cells;
    return PXH_OK;
}

static pxh_status place_level(pxi_hunt *hunt, const pxi_level *level, pxi_placed_level *placed)
{
    const int64_t pitch = hunt->pyramid->planes[pxi_plane_index(level->shape.side)].pitch;
    *placed = (pxi_placed_level){.level = level, .pitch = pitch};
    PXI_TAKE(placed->offsets, &hunt->context->scratch, level->shape.taps);
    PXI_TAKE(placed->runs, &hunt->context->scratch, level->shape.taps);
    for (int32_t tap = 0; tap < level->shape.taps; tap++) {
        const int32_t offset = placed->offsets[tap] =
            (int32_t)(level->taps[tap].y * pitch + level->taps[tap].x);
        if (tap == 0 || offset != placed->offsets[tap - 1] + 1)
            placed->runs[placed->run_count++] = (pxi_tap_run){offset, 0};
        placed->runs[placed->run_count - 1].length++;
    }
    return PXH_OK;
}

static pxh_status place_levels(pxi_hunt *hunt)
{
    const pxi_levels *levels = NULL;
    PXI_TRY(pxi_template_levels(hunt->ladder.exact->templ, hunt->context->isa,
                                &hunt->context->scratch, &levels));
    for (int i = 0; i < levels->count; i++) {
        const pxi_level *level = &levels->level[i];
        const bool starts = level->shape.taps >= GOOD_START_TAPS || i + 1 == levels->count;
        if (starts || hunt->ladder.count > 0)
            PXI_TRY(place_level(hunt, level, &hunt->ladder.levels[hunt->ladder.count++]));
    }
    hunt->ladder.side =
        hunt->ladder.count ? hunt->ladder.levels[0].level->shape.side : DEFAULT_GROUP_SIDE;
    return PXH_OK;
}

static pxh_status open_blocks(pxi_hunt *hunt)
{
    const pxh_rect positions = hunt->ladder.positions;
    const int64_t size = (int64_t)PXI_SPAN * hunt->ladder.side;
    hunt->block_columns = pxi_divide_up(positions.width, size);
    hunt->block_count = hunt->block_columns * pxi_divide_up(positions.height, size);
    hunt->block_area = (double)(size * size);
    const double share = hunt->block_area / (double)(positions.width * positions.height);
    hunt->dense_block_time = hunt->sure_block_time = share * pxi_plan_time(&hunt->plan);
    const pxh_template *templ = hunt->ladder.exact->templ;
    if (pxi_suits_rough_pass(templ)) {
        const pxi_plan rough = pxi_plan_rough(hunt->context, templ, positions, hunt->ladder.side);
        if (pxi_plan_time(&rough) < 0.8 * pxi_plan_time(&hunt->plan)) {
            hunt->rough_plan = rough;
            hunt->sure_block_time = share * pxi_plan_time(&rough);
        }
    }
    PXI_TAKE(hunt->blocks, &hunt->context->scratch, hunt->block_count);
    pxi_block_state *block = hunt->blocks;
    for (int64_t row = 0; block < hunt->blocks + hunt->block_count; row += PXI_SPAN)
        for (int64_t column = 0; column < hunt->block_columns; column++)
            pxi_open_block(&hunt->ladder, column * PXI_SPAN, row, block++);
    return PXH_OK;
}

double pxi_open_time(const pxi_hunt *hunt, double block_time)
{
    double time = 0;
    for (int64_t i = 0; i < hunt->block_count; i++)
        time += hunt->blocks[i].time_left < block_time ? hunt->blocks[i].time_left : block_time;
    return time;
}

/* Sweeps the levels whose test takes from `least_time` to `most_time` a block, again whenever that
 * raised the bar. */
static pxh_status sweep_levels(pxi_hunt *hunt, double least_time, double most_time, bool may_scan)
{
    for (int level = 0; level < hunt->ladder.count; level++) {
        const double time = pxi_sweep_time(&hunt->ladder, level),
                     bar = pxi_pruning_bar(&hunt->ladder);
        if (time < least_time || time >= most_time || !pxi_level_can_reject(hunt, level))
            continue;
        PXI_TRY(pxi_sweep_level(hunt, level, may_scan));
        if (pxi_pruning_bar(&hunt->ladder) > bar)
            PXI_TRY(pxi_sweep_level(hunt, level, may_scan));
    }
    return PXH_OK;
}

static pxh_status start_levels(pxi_hunt *hunt)
{
    const pxi_ladder *ladder = &hunt->ladder;
    const int finest = ladder->count - 1;
    bool may_help = ladder->collector->search->limit > 0;
    for (int level = 0; level < finest || level == 0; level++)
        may_help |= pxi_level_can_reject(hunt, level);
    if (!may_help)
        return PXH_OK;
    /* Cells of side 2 cost much and seldom help, so they wait until a sweep needs them. */
    PXI_TRY(pxi_build_level(
        hunt, finest - (finest > 0 && ladder->levels[finest].level->shape.side == 2)));
    return ladder->collector->search->limit ? pxi_seed_bar(hunt) : PXH_OK;
}

static bool may_scan(const pxi_hunt *hunt)
{
    const pxh_template *templ = hunt->ladder.exact->templ;
    const double least_bar =
        pxi_sketch_is_narrow(templ) ? LEAST_BAR_FOR_NARROW_SCAN : LEAST_BAR_FOR_WIDE_SCAN;
    return pxi_sketching_time(templ) < INFINITY &&
           (hunt->rough_plan.columns == 0 || pxi_pruning_bar(&hunt->ladder) >= least_bar);
}

/* Levels whose test takes longer than this a block come after the sieves. */
static double quick_sweep_time(const pxi_hunt *hunt)
{
    const bool has_sieve =
        pxi_sketching_time(hunt->ladder.exact->templ) < INFINITY || hunt->rough_plan.columns > 0;
    return has_sieve ? 0.6 * pxi_scan_time(&hunt->ladder, hunt->block_area) : INFINITY;
}

static pxh_status run_quick_passes(pxi_hunt *hunt)
{
    PXI_TRY(sweep_levels(hunt, 0, quick_sweep_time(hunt), may_scan(hunt)));
    const double sketching_time = pxi_sketching_time(hunt->ladder.exact->templ);
    return may_scan(hunt) && pxi_open_time(hunt, hunt->sure_block_time) > 8 * sketching_time
               ? pxi_scan_sketch(hunt)
               : PXH_OK;
}

/* What this closes stays closed only if the hope comes true. */
static pxh_status search_hopefully(pxi_hunt *hunt)
{
    const size_t size = sizeof *hunt->blocks * (size_t)hunt->block_count;
    pxi_block_state *before = NULL;
    PXI_TAKE(before, &hunt->context->scratch, hunt->block_count);
    memcpy(before, hunt->blocks, size);
    hunt->ladder.hoped_bar = PXI_HOPEFUL_BAR;
    PXI_TRY(run_quick_passes(hunt));
    if (hunt->ladder.collector->bar < PXI_HOPEFUL_BAR) /* a copy makes its own block a hard one */
        PXI_TRY(pxi_retry_blocks(hunt, SHARE_FOR_STRAGGLERS * hunt->sure_block_time *
                                           (double)hunt->block_count));
    if (hunt->ladder.collector->bar < PXI_HOPEFUL_BAR)
        memcpy(hunt->blocks, before, size);
    hunt->ladder.hoped_bar = -INFINITY;
    return PXH_OK;
}

/* The cheapest tests go first. */
static pxh_status run_stages(pxi_hunt *hunt)
{
    const pxi_ladder *ladder = &hunt->ladder;
    const pxi_collector *collector = ladder->collector;
    PXI_TRY(open_blocks(hunt));
    for (int i = 0; i < hunt->context->threads; i++)
        PXI_TRY(pxi_start_cascade(ladder, &hunt->context->scratch, &hunt->cascades[i]));
    if (ladder->count > 0 && pxi_sweep_time(ladder, 0) < quick_sweep_time(hunt))
        PXI_TRY(start_levels(hunt));
    if (pxi_may_hope(collector->search, collector->bar))
        PXI_TRY(search_hopefully(hunt));
    PXI_TRY(run_quick_passes(hunt));
    if (hunt->rough_plan.columns > 0)
        PXI_TRY(pxi_correlate_roughly(hunt));
    hunt->sure_block_time = hunt->dense_block_time;
    PXI_TRY(sweep_levels(hunt, quick_sweep_time(hunt), INFINITY, false));
    return pxi_hand_over(hunt);
}

static pxh_status search_with_bounds(pxi_hunt *hunt)
{
    const int threads = hunt->context->threads;
    PXI_TAKE(hunt->cascades, &hunt->context->scratch, threads);
    memset(hunt->cascades, 0, sizeof *hunt->cascades * (size_t)threads);
    const pxh_status status = run_stages(hunt);
    for (int i = 0; i < threads; i++)
        pxi_free(hunt->cascades[i].found.items);
    return status;
}

/* Whether the dense search takes well over the time that setting up the bounds does. */
static bool bounds_may_pay(const pxi_hunt *hunt)
{
    const pxh_template *templ = hunt->ladder.exact->templ;
    const double setup = 5000 + 3 * (double)(templ->width * templ->height);
    return pxi_plan_time(&hunt->plan) > 3 * setup * hunt->ladder.slowdown;
}

pxh_status pxi_hunt_candidates(pxh_context *context, pxi_pyramid *pyramid, pxi_search *search)
{
    pxi_exact exact;
    pxi_collector collector = {search, PTHREAD_MUTEX_INITIALIZER, search->bar};
    pxi_hunt hunt = {
        .context = context,
        .pyramid = pyramid,
        .ladder = {.exact = &exact,
                   .kernels = PXI_KERNELS(context->isa, groups),
                   .collector = &collector,
                   .positions = pxi_positions(&pyramid->image, search->templ),
                   .slowdown = pxi_vector_slowdown(context->isa),
                   .exact_time = pxi_exact_time(context->isa, search->templ),
                   .hoped_bar = -INFINITY},
    };
    hunt.plan = pxi_plan_dense(context, search->templ, hunt.ladder.positions, 1, PXI_ANY_TILE_SIDE);
    PXI_TRY(pxi_prepare_exact(context, &pyramid->image, search->templ, &exact));
    if (!search->exhaustive && bounds_may_pay(&hunt)) {
        PXI_TRY(place_levels(&hunt));
        return search_with_bounds(&hunt);
    }
    return pxi_search_tiles(context, &exact, &hunt.plan, NULL, hunt.plan.columns * hunt.plan.rows,
                            NULL, &collector);
}
