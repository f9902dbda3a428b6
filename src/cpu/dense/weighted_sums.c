/* The sums of a tile's windows under a template's weights, by FFT. */
#include "cpu/dense/weighted_sums.h"

#include "core/image.h"
#include "cpu/exact/kernels/samples.h"

/* With w the pixels less the pivot: the sums of m m w v, m m w w, m w and m m w, and the number of
 * strays. Only the methods that take off a mean need the third and fourth. */
enum { CROSS, SQUARES, WEIGHTED, TWICE_WEIGHTED, STRAYS, SUMS };
enum { OF_SUPPORT, OF_MMV, OF_MM, OF_M, SPECTRA };

/* Each sum is one input under one spectrum. An input lies in the grid of the first sum that uses
 * it. */
static const struct {
    int input, spectrum;
} recipes[SUMS] = {[CROSS] = {CROSS, OF_MMV},
                   [SQUARES] = {SQUARES, OF_MM},
                   [WEIGHTED] = {CROSS, OF_M},
                   [TWICE_WEIGHTED] = {CROSS, OF_MM},
                   [STRAYS] = {STRAYS, OF_SUPPORT}};

typedef struct plane_source {
    const pxi_weighted_plane *plane;
    int64_t width;
} plane_source;

static void read_weights(const void *source, int64_t spectrum, int64_t y, double *row)
{
    const plane_source *from = source;
    const double *weights = from->plane->weights + y * from->width;
    const double *values = from->plane->values + y * from->width;
    for (int64_t x = 0; x < from->width; x++) {
        const double m = weights[x];
        row[x] = spectrum == OF_SUPPORT ? m > 0
                 : spectrum == OF_M     ? m
                 : spectrum == OF_MM    ? m * m
                                        : m * m * values[x];
    }
}

pxh_status pxi_make_weighted_spectra(pxh_context *context, const pxi_weighted *weighted,
                                     const pxi_plan *plan, pxi_weighted_spectra *spectra)
{
    spectra->weighted = weighted;
    spectra->isa = context->isa;
    plane_source *sources = NULL;
    PXI_TAKE(sources, &context->scratch, weighted->channels);
    for (int64_t c = 0; c < weighted->channels; c++) {
        sources[c] = (plane_source){&weighted->planes[c], weighted->width};
        spectra->planes[c] =
            (pxi_spectra){.kernels = PXI_KERNELS(context->isa, fft),
                          .width = weighted->width,
                          .height = weighted->height,
                          .read = read_weights,
                          .source = &sources[c],
                          .count = pxi_is_centred(weighted->method) ? SPECTRA : OF_M};
        PXI_TRY(pxi_make_spectra(context, plan, &spectra->planes[c]));
    }
    return PXH_OK;
}

/* One plane's. */
typedef struct transforms {
    const pxi_spectra *spectra;
    const pxi_samples_kernels *kernels;
    const pxi_worker *worker;
    pxi_plane_reader reader;
    double clip, peak; /* the latter of the pixels that are not strays */
    bool is_wanted[SUMS], has_strays;
    char *grids[SUMS], *work;
    pxi_fft_rows rows[SUMS]; /* a block of each */
} transforms;

static pxh_status take_memory(transforms *state)
{
    const pxi_spectra *spectra = state->spectra;
    pxi_arena *scratch = state->worker->scratch;
    const int64_t width = state->reader.pixels.width, pitch = pxi_round_up(width, 32) + 16;
    const int64_t size = spectra->kernels->lanes * pitch + PXI_ROW_PADDING;
    PXI_TAKE(state->work, scratch, spectra->work_bytes);
    for (int sum = 0; sum < SUMS; sum++) {
        double *values = NULL;
        PXI_TAKE(values, scratch, size);
        state->rows[sum] =
            (pxi_fft_rows){memset(values, 0, sizeof *values * (size_t)size), pitch, width};
        PXI_TAKE(state->grids[sum], scratch, spectra->strips * spectra->strip_bytes);
        PXI_TRY(pxi_touch_grid(spectra, state->grids[sum], state->worker));
    }
    return PXH_OK;
}

static bool is_input(const transforms *state, int sum)
{
    return state->is_wanted[sum] && recipes[sum].input == sum;
}

static pxh_status transform_rows(transforms *state)
{
    const pxi_spectra *spectra = state->spectra;
    const pxh_image *plane = &state->reader.pixels;
    const int64_t lanes = spectra->kernels->lanes, pitch = state->rows[0].pitch,
                  size = lanes * pitch;
    double *values = state->rows[CROSS].values, *flags = state->rows[STRAYS].values;
    for (int64_t y = 0; y < plane->height; y += lanes) {
        PXI_TRY(pxi_check_in(state->worker));
        const pxh_rect block = {0, y, plane->width, pxi_min(lanes, plane->height - y)};
        state->kernels->read(&state->reader, block, values, pitch);
        if (state->has_strays)
            memset(flags, 0, sizeof *flags * (size_t)size);
        state->has_strays |= state->kernels->screen(values, size, state->clip, flags);
        if (state->is_wanted[SQUARES]) {
            state->peak = fmax(state->peak, state->kernels->total(values, size).peak);
            state->kernels->square(values, size, true, state->rows[SQUARES].values);
        }
        for (int sum = 0; sum < SUMS; sum++)
            if (is_input(state, sum))
                spectra->kernels->forward_rows(&spectra->shape, &state->rows[sum],
                                               state->grids[sum], y, state->work);
    }
    return PXH_OK;
}

