/* The table of a round's stages, the one loop that runs them, and what a report is told of each. */
#include "cuda/prune/stages.h"

#include "core/explain.h"
#include "core/image.h"

enum { CONFIRM_BLOCKS_PER_MULTIPROCESSOR = 2, FUSED_BLOCKS_PER_MULTIPROCESSOR = 4 };

extern pxi_cuda_module pxi_cuda_module_cells, pxi_cuda_module_seeds, pxi_cuda_module_cell_bound,
    pxi_cuda_module_peaks, pxi_cuda_module_confirm;

/* ---- The stages ---- */

static pxh_status launch(const pxi_round *work, pxi_cuda_module *module, const char *kernel,
                         pxi_cuda_grid grid)
{
    const bool follows_callers_work = !work->bound_bytes && module == &pxi_cuda_module_fused;
    grid.may_start_early = !follows_callers_work;
    return pxi_cuda_launch(work->context, module, kernel, grid, &work->arguments);
}

static pxh_status sum_cells(pxi_round *work)
{
    const pxh_image *image = &work->piece->pixels;
    const char *kernel = image->type == PXH_UINT8 ? "sum_byte_cells" : "sum_wide_cells";
    for (const pxi_cell_grid *cells = work->grids; cells < work->grids + PXI_MAX_LEVELS; cells++) {
        const int64_t across =
            pxi_divide_up((int64_t)cells->pitch * cells->side, (int64_t)4 * PXI_CELL_THREADS);
        const pxi_cuda_grid grid = {.blocks = across * cells->rows, .threads = PXI_CELL_THREADS};
        if (cells->cells)
            PXI_TRY(pxi_cuda_launch(work->context, &pxi_cuda_module_cells, kernel, grid,
                                    &(pxi_cell_arguments){*image, *cells}));
    }
    return PXH_OK;
}

static pxi_cuda_grid bound_grid(const pxi_round *work)
{
    return (pxi_cuda_grid){.blocks = pxi_round_tiles(work) / 2,
                           .blocks_y = work->arguments.job_count,
                           .threads = PXI_CELL_BOUND_THREADS,
                           .shared_bytes = (size_t)work->bound_bytes};
}

static pxh_status seed(pxi_round *work)
{
    return launch(work, &pxi_cuda_module_seeds, "seed_thresholds", bound_grid(work));
}

static pxh_status bound_cells(pxi_round *work)
{
    return launch(work, &pxi_cuda_module_cell_bound, "bound_cells", bound_grid(work));
}

static bool needs_map(const pxi_gpu_job *job)
{
    return !job->grid.cells && !job->fused.bands;
}

/* The finer the estimates, the fewer seem to tie. For floats that makes more windows uncertain, so
 * it is kept for a job whose peaks are costly, and whose exact scores round by less. */
static double choose_error(const pxi_gpu_job *job, bool leaves_uncertain)
{
    const pxi_scoring *scoring = &job->pattern.scoring;
    if (leaves_uncertain)
        return PXI_ESTIMATE_ERROR / 4;
    return !scoring->is_float ||
                   (job->defers_from && 2 * pxi_fine_error(scoring) < PXI_ESTIMATE_ERROR)
               ? PXI_ESTIMATE_ERROR
               : PXI_FLOAT_ESTIMATE_ERROR;
}

