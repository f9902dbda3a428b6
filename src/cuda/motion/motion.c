/* The launches of motion/backend.h. */
#include "cuda/motion/kernels/motion.h"
#include "cuda/runtime/runtime.h"
#include "motion/backend.h"

extern pxi_cuda_module pxi_cuda_module_coarse, pxi_cuda_module_window_search,
    pxi_cuda_module_window_fit, pxi_cuda_module_passes;

/* Longer work is cut into launches of some tens of milliseconds, so that interrupts are heard. */
#define PRODUCTS_PER_LAUNCH 2e11
#define FITTED_PIXELS_PER_LAUNCH 5e8

/* For the workspaces of windows that shared memory cannot hold. */
enum { WORKSPACE_BYTES = 256 << 20 };

static pxi_cuda_grid grid_over(const pxh_image *plane)
{
    return (pxi_cuda_grid){.blocks =
                               pxi_divide_up(plane->width * plane->height, PXI_COARSE_THREADS),
                           .threads = PXI_COARSE_THREADS};
}

static pxh_status shrink(pxh_context *context, const pxi_frame *frame, int32_t factor,
                         const pxh_image *cells)
{
    const pxi_shrink_arguments job = {*frame, *cells, factor};
    return pxi_cuda_launch(context, &pxi_cuda_module_coarse, "motion_shrink", grid_over(cells),
                           &job);
}

static pxh_status band_pass(pxh_context *context, const pxh_image *cells, const pxh_image *band)
{
    const pxi_band_arguments job = {*cells, *band};
    return pxi_cuda_launch(context, &pxi_cuda_module_coarse, "motion_band_pass", grid_over(band),
                           &job);
}

static int32_t tile_side(int32_t window)
{
    (void)window;
    return PXI_SEARCH_TILE_SIDE;
}

static pxh_status search(pxh_context *context, const pxi_pair *pair, const pxi_search_tile *tiles,
                         int64_t count, pxi_peaks *peaks)
{
    const double root = (double)pair->window * PXI_SEARCH_TILE_SIDE;
    const int64_t batch = pxi_clamp((int64_t)(PRODUCTS_PER_LAUNCH / (root * root)), 1, count);
    const pxi_mark mark = pxi_arena_mark(&context->cuda->scratch);
    pxi_window_search_arguments job = {.pair = *pair};
    pxi_search_tile *resident = NULL;
    PXI_TAKE(resident, &context->cuda->scratch, batch);
    PXI_TAKE(job.peaks, &context->cuda->scratch, batch);
    job.tiles = resident;
    for (int64_t first = 0; first < count; first += batch) {
        const pxi_cuda_grid grid = {.blocks = pxi_min(batch, count - first),
                                    .threads = PXI_SEARCH_THREADS};
        PXI_TRY(
            pxi_cuda_upload(context, tiles + first, resident, (size_t)grid.blocks * sizeof *tiles));
        PXI_TRY(
            pxi_cuda_launch(context, &pxi_cuda_module_window_search, "motion_search", grid, &job));
        PXI_TRY(pxi_cuda_download(context, job.peaks, peaks + first,
                                  (size_t)grid.blocks * sizeof *peaks));
    }
    pxi_arena_release(mark);
    return PXH_OK;
}

static bool exceeds_shared_memory(const pxh_context *context, const pxi_fit_layout *layout)
{
    return layout->size * (int64_t)sizeof(float) + PXI_FIT_STATIC_BYTES >
           context->cuda->card.shared_bytes;
}

/* Gives the kernel's name. */
static const char *plan_fit(const pxh_context *context, const pxi_pair *pair, pxi_fit_kind kind,
                            pxi_fit_layout *layout)
{
#define DESCRIBE_FIT(name, kind, window, rows, blocks) {#name, kind, window, rows},
    static const struct {
        const char *name;
        pxi_fit_kind kind;
        int32_t window, rows;
    } fixed[] = {PXI_FOR_EACH_FIXED_FIT(DESCRIBE_FIT)};
    static const char *const general[2][2] = {{"motion_shift", "motion_shift_large"},
                                              {"motion_deform", "motion_deform_large"}};
    const int64_t colours = pair->before.source.image.channels;
    for (size_t i = 0; i < PXI_LENGTH(fixed) && colours == 1; i++) {
        *layout = pxi_lay_out_fit(pair->window, 1, kind, 32, fixed[i].rows);
        if (fixed[i].kind == kind && fixed[i].window == pair->window &&
            !exceeds_shared_memory(context, layout))
            return fixed[i].name;
    }
    const int64_t rows =
        pxi_max(PXI_FIT_ROWS, pxi_divide_up(pair->window, PXI_MOST_FIT_THREADS / 32));
    *layout = pxi_lay_out_fit(pair->window, colours, kind, 32, (int32_t)rows);
    return general[kind == PXI_FIT_DEFORMATION][exceeds_shared_memory(context, layout)];
}

static pxh_status fit(pxh_context *context, const pxi_pair *pair, pxi_fit_kind kind,
                      const pxi_start *starts, pxi_list list, pxi_fit *fits)
{
    pxi_window_fit_arguments job = {*pair, .kind = kind, starts, list, .fits = fits};
    const char *kernel = plan_fit(context, pair, kind, &job.layout);
    const int64_t bytes = job.layout.size * (int64_t)sizeof(float);
    const bool is_large = exceeds_shared_memory(context, &job.layout);
    const int64_t quick = (int64_t)(FITTED_PIXELS_PER_LAUNCH / job.layout.plane_size);
    const int64_t batch =
        pxi_clamp(is_large ? pxi_min(WORKSPACE_BYTES / bytes, quick) : quick, 1, list.count);
    pxi_cuda_grid grid = {.threads = 32 * (int64_t)job.layout.bands,
                          .shared_bytes = is_large ? 0 : (size_t)bytes};
    const pxi_mark mark = pxi_arena_mark(&context->cuda->scratch);
    if (is_large)
        PXI_TAKE(job.workspaces, &context->cuda->scratch, batch * job.layout.size);
    for (; job.first < list.count; job.first += batch) {
        if (job.first > 0)
            PXI_TRY(pxi_cuda_wait(context));
        grid.blocks = pxi_min(batch, list.count - job.first);
        PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_window_fit, kernel, grid, &job));
    }
    pxi_arena_release(mark);
    return PXH_OK;
}

static pxh_status run_pass(pxh_context *context, pxi_pass pass, const pxi_pass_state *state,
                           pxi_list list, pxi_list *listed)
{
    pxi_pass_arguments job = {*state, pass, pxi_pass_parts(pass), .list = list};
    const pxi_cuda_grid grid = {.blocks = pxi_divide_up(list.count * job.parts, PXI_PASS_THREADS),
                                .threads = PXI_PASS_THREADS};
    const pxi_mark mark = pxi_arena_mark(&context->cuda->scratch);
    if (listed) {
        job.listed = listed->numbers;
        PXI_TAKE(job.tally, &context->cuda->scratch, 1);
        PXI_TRY(pxi_cuda_zero(context, job.tally, sizeof *job.tally));
        PXI_TRY(pxi_cuda_open_mailbox(context, &job.mailbox));
    }
    PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_passes, "motion_pass", grid, &job));
    if (listed) {
        PXI_TRY(pxi_cuda_await_mail(context));
        listed->count = (int64_t)*job.mailbox;
    }
    pxi_arena_release(mark);
    return PXH_OK;
}

const pxi_motion_backend pxi_cuda_motion = {shrink, band_pass, tile_side, search, fit, run_pass};
