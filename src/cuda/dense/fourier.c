/* The FFT engines. Sums of bytes come out exact. Others leave uncertain windows where the image
 * holds values far larger than theirs; more passes then leave those values out. */
#include "cuda/dense/kernels/fourier.h"

#include "cuda/dense/cufft_plans.h"
#include "cuda/dense/dense.h"

enum { MAX_FRUITLESS_PASSES = 2, MAX_PASSES = 64 };

extern pxi_cuda_module pxi_cuda_module_frames, pxi_cuda_module_cufft_grids,
    pxi_cuda_module_block_fft, pxi_cuda_module_rescore;

/* The spectra of the latest template, and the roots of a block's transform. */
typedef struct fourier_state {
    pxi_cuda_state state;
    uint64_t serial; /* 0 if there are none */
    pxi_gpu_plan plan;
    pxi_arena memory;
    double roots[PXI_BLOCK_ROOTS][2];
} fourier_state;

typedef struct fourier_map {
    pxh_context *context;
    const pxi_gpu_plan *plan;
    const pxh_template *templ;
    fourier_state *kept;
    pxi_fourier_arguments task;
    pxi_finish_arguments *finish;
    pxi_rescore_arguments rescore;
    pxi_uncertain_counts uncertain;
} fourier_map;

static void destroy_state(pxi_cuda_state *state)
{
    pxi_arena_destroy(&((fourier_state *)state)->memory);
    pxi_free(state);
}

/* The cosine of pi x, for x from 0 to 1. Keeping the argument small keeps its rounding small. */
static double cos_pi(double x)
{
    const double size = fmin(x, 1 - x);
    return copysign(size > 0.25 ? sin(M_PI * (0.5 - size)) : cos(M_PI * size), 0.5 - x);
}

static pxh_status open_state(fourier_map *work)
{
    fourier_state *kept = (fourier_state *)pxi_cuda_open_state(
        work->context, &pxi_cuda_module_cufft_grids, sizeof *kept, destroy_state);
    work->kept = kept;
    if (!kept || kept->memory.owner)
        return kept ? PXH_OK : PXH_ERROR_MEMORY;
    kept->memory = pxi_cuda_arena(work->context);
    for (int node = 0; node < PXI_BLOCK_ROOTS; node++) {
        double half_turns = 0;
        for (int bit = 0; node >> bit; bit++)
            half_turns += (double)(node >> bit & 1) / (2 << bit);
        kept->roots[node][0] = cos_pi(half_turns);
        kept->roots[node][1] = cos_pi(fabs(half_turns - 0.5));
    }
    return PXH_OK;
}

static pxh_status launch(const fourier_map *work, pxi_cuda_module *module, const char *kernel,
                         int64_t threads, int64_t blocks_y)
{
    const pxi_cuda_grid grid = {.blocks = pxi_divide_up(threads, PXI_FOURIER_THREADS),
                                .blocks_y = blocks_y,
                                .threads = PXI_FOURIER_THREADS};
    return pxi_cuda_launch(work->context, module, kernel, grid, &work->task);
}

/* ---- With cuFFT ---- */

static void lay_out_grids(fourier_map *work)
{
    pxi_fourier_arguments *task = &work->task;
    const pxh_image *map = &work->finish->map;
    pxi_sum_planes *grids = &task->grids;
    *grids = (pxi_sum_planes){.tile_width = task->grid_width - task->pattern.width + 1,
                              .tile_height = task->grid_height - task->pattern.height + 1,
                              .are_paired = true,
                              .pitch = task->grid_width,
                              .tile_size = (int64_t)task->grid_width * task->grid_height};
    grids->tiles_across = 2 * (int32_t)pxi_divide_up(map->width, 2L * grids->tile_width);
    task->grid_count =
        grids->tiles_across / 2 * (int32_t)pxi_divide_up(map->height, grids->tile_height);
    grids->plane_size = 2 * grids->tile_size * task->grid_count;
}

