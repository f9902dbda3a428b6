/* Window features and their distances, a band of rows and a channel at a time. */
#include "cuda/kernels/windows.h"

#include "core/image.h"
#include "cuda/primitives/operations.h"

extern pxi_cuda_module pxi_cuda_module_windows;

enum { BAND_POSITIONS = 1 << 23 }; /* each may take 72 bytes of scratch */

enum {
    WINDOWS_PER_STRIP = 4,
    MIN_SLIDE_THREADS = 128,
    MIN_SLIDE_ROWS = 16,
    SLIDE_BYTES_PER_THREAD = 64
};

static bool can_slide(const pxi_window *window)
{
    return window->is_exact && window->width <= PXI_SLIDE_MOST_THREADS * 3 / 4;
}

static pxh_status slide(pxh_context *context, pxi_window_arguments job)
{
    const int64_t wanted = pxi_max(MIN_SLIDE_THREADS, WINDOWS_PER_STRIP * job.window.width);
    const int64_t threads =
        pxi_round_up(pxi_min(pxi_min(wanted, job.image.width), PXI_SLIDE_MOST_THREADS), 32);
    job.strip_width = threads - job.window.width + 1;
    job.strips = pxi_divide_up(job.output.width, job.strip_width);

    /* A band starts by summing a window's height, so bands are tall, and fill the card evenly. */
    const int64_t resident = PXI_SLIDE_MOST_THREADS / threads * context->cuda->card.multiprocessors;
    const int64_t tiles =
        job.strips * job.output.height / pxi_max(MIN_SLIDE_ROWS, job.window.height / 4);
    const int64_t bands = pxi_max(1, pxi_max(1, tiles / resident) * resident / job.strips);
    job.band_height = pxi_divide_up(job.output.height, bands);
    pxi_cuda_grid grid = pxi_grid_of(
        job.strips * pxi_divide_up(job.output.height, job.band_height) * threads, threads);
    grid.shared_bytes = (size_t)threads * SLIDE_BYTES_PER_THREAD;
    return pxi_cuda_launch(context, &pxi_cuda_module_windows, "slide_windows", grid, &job);
}

static pxh_status run_channel(pxh_context *context, const pxi_window_arguments *job)
{
    if (can_slide(&job->window))
        return slide(context, *job);
    PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_windows, "sum_window_columns",
                            pxi_grid_of(job->image.width * job->anchors_down, PXI_WINDOW_THREADS),
                            job));
    return pxi_cuda_launch(
        context, &pxi_cuda_module_windows, "sum_window_rows",
        pxi_grid_of(job->output.height * job->anchors_across, PXI_WINDOW_THREADS), job);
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
    const int64_t rows = pxi_min(
        output->height, pxi_round_up(pxi_divide_up(BAND_POSITIONS, image->width), window->height));
    pxi_window_arguments band = {
        .window = *window,
        .anchors_across = pxi_anchor_count(output->width, window->width, window->origin_x)};
    pxh_image partial = {0};
    if (!can_slide(window)) {
        PXI_TAKE(band.columns, &context->cuda->scratch, rows * image->width);
        PXI_TAKE(band.lefts, &context->cuda->scratch, rows * output->width);
    }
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
