#include "cpu/prune/state.h"

#include <float.h>

/* A level with fewer taps rejects too little to start from. */
enum { GOOD_START_TAPS = 25, BATCH_TIME = 8000 };

/* Fewer are quicker summed one by one. */
enum { FEWEST_SURVEY_TAPS = 100 };

/* Without levels, blocks still need a size. */
enum { DEFAULT_GROUP_SIDE = 4 };

typedef struct batch_task {
    pxi_search_state *hunt;
    pxi_block_job job;
    void *argument;
    int64_t count, size;
} batch_task;

static pxh_status run_batch(void *argument, int64_t batch, const pxi_worker *worker)
{
    const batch_task *task = argument;
    const pxi_mark mark = pxi_arena_mark(worker->scratch);
    for (int64_t i = batch * task->size; i < pxi_min((batch + 1) * task->size, task->count); i++) {
        PXI_TRY(task->job(task->hunt, task->argument, i, pxi_cascade_of(task->hunt, worker),
                          worker->scratch));
        pxi_arena_release(mark);
    }
    return PXH_OK;
}

pxh_status pxi_run_block_jobs(pxi_search_state *hunt, int64_t count, double time, pxi_block_job job,
                              void *argument)
{
    batch_task task = {hunt, job, argument, count, 1 + (int64_t)(BATCH_TIME / time)};
    return pxi_parallel(hunt->context, pxi_divide_up(count, task.size), (double)count * time,
                        run_batch, &task);
}

pxh_status pxi_build_level(pxi_search_state *hunt, int level)
{
    pxi_ladder *ladder = &hunt->ladder;
    PXI_TRY(
        pxi_build_pyramid(hunt->context, hunt->pyramid, ladder->levels[level].level->shape.side));
    for (pxi_placed_level *placed = ladder->levels; placed <= ladder->levels + level; placed++)
        placed->cells = hunt->pyramid->planes[pxi_plane_index(placed->level->shape.side)].cells;
    return PXH_OK;
}

static pxh_status place_level(pxi_search_state *hunt, const pxi_level *level,
                              pxi_placed_level *placed)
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

static pxh_status reserve_survey(pxi_search_state *hunt, const pxi_level_shape *shape,
                                 pxi_survey *survey)
{
    const bool is_centred = shape->bound == PXI_BOUND_CENTRED || shape->bound == PXI_BOUND_ABSOLUTE;
    if (!is_centred || shape->taps < FEWEST_SURVEY_TAPS ||
        shape->taps < shape->columns * shape->rows)
        return PXH_OK;
    survey->pitch = pxi_divide_up(hunt->ladder.positions.width, (int64_t)shape->side * PXI_SPAN);
    PXI_TAKE(survey->spans, &hunt->context->scratch,
             survey->pitch * pxi_divide_up(hunt->ladder.positions.height, shape->side));
    return PXH_OK;
}

/* The first level sets the blocks' size, and smaller blocks are easier to share and to close. */
static bool is_good_start(const pxi_search_state *hunt, const pxi_level *level)
{
    const pxi_search *search = hunt->collector.search;
    if (level->shape.taps < GOOD_START_TAPS)
        return false;
    if (search->limit || level->shape.side <= DEFAULT_GROUP_SIDE)
        return true;
    float phases[PXI_MAX_CELL_SIDE * PXI_MAX_CELL_SIDE + PXI_SPAN];
    pxi_needs needs = {.phases = phases};
    hunt->ladder.groups->find_needs(level, (float)fmin(search->threshold, FLT_MAX), &needs);
    return needs.group > -FLT_MAX;
}

static pxh_status place_levels(pxi_search_state *hunt)
{
    const pxi_levels *levels = NULL;
    PXI_TRY(pxi_template_levels(hunt->ladder.exact->templ, hunt->context->isa,
                                &hunt->context->scratch, &levels));
    for (int i = 0; i < levels->count; i++) {
        const pxi_level *level = &levels->level[i];
        if (hunt->ladder.count == 0 && i + 1 < levels->count && !is_good_start(hunt, level))
            continue;
        PXI_TRY(reserve_survey(hunt, &level->shape, &hunt->ladder.surveys[hunt->ladder.count]));
        PXI_TRY(place_level(hunt, level, &hunt->ladder.levels[hunt->ladder.count++]));
    }
    if (hunt->ladder.count > 0)
        hunt->ladder.side = hunt->ladder.levels[0].level->shape.side;
    return PXH_OK;
}

