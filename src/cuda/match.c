/* Maps and searches, in pieces. A piece is halved until it fits the card's memory and the lists of
 * a round, and ends soon enough for an interrupt to be heard. */
#include "core/explain.h"
#include "core/image.h"
#include "cuda/prune/round.h"

/* Halving fewer positions than this frees too little memory to matter. */
enum { LEAST_PIECE_POSITIONS = 1 << 14, MOST_PIECE_SIDE = 1 << 20 };

/* Work that is left running on return is shorter than this, if it can be interrupted at all. */
#define UNWATCHED_COST 1e7

static bool is_oversized(pxh_rect positions)
{
    return positions.width * positions.height > PXI_GPU_PIECE_POSITIONS ||
           pxi_max(positions.width, positions.height) > MOST_PIECE_SIDE;
}

static bool can_halve(pxh_rect positions)
{
    return positions.width * positions.height >= LEAST_PIECE_POSITIONS;
}

/* Bands are preferred, since their rows are whole. */
static pxh_rect half_of(pxh_rect rect, int which)
{
    const bool cuts_rows = 4 * rect.height >= rect.width;
    int64_t *start = cuts_rows ? &rect.y : &rect.x,
            *length = cuts_rows ? &rect.height : &rect.width;
    const int64_t first =
        *length / 2 > PXI_TILE_WIDTH ? *length / 2 / PXI_TILE_WIDTH * PXI_TILE_WIDTH : *length / 2;
    *start += which ? first : 0;
    *length = which ? *length - first : first;
    return rect;
}

/* ---- Maps ---- */

static pxh_status map_piece(pxh_context *context, const pxi_gpu_plan *plan, const pxh_image *image,
                            const pxh_template *templ, const pxh_image *map)
{
    pxh_image pixels, scores;
    PXI_TRY(pxi_cuda_output(context, map, "the map", &scores));
    PXI_TRY(pxi_gpu_pixels(context, image, &pixels));
    const int64_t start = pxi_stage_clock(context), positions = map->width * map->height;
    PXI_TRY(pxi_gpu_map(context, plan, &pixels, templ, &scores, NULL));
    pxi_record_stage(context, PXI_STAGE_DENSE, positions, positions, plan->cost,
                     pxi_stage_clock(context) - start);
    if (plan->cost > UNWATCHED_COST && context->should_stop)
        PXI_TRY(pxi_cuda_wait(context));
    return pxi_cuda_deliver(context, &scores, map);
}

static pxh_status score_map(pxh_context *context, const pxh_image *image, const pxh_template *templ,
                            const pxh_image *map)
{
    const pxh_rect positions = pxi_positions(image, templ);
    pxi_gpu_plan plan;
    PXI_TRY(pxi_gpu_plan_map(context, templ, positions, map->type, &plan));
    if (!is_oversized(positions) &&
        !(pxi_gpu_is_too_long(&plan, plan.cost) && can_halve(positions))) {
        const pxi_mark mark = pxi_arena_mark(&context->cuda->scratch);
        const pxh_status status = map_piece(context, &plan, image, templ, map);
        pxi_arena_release(mark);
        if (status != PXH_ERROR_MEMORY || !can_halve(positions))
            return status;
        pxi_cuda_free_unused_scratch(context);
    }
    for (int which = 0; which < 2; which++) {
        const pxh_rect half = half_of(positions, which);
        const pxh_image pixels = pxi_crop(image, pxi_footprint(half, templ));
        const pxh_image scores = pxi_crop(map, half);
        PXI_TRY(score_map(context, &pixels, templ, &scores));
    }
    return PXH_OK;
}

/* ---- Searches ---- */

/* The tasks that are not done with some positions of the view. */
typedef struct piece_search {
    const pxh_image *view;
    pxh_rect positions;
    pxi_gpu_task *tasks;
    size_t count;
    bool is_too_large;      /* for one round */
    bool is_partly_offered; /* a search took only part of its candidates */
} piece_search;

/* Raises the task's threshold to what its tiles' peaks allow. A copy of the search takes them,
 * since the next round finds them again. */