static pxh_status transform_planes(const fourier_map *work, int first, int end, bool is_inverse)
{
    const pxi_fourier_arguments *task = &work->task;
    const pxi_grid_shape shape = {task->grid_width, task->grid_height, task->grid_count};
    for (int plane = first; plane < end; plane++)
        PXI_TRY(pxi_transform_grids(work->context, shape,
                                    (double *)task->grids.data + plane * task->grids.plane_size,
                                    is_inverse));
    return PXH_OK;
}

static pxh_status correlate_grids(const fourier_map *work)
{
    const pxi_fourier_arguments *task = &work->task;
    const int planes = pxi_grid_planes(task);
    const int64_t threads =
        pxi_round_up(pxi_divide_up(task->grids.tile_size, PXI_PRODUCT_POINTS), PXI_FOURIER_THREADS);
    PXI_TRY(launch(work, &pxi_cuda_module_cufft_grids, "fill_pixel_grids",
                   task->grid_width * pxi_divide_up(task->grid_height, PXI_COLUMN_ROWS),
                   task->grid_count));
    PXI_TRY(transform_planes(work, task->sums_boxes ? 0 : 1, planes, false));
    PXI_TRY(launch(work, &pxi_cuda_module_cufft_grids, "multiply_spectra",
                   threads * task->grid_count, 1));
    return transform_planes(work, 0, task->sums_boxes ? 1 : planes, true);
}

/* ---- In blocks ---- */

static void lay_out_blocks(fourier_map *work)
{
    pxi_fourier_arguments *task = &work->task;
    const pxh_image *map = &work->finish->map;
    task->tiles_across = (int32_t)pxi_blocks_along(map->width, task->pattern.width);
    task->grid_count =
        task->tiles_across * (int32_t)pxi_blocks_along(map->height, task->pattern.height);
    task->grids = (pxi_sum_planes){
        .tile_width = INT32_MAX, .pitch = map->width, .plane_size = map->width * map->height};
}

static pxh_status launch_blocks(const fourier_map *work, const char *kernel, int64_t blocks,
                                bool may_start_early)
{
    pxi_block_arguments arguments = {.task = work->task,
                                     .map = work->finish->map,
                                     .uncertain_limit = work->finish->needs.uncertain_limit};
    memcpy(arguments.roots, work->kept->roots, sizeof arguments.roots);
    const pxi_cuda_grid grid = {.blocks = blocks,
                                .threads = PXI_BLOCK_THREADS,
                                .shared_bytes = PXI_BLOCK_BYTES,
                                .may_start_early = may_start_early};
    return pxi_cuda_launch(work->context, &pxi_cuda_module_block_fft, kernel, grid, &arguments);
}

static pxh_status launch_on_tiles(const fourier_map *work, const char *kernel)
{
    return launch_blocks(work, kernel,
                         pxi_min(work->task.grid_count, work->context->cuda->card.multiprocessors),
                         true);
}

/* ---- Either way ---- */

static pxh_status find_spectra(fourier_map *work)
{
    fourier_state *kept = work->kept;
    pxi_fourier_arguments *task = &work->task;
    uint64_t serial = 0;
    PXI_TRY(pxi_gpu_template_serial(work->templ, &serial));
    const bool is_kept = kept->serial == serial && kept->plan.engine == work->plan->engine &&
                         kept->plan.grid_width == task->grid_width &&
                         kept->plan.grid_height == task->grid_height;
    const bool is_in_blocks = work->plan->engine == PXI_GPU_BLOCKS;
    const int32_t count = task->pattern.scoring.planes + (is_in_blocks ? 2 : !task->sums_boxes);
    const int64_t points = is_in_blocks ? PXI_BLOCK_POINTS : task->grids.tile_size;
    kept->serial = 0;
    pxi_arena_reset(&kept->memory, SIZE_MAX);
    PXI_TAKE(task->spectra, &kept->memory, 2 * points * count);
    if (!is_kept && is_in_blocks) {
        PXI_TRY(launch_blocks(work, "transform_template", count, false));
    } else if (!is_kept) {
        PXI_TRY(launch(work, &pxi_cuda_module_cufft_grids, "fill_template_grids", points, count));
        PXI_TRY(pxi_transform_grids(work->context,
                                    (pxi_grid_shape){task->grid_width, task->grid_height, count},
                                    task->spectra, false));
    }
    kept->serial = serial;
    kept->plan = *work->plan;
    return PXH_OK;
}

