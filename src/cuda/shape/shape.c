/* The launches of shape matching. The grid is searched level by level, from lists of nodes. */
#include "cuda/shape/kernels/shape.h"
#include "cuda/runtime/runtime.h"
#include "shape/backend.h"

extern pxi_cuda_module pxi_cuda_module_shape;

enum {
    /* Items in a list. Top nodes that overflow one are searched again in smaller runs. */
    LIST_ROOM = 1 << 21,
    FIRST_PEAKS = 1 << 12, /* come back with the counts, which mostly saves a second wait */
    BLOCKS_PER_MULTIPROCESSOR = 16,
    FITS_PER_LAUNCH = 1 << 16,
};

static pxh_status launch(pxh_context *context, const char *kernel, pxi_cuda_grid grid,
                         const void *arguments)
{
    return pxi_cuda_launch(context, &pxi_cuda_module_shape, kernel, grid, arguments);
}

static pxh_status find_edges(pxh_context *context, const pxi_edge_job *job)
{
    const pxi_cuda_grid grid = {.blocks = job->map.columns / PXI_TILE,
                                .blocks_y = job->map.rows / PXI_TILE,
                                .threads = PXI_SHAPE_THREADS};
    PXI_TRY(
        pxi_cuda_zero(context, job->marks.words, pxi_plane_bytes(&job->marks) * job->set.count));
    return launch(context, "shape_edges", grid, job);
}

static pxh_status spread(pxh_context *context, const pxi_plane_pyramid *pyramid)
{
    for (int level = 0; level <= pyramid->top; level++) {
        const pxi_shape_spread_arguments job = {level ? pyramid->levels[level - 1] : pyramid->marks,
                                                pyramid->levels[level], pyramid->set, level};
        const pxi_cuda_grid grid = {
            .blocks = pxi_divide_up(job.to.strips * job.to.rows, PXI_SHAPE_THREADS),
            .blocks_y = job.set.count,
            .threads = PXI_SHAPE_THREADS};
        PXI_TRY(launch(context, "shape_spread", grid, &job));
    }
    return PXH_OK;
}

typedef struct model_constant {
    pxi_attachment attachment;
    pxi_cuda_constant block;
} model_constant;

static void destroy_constant(pxi_attachment *attachment)
{
    pxi_free(attachment);
}

/* Points the model at the card's copy of its block. */
static pxh_status move_to_card(pxh_context *context, const pxh_template *templ,
                               pxi_shape_model *model)
{
    model_constant *constant = (model_constant *)pxi_find_attachment(templ, &pxi_cuda_shape, 0);
    if (!constant) {
        constant = pxi_allocate(sizeof *constant);
        if (!constant)
            return PXH_ERROR_MEMORY;
        *constant = (model_constant){{.kind = &pxi_cuda_shape, .destroy = destroy_constant},
                                     pxi_cuda_make_constant(model->block, model->bytes)};
        pxi_attach(templ, &constant->attachment);
    }
    return pxi_cuda_resident(context, &constant->block, (const void **)&model->block);
}

/* What a run of top nodes leaves. On the card, the peaks go on to fill a list. */
typedef struct run_results {
    pxi_shape_counts counts;
    pxi_shape_peak peaks[FIRST_PEAKS];
} run_results;

typedef struct scan_state {
    pxi_shape_level_arguments job;
    pxi_shape_node *lists[2];
    run_results *results; /* on the host */
} scan_state;

/* Searches the job's run of top nodes. Gives the longest list that it wanted. */
static pxh_status search_run(pxh_context *context, scan_state *state, uint32_t *longest)
{
    pxi_shape_level_arguments *job = &state->job;
    const int64_t most_blocks = BLOCKS_PER_MULTIPROCESSOR * context->cuda->card.multiprocessors;
    const pxi_cuda_grid grid = {.blocks = most_blocks, .threads = PXI_NODE_THREADS};
    PXI_TRY(pxi_cuda_zero(context, job->counts, sizeof *state->results));
    for (job->level = job->scan.pyramid.top; job->level >= 0; job->level--) {
        job->nodes = job->level < job->scan.pyramid.top ? job->children : NULL;
        job->children = state->lists[job->level % 2];
        PXI_TRY(launch(context, "shape_level", grid, job));
    }
    PXI_TRY(pxi_cuda_download(context, job->counts, state->results, sizeof *state->results));
    *longest = state->results->counts.peaks;
    for (int level = 0; level < PXI_SHAPE_LEVELS; level++)
        *longest = (uint32_t)pxi_max(*longest, state->results->counts.nodes[level]);
    return PXH_OK;
}

