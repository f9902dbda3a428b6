#include "cpu/match/shading.h"

#include "cpu/kernels/boxes.h"
#include "cpu/kernels/cells.h"

static int64_t half_range(const pxh_image *pixels)
{
    return (pixels->type == PXH_UINT8 ? 128 : 32768) * pixels->channels;
}

bool pxi_shades_are_exact(const pxh_image *pixels, int32_t reach)
{
    return !pxi_type_is_float(pixels->type) && half_range(pixels) <= reach;
}

void pxi_sum_shading_row(const pxi_shading *shading, int64_t y)
{
    PXI_KERNELS(shading->isa, cells)->sum_channels(&shading->pixels, y, shading->work);
}

/* NaN may become any shade: its windows are no candidates. */
static void fit_to_values(pxi_shading *shading, int32_t reach)
{
    const int64_t width = shading->pixels.width;
    double least = INFINITY, greatest = -INFINITY;
    for (int64_t y = 0; y < shading->pixels.height; y++) {
        pxi_sum_shading_row(shading, y);
        memset(shading->work + width, 0xFF, sizeof(float) * PXI_EXTREMES_PADDING); /* NaN */
        const pxi_extremes row =
            PXI_KERNELS(shading->isa, boxes)->find_extremes(shading->work, width);
        least = fmin(least, row.least);
        greatest = fmax(greatest, row.greatest);
    }
    const double peak = least > greatest ? 0 : fmax(fmax(-least, greatest), 0x1p-100);
    const bool is_float = pxi_type_is_float(shading->pixels.type);
    /* Float's own rounding must stay well below one shade. */
    double scale =
        fmin((reach - 2) * 2 / fmax(greatest - least, 0x1p-100), is_float ? 0x1p19 / peak : 1);
    scale = peak == 0 ? 1 : peak < 0x1p100 ? scale : 0;
    shading->scale = (float)scale;
    shading->offset = peak == 0 ? 0 : (float)rint((least + greatest) / 2 * shading->scale);
    shading->error = (float)(scale * peak * 0x1p-21);
    shading->is_exact = !is_float && scale == 1;
}

pxh_status pxi_start_shading(pxi_isa isa, const pxh_image *pixels, int32_t reach,
                             pxi_arena *scratch, pxi_shading *shading)
{
    *shading = (pxi_shading){
        *pixels, isa, 1, pixels->type == PXH_INT16 ? 0 : (float)half_range(pixels), 0, true, NULL};
    PXI_TAKE(shading->work, scratch, pixels->width * pxi_sample_step(pixels) + PXI_ROW_PADDING);
    if (!pxi_shades_are_exact(pixels, reach))
        fit_to_values(shading, reach);
    return PXH_OK;
}
