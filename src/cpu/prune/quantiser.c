/* Choosing the scale and offset that fit a tile's values to their quanta. */
#include "cpu/prune/quantiser.h"

#include "cpu/prune/kernels/cells.h"
#include "cpu/prune/kernels/quantised.h"

pxi_sum_kind pxi_kind_of_sums(const pxh_image *image, int64_t side)
{
    const int64_t half_range =
        (image->type == PXH_UINT8 ? 128 : 32768) * image->channels * side * side;
    const bool is_exact = !pxi_type_is_float(image->type) && half_range <= 1 << 23;
    /* A cell is at most 2 * side + 4 additions deep. */
    const double roundings = 8 + (is_exact || side == 1 ? 0 : 2 * (double)side + 6);
    return (pxi_sum_kind){is_exact, image->type == PXH_INT16 ? 0 : half_range, half_range,
                          roundings * 0x1p-24};
}

void pxi_read_quantiser_row(const pxi_quantiser *quantiser, int64_t y)
{
    PXI_KERNELS(quantiser->isa, cells)->sum_channels(&quantiser->pixels, y, quantiser->work);
}

static void fit_to_values(pxi_quantiser *quantiser, const pxi_sum_kind *kind, int32_t reach)
{
    pxi_value_range range = {INFINITY, -INFINITY, false};
    for (int64_t y = 0; y < quantiser->pixels.height; y++) {
        pxi_read_quantiser_row(quantiser, y);
        PXI_KERNELS(quantiser->isa, quantised)
            ->widen_range(quantiser->work, quantiser->pixels.width, &range);
    }
    const double least = range.least, greatest = range.greatest;
    const double peak = least > greatest ? 0 : fmax(fmax(-least, greatest), 0x1p-100);
    /* Float's own rounding must stay well below one quantum. */
    double scale =
        fmin((reach - 2) * 2 / fmax(greatest - least, 0x1p-100), 0.25 / kind->error / peak);
    scale = peak == 0 || (kind->is_exact && scale > 1) ? 1 : peak < 0x1p100 ? scale : 0;
    quantiser->scale = (float)scale;
    quantiser->offset = peak == 0 ? 0 : (float)rint((least + greatest) / 2 * quantiser->scale);
    quantiser->is_exact = kind->is_exact && scale == 1;
    quantiser->error = quantiser->is_exact ? 0 : (float)(scale * peak * kind->error);
    quantiser->has_nan = range.has_nan;
}

pxh_status pxi_start_quantiser(pxi_isa isa, const pxh_image *pixels, const pxi_sum_kind *kind,
                               int32_t greatest, pxi_arena *scratch, pxi_quantiser *quantiser)
{
    *quantiser = (pxi_quantiser){.pixels = *pixels,
                                 .isa = isa,
                                 .scale = 1,
                                 .greatest = (float)greatest,
                                 .offset = (float)kind->middle,
                                 .is_exact = true};
    PXI_TAKE(quantiser->work, scratch, pixels->width * pxi_sample_step(pixels) + PXI_ROW_PADDING);
    if (!kind->is_exact || kind->half_range > greatest)
        fit_to_values(quantiser, kind, greatest);
    return PXH_OK;
}