static pxh_status collect_peaks(pxh_context *context, const scan_state *state,
                                pxi_shape_peaks *peaks)
{
    const size_t count = state->results->counts.peaks,
                 first = (size_t)pxi_min((int64_t)count, FIRST_PEAKS);
    PXI_TRY(pxi_reserve_peaks(peaks, count));
    pxi_shape_peak *items = peaks->items + peaks->count;
    memcpy(items, state->results->peaks, first * sizeof *items);
    peaks->count += count;
    return count == first ? PXH_OK
                          : pxi_cuda_download(context, state->job.peaks + first, items + first,
                                              (count - first) * sizeof *items);
}

static pxh_status scan_grid(pxh_context *context, const pxh_template *templ,
                            const pxi_shape_scan *scan, pxi_shape_peaks *peaks, int64_t *counted)
{
    const int top = scan->pyramid.top;
    scan_state state = {.job = {.scan = *scan, .room = LIST_ROOM}};
    pxi_shape_level_arguments *job = &state.job;
    char *resident = NULL;
    PXI_TRY(move_to_card(context, templ, &job->scan.model));
    PXI_TAKE(state.results, &context->scratch, 1);
    PXI_TAKE(state.lists[0], &context->cuda->scratch, LIST_ROOM);
    PXI_TAKE(state.lists[1], &context->cuda->scratch, LIST_ROOM);
    PXI_TAKE(resident, &context->cuda->scratch,
             sizeof(run_results) + LIST_ROOM * sizeof(pxi_shape_peak));
    job->counts = (pxi_shape_counts *)resident;
    job->peaks = (pxi_shape_peak *)(resident + offsetof(run_results, peaks));

    const int64_t nodes = (int64_t)pxi_group_count(&scan->model, top) *
                          pxi_blocks_along(scan->width, top, PXI_TILE) *
                          pxi_blocks_along(scan->height, top, PXI_NODE_ROWS);
    for (int64_t run = LIST_ROOM; job->first < nodes;) {
        uint32_t longest = 0;
        job->count = (uint32_t)pxi_min(run, nodes - job->first);
        PXI_TRY(search_run(context, &state, &longest));
        PXI_TRY(pxi_poll_interrupt(context));
        if (longest > LIST_ROOM && job->count == 1)
            return pxi_check_peak_count(SIZE_MAX);
        run = pxi_clamp((int64_t)job->count * (LIST_ROOM / 2) / (longest + 1), 1,
                        pxi_min(2 * run, LIST_ROOM));
        if (longest > LIST_ROOM)
            continue;
        PXI_TRY(collect_peaks(context, &state, peaks));
        *counted +=
            (int64_t)(top ? state.results->counts.nodes[0] : job->count) * PXI_TILE * PXI_NODE_ROWS;
        job->first += job->count;
    }
    return PXH_OK;
}

static pxh_status fit(pxh_context *context, const pxh_template *templ, const pxi_shape_model *model,
                      const pxi_edge_map *map, pxi_shape_fit *fits, size_t count)
{
    pxi_shape_fit_arguments job = {*model, *map, NULL};
    PXI_TRY(move_to_card(context, templ, &job.model));
    PXI_TAKE(job.fits, &context->cuda->scratch, pxi_min((int64_t)count, FITS_PER_LAUNCH));
    for (size_t first = 0; first < count; first += FITS_PER_LAUNCH) {
        const pxi_cuda_grid grid = {.blocks = pxi_min((int64_t)(count - first), FITS_PER_LAUNCH),
                                    .threads = PXI_POINT_LANES};
        const size_t bytes = (size_t)grid.blocks * sizeof *fits;
        PXI_TRY(pxi_cuda_upload(context, fits + first, job.fits, bytes));
        PXI_TRY(launch(context, "shape_fit", grid, &job));
        PXI_TRY(pxi_cuda_download(context, job.fits, fits + first, bytes));
        PXI_TRY(pxi_poll_interrupt(context));
    }
    return PXH_OK;
}

const pxi_shape_backend pxi_cuda_shape = {find_edges, spread, scan_grid, fit};