static pxh_status seed_from_tile_peaks(pxh_context *context, pxi_gpu_task *task)
{
    const int64_t start = pxi_stage_clock(context), peaks = (int64_t)task->found_count;
    pxi_search copy = *task->search;
    copy.found = (pxi_candidates){0};
    copy.next_trim = 0;
    const pxh_status status = pxi_search_offer(&copy, task->found, task->found_count);
    pxi_free(copy.found.items);
    PXI_TRY(status);
    task->threshold = fmax(task->threshold, copy.threshold);
    task->last_needed = copy.last_needed;
    task->aim = PXI_AIM_ALL;
    task->has_tile_peaks = true;
    pxi_record_stage(context, PXI_STAGE_TILE_SEED, peaks, peaks, NAN,
                     pxi_stage_clock(context) - start);
    return PXH_OK;
}

/* Leaves the tasks that need another round. */
static pxh_status take_results(pxh_context *context, piece_search *work)
{
    size_t kept = 0;
    work->is_partly_offered = true;
    for (pxi_gpu_task *task = work->tasks; task < work->tasks + work->count; task++) {
        const bool is_done = !task->gave_up && task->aim != PXI_AIM_TILE_PEAKS;
        task->is_dense |= task->gave_up;
        if (task->aim == PXI_AIM_TILE_PEAKS)
            PXI_TRY(seed_from_tile_peaks(context, task));
        if (is_done)
            PXI_TRY(pxi_search_offer(task->search, task->found, task->found_count));
        else
            work->tasks[kept++] = *task;
    }
    work->count = kept;
    work->is_partly_offered = false;
    return PXH_OK;
}

/* Gives the pixels that the positions and their neighbours cover. */
static pxh_status plan_tasks(const pxh_context *context, piece_search *work, pxh_rect *area)
{
    const pxh_rect near = pxi_rect_grow(work->positions, 1);
    double cost = 0;
    *area = near;
    work->is_too_large = work->count > PXI_MAX_JOBS || is_oversized(work->positions);
    for (pxi_gpu_task *task = work->tasks; task < work->tasks + work->count; task++) {
        const pxh_template *templ = task->search->templ;
        area->width = pxi_max(area->width, near.width + templ->width - 1);
        area->height = pxi_max(area->height, near.height + templ->height - 1);
        PXI_TRY(pxi_gpu_plan_map(context, templ,
                                 pxi_rect_intersect(near, pxi_positions(work->view, templ)),
                                 pxi_estimate_type(templ), &task->plan));
        cost += task->plan.cost;
        if (work->count > 1)
            work->is_too_large |= pxi_gpu_is_too_long(&(pxi_gpu_plan){0}, cost);
        else
            work->is_too_large |=
                pxi_gpu_is_too_long(&task->plan, cost) && can_halve(work->positions);
    }
    *area = pxi_rect_intersect(*area, pxi_rect(0, 0, work->view->width, work->view->height));
    return PXH_OK;
}

/* After an overflow, its tiles' peaks may let a search with a limit list far less. Returns whether
 * any task will try that. */
static bool turn_to_tile_peaks(const piece_search *work)
{
    bool any = false;
    for (pxi_gpu_task *task = work->tasks; task < work->tasks + work->count; task++) {
        if (task->aim == PXI_AIM_ALL && task->search->limit > 0 && !task->has_tile_peaks) {
            task->aim = PXI_AIM_TILE_PEAKS;
            any = true;
        }
    }
    return any;
}

static pxh_status run_rounds(pxh_context *context, piece_search *work)
{
    if (work->count == 0)
        return PXH_OK;
    pxh_rect area;
    PXI_TRY(plan_tasks(context, work, &area));
    if (work->is_too_large)
        return PXH_OK;
    const pxh_image pixels = pxi_crop(work->view, area);
    pxi_gpu_piece piece = {.x = area.x, .y = area.y, .wanted = work->positions};
    PXI_TRY(pxi_gpu_pixels(context, &pixels, &piece.pixels));
    while (work->count > 0 && !work->is_too_large) {
        PXI_TRY(pxi_run_round(context, &piece, work->tasks, work->count, &work->is_too_large));
        if (!work->is_too_large)
            PXI_TRY(take_results(context, work));
        else if (pxi_stage_is_on(context, PXI_STAGE_TILE_SEED) && turn_to_tile_peaks(work))
            work->is_too_large = false;
    }
    return PXH_OK;
}

