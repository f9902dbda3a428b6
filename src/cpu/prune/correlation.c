/* One tile's transform, its products with the levels' spectra, and its windows' variances. */
#include "cpu/prune/correlation.h"

#include "core/image.h"
#include "match/estimate.h"

enum { PADDING = 64 };

/* A distance's weights have the template's own magnitude. The others are at most a unit long. */
static double length_of(const pxi_level *level)
{
    const bool is_distance = level->shape.bound == PXI_BOUND_DISTANCE;
    return is_distance && level->group_energy > 0 ? sqrt((double)level->group_energy) : 1;
}

static void read_weights(const void *source, int64_t spectrum, int64_t y, double *values)
{
    (void)spectrum;
    const pxi_correlated_level *from = source;
    const pxi_level *level = from->level;
    const double factor = 1 / length_of(level);
    const double mean = from->is_linear ? level->group_level / sqrt(level->shape.taps) : 0;
    for (int64_t x = 0; x < level->shape.columns; x++)
        values[x] = level->group_weights[y * level->shape.columns + x] * factor + mean;
}

static bool has_level_term(pxi_bound bound)
{
    return bound == PXI_BOUND_RAW || bound == PXI_BOUND_DISTANCE;
}

pxh_status pxi_make_correlator(pxh_context *context, const pxi_plan *plan, pxi_sum_kind kind,
                               const pxi_correlated_level *levels, int count,
                               const pxi_correlator **correlator)
{
    pxi_correlator *made = NULL;
    PXI_TAKE(made, &context->scratch, 1);
    *correlator = made;
    *made = (pxi_correlator){.isa = context->isa, .kind = kind, .count = count};
    for (int i = 0; i < count; i++) {
        const pxi_level_shape *shape = &levels[i].level->shape;
        made->greatest_width = pxi_max(made->greatest_width, shape->columns);
        made->greatest_height = pxi_max(made->greatest_height, shape->rows);
        made->greatest_area = pxi_max(made->greatest_area, shape->taps);
        made->needs_means |= has_level_term(shape->bound);
        made->levels[i] = levels[i];
        made->spectra[i] = (pxi_spectra){.kernels = PXI_KERNELS(context->isa, float_fft),
                                         .width = shape->columns,
                                         .height = shape->rows,
                                         .read = read_weights,
                                         .source = &made->levels[i],
                                         .count = 1};
        PXI_TRY(pxi_make_spectra(context, plan, &made->spectra[i]));
    }
    return PXH_OK;
}

static pxh_status take_memory(pxi_correlation *tile, pxi_arena *scratch)
{
    const pxi_correlator *batch = tile->correlator;
    const pxi_spectra *spectra = &batch->spectra[0];
    const pxh_image *pixels = &tile->quantiser.pixels;
    const int64_t lanes = spectra->kernels->lanes;
    const int64_t row_pitch = pxi_round_up(pixels->width, 32) + 48;
    float *values = NULL;
    PXI_TAKE(values, scratch, lanes * row_pitch);
    tile->rows = (pxi_fft_rows){memset(values, 0, sizeof *values * (size_t)(lanes * row_pitch)),
                                row_pitch, pixels->width};
    PXI_TAKE(tile->work, scratch, spectra->work_bytes);
    PXI_TAKE(tile->grid, scratch, spectra->strips * spectra->strip_bytes);
    tile->product = tile->grid;
    if (batch->count > 1)
        PXI_TAKE(tile->product, scratch, spectra->strips * spectra->strip_bytes);

    const int64_t pitch = tile->pitch = pxi_round_up(pixels->width, 32) + PADDING;
    PXI_TAKE(tile->quanta, scratch, (pixels->height + 1) * pitch);
    tile->quanta = (int16_t *)memset(tile->quanta, 0, sizeof *tile->quanta * (size_t)pitch) + pitch;
    pxi_variances *known = &tile->known;
    *known = (pxi_variances){.rows = batch->count > 1 ? pixels->height : 1,
                             .lead = pxi_round_up(batch->greatest_width, 32) + 32};
    PXI_TAKE(known->values, scratch, (1 + batch->needs_means) * known->rows * pitch);
    known->means = batch->needs_means ? known->values + known->rows * pitch : NULL;
    PXI_TAKE(known->sums, scratch, 2 * (known->lead + pitch));
    known->sums += known->lead;
    known->squares = known->sums + pitch + known->lead;
    return PXH_OK;
}

