/* Launches the kernels of the direct engines, and the steps that all engines share. */
#include "cuda/dense/dense.h"

#include "core/image.h"

extern pxi_cuda_module pxi_cuda_module_digits, pxi_cuda_module_finish, pxi_cuda_module_rescore;

pxh_status pxi_gpu_pixels(pxh_context *context, const pxh_image *image, pxh_image *resident)
{
    const int64_t size = (int64_t)pxh_type_size(image->type), step = image->pixel_stride / size;
    const bool is_compact =
        image->channels > 1 && pxi_image_is_aligned(image) && step > 0 && step <= PXH_MAX_CHANNELS;
    if (is_compact && image->memory != PXH_MEMORY_HOST) {
        *resident = *image;
        return pxi_cuda_check_view(context, image, "the image");
    }
    if (is_compact && image->channel_stride == size && step > image->channels) {
        /* A channel that is skipped, such as alpha, travels sooner than it is taken out. */
        pxh_image rows = pxh_image_view(image->data, (image->width - 1) * step + image->channels,
                                        image->height, 1, image->type);
        rows.row_stride = image->row_stride;
        PXI_TRY(pxi_cuda_input(context, &rows, "the image", resident));
        resident->width = image->width;
        resident->channels = image->channels;
        resident->pixel_stride = image->pixel_stride;
        return PXH_OK;
    }
    PXI_TRY(pxi_cuda_input(context, image, "the image", resident));
    resident->pixel_stride = image->channels * size; /* a lone column may claim any */
    return PXH_OK;
}

static int64_t tile_count(const pxh_image *map)
{
    return pxi_divide_up(map->width, PXI_TILE_WIDTH) * pxi_divide_up(map->height, PXI_TILE_HEIGHT);
}

static int64_t quantity_count(const pxi_finish_arguments *task)
{
    return 2 + task->pattern.scoring.planes;
}

pxh_status pxi_take_strips(pxh_context *context, pxi_finish_arguments *task)
{
    if (task->sums_boxes && task->pattern.height >= 2 * PXI_STRIP_ROWS)
        PXI_TAKE(task->strips, &context->cuda->scratch,
                 quantity_count(task) * (task->image.height / PXI_STRIP_ROWS) *
                     pxi_round_up(task->image.width, 4));
    return PXH_OK;
}

pxh_status pxi_finish_map(pxh_context *context, pxi_finish_arguments *task)
{
    static const char *const kernels[2][2] = {{"finish_grey", "finish_grey_boxes"},
                                              {"finish_colour", "finish_colour_boxes"}};
    pxi_cuda_grid grid = {.threads = PXI_FINISH_THREADS, .may_start_early = true};
    if (task->strips) {
        grid.blocks = pxi_divide_up(
            task->image.height / PXI_STRIP_ROWS * pxi_round_up(task->image.width, 4), grid.threads);
        PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_finish, "sum_strips", grid, task));
    }
    /* Blocks come in whole waves, as far as their rows allow. */
    const int64_t across = pxi_divide_up(task->map.width, pxi_finish_span(task));
    const int64_t wave = (task->pattern.scoring.planes > 1 || task->sums_boxes ? 2L : 3L) *
                         context->cuda->card.multiprocessors;
    const int64_t waves =
        pxi_divide_up(across * pxi_divide_up(task->map.height, PXI_MOST_FINISH_ROWS), wave);
    task->rows = (int32_t)pxi_divide_up(task->map.height, waves * wave / across);
    grid.blocks = across * pxi_divide_up(task->map.height, task->rows);
    if (task->sums_boxes)
        grid.shared_bytes = sizeof(double) * (size_t)quantity_count(task) *
                            (PXI_FINISH_COLUMNS + PXI_FINISH_THREADS / 32);
    return pxi_cuda_launch(context, &pxi_cuda_module_finish,
                           kernels[task->pattern.scoring.planes > 1][task->sums_boxes], grid, task);
}

pxh_status pxi_rescore_map(pxh_context *context, const char *kernel,
                           const pxi_rescore_arguments *task)
{
    const pxi_cuda_grid grid = {
        .blocks = pxi_min(pxi_run_count(&task->map),
                          (int64_t)PXI_RESCORE_BLOCKS * context->cuda->card.multiprocessors),
        .threads = PXI_RESCORE_THREADS,
        .may_start_early = task->uncertain != NULL};
    return pxi_cuda_launch(context, &pxi_cuda_module_rescore, kernel, grid, task);
}

static pxh_status fused_map(pxh_context *context, const pxh_template *templ,
                            const pxi_finish_arguments *given)
{
    pxi_gpu_bands bands;
    PXI_TRY(pxi_gpu_template_bands(context, templ, &bands));
    const pxi_fused_arguments task = {given->image, given->map, given->pattern, bands.fused};
    const pxi_cuda_grid grid = {.blocks = tile_count(&task.map),
                                .threads = PXI_TILE_THREADS,
                                .shared_bytes =
                                    (size_t)pxi_fused_bytes(templ->width, templ->height),
                                .may_start_early = true};
    return pxi_cuda_launch(context, &pxi_cuda_module_fused, "map_fused", grid, &task);
}

