/* The launches of the pose search. */
#include "cuda/pose/kernels/pose.h"
#include "cuda/runtime/runtime.h"
#include "pose/backend.h"

extern pxi_cuda_module pxi_cuda_module_pose;

/* Longer work is cut into launches, with a poll for interrupts between them. */
#define TAPS_PER_LAUNCH 5e10

enum { SLICES_PER_BATCH = 1 << 17 };

/* A model's arrays, as the runtime caches them. */
typedef struct model_constants {
    pxi_attachment attachment;
    pxi_cuda_constant probes, taps, texels[PXI_TEXTURES];
} model_constants;

static void destroy_constants(pxi_attachment *attachment)
{
    pxi_free(attachment);
}

/* Threads that race may attach several models, so the constants name theirs. */
static pxh_status find_constants(const pxh_template *templ, const pxi_model *model,
                                 const model_constants **constants)
{
    *constants = (const model_constants *)pxi_find_attachment(templ, model, 0);
    if (*constants)
        return PXH_OK;
    model_constants *made = pxi_allocate(sizeof *made);
    if (!made)
        return PXH_ERROR_MEMORY;
    made->attachment = (pxi_attachment){.kind = model, .destroy = destroy_constants};
    made->probes =
        pxi_cuda_make_constant(model->probes, model->probe_count * sizeof(pxi_coarse_template));
    made->taps = pxi_cuda_make_constant(model->taps, model->tap_count * sizeof(pxi_tap));
    for (int i = 0; i < PXI_TEXTURES; i++)
        made->texels[i] = pxi_cuda_make_constant(model->textures[i].texels,
                                                 pxi_texture_bytes(&model->textures[i]));
    pxi_attach(templ, &made->attachment);
    *constants = made;
    return PXH_OK;
}

static pxh_status launch(pxh_context *context, const char *kernel, int64_t items, int64_t threads,
                         const void *arguments)
{
    const pxi_cuda_grid grid = {.blocks = pxi_divide_up(items, threads), .threads = threads};
    return pxi_cuda_launch(context, &pxi_cuda_module_pose, kernel, grid, arguments);
}

static pxh_status shrink(pxh_context *context, const pxi_source *from, int64_t factor,
                         pxh_image *cells)
{
    PXI_TRY(pxi_cuda_scratch_image(context, from->image.width / factor, from->image.height / factor,
                                   1, PXH_FLOAT32, cells));
    const pxi_shrink_arguments job = {*from, *cells, (int32_t)factor};
    return launch(context, "pose_shrink", cells->width * cells->height, PXI_POSE_THREADS, &job);
}

static pxh_status launch_scan(pxh_context *context, pxi_detect_arguments job)
{
    const pxi_scan whole = job.scan;
    const int64_t tiles = job.columns * pxi_divide_up(whole.wanted.height, PXI_SCAN_TILE);
    const double taps = (double)tiles * PXI_SCAN_SIDE * PXI_SCAN_SIDE * whole.most_taps;
    const int32_t per_launch = (int32_t)pxi_round_up(
        (int64_t)fmin(whole.probes, 1 + TAPS_PER_LAUNCH / taps), PXI_COARSE_BATCH);
    for (int32_t first = 0; first < whole.probes; first += per_launch) {
        job.scan.first_probe = whole.first_probe + first;
        job.scan.probes = (int32_t)pxi_min(per_launch, whole.probes - first);
        const pxi_cuda_grid grid = {
            .blocks = tiles * pxi_divide_up(job.scan.probes, PXI_COARSE_BATCH),
            .threads = PXI_POSE_THREADS,
            .shared_bytes = sizeof(float) * PXI_COARSE_BATCH * PXI_SCAN_SIDE * PXI_SCAN_SIDE};
        if (first > 0)
            PXI_TRY(pxi_cuda_wait(context));
        PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_pose, "pose_scan", grid, &job));
    }
    return PXH_OK;
}

static pxh_status download_harvest(pxh_context *context, const pxi_detect_arguments *job,
                                   pxi_harvest *harvest)
{
    const size_t plots = pxi_plot_count(&job->scan);
    unsigned long long found = 0;
    PXI_TRY(pxi_cuda_download(context, job->count, &found, sizeof found));
    harvest->count = (size_t)found;
    if (found > 0 && found <= harvest->room)
        PXI_TRY(pxi_cuda_download(context, job->seeds, harvest->seeds, found * sizeof *job->seeds));
    return plots == 0 ? PXH_OK
                      : pxi_cuda_download(context, job->leaders, harvest->leaders,
                                          plots * sizeof *job->leaders);
}