static pxh_status take_sums(fourier_map *work)
{
    pxi_arena *scratch = &work->context->cuda->scratch;
    pxi_fourier_arguments *task = &work->task;
    pxi_finish_arguments *finish = work->finish;
    const pxi_scoring *scoring = &task->pattern.scoring;
    const bool may_add_plane =
        !task->sums_boxes && task->image.type != PXH_UINT8 && !scoring->is_float;
    const bool is_one_plane = task->sums_boxes && work->plan->engine == PXI_GPU_BLOCKS;
    double *planes = NULL;
    PXI_TAKE(planes, scratch,
             (is_one_plane ? 1 : pxi_grid_planes(task) + may_add_plane) * task->grids.plane_size);
    task->grids.data = planes;
    task->grids.needs_rounding = !scoring->is_float;
    PXI_TAKE(task->frame, scratch, 1);
    if (task->pattern.mask && scoring->is_float) {
        const size_t bins = (size_t)scoring->planes * PXI_VALUE_BINS;
        PXI_TAKE(task->histogram, scratch, bins);
        PXI_TRY(pxi_cuda_zero(work->context, task->histogram, bins * sizeof *task->histogram));
    }
    finish->sums = task->grids;
    finish->frame = task->frame;
    finish->histogram = task->histogram;
    return pxi_take_strips(work->context, finish);
}

static pxh_status run_pass(const fourier_map *work)
{
    const pxi_fourier_arguments *task = &work->task;
    const pxi_cuda_grid alone = {.blocks = 1, .threads = 1, .may_start_early = true};
    PXI_TRY(launch(work, &pxi_cuda_module_frames, "choose_frame", 1, 1));
    PXI_TRY(work->plan->engine == PXI_GPU_BLOCKS ? launch_on_tiles(work, "correlate_blocks")
                                                 : correlate_grids(work));
    PXI_TRY(pxi_cuda_launch(work->context, &pxi_cuda_module_frames, "bound_errors", alone, task));
    if (task->histogram && task->pass == 0)
        PXI_TRY(launch(work, &pxi_cuda_module_frames, "fill_histogram",
                       task->image.width * pxi_divide_up(task->image.height, PXI_COLUMN_ROWS),
                       task->pattern.scoring.planes));
    return pxi_finish_map(work->context, work->finish);
}

/* Rescores the uncertain windows if they are few, and learns how many are left. */
static pxh_status rescore(fourier_map *work)
{
    work->uncertain = (pxi_uncertain_counts){0};
    PXI_TRY(pxi_rescore_map(work->context, "list_uncertain", &work->rescore));
    PXI_TRY(pxi_rescore_map(work->context, "rescore_uncertain", &work->rescore));
    if (work->rescore.most >= work->finish->map.width * work->finish->map.height)
        return PXH_OK;
    const pxi_cuda_grid alone = {.blocks = 1, .threads = 1, .may_start_early = true};
    PXI_TRY(pxi_cuda_open_mailbox(work->context, &work->rescore.mailbox));
    PXI_TRY(pxi_cuda_launch(work->context, &pxi_cuda_module_rescore, "post_uncertain", alone,
                            &work->rescore));
    PXI_TRY(pxi_cuda_await_mail(work->context));
    const uint64_t mail = *work->rescore.mailbox;
    work->uncertain =
        (pxi_uncertain_counts){.runs = (uint32_t)(mail >> 32), .left = (uint32_t)mail};
    return PXH_OK;
}

