/* The launches of the pose search. */
#include "cuda/pose/kernels/pose.h"
#include "cuda/runtime/runtime.h"
#include "pose/backend.h"

extern pxi_cuda_module pxi_cuda_module_pose_scan, pxi_cuda_module_pose_fit,
    pxi_cuda_module_pose_align;

/* Longer work is cut into launches, with a poll for interrupts between them. */
#define TAPS_PER_LAUNCH 5e10
#define SAMPLES_PER_LAUNCH 5e8

/* So many seeds come back with their count, which mostly saves a second copy. */
enum { SEEDS_WITH_COUNT = 2048 };

enum { PEAKS_PER_SEED = 4, SIFT_BLOCKS = 64, SAMPLES_PER_THREAD = 8, PINNED_HYPOTHESES = 512 };

/* A model's arrays, as the runtime caches them. */
typedef struct model_constants {
    pxi_attachment attachment;
    pxi_cuda_constant coarse, taps, point_sets, point_values, texels[PXI_TEXTURES];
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
    made->coarse =
        pxi_cuda_make_constant(model->coarse, model->coarse_count * sizeof *model->coarse);
    made->taps = pxi_cuda_make_constant(model->taps, model->tap_count * sizeof *model->taps);
    made->point_sets = pxi_cuda_make_constant(model->point_sets,
                                              model->point_set_count * sizeof *model->point_sets);
    made->point_values =
        pxi_cuda_make_constant(model->point_values, model->point_value_count * sizeof(float));
    for (int i = 0; i < PXI_TEXTURES; i++)
        made->texels[i] = pxi_cuda_make_constant(model->textures[i].texels,
                                                 pxi_texture_bytes(&model->textures[i]));
    pxi_attach(templ, &made->attachment);
    *constants = made;
    return PXH_OK;
}

static pxh_status shrink(pxh_context *context, const pxi_source *from, double factor,
                         pxh_image *cells)
{
    PXI_TRY(pxi_cuda_scratch_image(context, (int64_t)((double)from->image.width / factor),
                                   (int64_t)((double)from->image.height / factor), 1, PXH_FLOAT32,
                                   cells));
    const pxi_shrink_arguments job = {*from, *cells, factor == floor(factor) ? (int32_t)factor : 0};
    const pxi_cuda_grid grid = {.blocks =
                                    pxi_divide_up(cells->width * cells->height, PXI_POSE_THREADS),
                                .threads = PXI_POSE_THREADS};
    return pxi_cuda_launch(context, &pxi_cuda_module_pose_scan, "pose_shrink", grid, &job);
}

static pxh_status launch_scan(pxh_context *context, pxi_detect_arguments job)
{
    const pxi_scan whole = job.scan;
    const int64_t tiles = job.columns * pxi_divide_up(job.rivals.height, PXI_SCAN_TILE);
    const double taps = (double)tiles * PXI_SCAN_SIDE * PXI_SCAN_SIDE * whole.most_taps;
    const int32_t per_launch = (int32_t)pxi_round_up(
        (int64_t)fmin(whole.coarse_count, 1 + TAPS_PER_LAUNCH / taps), PXI_COARSE_BATCH);
    for (int32_t first = 0; first < whole.coarse_count; first += per_launch) {
        job.scan.first_coarse = whole.first_coarse + first;
        job.scan.coarse_count = (int32_t)pxi_min(per_launch, whole.coarse_count - first);
        job.scan.colour_tests = whole.colour_tests ? whole.colour_tests + first : NULL;
        const pxi_cuda_grid grid = {
            .blocks = tiles * pxi_divide_up(job.scan.coarse_count, PXI_COARSE_BATCH),
            .threads = PXI_POSE_THREADS,
            .shared_bytes = sizeof(float) * PXI_COARSE_BATCH * PXI_SCAN_SIDE * PXI_SCAN_SIDE};
        if (first > 0)
            PXI_TRY(pxi_cuda_wait(context));
        PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_pose_scan, "pose_scan", grid, &job));
    }
    return PXH_OK;
}

/* How many places come down in the first copy, before the count is known. */
static size_t early_seeds(const pxi_seeds *seeds)
{
    return seeds->room < SEEDS_WITH_COUNT ? seeds->room : SEEDS_WITH_COUNT;
}

