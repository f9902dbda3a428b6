/* The FFT engine, in double. Sums of integers are rounded, which makes them exact wherever the
 * error bound is below 1/2. */
#include "core/image.h"
#include "cpu/dense/spectra.h"
#include "cpu/dense/tile.h"

/* Grids: one for each plane, then with a mask the squares and the unusable flags. Without a mask
 * the first becomes the cross sum; with one, each becomes its own sum under the mask. */
enum { MAX_GRIDS = PXH_MAX_CHANNELS + 2 };

typedef struct operands {
    pxi_spectra spectra; /* of the planes, then of the mask */
    const pxi_pattern *pattern;
    pxi_isa isa;
} operands;

typedef struct tile_state {
    char *grids[MAX_GRIDS], *cross, *work, *weights;
    double *rows; /* `lanes` rows for each grid */
    int64_t pitch;
    int count; /* of grids */
    pxi_row_totals totals[MAX_GRIDS];
} tile_state;

static void read_weights(const void *source, int64_t spectrum, int64_t y, double *weights)
{
    const operands *fft = source;
    const pxi_pattern *pattern = fft->pattern;
    const int64_t width = pattern->pixels.width;
    const bool is_mask = spectrum == pattern->scoring.planes;
    if (!is_mask) {
        const pxi_plane_reader reader = {pxi_channels(&pattern->pixels, spectrum, 1),
                                         pattern->scoring.scale, pattern->scoring.pivot[spectrum]};
        PXI_KERNELS(fft->isa, samples)->read(&reader, pxi_rect(0, y, width, 1), weights, 0);
    }
    for (int64_t x = 0; pattern->mask && x < width; x++)
        weights[x] = !pattern->mask[y * width + x] ? 0 : is_mask ? 1 : weights[x];
}

static pxh_status prepare(pxh_context *context, const pxh_template *templ, const pxi_plan *plan,
                          const void **prepared)
{
    operands *made = NULL;
    PXI_TAKE(made, &context->scratch, 1);
    *prepared = made;
    *made = (operands){
        .spectra = {.kernels = PXI_KERNELS(context->isa, fft),
                    .width = templ->width,
                    .height = templ->height,
                    .read = read_weights,
                    .source = made,
                    .count = templ->pattern.scoring.planes + (templ->pattern.mask != NULL)},
        .pattern = &templ->pattern,
        .isa = context->isa};
    made->spectra.is_partial = plan->has_partial_spectra;
    pxi_make_room_for_tiles(context, plan);
    return pxi_make_spectra(context, plan, &made->spectra);
}

static double *block_of(const operands *fft, const tile_state *state, int64_t grid)
{
    return state->rows + grid * fft->spectra.kernels->lanes * state->pitch;
}

static void add_totals(pxi_row_totals *totals, pxi_row_totals more)
{
    totals->squares += more.squares;
    totals->peak = fmax(totals->peak, more.peak);
}

/* Reads the block of pixel rows from y. Rows past the last are zero. */
static void read_block(const operands *fft, pxi_tile *tile, tile_state *state, int64_t y)
{
    const pxi_samples_kernels *kernels = PXI_KERNELS(tile->isa, samples);
    const int planes = fft->pattern->scoring.planes;
    const int64_t lanes = fft->spectra.kernels->lanes,
                  rows = pxi_min(lanes, tile->pixels.height - y);
    const int64_t size = lanes * state->pitch;
    if (rows < lanes)
        memset(state->rows, 0, sizeof(double) * (size_t)(planes * size));
    if (state->count > planes + 1)
        memset(block_of(fft, state, planes + 1), 0, sizeof(double) * (size_t)size);
    for (int plane = 0; plane < planes; plane++) {
        const pxi_plane_reader reader = pxi_tile_reader(tile, plane);
        double *values = block_of(fft, state, plane);
        kernels->read(&reader, pxi_rect(0, y, tile->pixels.width, rows), values, state->pitch);
        pxi_row_totals totals = kernels->total(values, size);
        if (!(totals.peak <= tile->clip)) {
            tile->has_unusable |=
                kernels->screen(values, size - 8, tile->clip, block_of(fft, state, planes + 1));
            totals = kernels->total(values, size);
        }
        add_totals(&state->totals[plane], totals);
        if (fft->pattern->mask)
            kernels->square(values, size, plane == 0, block_of(fft, state, planes));
    }
    if (fft->pattern->mask)
        state->totals[planes].squares += kernels->total(block_of(fft, state, planes), size).squares;
}

