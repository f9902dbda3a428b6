/* Prepares a round's jobs, runs its stages, and reads its results. */
#include "cuda/prune/round.h"

#include "core/explain.h"
#include "cuda/prune/plan.h"
#include "cuda/prune/selection.h"

enum { MOST_LISTED = 1 << 20 };

static const char state_kind;

typedef struct round_state {
    pxi_cuda_state state;
    pxi_round_counters *counters;
    void *results;
    bool is_clear; /* the counters are zero, as a round that ran to its end leaves them */
} round_state;

static void destroy_state(pxi_cuda_state *state)
{
    const round_state *kept = (round_state *)state;
    if (kept->counters)
        pxi_driver.cuMemFree((CUdeviceptr)kept->counters);
    if (kept->results)
        pxi_driver.cuMemFreeHost(kept->results);
    pxi_free(state);
}

static pxh_status open_state(pxh_context *context, round_state **opened)
{
    round_state *kept =
        (round_state *)pxi_cuda_open_state(context, &state_kind, sizeof *kept, destroy_state);
    if (kept && !kept->counters)
        kept->counters = pxi_cuda_allocate(context, sizeof *kept->counters);
    if (!kept || !kept->counters)
        return PXH_ERROR_MEMORY;
    if (!kept->results)
        PXI_TRY(pxi_cuda_allocate_pinned(sizeof(pxi_round_results), &kept->results));
    if (!kept->is_clear)
        PXI_TRY(pxi_cuda_zero(context, kept->counters, sizeof *kept->counters));
    kept->is_clear = false;
    *opened = kept;
    return PXH_OK;
}

/* ---- Jobs ---- */

/* Jobs whose cells have one side share them. */
static pxh_status take_cells(pxi_round *work, pxi_cell_grid *grid)
{
    const pxh_image *image = &work->piece->pixels;
    const int32_t side = grid->side;
    pxi_cell_grid *shared = &work->grids[__builtin_ctz((unsigned)side) - 1];
    if (!shared->cells) {
        const int64_t columns = (image->width - side + 1) / side;
        *shared = (pxi_cell_grid){NULL, side, (int32_t)columns,
                                  (int32_t)((image->height - side + 1) / side),
                                  (int32_t)pxi_round_up(columns, 4)};
        PXI_TAKE(shared->cells, &work->context->cuda->scratch,
                 (int64_t)shared->pitch * shared->rows);
    }
    *grid = *shared;
    return PXH_OK;
}

static pxi_gpu_job start_job(const pxi_gpu_piece *piece, const pxi_gpu_task *task)
{
    const pxi_search *search = task->search;
    const bool is_ahead = pxi_candidate_precedes(&task->last_needed, &search->last_needed);
    pxi_gpu_job job = {.image = piece->pixels,
                       .aim = task->aim,
                       .wanted = pxi_rect_intersect(piece->wanted, search->wanted),
                       .threshold = fmax(task->threshold, search->threshold),
                       .tolerance = search->tolerance,
                       .last_needed = is_ahead ? task->last_needed : search->last_needed};
    job.wanted.x -= piece->x;
    job.wanted.y -= piece->y;
    job.last_needed.x -= (int32_t)(search->origin_x + piece->x);
    job.last_needed.y -= (int32_t)(search->origin_y + piece->y);
    return job;
}