/* The last sum first, since an input gives way to its own sum. */
static pxh_status convolve(const transforms *state)
{
    const pxi_spectra *spectra = state->spectra;
    const pxi_fft_axis *down = &spectra->shape.down;
    for (int64_t at = 0; at < spectra->strips * spectra->strip_bytes; at += spectra->strip_bytes) {
        PXI_TRY(pxi_check_in(state->worker));
        for (int sum = 0; sum < SUMS; sum++)
            if (is_input(state, sum))
                spectra->kernels->forward_strip(down, state->reader.pixels.height,
                                                state->grids[sum] + at, NULL);
        for (int sum = SUMS - 1; sum >= 0; sum--)
            if (state->is_wanted[sum])
                spectra->kernels->inverse_strip(down, state->grids[recipes[sum].input] + at,
                                                spectra->grids[recipes[sum].spectrum] + at,
                                                state->grids[sum] + at);
    }
    return PXH_OK;
}

static void add_row(const transforms *state, const pxi_weighted_plane *plane, int64_t y,
                    const pxi_weighted_sums *totals)
{
    const double *sums[SUMS];
    for (int sum = 0; sum < SUMS; sum++)
        sums[sum] = (const double *)state->rows[sum].values +
                    y % state->spectra->kernels->lanes * state->rows[sum].pitch;
    const int64_t width = totals->width;
    for (int64_t x = 0; state->is_wanted[STRAYS] && x < width; x++)
        totals->strays[y * width + x] += sums[STRAYS][x];
    if (!totals->cross)
        return;
    double *restrict cross = totals->cross + y * width, *restrict squares =
                                                            totals->squares + y * width;
    const double per_weight = state->is_wanted[WEIGHTED] ? plane->per_weight : 0;
    const double value_sum = plane->value_sum;
    const double square_weight_sum = plane->square_weight_sum;
    for (int64_t x = 0; x < width; x++) {
        const double mean = sums[WEIGHTED][x] * per_weight;
        cross[x] += sums[CROSS][x] - mean * value_sum;
        squares[x] +=
            sums[SQUARES][x] + mean * (mean * square_weight_sum - 2 * sums[TWICE_WEIGHTED][x]);
    }
}

static pxh_status add_plane(transforms *state, const pxi_weighted_plane *plane,
                            double *room_for_strays, pxi_weighted_sums *sums)
{
    const pxi_spectra *spectra = state->spectra;
    PXI_TRY(take_memory(state));
    PXI_TRY(transform_rows(state));
    if (state->has_strays && !state->is_wanted[STRAYS]) {
        state->is_wanted[STRAYS] = true;
        PXI_TRY(transform_rows(state));
    }
    PXI_TRY(convolve(state));
    sums->most_squares += state->peak * state->peak * plane->square_weight_sum;
    if (state->is_wanted[STRAYS] && !sums->strays)
        sums->strays =
            memset(room_for_strays, 0, sizeof(double) * (size_t)(sums->width * sums->height));
    for (int64_t y = 0; y < sums->height; y++) {
        const bool starts_block = y % spectra->kernels->lanes == 0;
        PXI_TRY(starts_block ? pxi_check_in(state->worker) : PXH_OK);
        for (int sum = 0; starts_block && sum < SUMS; sum++)
            if (state->is_wanted[sum])
                spectra->kernels->inverse_rows(&spectra->shape, state->grids[sum], y, false,
                                               &state->rows[sum], state->work);
        add_row(state, plane, y, sums);
    }
    return PXH_OK;
}

pxh_status pxi_take_weighted_sums(const pxi_weighted_spectra *spectra, const pxh_image *pixels,
                                  const pxi_weighted_frame *frame, bool only_strays,
                                  const pxi_worker *worker, pxi_weighted_sums *sums)
{
    const pxi_weighted *weighted = spectra->weighted;
    *sums = (pxi_weighted_sums){.width = pixels->width - weighted->width + 1,
                                .height = pixels->height - weighted->height + 1};
    const int64_t area = sums->width * sums->height;
    double *room = NULL;
    PXI_TAKE(room, worker->scratch, 3 * area);
    if (!only_strays) {
        sums->cross = memset(room + area, 0, 2 * sizeof(double) * (size_t)area);
        sums->squares = sums->cross + area;
    }
    const bool has_means = !only_strays && pxi_is_centred(weighted->method);
    const pxi_mark mark = pxi_arena_mark(worker->scratch);
    for (int64_t c = 0; c < weighted->channels; c++, pxi_arena_release(mark)) {
        transforms state = {
            .spectra = &spectra->planes[c],
            .kernels = PXI_KERNELS(spectra->isa, samples),
            .worker = worker,
            .reader = {pxi_channels(pixels, c, 1), 1, frame->pivots[c]},
            .clip = frame->clip,
            .is_wanted = {!only_strays, !only_strays, has_means, has_means, only_strays}};
        if (weighted->planes[c].weight_sum > 0)
            PXI_TRY(add_plane(&state, &weighted->planes[c], room, sums));
    }
    return PXH_OK;
}
