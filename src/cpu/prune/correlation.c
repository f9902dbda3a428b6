#include "cpu/prune/correlation.h"

#include "match/estimate.h"

enum { PADDING = 64 };

static void read_weights(const void *source, int64_t spectrum, int64_t y, double *values)
{
    (void)spectrum;
    const pxi_unit_weights *from = source;
    for (int64_t x = 0; x < from->width; x++)
        values[x] = (from->values[y * from->width + x] - from->mean) * from->factor;
}

pxh_status pxi_make_correlator(pxh_context *context, const pxi_plan *plan, pxi_sum_kind kind,
                               const pxi_unit_weights *weights, int count,
                               const pxi_correlator **correlator)
{
    pxi_correlator *made = NULL;
    PXI_TAKE(made, &context->scratch, 1);
    *correlator = made;
    made->isa = context->isa;
    made->kind = kind;
    made->count = count;
    made->greatest_width = made->greatest_height = made->greatest_area = 0;
    for (int i = 0; i < count; i++) {
        const int64_t width = weights[i].width, height = weights[i].height;
        made->greatest_width = pxi_max(made->greatest_width, width);
        made->greatest_height = pxi_max(made->greatest_height, height);
        made->greatest_area = pxi_max(made->greatest_area, width * height);
        made->spectra[i] = (pxi_spectra){.kernels = PXI_KERNELS(context->isa, float_fft),
                                         .width = width,
                                         .height = height,
                                         .read = read_weights,
                                         .source = &weights[i],
                                         .count = 1};
        PXI_TRY(pxi_make_spectra(context, plan, &made->spectra[i]));
    }
    return PXH_OK;
}

static pxh_status take_memory(pxi_correlation *patch, int64_t width, pxi_arena *scratch)
{
    const pxi_correlator *party = patch->correlator;
    const pxi_spectra *spectra = &party->spectra[0];
    const pxh_image *pixels = &patch->quantiser.pixels;
    const int64_t shift = pxi_divide_up(width, 2), lanes = spectra->kernels->lanes;
    const int64_t row_pitch = pxi_round_up(shift + spectra->shape.across.length, 32) + 48;
    float *values = NULL;
    PXI_TAKE(values, scratch, lanes * row_pitch);
    patch->rows = (pxi_fft_rows){memset(values, 0, sizeof *values * (size_t)(lanes * row_pitch)),
                                 row_pitch, shift};
    PXI_TAKE(patch->work, scratch, spectra->work_bytes);
    PXI_TAKE(patch->grid, scratch, spectra->strips * spectra->strip_bytes);
    patch->product = patch->grid;
    if (party->count > 1)
        PXI_TAKE(patch->product, scratch, spectra->strips * spectra->strip_bytes);

    const int64_t pitch = patch->pitch = pxi_round_up(pixels->width, 32) + PADDING;
    PXI_TAKE(patch->shades, scratch, (pixels->height + 1) * pitch);
    patch->shades =
        (int16_t *)memset(patch->shades, 0, sizeof *patch->shades * (size_t)pitch) + pitch;
    pxi_variances *known = &patch->known;
    *known = (pxi_variances){.rows = party->count > 1 ? pixels->height : 1,
                             .lead = pxi_round_up(party->greatest_width, 32) + 32};
    PXI_TAKE(known->values, scratch, known->rows * pitch);
    PXI_TAKE(known->sums, scratch, 2 * (known->lead + pitch));
    known->sums += known->lead;
    known->squares = known->sums + pitch + known->lead;
    return PXH_OK;
}

static void transform_rows(pxi_correlation *patch)
{
    const pxi_spectra *spectra = &patch->correlator->spectra[0];
    const pxi_quantiser *quantiser = &patch->quantiser;
    const int64_t lanes = spectra->kernels->lanes, width = quantiser->pixels.width;
    for (int64_t top = 0; top < quantiser->pixels.height; top += lanes) {
        for (int64_t y = top; y < top + lanes; y++) {
            float *row = (float *)patch->rows.values + (y - top) * patch->rows.pitch;
            if (y >= quantiser->pixels.height) {
                memset(row, 0, sizeof *row * (size_t)width);
                continue;
            }
            pxi_read_quantiser_row(quantiser, y);
            patch->squares +=
                PXI_KERNELS(quantiser->isa, quantised)
                    ->rescale(quantiser->work, width, quantiser->scale, quantiser->offset, row,
                              patch->shades + y * patch->pitch);
        }
        spectra->kernels->forward_rows(&spectra->shape, &patch->rows, patch->grid, top,
                                       patch->work);
    }
}