static pxh_status prepare_job(pxi_round *work, pxi_gpu_task *task, pxi_gpu_job *job)
{
    const pxh_template *templ = task->search->templ;
    *job = start_job(work->piece, task);
    job->frame_height = work->context->cuda->frame_height;
    job->first_row = (int32_t)(task->search->origin_y + work->piece->y);
    work->positions += job->wanted.width * job->wanted.height;
    if (pxi_gpu_plan_selection(work, task, job))
        work->arguments.selects_from = (int32_t)(pxi_gpu_costs.turn / pxi_gpu_costs.host_candidate);
    if (!job->defers_from)
        work->most_listed = pxi_min(work->most_listed, pxi_gpu_runs_at_once(work->context, templ));
    task->bound_cost = 0;
    if (!task->is_dense && !task->exact_room && task->aim != PXI_AIM_TILE_PEAKS &&
        pxi_stage_is_on(work->context, PXI_STAGE_CELL_BOUND) &&
        pxi_stage_is_on(work->context, PXI_STAGE_CELL_SUMS))
        PXI_TRY(pxi_gpu_plan_bounds(work->context, templ, &task->plan, job, &task->bound_cost));
    if (job->grid.side) {
        PXI_TRY(take_cells(work, &job->grid));
        work->bound_bytes = pxi_max(work->bound_bytes, pxi_cell_bound_bytes(&job->level.shape));
        work->needs_seeds |= pxi_gpu_seeds(work->context, job);
    }
    work->exact_room += pxi_min(task->exact_room, job->wanted.width * job->wanted.height);
    if (!task->exact_room)
        job->most_windows = pxi_gpu_most_windows(work->context, templ, &task->plan, job);
    if (task->plan.engine == PXI_GPU_FUSED && !task->exact_room) {
        pxi_gpu_bands bands;
        PXI_TRY(pxi_gpu_template_bands(work->context, templ, &bands));
        job->fused = bands.fused;
        work->fused_bytes =
            pxi_max(work->fused_bytes, pxi_fused_bytes(templ->width, templ->height));
    }
    pxi_round_arguments *arguments = &work->arguments;
    const int64_t across = pxi_divide_up(job->wanted.x + job->wanted.width, PXI_CELL_BOUND_SIDE);
    const int64_t down = pxi_divide_up(job->wanted.y + job->wanted.height, PXI_CELL_BOUND_SIDE);
    arguments->tiles_across = (int32_t)pxi_max(arguments->tiles_across, across);
    arguments->tiles_down = (int32_t)pxi_max(arguments->tiles_down, 2 * down);
    return pxi_gpu_patterns(work->context, templ, &job->pattern, &job->colours);
}

static pxh_status take_lists(pxi_round *work)
{
    pxi_arena *scratch = &work->context->cuda->scratch;
    pxi_round_arguments *arguments = &work->arguments;
    const size_t count = (size_t)arguments->job_count;
    arguments->capacity = (int32_t)pxi_min(work->positions, work->most_listed);
    PXI_TAKE(arguments->candidates, scratch, arguments->capacity);
    arguments->confirmed_capacity =
        (int32_t)pxi_min(arguments->capacity + work->exact_room, PXI_GPU_PIECE_POSITIONS);
    PXI_TAKE(arguments->confirmed, scratch, arguments->confirmed_capacity);
    if (work->bound_bytes)
        PXI_TAKE(arguments->dense_tiles, scratch, count * (size_t)pxi_round_tiles(work));
    if (count > 1) {
        pxi_gpu_job *jobs = NULL;
        PXI_TAKE(jobs, scratch, count);
        arguments->jobs = jobs;
        return pxi_cuda_upload(work->context, work->jobs, jobs, count * sizeof *jobs);
    }
    if (work->needs_seeds) {
        const int64_t groups = PXI_CELL_BOUND_SIDE / arguments->job.grid.side;
        PXI_TAKE(arguments->cell_similarities, scratch,
                 pxi_round_tiles(work) / 2 * groups * groups);
    }
    return PXH_OK;
}

/* ---- Results ---- */