static pxh_status check_in_if_large(const operands *fft, const pxi_tile *tile)
{
    return pxi_grids_are_large(&fft->spectra) ? pxi_check_in(tile->worker) : PXH_OK;
}

static pxh_status transform_samples(const operands *fft, pxi_tile *tile, tile_state *state)
{
    const int64_t lanes = fft->spectra.kernels->lanes;
    const int64_t row_values =
        (fft->pattern->scoring.planes + 2) * lanes * state->pitch + PXI_ROW_PADDING;
    PXI_TAKE(state->rows, tile->scratch, row_values);
    memset(state->rows, 0, sizeof(double) * (size_t)row_values);
    memset(state->totals, 0, sizeof state->totals);
    for (int64_t y = 0; y < tile->pixels.height; y += lanes) {
        PXI_TRY(check_in_if_large(fft, tile));
        read_block(fft, tile, state, y);
        pxi_prefetch_rows(&tile->pixels, y + lanes, y + 2 * lanes);
        for (int grid = 0; grid < state->count; grid++) {
            const pxi_fft_rows rows = {block_of(fft, state, grid), state->pitch,
                                       tile->pixels.width};
            fft->spectra.kernels->forward_rows(&fft->spectra.shape, &rows, state->grids[grid], y,
                                               state->work);
        }
    }
    return PXH_OK;
}

/* Bytes need no screening, and their type bounds their totals well enough. */
static pxh_status transform_bytes(const operands *fft, pxi_tile *tile, tile_state *state)
{
    const pxi_spectra *spectra = &fft->spectra;
    const double values = (double)(2 * spectra->shape.across.length * tile->pixels.height);
    for (int plane = 0; plane < state->count; plane++) {
        const pxh_image bytes = pxi_channels(&tile->pixels, plane, 1);
        const double pivot = tile->frame.pivot[plane], peak = fmax(pivot, UINT8_MAX - pivot);
        state->totals[plane] = (pxi_row_totals){values * peak * peak, peak};
        for (int64_t y = 0; y < bytes.height; y += spectra->kernels->lanes) {
            const pxi_fft_rows rows = {pxi_pixel_at(&bytes, 0, y), bytes.row_stride, bytes.width};
            PXI_TRY(check_in_if_large(fft, tile));
            spectra->kernels->forward_bytes(&spectra->shape, &rows, pivot, state->grids[plane], y,
                                            state->work);
        }
    }
    return PXH_OK;
}

static pxh_status transform_rows(const operands *fft, pxi_tile *tile, tile_state *state)
{
    const pxi_pattern *pattern = fft->pattern;
    const bool are_plain_bytes = tile->pixels.type == PXH_UINT8 && tile->clip == INFINITY &&
                                 tile->pixels.channels == pattern->scoring.planes && !pattern->mask;
    return are_plain_bytes ? transform_bytes(fft, tile, state)
                           : transform_samples(fft, tile, state);
}

static void convolve_strip(const operands *fft, const pxi_tile *tile, const tile_state *state,
                           int64_t index)
{
    const pxi_spectra *spectra = &fft->spectra;
    const pxi_fft_kernels *kernels = spectra->kernels;
    const pxi_fft_axis *down = &spectra->shape.down;
    const int planes = fft->pattern->scoring.planes;
    const int64_t offset = index * spectra->strip_bytes;
    char *cross = state->cross + offset;
    for (int grid = 0; grid < state->count; grid++) {
        char *strip = state->grids[grid] + offset;
        kernels->forward_strip(down, tile->pixels.height, strip, strip + spectra->strip_bytes);
        if (grid >= planes)
            continue;
        const char *weights = pxi_spectrum_strip(spectra, grid, index, state->weights);
        if (planes == 1)
            kernels->inverse_strip(down, strip, weights, cross);
        else
            kernels->multiply(down->length, strip, weights, grid == 0, cross);
    }
    if (planes > 1)
        kernels->inverse_strip(down, cross, NULL, cross);
    if (!fft->pattern->mask)
        return;
    const char *mask = pxi_spectrum_strip(spectra, planes, index, state->weights);
    for (int grid = 0; grid < state->count; grid++)
        kernels->inverse_strip(down, state->grids[grid] + offset, mask,
                               state->grids[grid] + offset);
}

static double convolution_error(const operands *fft, double tile_squares, double weight_squares)
{
    return pxi_fft_error(fft->spectra.points, tile_squares, weight_squares,
                         fft->pattern->scoring.is_float);
}