static pxh_status transform_rows(pxi_correlation *tile, const pxi_worker *worker)
{
    const pxi_spectra *spectra = &tile->correlator->spectra[0];
    const pxi_quantiser *quantiser = &tile->quantiser;
    const int64_t lanes = spectra->kernels->lanes, width = quantiser->pixels.width;
    for (int64_t top = 0; top < quantiser->pixels.height; top += lanes) {
        PXI_TRY(pxi_grids_are_large(spectra) ? pxi_check_in(worker) : PXH_OK);
        for (int64_t y = top; y < top + lanes; y++) {
            float *row = (float *)tile->rows.values + (y - top) * tile->rows.pitch;
            if (y >= quantiser->pixels.height) {
                memset(row, 0, sizeof *row * (size_t)width);
                continue;
            }
            pxi_read_quantiser_row(quantiser, y);
            tile->squares += PXI_KERNELS(quantiser->isa, quantised)
                                 ->rescale(quantiser->work, width, quantiser->scale,
                                           quantiser->offset, row, tile->quanta + y * tile->pitch);
        }
        spectra->kernels->forward_rows(&spectra->shape, &tile->rows, tile->grid, top, tile->work);
    }
    return PXH_OK;
}

pxh_status pxi_start_correlation(const pxi_correlator *correlator, const pxh_image *cells,
                                 pxh_rect groups, const pxi_worker *worker, pxi_correlation *tile,
                                 bool *can_correlate)
{
    const pxh_rect covered = {groups.x, groups.y, groups.width + correlator->greatest_width - 1,
                              groups.height + correlator->greatest_height - 1};
    const pxh_image pixels =
        pxi_crop(cells, pxi_rect_intersect(covered, pxi_rect(0, 0, cells->width, cells->height)));
    /* A window's sum of squares must fit in 31 bits. */
    const int32_t greatest =
        (int32_t)fmin(sqrt(INT32_MAX / (double)correlator->greatest_area) - 2, INT16_MAX);
    *tile = (pxi_correlation){.correlator = correlator, .index = -1};
    PXI_TRY(pxi_start_quantiser(correlator->isa, &pixels, &correlator->kind, greatest,
                                worker->scratch, &tile->quantiser));
    /* A cell of finite pixels may be NaN too, if its sum overflowed both ways. */
    *can_correlate = tile->quantiser.scale > 0 &&
                     !(tile->quantiser.has_nan && correlator->levels[0].level->shape.side > 1);
    if (!*can_correlate)
        return PXH_OK;
    PXI_TRY(take_memory(tile, worker->scratch));
    PXI_TRY(transform_rows(tile, worker));
    tile->rows.width = groups.width;
    return PXH_OK;
}

static pxi_quantised_test describe_test(const pxi_correlation *tile, int index)
{
    const pxi_correlated_level *from = &tile->correlator->levels[index];
    const pxi_level *level = from->level;
    const pxi_quantiser *quantiser = &tile->quantiser;
    const pxi_bound bound = from->is_linear ? PXI_BOUND_NONE : level->shape.bound;
    const double root_taps = sqrt(level->shape.taps);
    const double scale = bound == PXI_BOUND_DISTANCE ? quantiser->scale : 1;

    /* The dot product has the unrounded values. The variance and the mean have the quanta, so their
     * rounding counts once for the norm, and once more if the mean joins the dot product. */
    double error =
        0x1p-24 * pxi_fft_roundings(tile->correlator->spectra[index].points, tile->squares, 1) +
        quantiser->error * root_taps;
    if (!quantiser->is_exact && bound != PXI_BOUND_NONE)
        error += (bound == PXI_BOUND_RAW ? 2 : 1) * (0.5 + quantiser->error) * root_taps;
    if (has_level_term(bound))
        error += 0x1p-21 * (root_taps * (quantiser->greatest + fabsf(quantiser->offset)) +
                            fabs(level->group_level * scale));
    return (pxi_quantised_test){.bound = bound,
                                .error = (float)error,
                                .is_exact = quantiser->is_exact,
                                .root_taps = (float)root_taps,
                                .offset = quantiser->offset,
                                .dot_factor = (float)(length_of(level) * scale),
                                .level = (float)(level->group_level * scale),
                                .energy = (float)(level->group_energy * scale * scale)};
}

