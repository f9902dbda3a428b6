#include "cpu/volume/fourier.h"

#include "cpu/dense/spectra.h"
#include "cpu/exact/kernels/samples.h"
#include "cpu/volume/kernels/voxels.h"
#include "cpu/volume/volume.h"

enum {
    ROWS_PER_JOB = 128,
    PADDING_ROWS = 9,         /* so that a row of the grid does not fall in one set of the cache */
    TERMS_PER_TRANSFORM = 10, /* a point's transforms along z cost as much as this many products */
};

typedef struct engine {
    const pxi_fft_kernels *kernels;
    pxi_fft_shape shape;
    pxi_fft_axis deep;          /* its length is 0 if z is summed term by term */
    pxi_volume_grid spectra[2]; /* of the template and the mask, transformed along x and y */
} engine;

typedef struct transform_work {
    const pxi_volume_job *job;
    const pxi_voxels *voxels;
    const pxi_volume_pass *pass; /* NULL for the template */
    const int64_t *positions;
    pxi_volume_sum sum;
    pxi_volume_grid *grid;
    pxi_volume_totals *totals; /* of each job that reads rows */
} transform_work;

static double *find_point(const engine *shared, const pxi_volume_grid *grid, int64_t strip,
                          int64_t y, int64_t z)
{
    return grid->values + strip * grid->shape.strip_pitch +
           (z * grid->slice_rows + y) * 2 * shared->kernels->lanes;
}

/* Weights also undo the transforms' gain. */
static void weigh_rows(const transform_work *work, pxh_rect rect, int64_t z, double *values,
                       int64_t pitch)
{
    const engine *shared = work->job->engine;
    const uint8_t *mask = work->job->templ.pattern.mask;
    const double factor = 1 / (double)(shared->shape.across.length * shared->shape.down.length *
                                       pxi_max(1, shared->deep.length));
    for (int64_t y = 0; y < rect.height; y++, values += pitch) {
        const int64_t first = pxi_index_of(work->job->size, 0, rect.y + y, z);
        for (int64_t x = 0; x < rect.width; x++)
            values[x] = mask && !mask[first + x] ? 0
                        : work->sum == PXI_CROSS ? values[x] * factor
                                                 : factor;
    }
}

/* Turns u into what the work sums, and adds to the totals. `flags` has room for `count`. */
static void frame_rows(const transform_work *work, double *values, int64_t count, double *flags,
                       pxi_volume_totals *totals)
{
    const pxi_samples_kernels *kernels = PXI_KERNELS(work->job->context->isa, samples);
    pxi_row_totals own = kernels->total(values, count);
    if (!(own.peak <= work->pass->clip) || work->sum == PXI_UNUSABLE) {
        memset(flags, 0, sizeof *flags * (size_t)count);
        totals->has_unusable |= kernels->screen(values, count, work->pass->clip, flags);
        own = kernels->total(values, count);
    }
    totals->squares += own.squares;
    totals->peak = fmax(totals->peak, own.peak);
    if (work->sum == PXI_UNUSABLE)
        memcpy(values, flags, sizeof *flags * (size_t)count);
    if (work->sum == PXI_SQUARES) {
        kernels->square(values, count, true, values);
        totals->squared_squares += kernels->total(values, count).squares;
    }
}