static pxh_status scan_cells(pxh_context *context, const pxh_template *templ, const pxi_scan *scan,
                             pxi_harvest *harvest)
{
    const pxi_mark mark = pxi_arena_mark(&context->cuda->scratch);
    const size_t counters = 1 + pxi_plot_count(scan);
    const pxh_image *cells = &scan->cells.image;
    const model_constants *constants = NULL;
    pxi_detect_arguments job = {.scan = *scan,
                                .columns =
                                    (int32_t)pxi_divide_up(scan->wanted.width, PXI_SCAN_TILE),
                                .room = harvest->room};
    if (cells->type != PXH_FLOAT32 || cells->channels > 1 || scan->cells.is_rescaled)
        PXI_TRY(shrink(context, &scan->cells, 1, &job.scan.cells.image));
    PXI_TRY(find_constants(templ, pxi_pose_model(templ), &constants));
    PXI_TRY(pxi_cuda_resident(context, &constants->probes, (const void **)&job.probes));
    PXI_TRY(pxi_cuda_resident(context, &constants->taps, (const void **)&job.taps));
    PXI_TAKE(job.seeds, &context->cuda->scratch, harvest->room);
    PXI_TAKE(job.count, &context->cuda->scratch, counters);
    job.leaders = job.count + 1;
    PXI_TRY(pxi_cuda_zero(context, job.count, counters * sizeof *job.count));
    PXI_TRY(launch_scan(context, job));
    PXI_TRY(download_harvest(context, &job, harvest));
    pxi_arena_release(mark);
    return PXH_OK;
}

/* Puts the textures that the hypotheses use on the card, and finds the most that a hypothesis
 * needs. */
static pxh_status prepare_fit(pxh_context *context, const pxh_template *templ,
                              const pxi_hypothesis *hypotheses, size_t count,
                              pxi_fit_arguments *job)
{
    const pxi_model *model = pxi_pose_model(templ);
    const model_constants *constants = NULL;
    pxi_texture textures[PXI_TEXTURES] = {{0}}, *resident = NULL;
    const pxi_hypothesis *largest = hypotheses;
    PXI_TRY(find_constants(templ, model, &constants));
    for (const pxi_hypothesis *hypothesis = hypotheses; hypothesis < hypotheses + count;
         hypothesis++) {
        pxi_texture *texture = &textures[hypothesis->texture];
        largest = hypothesis->pose.log_scale > largest->pose.log_scale ? hypothesis : largest;
        if (texture->texels)
            continue;
        *texture = model->textures[hypothesis->texture];
        job->most_planes = (int32_t)pxi_max(job->most_planes, texture->planes);
        PXI_TRY(pxi_cuda_resident(context, &constants->texels[hypothesis->texture],
                                  (const void **)&texture->texels));
    }
    /* The card's exponential may round the other way. */
    job->most_slices = pxi_slice_count(
        1.001 * pxi_hypothesis_samples(&job->fit, &textures[largest->texture], largest->pose));
    PXI_TAKE(resident, &context->cuda->scratch, PXI_TEXTURES);
    job->textures = resident;
    return pxi_cuda_upload(context, textures, resident, sizeof textures);
}

static pxh_status fit_batch(pxh_context *context, pxi_fit_arguments job, pxi_hypothesis *hypotheses)
{
    const size_t bytes = (size_t)job.count * sizeof *hypotheses;
    PXI_TRY(pxi_cuda_upload(context, hypotheses, job.hypotheses, bytes));
    job.is_first = true;
    PXI_TRY(launch(context, "pose_climb", job.count, PXI_CLIMB_THREADS, &job));
    job.is_first = false;
    for (int step = 0; step <= job.fit.most_steps; step++) {
        PXI_TRY(launch(context, "pose_sum", (int64_t)job.count * job.most_slices * 32,
                       PXI_POSE_THREADS, &job));
        PXI_TRY(launch(context, "pose_climb", job.count, PXI_CLIMB_THREADS, &job));
    }
    return pxi_cuda_download(context, job.hypotheses, hypotheses, bytes);
}

static pxh_status fit_hypotheses(pxh_context *context, const pxh_template *templ,
                                 const pxi_fit *fit, pxi_hypothesis *hypotheses, size_t count)
{
    const pxi_mark mark = pxi_arena_mark(&context->cuda->scratch);
    pxi_fit_arguments job = {.fit = *fit};
    PXI_TRY(prepare_fit(context, templ, hypotheses, count, &job));
    const int64_t batch = pxi_min((int64_t)count, SLICES_PER_BATCH / job.most_slices);
    PXI_TAKE(job.hypotheses, &context->cuda->scratch, batch);
    PXI_TAKE(job.climbers, &context->cuda->scratch, batch);
    PXI_TAKE(job.moments, &context->cuda->scratch,
             batch * job.most_slices * job.most_planes * PXI_MOMENTS);
    for (int64_t first = 0; first < (int64_t)count; first += batch) {
        job.count = (int32_t)pxi_min(batch, (int64_t)count - first);
        PXI_TRY(fit_batch(context, job, hypotheses + first));
    }
    pxi_arena_release(mark);
    return PXH_OK;
}

const pxi_pose_backend pxi_cuda_pose = {shrink, scan_cells, fit_hypotheses};