bool pxi_correlate_with(pxi_correlation *tile, int index, pxi_quantised_test *test)
{
    *test = describe_test(tile, index);
    if (!(fabsf(test->level) < 0x1p40F && test->dot_factor < 0x1p40F &&
          test->dot_factor > 0x1p-40F))
        return false;
    const pxi_spectra *spectra = &tile->correlator->spectra[index];
    for (int64_t at = 0; at < spectra->strips * spectra->strip_bytes; at += spectra->strip_bytes) {
        if (tile->index < 0)
            spectra->kernels->forward_strip(&spectra->shape.down, tile->quantiser.pixels.height,
                                            tile->grid + at, NULL);
        spectra->kernels->inverse_strip(&spectra->shape.down, tile->grid + at,
                                        spectra->grids[0] + at, tile->product + at);
    }
    tile->index = index;
    tile->first_row = -1;
    pxi_variances *known = &tile->known;
    if (known->width != spectra->width || known->height != spectra->height) {
        known->width = spectra->width;
        known->height = spectra->height;
        known->rows_slid = 0;
        memset(known->sums - known->lead, 0,
               sizeof *known->sums * 2 * (size_t)(known->lead + tile->pitch));
    }
    return true;
}

static const float *dots_at(pxi_correlation *tile, int64_t y)
{
    const pxi_spectra *spectra = &tile->correlator->spectra[tile->index];
    const int64_t first_row = y & -(int64_t)spectra->kernels->lanes;
    if (first_row != tile->first_row)
        spectra->kernels->inverse_rows(&spectra->shape, tile->product, first_row, false,
                                       &tile->rows, tile->work);
    tile->first_row = first_row;
    return (const float *)tile->rows.values + (y - first_row) * tile->rows.pitch;
}

/* Slides the windows down to row y, and returns where that row's variances and means lie. */
static int64_t slide_to(pxi_correlation *tile, int64_t y)
{
    const pxi_quantised_kernels *kernels = PXI_KERNELS(tile->quantiser.isa, quantised);
    const int64_t width = tile->quantiser.pixels.width, pitch = tile->pitch;
    pxi_variances *known = &tile->known;
    for (; known->rows_slid < y + known->height; known->rows_slid++) {
        const int64_t finished = known->rows_slid + 1 - known->height;
        const int64_t at = known->rows > 1 ? finished * pitch : 0;
        kernels->slide_down(tile->quanta + known->rows_slid * pitch,
                            tile->quanta + pxi_max(finished - 1, -1) * pitch, width, known->sums,
                            known->squares);
        if (finished == y || (finished >= 0 && known->rows > 1))
            kernels->find_variances(known->sums, known->squares, known->width, known->height,
                                    width - known->width + 1, tile->quantiser.work,
                                    known->values + at, known->means ? known->means + at : NULL);
    }
    return known->rows > 1 ? y * pitch : 0;
}

pxi_quantised_row pxi_correlated_row(pxi_correlation *tile, int64_t x, int64_t y, int64_t count)
{
    pxi_quantised_row row = {.dots = dots_at(tile, y) + x, .count = count};
    if (tile->correlator->levels[tile->index].is_linear)
        return row;
    const int64_t at = slide_to(tile, y) + x;
    row.variances = tile->known.values + at;
    row.means = tile->known.means ? tile->known.means + at : NULL;
    return row;
}