static pxh_status open_blocks(pxi_search_state *hunt)
{
    const pxh_rect positions = hunt->ladder.positions;
    const int64_t size = (int64_t)PXI_SPAN * hunt->ladder.side;
    hunt->block_columns = pxi_divide_up(positions.width, size);
    hunt->block_count = hunt->block_columns * pxi_divide_up(positions.height, size);
    hunt->block_area = (double)(size * size);
    const double share = hunt->block_area / (double)(positions.width * positions.height);
    hunt->dense_block_time = hunt->sure_block_time = share * pxi_plan_cost(&hunt->plan);
    PXI_TAKE(hunt->blocks, &hunt->context->scratch, hunt->block_count);
    pxi_block_state *block = hunt->blocks;
    for (int64_t row = 0; block < hunt->blocks + hunt->block_count; row += PXI_SPAN)
        for (int64_t column = 0; column < hunt->block_columns; column++)
            pxi_open_block(&hunt->ladder, column * PXI_SPAN, row, block++);
    return PXH_OK;
}

double pxi_open_time(const pxi_search_state *hunt, double block_time)
{
    double time = 0;
    for (int64_t i = 0; i < hunt->block_count; i++)
        time += hunt->blocks[i].time_left < block_time ? hunt->blocks[i].time_left : block_time;
    return time;
}

double pxi_open_share(const pxi_search_state *hunt)
{
    int64_t groups = 0;
    for (int64_t i = 0; i < hunt->block_count; i++)
        for (int y = 0; pxi_block_is_open(&hunt->blocks[i]) && y < PXI_SPAN; y++)
            groups += pxi_count_bits(hunt->blocks[i].open[y]);
    return (double)groups / (double)(hunt->block_count * PXI_SPAN * PXI_SPAN);
}

/* Whether the dense search takes well over the time that setting up the bounds does. */
static bool bounds_may_pay(const pxi_search_state *hunt)
{
    const pxh_template *templ = hunt->ladder.exact->templ;
    const double setup = 5000 + 3 * (double)(templ->width * templ->height);
    return pxi_plan_cost(&hunt->plan) > 3 * setup * hunt->ladder.slowdown;
}

pxh_status pxi_start_state(pxh_context *context, pxi_pyramid *pyramid, pxi_search *search,
                           pxi_search_state *hunt)
{
    hunt->context = context;
    hunt->pyramid = pyramid;
    hunt->collector = (pxi_collector){search, {{0}}, search->threshold, INT64_MAX};
    hunt->ladder = (pxi_ladder){.exact = &hunt->exact,
                                .groups = PXI_KERNELS(context->isa, groups),
                                .members = PXI_KERNELS(context->isa, members),
                                .collector = &hunt->collector,
                                .positions = pxi_positions(&pyramid->image, search->templ),
                                .slowdown = pxi_vector_slowdown(context->isa),
                                .exact_time = pxi_exact_cost(context->isa, search->templ),
                                .side = DEFAULT_GROUP_SIDE,
                                .hoped_threshold = -INFINITY};
    hunt->plan =
        pxi_plan_dense(context, search->templ, hunt->ladder.positions, 1, PXI_ANY_TILE_SIDE);
    PXI_TRY(pxi_prepare_exact(context, &pyramid->image, search->templ, &hunt->exact));
    if (search->exhaustive || !bounds_may_pay(hunt))
        return PXH_OK;
    PXI_TRY(place_levels(hunt));
    PXI_TAKE(hunt->cascades, &context->scratch, context->threads);
    memset(hunt->cascades, 0, sizeof *hunt->cascades * (size_t)context->threads);
    for (int i = 0; i < context->threads; i++)
        PXI_TRY(pxi_start_cascade(&hunt->ladder, &context->scratch, &hunt->cascades[i]));
    return open_blocks(hunt);
}

void pxi_end_state(pxi_search_state *hunt)
{
    for (int i = 0; hunt->cascades && i < hunt->context->threads; i++)
        pxi_free(hunt->cascades[i].found.items);
}