/* On the card, the count takes the place of one seed ahead of the rest. */
static pxh_status download_seeds(pxh_context *context, const pxi_seed_list *list, pxi_seeds *seeds)
{
    const size_t early = early_seeds(seeds);
    unsigned long long found = 0;
    PXI_TRY(pxi_cuda_download(context, list->count, seeds->items, early * sizeof *seeds->items));
    memcpy(&found, seeds->items, sizeof found);
    seeds->count = (size_t)found;
    if (found < early)
        memmove(seeds->items, seeds->items + 1, found * sizeof *seeds->items);
    else if (found <= seeds->room)
        PXI_TRY(pxi_cuda_download(context, list->items, seeds->items, found * sizeof *list->items));
    return PXH_OK;
}

static pxh_status scan_cells(pxh_context *context, const pxh_template *templ, const pxi_scan *scan,
                             pxi_seeds *seeds)
{
    const pxi_mark mark = pxi_arena_mark(&context->cuda->scratch);
    const model_constants *constants = NULL;
    pxi_detect_arguments job = {.scan = *scan,
                                .rivals = pxi_rect_grow(scan->wanted, PXI_RIVAL_CELLS)};
    job.columns = (int32_t)pxi_divide_up(job.rivals.width, PXI_SCAN_TILE);
    PXI_TRY(find_constants(templ, pxi_pose_model(templ), &constants));
    PXI_TRY(pxi_cuda_resident(context, &constants->coarse, (const void **)&job.coarse));
    PXI_TRY(pxi_cuda_resident(context, &constants->taps, (const void **)&job.taps));
    if (scan->colour_tests) {
        pxi_colour_test *colour_tests = NULL;
        PXI_TAKE(colour_tests, &context->cuda->scratch, scan->coarse_count);
        PXI_TRY(pxi_cuda_upload(context, scan->colour_tests, colour_tests,
                                (size_t)scan->coarse_count * sizeof *colour_tests));
        job.scan.colour_tests = colour_tests;
    }

    /* One block holds the best scores, the two counts and that first copy, to be cleared together.
     */
    const size_t scores = (size_t)pxi_round_up(job.rivals.width * job.rivals.height, 4);
    PXI_TAKE(job.best, &context->cuda->scratch,
             scores + (seeds->room + 2) * sizeof(pxi_seed) / sizeof *job.best);
    pxi_seed *slots = (pxi_seed *)(job.best + scores);
    job.seeds = (pxi_seed_list){slots + 2, (unsigned long long *)(slots + 1), seeds->room};
    job.peaks = (pxi_seed_list){NULL, (unsigned long long *)slots, PEAKS_PER_SEED * seeds->room};
    PXI_TAKE(job.peaks.items, &context->cuda->scratch, job.peaks.room);
    PXI_TRY(pxi_cuda_zero(context, job.best,
                          scores * sizeof *job.best + (1 + early_seeds(seeds)) * sizeof *slots));
    PXI_TRY(launch_scan(context, job));
    const pxi_cuda_grid grid = {.blocks = SIFT_BLOCKS, .threads = PXI_POSE_THREADS};
    PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_pose_scan, "pose_sift", grid, &job));
    PXI_TRY(download_seeds(context, &job.seeds, seeds));
    if (seeds->count > job.peaks.room) {
        /* The best scores are all in now, so the peaks of a second scan are the seeds. */
        job.peaks = job.seeds;
        PXI_TRY(pxi_cuda_zero(context, job.seeds.count, sizeof *job.seeds.count));
        PXI_TRY(launch_scan(context, job));
        PXI_TRY(download_seeds(context, &job.seeds, seeds));
    }
    pxi_arena_release(mark);
    return PXH_OK;
}

/* A kernel fits a few hypotheses where they lie in pinned memory, which saves two copies. */
typedef struct pinned_state {
    pxi_cuda_state state;
    void *hypotheses;
    bool is_in_use; /* by the kernel of a call that was interrupted */
} pinned_state;

static const char pinned_kind;

static void destroy_pinned(pxi_cuda_state *state)
{
    if (((pinned_state *)state)->hypotheses)
        pxi_driver.cuMemFreeHost(((pinned_state *)state)->hypotheses);
    pxi_free(state);
}

static pxh_status open_pinned(pxh_context *context, pinned_state **opened)
{
    pinned_state *pinned = *opened =
        (pinned_state *)pxi_cuda_open_state(context, &pinned_kind, sizeof *pinned, destroy_pinned);
    if (!pinned)
        return PXH_ERROR_MEMORY;
    if (!pinned->hypotheses)
        return pxi_cuda_allocate_pinned(PINNED_HYPOTHESES * sizeof(pxi_hypothesis),
                                        &pinned->hypotheses);
    return pinned->is_in_use ? pxi_cuda_wait(context) : PXH_OK;
}