/* For a dense job that the fused kernel cannot take. */
static pxh_status search_by_map(pxi_round *work, int32_t index)
{
    const pxi_gpu_task *task = &work->tasks[index];
    const pxh_template *templ = task->search->templ;
    const bool is_exact = task->exact_room > 0;
    const pxh_rect near = pxi_rect_grow(work->jobs[index].wanted, 1);
    const pxh_rect positions =
        pxi_rect_intersect(pxi_rect(0, 0, near.x + near.width, near.y + near.height),
                           pxi_positions(&work->piece->pixels, templ));
    const pxi_gpu_plan plan =
        is_exact ? pxi_gpu_plan_exact_map(work->context, templ, positions, &task->plan)
                 : task->plan;
    const pxh_image pixels = pxi_crop(&work->piece->pixels, pxi_footprint(positions, templ));
    pxh_image *map = &work->arguments.map;
    work->arguments.map_job = index;
    const pxi_mark mark = pxi_arena_mark(&work->context->cuda->scratch);
    PXI_TRY(pxi_cuda_scratch_image(work->context, positions.width, positions.height,
                                   is_exact ? PXI_EXACT_CHANNELS : 1,
                                   is_exact ? PXH_FLOAT64 : pxi_estimate_type(templ), map));
    const bool leaves_uncertain = plan.is_linear && !task->rescores_uncertain &&
                                  (task->aim == PXI_AIM_BEST ||
                                   (task->aim == PXI_AIM_ALL && work->jobs[index].threshold > 0));
    work->arguments.map_error = choose_error(&work->jobs[index], leaves_uncertain);
    const pxi_search_needs needs = {
        work->arguments.map_error, work->jobs[index].threshold,
        leaves_uncertain ? &work->arguments.counters->jobs[index].uncertain_limit : NULL};
    PXI_TRY(pxi_gpu_map(work->context, &plan, &pixels, templ, map, &needs));
    pxi_arena_release(mark);
    return launch(work, &pxi_cuda_module_peaks,
                  is_exact ? "collect_exact_peaks" : "collect_map_peaks",
                  (pxi_cuda_grid){.blocks = pxi_round_tiles(work), .threads = PXI_TILE_THREADS});
}

/* A list of tiles gets only as many blocks as the card holds at once, since it is often empty. */
static int64_t count_fused_blocks(const pxi_round *work)
{
    const pxi_cuda_card *card = &work->context->cuda->card;
    const int64_t tiles = pxi_round_tiles(work) * work->arguments.job_count;
    const int64_t each = pxi_min(FUSED_BLOCKS_PER_MULTIPROCESSOR,
                                 card->shared_bytes / (work->fused_bytes + PXI_STATIC_BYTES));
    return work->arguments.dense_tiles ? pxi_min(tiles, each * card->multiprocessors) : tiles;
}

static pxh_status search_densely(pxi_round *work)
{
    const pxi_cuda_grid fused = {.blocks = count_fused_blocks(work),
                                 .threads = PXI_TILE_THREADS,
                                 .shared_bytes = (size_t)work->fused_bytes};
    if (work->fused_bytes)
        PXI_TRY(launch(work, &pxi_cuda_module_fused, "search_fused", fused));
    for (int32_t i = 0; i < work->arguments.job_count; i++)
        if (needs_map(&work->jobs[i]))
            PXI_TRY(search_by_map(work, i));
    return PXH_OK;
}

pxh_status pxi_gpu_confirm(pxi_round *work)
{
    const pxi_cuda_grid grid = {.blocks = (int64_t)CONFIRM_BLOCKS_PER_MULTIPROCESSOR *
                                          work->context->cuda->card.multiprocessors,
                                .threads = PXI_CONFIRM_THREADS};
    PXI_TRY(pxi_cuda_open_mailbox(work->context, &work->arguments.mailbox));
    PXI_TRY(launch(work, &pxi_cuda_module_confirm, "confirm_candidates", grid));
    return pxi_cuda_await_mail(work->context);
}

static bool has_cells(const pxi_round *work)
{
    return work->bound_bytes > 0;
}

static bool needs_seeds(const pxi_round *work)
{
    return work->needs_seeds;
}

static bool may_be_dense(const pxi_round *work)
{
    bool may = work->fused_bytes > 0;
    for (int32_t i = 0; i < work->arguments.job_count; i++)
        may |= needs_map(&work->jobs[i]);
    return may;
}

/* ---- What a report is told ---- */

/* The positions that may still become hits, and what each later stage should cost for them. */
typedef struct open_positions {
    int64_t count;
    double bound_cost, dense_cost, confirm_cost;
} open_positions;

static int64_t position_count(const pxi_gpu_job *job)
{
    return job->wanted.width * job->wanted.height;
}

static open_positions all_positions(const pxi_round *work)
{
    open_positions open = {.count = work->positions};
    for (int32_t i = 0; i < work->arguments.job_count; i++) {
        open.bound_cost += work->tasks[i].bound_cost;
        open.dense_cost += work->tasks[i].plan.cost;
    }
    return open;
}

/* Before confirmation a position is open if it is listed or awaits a dense engine. So are all those
 * of a job that gave up, or of a round that overflowed, which another round will search. */