static void complete_frame(const operands *fft, const tile_state *state, pxi_frame *frame)
{
    const pxi_scoring *scoring = &fft->pattern->scoring;
    const double count = (double)scoring->pixels;
    double squares = 0, peak_squares = 0;
    for (int plane = 0; plane < scoring->planes; plane++) {
        frame->template_pivot[plane] = scoring->pivot[plane];
        squares += state->totals[plane].squares;
        peak_squares += state->totals[plane].peak * state->totals[plane].peak;
    }
    frame->most_squares = fmin(squares, count * peak_squares);
    frame->cross_error = convolution_error(fft, squares, scoring->energy);
    if (fft->pattern->mask) {
        frame->sum_error = convolution_error(fft, squares, count);
        frame->squares_error =
            convolution_error(fft, state->totals[scoring->planes].squares, count);
        if (!(frame->squares_error < INFINITY))
            frame->most_squares = INFINITY;
    }
}

static int64_t grid_size(const operands *fft)
{
    return fft->spectra.strips * fft->spectra.strip_bytes;
}

static pxh_status take_grids(const operands *fft, pxi_tile *tile)
{
    tile_state *state = NULL;
    PXI_TAKE(state, tile->scratch, 1);
    tile->state = state;
    *state = (tile_state){.pitch = pxi_round_up(tile->pixels.width, 32) + 16,
                          .count = (int)fft->spectra.count};
    PXI_TAKE(state->weights, tile->scratch, fft->spectra.strip_bytes);
    PXI_TAKE(state->work, tile->scratch, fft->spectra.work_bytes);
    for (int grid = 0; grid < state->count; grid++)
        PXI_TAKE(state->grids[grid], tile->scratch, grid_size(fft));
    state->cross = state->grids[0];
    if (fft->pattern->mask)
        PXI_TAKE(state->cross, tile->scratch, grid_size(fft));
    return PXH_OK;
}

/* With a mask, unusable pixels need a grid of their own, and so a second transform of the rows. */
static pxh_status add_grid_of_unusable(const operands *fft, pxi_tile *tile)
{
    tile_state *state = tile->state;
    PXI_TAKE(state->grids[state->count], tile->scratch, grid_size(fft));
    state->count++;
    return PXH_OK;
}

/* Gives `part` the whole tile's grids from row y on, and working memory of its own. */
static pxh_status borrow_grids(const operands *fft, const pxi_tile *whole, int64_t y,
                               pxi_tile *part)
{
    const int64_t offset = y * 2 * fft->spectra.kernels->lanes * (int64_t)sizeof(double);
    tile_state *state = NULL;
    PXI_TAKE(state, part->scratch, 1);
    part->state = state;
    *state = *(const tile_state *)whole->state;
    for (int grid = 0; grid < state->count; grid++)
        state->grids[grid] += offset;
    state->cross += offset;
    PXI_TAKE(state->work, part->scratch, fft->spectra.work_bytes);
    return PXH_OK;
}

/* Only here are the grids touched first. A shared tile is too small to delay an interrupt much. */
static pxh_status transform_own_rows(const operands *fft, pxi_tile *tile)
{
    tile_state *state = tile->state;
    for (int grid = 0; grid < state->count; grid++)
        PXI_TRY(pxi_touch_grid(&fft->spectra, state->grids[grid], tile->worker));
    return transform_rows(fft, tile, state);
}

static pxh_status start_pass(const void *prepared, pxi_tile *tile)
{
    const operands *fft = prepared;
    tile->block_rows = fft->spectra.kernels->lanes;
    if (tile->shared) {
        tile->has_unusable = tile->shared->has_unusable;
        return borrow_grids(fft, tile->shared, tile->top - tile->shared->top, tile);
    }
    PXI_TRY(take_grids(fft, tile));
    PXI_TRY(transform_own_rows(fft, tile));
    if (tile->has_unusable && fft->pattern->mask) {
        PXI_TRY(add_grid_of_unusable(fft, tile));
        PXI_TRY(transform_own_rows(fft, tile));
    }
    for (int64_t strip = 0; strip < fft->spectra.strips; strip++) {
        PXI_TRY(check_in_if_large(fft, tile));
        convolve_strip(fft, tile, tile->state, strip);
    }
    complete_frame(fft, tile->state, &tile->frame);
    return PXH_OK;
}

/* Few enough that they are still in the cache once staged, and a multiple of any `lanes`. */
enum { ROWS_PER_JOB = 16 };

/* What one job found in its rows. */
typedef struct findings {
    pxi_row_totals totals[MAX_GRIDS];
    bool has_unusable;
} findings;