static pxh_status transform_rows(void *argument, int64_t number, const pxi_worker *worker)
{
    const transform_work *work = argument;
    const engine *shared = work->job->engine;
    const pxi_scoring *scoring = &work->job->templ.pattern.scoring;
    const int64_t *size = work->voxels->size, bands = pxi_divide_up(size[PXI_Y], ROWS_PER_JOB);
    const int64_t z = number / bands, top = number % bands * ROWS_PER_JOB;
    const int64_t lanes = shared->kernels->lanes, length = shared->shape.across.length;
    const int64_t pitch = pxi_round_up(size[PXI_X], 16), count = lanes * pitch;
    const pxi_plane_reader reader = {pxi_slice_of(work->voxels, z),
                                     work->pass ? work->pass->frame.scale : scoring->scale,
                                     work->pass ? work->pass->frame.pivot[0] : scoring->pivot[0]};
    double *values = NULL;
    PXI_TAKE(values, worker->scratch, count + pxi_max(count, 2 * lanes * length));
    double *spare = values + count;
    pxi_volume_totals totals = {0};
    for (int64_t y = top; y < pxi_min(top + ROWS_PER_JOB, size[PXI_Y]); y += lanes) {
        const pxh_rect rect = {0, y, size[PXI_X], pxi_min(lanes, size[PXI_Y] - y)};
        if (y == top || rect.height < lanes)
            memset(values, 0, sizeof *values * (size_t)count);
        pxi_prefetch_rows(&reader.pixels, y + lanes, y + 2 * lanes);
        PXI_KERNELS(work->job->context->isa, samples)->read(&reader, rect, values, pitch);
        if (work->pass)
            frame_rows(work, values, count, spare, &totals);
        else
            weigh_rows(work, rect, z, values, pitch);
        const pxi_fft_rows rows = {values, pitch, size[PXI_X]};
        shared->kernels->forward_rows(&work->grid->shape, &rows, work->grid->values,
                                      z * work->grid->slice_rows + y, spare);
    }
    work->totals[number] = totals;
    return PXH_OK;
}

/* For a thin template, or few slices of positions. */
static void sum_along_z(const transform_work *work, const pxi_volume_grid *spectrum, int64_t strip)
{
    const engine *shared = work->job->engine;
    for (int64_t z = 0; z < work->positions[PXI_Z]; z++)
        for (int64_t k = 0; k < work->job->size[PXI_Z]; k++)
            shared->kernels->multiply(shared->shape.down.length,
                                      find_point(shared, work->grid, strip, 0, z + k),
                                      find_point(shared, spectrum, strip, 0, k), k == 0,
                                      find_point(shared, work->grid, strip, 0, z));
}

/* The template's transform along z would be as large as the grid. Making it again costs no more
 * than reading it would. */
static pxh_status transform_along_z(const transform_work *work, const pxi_volume_grid *spectrum,
                                    int64_t strip, const pxi_worker *worker)
{
    const engine *shared = work->job->engine;
    const pxi_voxels_kernels *mover = PXI_KERNELS(work->job->context->isa, voxels);
    const int64_t point = 2 * shared->kernels->lanes, pitch = shared->deep.length + 1;
    const int64_t depth = work->voxels->size[PXI_Z], taps = work->job->size[PXI_Z];
    const int64_t slice_rows = spectrum->slice_rows;
    double *lines = NULL;
    PXI_TAKE(lines, worker->scratch, 2 * PXI_LINES_AT_ONCE * pitch * point);
    double *weights = lines + PXI_LINES_AT_ONCE * pitch * point;
    for (int64_t y = 0; y < shared->shape.down.length; y += PXI_LINES_AT_ONCE) {
        double *first = find_point(shared, work->grid, strip, y, 0);
        mover->gather_lines(first, slice_rows, depth, lines, pitch);
        mover->gather_lines(find_point(shared, spectrum, strip, y, 0), slice_rows, taps, weights,
                            pitch);
        for (int64_t at = 0; at < PXI_LINES_AT_ONCE * pitch * point; at += pitch * point) {
            shared->kernels->forward_strip(&shared->deep, depth, lines + at, NULL);
            shared->kernels->forward_strip(&shared->deep, taps, weights + at, NULL);
            shared->kernels->inverse_strip(&shared->deep, lines + at, weights + at, lines + at);
        }
        mover->scatter_lines(lines, pitch, work->positions[PXI_Z], first, slice_rows);
    }
    return PXH_OK;
}

