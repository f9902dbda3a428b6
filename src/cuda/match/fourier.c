/* The FFT engine. Sums of bytes come out exact. Others leave doubtful windows where the image holds
 * values far larger than theirs; more passes then leave those values out. */
#include "cuda/match/dense.h"
#include "cuda/match/transforms.h"

enum { MAX_FRUITLESS_PASSES = 2, MAX_PASSES = 64 };

extern pxi_cuda_module pxi_cuda_module_fourier;

/* The spectra of the latest template. */
typedef struct kept_spectra {
    pxi_cuda_state state;
    uint64_t serial; /* 0 if there are none */
    int32_t width, height;
    pxi_arena memory;
} kept_spectra;

static void destroy_spectra(pxi_cuda_state *state)
{
    pxi_arena_destroy(&((kept_spectra *)state)->memory);
    pxi_free(state);
}

static pxh_status launch(pxh_context *context, const char *kernel, int64_t threads,
                         int64_t blocks_y, const pxi_fourier_arguments *task)
{
    const pxi_cuda_grid grid = {.blocks = pxi_divide_up(threads, PXI_FOURIER_THREADS),
                                .blocks_y = blocks_y,
                                .threads = PXI_FOURIER_THREADS};
    return pxi_cuda_launch(context, &pxi_cuda_module_fourier, kernel, grid, task);
}

static pxh_status find_spectra(pxh_context *context, const pxh_template *templ,
                               pxi_fourier_arguments *task)
{
    kept_spectra *kept = (kept_spectra *)pxi_cuda_open_state(context, &pxi_cuda_module_fourier,
                                                             sizeof *kept, destroy_spectra);
    if (!kept)
        return PXH_ERROR_MEMORY;
    if (!kept->memory.owner)
        kept->memory = pxi_cuda_arena(context);
    uint64_t serial = 0;
    PXI_TRY(pxi_gpu_template_serial(templ, &serial));
    const bool is_kept = kept->serial == serial && kept->width == task->grid_width &&
                         kept->height == task->grid_height;
    const int32_t count = task->pattern.scoring.planes + !task->sums_boxes;
    kept->serial = 0;
    kept->memory.used = 0;
    PXI_TAKE(task->spectra, &kept->memory, 2 * task->grids.tile_size * count);
    if (!is_kept) {
        PXI_TRY(launch(context, "stage_template", task->grids.tile_size, count, task));
        PXI_TRY(pxi_transform_grids(context,
                                    (pxi_grid_shape){task->grid_width, task->grid_height, count},
                                    task->spectra, false));
    }
    kept->serial = serial;
    kept->width = task->grid_width;
    kept->height = task->grid_height;
    return PXH_OK;
}

static pxh_status transform_planes(pxh_context *context, const pxi_fourier_arguments *task,
                                   int first, int end, bool is_inverse)
{
    const pxi_grid_shape shape = {task->grid_width, task->grid_height, task->grid_count};
    for (int plane = first; plane < end; plane++)
        PXI_TRY(pxi_transform_grids(context, shape,
                                    (double *)task->grids.data + plane * task->grids.plane_size,
                                    is_inverse));
    return PXH_OK;
}

static pxh_status run_pass(pxh_context *context, const pxi_fourier_arguments *task,
                           pxi_finish_arguments *finish)
{
    const int planes = pxi_grid_planes(task);
    const int64_t points = task->grids.tile_size;
    PXI_TRY(launch(context, "choose_frame", 1, 1, task));
    PXI_TRY(launch(context, "stage_pixels",
                   task->grid_width * pxi_divide_up(task->grid_height, PXI_STAGE_ROWS),
                   task->grid_count, task));
    PXI_TRY(transform_planes(context, task, task->sums_boxes ? 0 : 1, planes, false));
    PXI_TRY(launch(context, "multiply_spectra",
                   pxi_round_up(pxi_divide_up(points, PXI_PRODUCT_POINTS), PXI_FOURIER_THREADS) *
                       task->grid_count,
                   1, task));
    if (task->census && task->pass == 0)
        PXI_TRY(launch(context, "take_census",
                       task->image.width * pxi_divide_up(task->image.height, PXI_STAGE_ROWS),
                       task->pattern.scoring.planes, task));
    PXI_TRY(transform_planes(context, task, 0, task->sums_boxes ? 1 : planes, true));
    return pxi_finish_map(context, finish);
}