pxh_status pxi_start_correlation(const pxi_correlator *correlator, const pxh_image *pixels,
                                 int64_t width, pxi_arena *scratch, pxi_correlation *patch)
{
    const int32_t reach =
        (int32_t)fmin(sqrt(INT32_MAX / (double)correlator->greatest_area) - 2, INT16_MAX);
    *patch = (pxi_correlation){.correlator = correlator};
    PXI_TRY(pxi_start_quantiser(correlator->isa, pixels, &correlator->kind, reach, scratch,
                                &patch->quantiser));
    if (patch->quantiser.scale == 0)
        return PXH_OK;
    PXI_TRY(take_memory(patch, width, scratch));
    transform_rows(patch);
    return PXH_OK;
}

pxi_shade_test pxi_correlate_with(pxi_correlation *patch, int index)
{
    const pxi_spectra *spectra = &patch->correlator->spectra[index];
    const pxi_quantiser *quantiser = &patch->quantiser;
    for (int64_t at = 0; at < spectra->strips * spectra->strip_bytes; at += spectra->strip_bytes) {
        if (!patch->turn)
            spectra->kernels->forward_strip(&spectra->shape.down, quantiser->pixels.height,
                                            patch->grid + at);
        spectra->kernels->inverse_strip(&spectra->shape.down, patch->grid + at,
                                        spectra->grids[0] + at, patch->product + at);
    }
    patch->turn = spectra;
    patch->first_row = -1;
    pxi_variances *known = &patch->known;
    if (known->width != spectra->width || known->height != spectra->height) {
        known->width = spectra->width;
        known->height = spectra->height;
        known->rows_slid = 0;
        memset(known->sums - known->lead, 0,
               sizeof *known->sums * 2 * (size_t)(known->lead + patch->pitch));
    }

    /* The dot product has the unrounded values, and the norm has the shades. */
    const double root_area = sqrt((double)(spectra->width * spectra->height));
    const double error = 0x1p-24 * pxi_fft_roundings(spectra->points, 2 * patch->squares, 1) +
                         quantiser->error * root_area;
    const double rounding = quantiser->is_exact ? 0 : (0.5 + quantiser->error) * root_area;
    return (pxi_shade_test){.dot_error = (float)error,
                            .margin = (float)(error + rounding),
                            .rejects_flat = quantiser->is_exact};
}

const float *pxi_dots_at(pxi_correlation *patch, int64_t row)
{
    const pxi_spectra *spectra = patch->turn;
    const int64_t first_row = row & -(int64_t)spectra->kernels->lanes;
    if (first_row != patch->first_row)
        spectra->kernels->inverse_rows(&spectra->shape, patch->product, first_row, false,
                                       &patch->rows, patch->work);
    patch->first_row = first_row;
    return (const float *)patch->rows.values + (row - first_row) * patch->rows.pitch;
}

const float *pxi_variances_at(pxi_correlation *patch, int64_t row)
{
    const pxi_quantised_kernels *kernels = PXI_KERNELS(patch->quantiser.isa, quantised);
    const int64_t width = patch->quantiser.pixels.width, pitch = patch->pitch;
    pxi_variances *known = &patch->known;
    for (; known->rows_slid < row + known->height; known->rows_slid++) {
        const int64_t finished = known->rows_slid + 1 - known->height;
        kernels->slide_down(patch->shades + known->rows_slid * pitch,
                            patch->shades + pxi_max(finished - 1, -1) * pitch, width, known->sums,
                            known->squares);
        if (finished == row || (finished >= 0 && known->rows > 1))
            kernels->find_variances(known->sums, known->squares, known->width, known->height,
                                    width - known->width + 1, patch->quantiser.work,
                                    known->values + (known->rows > 1 ? finished : 0) * pitch);
    }
    return known->values + (known->rows > 1 ? row : 0) * pitch;
}

pxh_status pxi_take_row_bounds(pxi_arena *scratch, int64_t width, pxi_row_bounds *bounds)
{
    const int64_t pitch = pxi_round_up(width, 32) + PADDING;
    PXI_TAKE(bounds->upper, scratch, 2 * pitch);
    bounds->lower = bounds->upper + pitch;
    return PXH_OK;
}