static pxh_status count_listed(const pxi_round *work, bool awaits_dense, open_positions *open)
{
    pxh_context *context = work->context;
    const pxi_mark mark = pxi_arena_mark(&context->scratch);
    pxi_round_counters *counters = NULL;
    pxi_candidate_run *runs = NULL;
    PXI_TAKE(counters, &context->scratch, 1);
    PXI_TRY(pxi_cuda_download(context, work->arguments.counters, counters, sizeof *counters));
    const bool has_overflowed = counters->candidates > (uint64_t)work->arguments.capacity;
    const size_t run_count = has_overflowed ? 0 : counters->candidates;
    PXI_TAKE(runs, &context->scratch, run_count);
    PXI_TRY(pxi_cuda_download(context, work->arguments.candidates, runs, run_count * sizeof *runs));

    *open = (open_positions){.confirm_cost = pxi_gpu_costs.launch};
    for (int32_t i = 0; i < work->arguments.job_count; i++) {
        const pxi_gpu_job *job = &work->jobs[i];
        const int64_t all = position_count(job);
        const int64_t dense = !awaits_dense     ? 0
                              : job->grid.cells ? counters->jobs[i].dense_positions
                                                : all;
        if (!counters->jobs[i].gave_up)
            open->dense_cost += work->tasks[i].plan.cost * (double)dense / (double)all;
        open->count += has_overflowed || counters->jobs[i].gave_up ? all : dense;
    }
    for (const pxi_candidate_run *run = runs; run < runs + run_count; run++) {
        const int listed = counters->jobs[run->job].gave_up ? 0 : __builtin_popcount(run->bits);
        open->count += listed;
        open->confirm_cost +=
            listed * pxi_gpu_exact_cost(context, work->tasks[run->job].search->templ);
    }
    pxi_arena_release(mark);
    return PXH_OK;
}

static pxh_status count_bounded(const pxi_round *work, open_positions *open, double *predicted)
{
    *predicted = open->bound_cost;
    return count_listed(work, true, open);
}

static pxh_status count_estimated(const pxi_round *work, open_positions *open, double *predicted)
{
    *predicted = open->dense_cost;
    return count_listed(work, false, open);
}

static pxh_status count_confirmed(const pxi_round *work, open_positions *open, double *predicted)
{
    const pxi_round_counters *counters = &work->arguments.results->counters;
    int64_t count = (int64_t)counters->confirmed;
    for (int32_t i = 0; i < work->arguments.job_count; i++)
        count += counters->jobs[i].gave_up ? position_count(&work->jobs[i]) : 0;
    if (counters->candidates <= (uint64_t)work->arguments.capacity)
        open->count = pxi_min(open->count, count);
    *predicted = open->confirm_cost;
    return PXH_OK;
}

/* ---- The loop ---- */

/* The jobs were planned with the caller's switches in mind, so no stage that is off applies. */
static const struct stage {
    pxi_stage_id id;
    bool (*applies)(const pxi_round *work); /* NULL: always */
    pxh_status (*run)(pxi_round *work);
    /* Updates the open positions after a run, and gives its predicted cost. NULL: it closes none.
     */
    pxh_status (*count)(const pxi_round *work, open_positions *open, double *predicted);
} stages[] = {
    {PXI_STAGE_CELL_SUMS, has_cells, sum_cells, NULL},
    {PXI_STAGE_SEED, needs_seeds, seed, NULL},
    {PXI_STAGE_CELL_BOUND, has_cells, bound_cells, count_bounded},
    {PXI_STAGE_DENSE, may_be_dense, search_densely, count_estimated},
    {PXI_STAGE_CONFIRM, NULL, pxi_gpu_confirm, count_confirmed},
};

pxh_status pxi_run_gpu_stages(pxi_round *work)
{
    open_positions open = all_positions(work);
    for (const struct stage *stage = stages; stage < stages + PXI_LENGTH(stages); stage++) {
        if (stage->applies && !stage->applies(work))
            continue;
        const int64_t start = pxi_stage_clock(work->context);
        PXI_TRY(stage->run(work));
        if (!pxi_is_explaining(work->context))
            continue;
        const int64_t measured = pxi_stage_clock(work->context) - start, before = open.count;
        double predicted = NAN;
        if (stage->count)
            PXI_TRY(stage->count(work, &open, &predicted));
        pxi_record_stage(work->context, stage->id, before, open.count, predicted, measured);
    }
    return PXH_OK;
}