/* Passes go on while each settles more windows than exact scores would in its time. */
static pxh_status run_passes(pxh_context *context, pxi_fourier_arguments *task,
                             pxi_finish_arguments *finish, int64_t windows_per_pass)
{
    pxi_settle_arguments settle = {finish->image, finish->map,          finish->pattern,
                                   task->doubts,  2 * windows_per_pass, 0};
    const int64_t windows = finish->map.width * finish->map.height;
    const bool is_likely_exact = finish->image.type == PXH_UINT8;
    int64_t left = windows;
    for (int fruitless = 0; left > 0;) {
        const bool is_last = is_likely_exact || left <= settle.most ||
                             fruitless == MAX_FRUITLESS_PASSES || task->pass == MAX_PASSES;
        if (task->pass == 0 || !is_last)
            PXI_TRY(run_pass(context, task, finish));
        settle.most = is_last ? INT64_MAX : settle.most;
        PXI_TRY(pxi_settle_map(context, &settle));
        if (is_last)
            break;
        pxi_doubts doubts;
        PXI_TRY(pxi_cuda_download(context, task->doubts, &doubts, sizeof doubts));
        fruitless += task->pass > 0 && left - (int64_t)doubts.left < windows_per_pass;
        left = (int64_t)doubts.left;
        settle.pass = finish->pass = ++task->pass;
    }
    return PXH_OK;
}

pxh_status pxi_fourier_map(pxh_context *context, const pxi_gpu_plan *plan,
                           const pxh_template *templ, pxi_finish_arguments *finish)
{
    pxi_arena *scratch = &context->cuda->scratch;
    pxi_fourier_arguments task = {.image = finish->image,
                                  .pattern = finish->pattern,
                                  .grid_width = plan->grid_width,
                                  .grid_height = plan->grid_height,
                                  .sums_boxes = finish->sums_boxes};
    pxi_sum_planes *grids = &task.grids;
    *grids = (pxi_sum_planes){.tile_width = plan->grid_width - task.pattern.width + 1,
                              .tile_height = plan->grid_height - task.pattern.height + 1,
                              .are_paired = true,
                              .pitch = plan->grid_width,
                              .tile_size = (int64_t)plan->grid_width * plan->grid_height};
    grids->tiles_across = 2 * (int32_t)pxi_divide_up(finish->map.width, 2L * grids->tile_width);
    task.grid_count =
        grids->tiles_across / 2 * (int32_t)pxi_divide_up(finish->map.height, grids->tile_height);
    grids->plane_size = 2 * grids->tile_size * task.grid_count;
    double *planes = NULL;
    const bool may_add_plane =
        !task.sums_boxes && finish->image.type != PXH_UINT8 && !task.pattern.scoring.is_float;
    PXI_TAKE(planes, scratch, (pxi_grid_planes(&task) + may_add_plane) * grids->plane_size);
    grids->data = planes;
    PXI_TAKE(task.frame, scratch, 1);
    PXI_TAKE(task.doubts, scratch, 1);
    if (task.pattern.mask && task.pattern.scoring.is_float) {
        const size_t bins = (size_t)task.pattern.scoring.planes * PXI_VALUE_BINS;
        PXI_TAKE(task.census, scratch, bins);
        PXI_TRY(pxi_cuda_zero(context, task.census, bins * sizeof *task.census));
    }
    PXI_TRY(pxi_take_strips(context, finish));
    PXI_TRY(find_spectra(context, templ, &task));
    finish->sums = *grids;
    finish->frame = task.frame;
    finish->census = task.census;
    finish->doubts = task.doubts;
    return run_passes(context, &task, finish,
                      llround(plan->time / pxi_gpu_exact_time(context, templ)));
}
