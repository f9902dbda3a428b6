/* The launches of tracking. */
#include "cuda/motion/kernels/track.h"
#include "cuda/runtime/runtime.h"
#include "motion/backend.h"

extern pxi_cuda_module pxi_cuda_module_track;

/* Longer work is cut into launches, with a poll for interrupts between them. */
#define PRODUCTS_PER_LAUNCH 2e11

enum { BATCH_BYTES = 256 << 20 };

static pxh_status track_batch(pxh_context *context, const pxi_track_arguments *job)
{
    const pxi_cuda_grid patches = {
        .blocks = job->count,
        .threads = PXI_TRACK_THREADS,
        .shared_bytes = job->workspaces ? 0 : (size_t)job->layout.size * sizeof(float)};
    const pxi_cuda_grid surfaces = {.blocks = pxi_divide_up(job->count, PXI_READ_THREADS),
                                    .threads = PXI_READ_THREADS};
    static const char *const kernels[2][2] = {{"track_floats", "track_bytes"},
                                              {"track_usual_floats", "track_usual_bytes"}};
    const bool is_usual =
        job->layout.window == PXI_USUAL_WINDOW && job->layout.radius == PXI_USUAL_RADIUS;
    const char *kernel =
        job->workspaces ? "track_large" : kernels[is_usual][pxi_tracks_bytes(&job->tracking)];
    PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_track, kernel, patches, job));
    return pxi_cuda_launch(context, &pxi_cuda_module_track, "track_read_surfaces", surfaces, job);
}

static pxh_status track(pxh_context *context, const pxi_tracking *tracking,
                        const pxi_corner *corners, size_t count, pxi_motion *motions)
{
    const pxi_cuda_card *card = &context->cuda->card;
    pxi_track_arguments job = {.tracking = *tracking,
                               .layout = pxi_lay_out_tracking(tracking->window, tracking->radius)};
    const bool is_large = job.layout.size * (int64_t)sizeof(float) > card->shared_bytes;
    const int64_t surface = (int64_t)(job.layout.side + 2) * (job.layout.side + 2);
    const int64_t floats = surface + (is_large ? job.layout.size : 0);
    const int64_t quick = (int64_t)(PRODUCTS_PER_LAUNCH / pxi_patch_products(tracking));
    const int64_t batch = pxi_clamp(pxi_min(BATCH_BYTES / (int64_t)sizeof(float) / floats,
                                            pxi_max(quick, card->multiprocessors)),
                                    1, (int64_t)count);
    pxi_corner *resident = NULL;
    PXI_TAKE(resident, &context->cuda->scratch, count);
    PXI_TAKE(job.surfaces, &context->cuda->scratch, batch * surface);
    PXI_TAKE(job.sightings, &context->cuda->scratch, batch);
    PXI_TAKE(job.motions, &context->cuda->scratch, batch);
    if (is_large)
        PXI_TAKE(job.workspaces, &context->cuda->scratch, batch * job.layout.size);
    PXI_TRY(pxi_cuda_upload(context, corners, resident, count * sizeof *corners));
    for (int64_t first = 0; first < (int64_t)count; first += batch) {
        job.count = (int32_t)pxi_min(batch, (int64_t)count - first);
        job.corners = resident + first;
        PXI_TRY(track_batch(context, &job));
        PXI_TRY(pxi_cuda_download(context, job.motions, motions + first,
                                  (size_t)job.count * sizeof *motions));
    }
    return PXH_OK;
}

const pxi_motion_backend pxi_cuda_motion = {track};