typedef struct shared_pass {
    const operands *fft;
    pxi_tile *tile;
    findings *found;
} shared_pass;

static pxh_status transform_some_rows(void *argument, int64_t job, const pxi_worker *worker)
{
    const shared_pass *pass = argument;
    const int64_t y = job * ROWS_PER_JOB,
                  count = pxi_min(ROWS_PER_JOB, pass->tile->pixels.height - y);
    pxi_tile part = *pass->tile;
    part.worker = worker;
    part.scratch = worker->scratch;
    part.pixels = pxi_crop(&part.pixels, pxi_rect(0, y, part.pixels.width, count));
    pxi_stage_rows(pass->tile, y, count);
    PXI_TRY(borrow_grids(pass->fft, pass->tile, y, &part));
    tile_state *state = part.state;
    PXI_TRY(transform_rows(pass->fft, &part, state));
    memcpy(pass->found[job].totals, state->totals, sizeof state->totals);
    pass->found[job].has_unusable = part.has_unusable;
    return PXH_OK;
}

static pxh_status transform_all_rows(pxh_context *context, shared_pass *pass)
{
    pxi_tile *tile = pass->tile;
    pxi_row_totals *totals = ((tile_state *)tile->state)->totals;
    const int64_t jobs = pxi_divide_up(tile->pixels.height, ROWS_PER_JOB);
    PXI_TAKE(pass->found, tile->scratch, jobs);
    PXI_TRY(pxi_parallel(context, jobs, tile->dense->plan.transform_cost / 3, transform_some_rows,
                         pass));
    memset(totals, 0, MAX_GRIDS * sizeof *totals);
    for (const findings *found = pass->found; found < pass->found + jobs; found++) {
        tile->has_unusable |= found->has_unusable;
        for (int grid = 0; grid < MAX_GRIDS; grid++)
            add_totals(&totals[grid], found->totals[grid]);
    }
    return PXH_OK;
}

static pxh_status convolve_one_strip(void *argument, int64_t strip, const pxi_worker *worker)
{
    const shared_pass *pass = argument;
    tile_state state = *(const tile_state *)pass->tile->state;
    PXI_TAKE(state.weights, worker->scratch, pass->fft->spectra.strip_bytes);
    convolve_strip(pass->fft, pass->tile, &state, strip);
    return PXH_OK;
}

static pxh_status start_shared_pass(pxh_context *context, const void *prepared, pxi_tile *tile)
{
    const operands *fft = prepared;
    shared_pass pass = {fft, tile, NULL};
    PXI_TRY(take_grids(fft, tile));
    PXI_TRY(transform_all_rows(context, &pass));
    if (tile->has_unusable && fft->pattern->mask) {
        PXI_TRY(add_grid_of_unusable(fft, tile));
        PXI_TRY(transform_all_rows(context, &pass));
    }
    PXI_TRY(pxi_parallel(context, fft->spectra.strips, tile->dense->plan.transform_cost / 2,
                         convolve_one_strip, &pass));
    complete_frame(fft, tile->state, &tile->frame);
    return PXH_OK;
}

static void sum_rows(const void *prepared, pxi_tile *tile, int64_t y)
{
    const operands *fft = prepared;
    const tile_state *state = tile->state;
    const int planes = fft->pattern->scoring.planes;
    const bool is_whole = !fft->pattern->scoring.is_float;
    pxi_fft_rows rows = {tile->sums.cross, tile->sums.pitch, tile->width};
    fft->spectra.kernels->inverse_rows(&fft->spectra.shape, state->cross, y, is_whole, &rows,
                                       state->work);
    for (int grid = 0; fft->pattern->mask && grid < state->count; grid++) {
        rows.values = grid < planes    ? tile->sums.sum[grid]
                      : grid == planes ? tile->sums.squares
                                       : tile->sums.unusable;
        fft->spectra.kernels->inverse_rows(&fft->spectra.shape, state->grids[grid], y, is_whole,
                                           &rows, state->work);
    }
}

static void sum_words(const void *prepared, pxi_tile *tile, int64_t y, uint32_t *crosses,
                      int64_t pitch)
{
    const pxi_spectra *spectra = &((const operands *)prepared)->spectra;
    const tile_state *state = tile->state;
    const pxi_fft_rows rows = {crosses, pitch, tile->width};
    spectra->kernels->inverse_words(&spectra->shape, state->cross, y, &rows, state->work);
}

const pxi_engine pxi_fft_engine = {prepare, start_pass, start_shared_pass, sum_rows, sum_words};