/* Takes the hypotheses to the card, through one launch and back. `resident` is a field of `job`. */
static pxh_status run_fits(pxh_context *context, const char *kernel, pxi_cuda_grid grid,
                           const void *job, pxi_hypothesis **resident, pxi_hypothesis *hypotheses,
                           size_t count)
{
    if (count <= PINNED_HYPOTHESES) {
        pinned_state *pinned = NULL;
        PXI_TRY(open_pinned(context, &pinned));
        *resident = memcpy(pinned->hypotheses, hypotheses, count * sizeof *hypotheses);
        pinned->is_in_use = true;
        PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_pose_fit, kernel, grid, job));
        PXI_TRY(pxi_cuda_wait(context));
        pinned->is_in_use = false;
        memcpy(hypotheses, *resident, count * sizeof *hypotheses);
        return PXH_OK;
    }
    const pxi_mark mark = pxi_arena_mark(&context->cuda->scratch);
    PXI_TAKE(*resident, &context->cuda->scratch, count);
    PXI_TRY(pxi_cuda_upload(context, hypotheses, *resident, count * sizeof *hypotheses));
    PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_pose_fit, kernel, grid, job));
    PXI_TRY(pxi_cuda_download(context, *resident, hypotheses, count * sizeof *hypotheses));
    pxi_arena_release(mark);
    return PXH_OK;
}

static pxh_status fit_points(pxh_context *context, const pxh_template *templ, const pxi_fit *fit,
                             pxi_hypothesis *hypotheses, size_t count)
{
    const model_constants *constants = NULL;
    pxi_point_fit_arguments job = {.fit = *fit, .count = (int32_t)count};
    PXI_TRY(find_constants(templ, pxi_pose_model(templ), &constants));
    PXI_TRY(pxi_cuda_resident(context, &constants->point_sets, (const void **)&job.sets));
    PXI_TRY(pxi_cuda_resident(context, &constants->point_values, (const void **)&job.values));
    const pxi_cuda_grid grid = {.blocks = pxi_divide_up(job.count, PXI_POINT_FIT_THREADS / 32),
                                .threads = PXI_POINT_FIT_THREADS};
    return run_fits(context, "pose_fit_points", grid, &job, &job.hypotheses, hypotheses, count);
}

/* It depends on the template alone, so that a hypothesis is summed in one order in any company. */
static int64_t threads_per_fit(const pxh_template *templ)
{
    const double scale = templ->has_poses ? templ->ranges.scale.high : 1;
    const double threads =
        (double)(templ->width * templ->height) * scale * scale / SAMPLES_PER_THREAD;
    return pxi_round_up((int64_t)fmin(threads + 1, PXI_PIXEL_FIT_THREADS), 32);
}

static pxh_status fit_pixels(pxh_context *context, const pxh_template *templ, const pxi_fit *fit,
                             pxi_hypothesis *hypotheses, size_t count)
{
    const pxi_model *model = pxi_pose_model(templ);
    const model_constants *constants = NULL;
    pxi_pixel_fit_arguments job = {.fit = *fit};
    PXI_TRY(find_constants(templ, model, &constants));
    for (int i = 0; i < PXI_TEXTURES; i++) {
        job.textures[i] = model->textures[i];
        if (model->textures[i].texels)
            PXI_TRY(pxi_cuda_resident(context, &constants->texels[i],
                                      (const void **)&job.textures[i].texels));
    }
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (double samples = 0; end < count && samples < SAMPLES_PER_LAUNCH; end++)
            samples +=
                pxi_pixels_under(&model->textures[hypotheses[end].reference], hypotheses[end].pose);
        const pxi_cuda_grid grid = {.blocks = (int64_t)(end - first),
                                    .threads = threads_per_fit(templ)};
        PXI_TRY(run_fits(context, "pose_fit_pixels", grid, &job, &job.hypotheses,
                         hypotheses + first, end - first));
    }
    return PXH_OK;
}

static pxh_status align(pxh_context *context, const pxi_alignment *asked)
{
    pxi_alignment job = *asked;
    PXI_TRY(pxi_cuda_input(context, &asked->image, "the image", &job.image));
    PXI_TRY(pxi_cuda_output(context, &asked->aligned, "the result", &job.aligned));
    const pxi_cuda_grid grid = {
        .blocks = pxi_divide_up(job.aligned.width * job.aligned.height, PXI_POSE_THREADS),
        .threads = PXI_POSE_THREADS};
    PXI_TRY(pxi_cuda_launch(context, &pxi_cuda_module_pose_align, "pose_align", grid, &job));
    return pxi_cuda_deliver(context, &job.aligned, &asked->aligned);
}

const pxi_pose_backend pxi_cuda_pose = {shrink, scan_cells, fit_points, fit_pixels, align};