static pxh_status split_image(pxh_context *context, const pxh_template *templ,
                              const pxh_image *image, pxi_digit_planes *planes)
{
    const pxi_digits digits = pxi_choose_digits(templ);
    const int64_t pitch = pxi_round_up(image->width, 16);
    pxi_split_arguments task = {.image = *image,
                                .to = {NULL, pitch, pitch * image->height, (int32_t)image->height},
                                .planes = templ->pattern.scoring.planes,
                                .digits = digits.count,
                                .square_digits = digits.square_count,
                                .pivot = digits.pivot,
                                .is_glyph = templ->pattern.scoring.is_glyph};
    PXI_TAKE(task.to.bytes, &context->cuda->scratch,
             (task.planes * task.digits + task.square_digits) * task.to.plane_size);
    *planes = task.to;
    const pxi_cuda_grid grid = {.blocks = pxi_divide_up(task.to.plane_size / 4, PXI_FINISH_THREADS),
                                .threads = PXI_FINISH_THREADS};
    return pxi_cuda_launch(context, &pxi_cuda_module_digits, "split_digits", grid, &task);
}

static pxh_status digits_map(pxh_context *context, const pxh_template *templ,
                             pxi_finish_arguments *finish)
{
    pxi_gpu_bands bands;
    PXI_TRY(pxi_gpu_template_bands(context, templ, &bands));
    pxi_correlate_arguments task = {.bands = bands.fused.bands,
                                    .steps = pxi_band_steps(templ->width),
                                    .rows = (int32_t)templ->height};
    const int sums = pxi_list_terms(templ, &task);
    PXI_TRY(split_image(context, templ, &finish->image, &task.from));
    const double greatest = (double)templ->pattern.scoring.pixels * pxi_choose_digits(templ).peak;
    task.to =
        (pxi_sum_planes){.is_narrow = greatest <= UINT32_MAX,
                         .tile_width = INT32_MAX,
                         .pitch = pxi_round_up(finish->map.width, PXI_TILE_WIDTH),
                         .plane_size = tile_count(&finish->map) * PXI_TILE_WIDTH * PXI_TILE_HEIGHT};
    uint32_t *words = NULL;
    PXI_TAKE(words, &context->cuda->scratch,
             sums * task.to.plane_size * (task.to.is_narrow ? 1 : 2));
    task.to.data = words;
    const pxi_cuda_grid grid = {
        .blocks = tile_count(&finish->map),
        .blocks_y = sums,
        .threads = PXI_TILE_THREADS,
        .shared_bytes = (size_t)pxi_tile_bytes((int)pxi_min(task.steps, PXI_CHUNK_STEPS),
                                               (int)pxi_min(task.rows, PXI_CHUNK_ROWS)),
        .may_start_early = true};
    PXI_TRY(pxi_take_strips(context, finish));
    PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_digits, "correlate_digits", grid, &task));
    finish->sums = task.to;
    finish->frame = bands.frame;
    return pxi_finish_map(context, finish);
}

static pxh_status run_engine(pxh_context *context, const pxi_gpu_plan *plan,
                             const pxh_template *templ, pxi_finish_arguments *task)
{
    switch (plan->engine) {
    case PXI_GPU_FUSED: return fused_map(context, templ, task);
    case PXI_GPU_DIGITS: return digits_map(context, templ, task);
    case PXI_GPU_BLOCKS:
    case PXI_GPU_FOURIER: return pxi_fourier_map(context, plan, templ, task);
    default:
        return pxi_rescore_map(context, "rescore_uncertain",
                               &(pxi_rescore_arguments){.image = task->image,
                                                        .map = task->map,
                                                        .pattern = task->pattern});
    }
}

pxh_status pxi_gpu_map(pxh_context *context, const pxi_gpu_plan *plan, const pxh_image *image,
                       const pxh_template *templ, const pxh_image *map,
                       const pxi_search_needs *needs)
{
    const pxi_search_needs usual = {templ->pattern.scoring.is_float ? PXI_FLOAT_ESTIMATE_ERROR
                                                                    : PXI_ESTIMATE_ERROR,
                                    -INFINITY, NULL};
    pxi_finish_arguments task = {.image = *image,
                                 .map = *map,
                                 .needs = needs ? *needs : usual,
                                 .sums_boxes = pxi_sums_boxes(templ)};
    const pxi_mark mark = pxi_arena_mark(&context->cuda->scratch);
    PXI_TRY(pxi_gpu_patterns(context, templ, &task.pattern, NULL));
    PXI_TRY(run_engine(context, plan, templ, &task));
    pxi_arena_release(mark);
    return PXH_OK;
}