static pxh_status transform_strip(void *argument, int64_t strip, const pxi_worker *worker)
{
    const transform_work *work = argument;
    const engine *shared = work->job->engine;
    const pxi_volume_grid *spectrum = &shared->spectra[work->sum != PXI_CROSS];
    for (int64_t z = 0; z < work->voxels->size[PXI_Z]; z++)
        shared->kernels->forward_strip(&shared->shape.down, work->voxels->size[PXI_Y],
                                       find_point(shared, work->grid, strip, 0, z), NULL);
    if (!work->pass)
        return PXH_OK;
    if (shared->deep.length)
        PXI_TRY(transform_along_z(work, spectrum, strip, worker));
    else
        sum_along_z(work, spectrum, strip);
    for (int64_t z = 0; z < work->positions[PXI_Z]; z++) {
        double *slice = find_point(shared, work->grid, strip, 0, z);
        shared->kernels->inverse_strip(&shared->shape.down, slice, NULL, slice);
    }
    return PXH_OK;
}

/* Gives the work's grid room for `slices`, and fills it. */
static pxh_status transform(transform_work *work, int64_t slices, pxi_volume_totals *totals)
{
    const pxi_volume_job *job = work->job;
    const engine *shared = job->engine;
    const int64_t *size = work->voxels->size, lanes = shared->kernels->lanes;
    const int64_t strips = shared->shape.across.length / lanes;
    const int64_t jobs = size[PXI_Z] * pxi_divide_up(size[PXI_Y], ROWS_PER_JOB);
    const double cost = job->device->point_cost / 3 * (double)size[PXI_Z] *
                        (double)(job->plan.grid[PXI_X] * job->plan.grid[PXI_Y]);
    pxi_volume_grid *grid = work->grid;
    *grid = (pxi_volume_grid){.shape = shared->shape, .slice_rows = shared->shape.down.length + 1};
    grid->shape.strip_pitch = ((slices * grid->slice_rows + PADDING_ROWS) | 1) * 2 * lanes;
    PXI_TAKE(grid->values, &job->context->scratch, strips * grid->shape.strip_pitch);
    PXI_TAKE(work->totals, &job->context->scratch, jobs);
    PXI_TRY(pxi_parallel(job->context, jobs, cost, transform_rows, work));
    for (int64_t i = 0; totals && i < jobs; i++)
        pxi_add_totals(totals, work->totals[i]);
    return pxi_parallel(job->context, strips, cost, transform_strip, work);
}

pxh_status pxi_correlate_block(const pxi_volume_job *job, const pxi_volume_task *task,
                               const pxi_volume_pass *pass, pxi_volume_sum sum,
                               pxi_volume_grid *grid, pxi_volume_totals *totals)
{
    transform_work work = {job, &task->voxels, pass, task->positions, sum, grid, NULL};
    return transform(&work, job->plan.grid[PXI_Z], totals);
}

pxh_status pxi_prepare_cpu_volume_engine(pxi_volume_job *job)
{
    pxh_context *context = job->context;
    const int64_t *grid = job->plan.grid, taps = job->size[PXI_Z];
    engine *made = NULL;
    PXI_TAKE(made, &context->scratch, 1);
    *made = (engine){.kernels = PXI_KERNELS(context->isa, fft)};
    job->engine = made;
    PXI_TRY(pxi_plan_fft_axis(context, grid[PXI_X], true, made->kernels, &made->shape.across));
    PXI_TRY(pxi_plan_fft_axis(context, grid[PXI_Y], false, made->kernels, &made->shape.down));
    if (job->plan.block[PXI_Z] * taps > TERMS_PER_TRANSFORM * grid[PXI_Z])
        PXI_TRY(pxi_plan_fft_axis(context, grid[PXI_Z], false, made->kernels, &made->deep));

    const pxi_voxels templ =
        pxi_unpadded_voxels(job->templ.pattern.pixels.data, job->size, job->volume.type);
    for (int i = 0; i < (job->templ.pattern.mask ? 2 : 1); i++) {
        transform_work work = {.job = job,
                               .voxels = &templ,
                               .sum = i ? PXI_VALUES : PXI_CROSS,
                               .grid = &made->spectra[i]};
        PXI_TRY(transform(&work, taps, NULL));
    }
    return PXH_OK;
}