static pxh_status search_positions(pxh_context *context, const pxh_image *view, pxh_rect positions,
                                   const pxi_gpu_task *tasks, size_t count)
{
    piece_search work = {.view = view, .positions = positions};
    const pxi_mark start = pxi_arena_mark(&context->scratch);
    PXI_TAKE(work.tasks, &context->scratch, count);
    const pxi_mark after_tasks = pxi_arena_mark(&context->scratch);
    const pxi_mark mark = pxi_arena_mark(&context->cuda->scratch);
    for (const pxi_gpu_task *task = tasks; task < tasks + count; task++)
        if (!pxi_rect_is_empty(pxi_rect_intersect(positions, task->search->wanted)))
            work.tasks[work.count++] = *task;
    const pxh_status status = run_rounds(context, &work);
    pxi_arena_release(after_tasks);
    pxi_arena_release(mark);
    if (status == PXH_ERROR_MEMORY && !work.is_partly_offered && can_halve(positions))
        pxi_cuda_free_unused_scratch(context);
    else if (status != PXH_OK)
        return status;

    const bool halves_tasks = status == PXH_OK && work.count > 1 && !is_oversized(positions);
    const size_t half = work.count / 2;
    for (int which = 0; which < 2 && work.count > 0; which++) {
        if (halves_tasks)
            PXI_TRY(search_positions(context, view, positions, work.tasks + (which ? half : 0),
                                     which ? work.count - half : half));
        else
            PXI_TRY(
                search_positions(context, view, half_of(positions, which), work.tasks, work.count));
    }
    pxi_arena_release(start);
    return PXH_OK;
}

/* With a limit, a threshold that nearly every peak would reach is worth raising first. */
static pxi_aim choose_aim(const pxh_context *context, const pxi_search *search)
{
    const int64_t tiles =
        search->wanted.width * search->wanted.height / ((int64_t)PXI_TILE_WIDTH * PXI_TILE_HEIGHT);
    const bool is_cosine = pxi_is_cosine(search->templ->pattern.scoring.method);
    const bool is_loose = search->threshold == -INFINITY || (is_cosine && search->threshold < 0.5);
    if (pxi_wants_only_best(search))
        return PXI_AIM_BEST;
    return search->limit > 0 && search->limit <= tiles && is_loose &&
                   pxi_stage_is_on(context, PXI_STAGE_TILE_SEED)
               ? PXI_AIM_TILE_PEAKS
               : PXI_AIM_ALL;
}

static pxh_status search(pxh_context *context, const pxh_image *image, pxi_search *searches,
                         size_t count)
{
    pxi_gpu_task *tasks = NULL;
    int64_t left = INT32_MAX, top = INT32_MAX, right = 0, bottom = 0;
    PXI_TAKE(tasks, &context->scratch, count);
    for (size_t i = 0; i < count; i++) {
        const pxh_rect wanted = searches[i].wanted;
        tasks[i] = (pxi_gpu_task){.search = &searches[i],
                                  .aim = choose_aim(context, &searches[i]),
                                  .is_dense = searches[i].exhaustive,
                                  .threshold = searches[i].threshold,
                                  .last_needed = searches[i].last_needed};
        if (pxi_rect_is_empty(wanted))
            continue;
        left = pxi_min(left, wanted.x);
        top = pxi_min(top, wanted.y);
        right = pxi_max(right, wanted.x + wanted.width);
        bottom = pxi_max(bottom, wanted.y + wanted.height);
    }
    return search_positions(context, image, pxi_rect(left, top, right - left, bottom - top), tasks,
                            count);
}

/* Views come out a little larger than is asked for, and should still fit one piece. */
const pxi_match_backend pxi_cuda_match = {score_map, search, PXI_GPU_PIECE_POSITIONS / 8 * 7, NULL};