/* Rescores the windows that are still uncertain, in launches short enough for an interrupt. */
static pxh_status rescore_the_rest(fourier_map *work)
{
    pxi_rescore_arguments *task = &work->rescore;
    const int32_t turn = pxi_gpu_runs_at_once(work->context, work->templ);
    task->most = INT64_MAX;
    for (; work->uncertain.left > 0 && task->first_run < (int32_t)work->uncertain.runs;
         task->first_run += turn) {
        if (task->first_run > 0)
            PXI_TRY(pxi_cuda_wait(work->context));
        task->most_runs = turn;
        PXI_TRY(pxi_rescore_map(work->context, "rescore_uncertain", task));
    }
    return PXH_OK;
}

/* If so, few windows are uncertain, and the host need not wait to learn how many. */
static bool expects_exact_sums(const fourier_map *work)
{
    return work->task.image.type == PXH_UINT8 || pxi_gpu_has_exact_sums(work->plan, work->templ);
}

/* Passes go on while each resolves more windows than exact scores would in its time. */
static pxh_status run_passes(fourier_map *work)
{
    if (expects_exact_sums(work))
        work->rescore.most = INT64_MAX;
    int64_t left = INT64_MAX;
    PXI_TRY(take_sums(work));
    for (int fruitless = 0; fruitless < MAX_FRUITLESS_PASSES && work->task.pass < MAX_PASSES;) {
        PXI_TRY(run_pass(work));
        PXI_TRY(rescore(work));
        if (work->uncertain.left <= work->rescore.most)
            break;
        fruitless += left - work->uncertain.left < work->rescore.most / 2;
        left = work->uncertain.left;
        work->rescore.pass = work->finish->pass = ++work->task.pass;
    }
    return rescore_the_rest(work);
}

/* Writes linear scores at once, and falls back on passes if too many are uncertain. */
static pxh_status score_linearly(fourier_map *work)
{
    if (work->finish->needs.uncertain_limit)
        return launch_on_tiles(work, "score_blocks");
    PXI_TRY(pxi_cuda_zero(work->context, work->task.uncertain, sizeof *work->task.uncertain));
    PXI_TRY(launch_on_tiles(work, "score_blocks"));
    PXI_TRY(rescore(work));
    return work->uncertain.left <= work->rescore.most ? rescore_the_rest(work) : run_passes(work);
}

pxh_status pxi_fourier_map(pxh_context *context, const pxi_gpu_plan *plan,
                           const pxh_template *templ, pxi_finish_arguments *finish)
{
    const int64_t windows_per_pass = llround(plan->cost / pxi_gpu_exact_cost(context, templ));
    fourier_map work = {.context = context,
                        .plan = plan,
                        .templ = templ,
                        .finish = finish,
                        .task = {.image = finish->image,
                                 .pattern = finish->pattern,
                                 .grid_width = plan->grid_width,
                                 .grid_height = plan->grid_height,
                                 .error = finish->needs.error,
                                 .sums_boxes = finish->sums_boxes},
                        .rescore = {.image = finish->image,
                                    .map = finish->map,
                                    .pattern = finish->pattern,
                                    .most = 2 * windows_per_pass}};
    PXI_TRY(open_state(&work));
    PXI_TAKE(finish->uncertain, &context->cuda->scratch, 1);
    PXI_TAKE(work.rescore.runs, &context->cuda->scratch, pxi_run_count(&finish->map));
    work.task.uncertain = work.rescore.uncertain = finish->uncertain;
    (plan->engine == PXI_GPU_BLOCKS ? lay_out_blocks : lay_out_grids)(&work);
    PXI_TRY(find_spectra(&work));
    return plan->is_linear ? score_linearly(&work) : run_passes(&work);
}
