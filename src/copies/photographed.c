/* The rule for photographed templates: a copy reaches the matcher's default threshold, or falls
 * short of it only by grain and slight misalignment, which coarse cells average away. */
#include "copies/rules.h"

/* The mismatch of a part is the root mean square of its error, after the best exposure for the
 * whole, over twice the template's standard deviation. Of the places in photographs that fall just
 * short of the threshold and are no copy, 19 in 20 exceed this. */
#define GREATEST_MISMATCH 0.2F

pxi_verdict pxi_judge_photographed(const pxi_window *window)
{
    const pxi_reference *reference = window->reference;
    const pxi_raster *raster = &reference->raster;
    const float *templ = reference->figure, *weights = window->weights;
    float *work = window->work, *errors = work + raster->size;
    float *figure = window->work + PXI_DETAIL_PLANES * raster->size;
    pxi_mix_figure(reference, window->channels, figure);
    const pxi_exposure exposure = pxi_fit_exposure(window, figure);
    const pxi_plane_sums sums = window->kernels->sum(raster, weights, templ, templ);
    const double variance = (sums.aa - sums.a * sums.a / sums.weight) / sums.weight;

    pxi_worst worst = {1, pxi_middle_cell(raster)};
    if (exposure.gain != 0 && variance > 0) {
        for (int32_t i = 0; i < raster->size; i++) {
            const float error = (figure[i] - exposure.offset) / exposure.gain - templ[i];
            errors[i] = weights[i] > 0 ? weights[i] * weights[i] * error * error : 0;
        }
        window->kernels->blur(raster, errors, 3, work, errors);
        worst = window->kernels->find_worst(raster, errors);
        worst.value = (float)fmin(sqrt(worst.value / variance) / 2, 1);
    }
    const bool is_copy =
        window->score >= reference->templ->default_threshold || worst.value <= GREATEST_MISMATCH;
    return (pxi_verdict){is_copy ? PXH_FLAW_NONE : PXH_FLAW_DETAIL, worst.value, worst.cell};
}
