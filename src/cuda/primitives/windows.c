/* Window features and their distances, a band of rows and a channel at a time. */
#include "cuda/primitives/kernels/windows.h"

#include "core/image.h"
#include "cuda/primitives/operations.h"

extern pxi_cuda_module pxi_cuda_module_windows, pxi_cuda_module_exact_windows;

enum {
    /* Bands of this many positions take about half a gigabyte of scratch. */
    ONE_PASS_POSITIONS = 1 << 25,
    TWO_PASS_POSITIONS = 1 << 23,
    WINDOWS_PER_STRIP = 4,
    MIN_STRIP_THREADS = 128,
    MIN_BLOCK_ROWS = 16,
    SLIDE_BYTES_PER_THREAD = 64,
};

static bool can_slide(const pxi_window *window)
{
    return window->is_exact && window->width <= PXI_SLIDE_MOST_THREADS * 3 / 4;
}

static pxh_status slide(pxh_context *context, pxi_window_arguments job)
{
    const int64_t wanted = pxi_max(MIN_STRIP_THREADS, WINDOWS_PER_STRIP * job.window.width);
    const int64_t threads =
        pxi_round_up(pxi_min(pxi_min(wanted, job.image.width), PXI_SLIDE_MOST_THREADS), 32);
    job.strip_width = threads - job.window.width + 1;
    job.strips = pxi_divide_up(job.output.width, job.strip_width);

    /* A band starts by summing a window's height, so bands are tall, and fill the card evenly. */
    const int64_t resident = PXI_SLIDE_MOST_THREADS / threads * context->cuda->card.multiprocessors;
    const int64_t tiles =
        job.strips * job.output.height / pxi_max(MIN_BLOCK_ROWS, job.window.height / 4);
    const int64_t bands = pxi_max(1, pxi_max(1, tiles / resident) * resident / job.strips);
    job.band_height = pxi_divide_up(job.output.height, bands);
    pxi_cuda_grid grid = pxi_grid_of(
        job.strips * pxi_divide_up(job.output.height, job.band_height) * threads, threads);
    grid.shared_bytes = (size_t)threads * SLIDE_BYTES_PER_THREAD;
    return pxi_cuda_launch(context, &pxi_cuda_module_exact_windows, "slide_windows", grid, &job);
}

/* A block's threads for one pass, or 0 if the window is too wide for that. */
static int64_t strip_threads(const pxh_context *context, const pxi_window_arguments *job)
{
    const int64_t room =
        context->cuda->card.shared_bytes / (PXI_WINDOW_SHARED_PLANES * (int64_t)sizeof(double)) - 1;
    const int64_t most = pxi_min(room / 32 * 32, PXI_WINDOW_MOST_THREADS);
    if (4 * job->window.width > 3 * most)
        return 0;
    const int64_t wanted = pxi_max(MIN_STRIP_THREADS, WINDOWS_PER_STRIP * job->window.width);
    return pxi_round_up(pxi_min(pxi_min(wanted, job->image.width), most), 32);
}

static pxh_status run_one_pass(pxh_context *context, pxi_window_arguments job, int64_t threads)
{
    job.strips = pxi_divide_up(job.output.width, threads - job.window.width + 1);
    job.anchors_per_block = pxi_divide_up(MIN_BLOCK_ROWS, job.window.height);
    const int64_t all_threads =
        threads * job.strips * pxi_divide_up(job.anchors_down, job.anchors_per_block);
    PXI_TAKE(job.kept, &context->cuda->scratch,
             all_threads * pxi_divide_up(job.window.height, PXI_WINDOW_BATCH) *
                 PXI_WINDOW_KEPT_SUMS);
    pxi_cuda_grid grid = pxi_grid_of(all_threads, threads);
    grid.shared_bytes = PXI_WINDOW_SHARED_PLANES * (size_t)(threads + 1) * sizeof(double);
    return pxi_cuda_launch(context, &pxi_cuda_module_windows, "sum_windows", grid, &job);
}

static pxh_status run_two_passes(pxh_context *context, pxi_window_arguments job)
{
    PXI_TAKE(job.columns, &context->cuda->scratch, job.output.height * job.image.width);
    PXI_TAKE(job.lefts, &context->cuda->scratch, job.output.height * job.output.width);
    PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_windows, "sum_window_columns",
                            pxi_grid_of(job.image.width * job.anchors_down, PXI_WINDOW_THREADS),
                            &job));
    return pxi_cuda_launch(context, &pxi_cuda_module_windows, "sum_window_rows",
                           pxi_grid_of(job.output.height * job.anchors_across, PXI_WINDOW_THREADS),
                           &job);
}

static pxh_status run_channel(pxh_context *context, const pxi_window_arguments *job)
{
    if (can_slide(&job->window))
        return slide(context, *job);
    const pxi_mark mark = pxi_arena_mark(&context->cuda->scratch);
    const int64_t threads = strip_threads(context, job);
    PXI_TRY(threads ? run_one_pass(context, *job, threads) : run_two_passes(context, *job));
    pxi_arena_release(mark);
    return PXH_OK;
}

/* `partial` holds the distances between channels. */
static pxh_status run_band(pxh_context *context, const pxi_window_arguments *band,
                           const pxi_target *target, const pxh_image *partial)
{
    for (int64_t channel = 0; channel < band->image.channels; channel++) {
        pxi_window_arguments job = *band;
        job.image = pxi_channels(&band->image, channel, 1);
        job.wants_distances = target != NULL;
        if (target) {
            const bool is_last = channel == band->image.channels - 1;
            job.target = target->features[channel];
            job.noise = target->noise[channel];
            job.if_undefined = is_last ? target->if_undefined : NAN;
            job.earlier = channel ? partial->data : NULL;
            if (!is_last)
                job.output = pxi_crop(partial, pxi_rect(0, 0, job.output.width, job.output.height));
        } else {
            job.output =
                pxi_channels(&band->output, channel * PXI_FEATURE_COUNT, PXI_FEATURE_COUNT);
        }
        PXI_TRY(run_channel(context, &job));
    }
    return PXH_OK;
}

pxh_status pxi_cuda_windows(pxh_context *context, const pxh_image *image, const pxi_window *window,
                            const pxi_target *target, const pxh_image *output)
{
    pxi_window_arguments band = {
        .image = *image,
        .window = *window,
        .anchors_across = pxi_anchor_count(output->width, window->width, window->origin_x)};
    const int64_t positions =
        strip_threads(context, &band) ? ONE_PASS_POSITIONS : TWO_PASS_POSITIONS;
    const int64_t rows = pxi_min(
        output->height, pxi_round_up(pxi_divide_up(positions, image->width), window->height));
    pxh_image partial = {0};
    if (target && image->channels > 1)
        PXI_TRY(pxi_cuda_scratch_image(context, output->width, rows, 1, PXH_FLOAT64, &partial));
    for (int64_t y = 0; y < output->height; y += rows) {
        const int64_t height = pxi_min(rows, output->height - y);
        band.image = pxi_crop(image, pxi_rect(0, y, image->width, height + window->height - 1));
        band.output = pxi_crop(output, pxi_rect(0, y, output->width, height));
        band.window.origin_y = window->origin_y + y;
        band.anchors_down = pxi_anchor_count(height, window->height, band.window.origin_y);
        PXI_TRY(run_band(context, &band, target, &partial));
    }
    return PXH_OK;
}