/* Gives each task its own confirmed candidates. */
static pxh_status distribute_confirmed(const pxi_round *work, const pxi_confirmed *confirmed,
                                       size_t count)
{
    pxi_candidate *candidates = NULL;
    PXI_TAKE(candidates, &work->context->scratch, count);
    for (size_t i = 0; i < count; i++)
        work->tasks[confirmed[i].job].found_count++;
    for (pxi_gpu_task *task = work->tasks; task < work->tasks + work->arguments.job_count; task++) {
        task->found = candidates;
        candidates += task->found_count;
        task->found_count = 0;
    }
    for (const pxi_confirmed *each = confirmed; each < confirmed + count; each++) {
        pxi_gpu_task *task = &work->tasks[each->job];
        pxi_candidate *candidate = &task->found[task->found_count++];
        *candidate = each->candidate;
        candidate->x += (int32_t)work->piece->x;
        candidate->y += (int32_t)work->piece->y;
    }
    return PXH_OK;
}

/* Tells the tasks how their jobs fared, and returns whether a list overflowed. */
static bool read_counters(const pxi_round *work)
{
    const pxi_round_arguments *arguments = &work->arguments;
    const pxi_round_results *results = arguments->results;
    for (int32_t i = 0; i < arguments->job_count; i++) {
        pxi_gpu_task *task = &work->tasks[i];
        const pxi_job_counters *counters = &results->counters.jobs[i];
        task->threshold = pxi_raised_threshold(work->jobs[i].threshold, counters->threshold);
        const bool uncertain_matter =
            counters->uncertain_limit > 0 && !(task->threshold > counters->uncertain_limit);
        task->rescores_uncertain |= uncertain_matter;
        task->gave_up = counters->gave_up || uncertain_matter;
        if (counters->windows > work->jobs[i].most_windows)
            task->exact_room = counters->windows + (int64_t)arguments->capacity;
        task->found_count = 0;
        pxi_gpu_note_cell_bound(task->search->templ, &work->jobs[i], counters,
                                task->bound_cost / task->plan.cost);
    }
    return results->counters.candidates > (size_t)arguments->capacity ||
           results->counters.confirmed > (size_t)arguments->confirmed_capacity;
}

static pxh_status read_confirmed(const pxi_round *work)
{
    const pxi_round_arguments *arguments = &work->arguments;
    const pxi_round_results *results = arguments->results;
    const size_t count = results->counters.confirmed;
    if (count <= PXI_PINNED_CANDIDATES)
        return distribute_confirmed(work, results->confirmed, count);
    pxi_confirmed *confirmed = NULL;
    PXI_TAKE(confirmed, &work->context->scratch, count);
    memcpy(confirmed, results->confirmed, sizeof results->confirmed);
    PXI_TRY(pxi_cuda_download(work->context, arguments->confirmed + PXI_PINNED_CANDIDATES,
                              confirmed + PXI_PINNED_CANDIDATES,
                              (count - PXI_PINNED_CANDIDATES) * sizeof *confirmed));
    return distribute_confirmed(work, confirmed, count);
}

pxh_status pxi_run_round(pxh_context *context, const pxi_gpu_piece *piece, pxi_gpu_task *tasks,
                         size_t count, bool *overflowed)
{
    pxi_round work = {.context = context,
                      .piece = piece,
                      .tasks = tasks,
                      .most_listed = MOST_LISTED,
                      .arguments = {.job_count = (int32_t)count, .selects_from = INT32_MAX}};
    round_state *kept = NULL;
    const pxi_mark mark = pxi_arena_mark(&context->cuda->scratch);
    PXI_TRY(open_state(context, &kept));
    work.arguments.counters = kept->counters;
    work.arguments.results = kept->results;
    work.jobs = &work.arguments.job;
    if (count > 1)
        PXI_TAKE(work.jobs, &context->scratch, count);
    for (size_t i = 0; i < count; i++)
        PXI_TRY(prepare_job(&work, &tasks[i], &work.jobs[i]));
    PXI_TRY(take_lists(&work));
    PXI_TRY(pxi_run_gpu_stages(&work));
    *overflowed = read_counters(&work);
    PXI_TRY(*overflowed ? PXH_OK : pxi_gpu_select(&work));
    kept->is_clear = true;
    PXI_TRY(*overflowed ? PXH_OK : read_confirmed(&work));
    pxi_arena_release(mark);
    return PXH_OK;
}
