/* The test of detail, which tells one letter, tick or key from another.
 *
 * A copy that was moved or drawn anew differs a little along every edge, and a look-alike differs
 * much in one place. So each neighbourhood is aligned by itself, and the worst local error that is
 * left is compared with the template's contrast and with the error along its other edges. */
#include "copies/rules.h"

/* Errors are local root mean squares, as shares of the template's range. A copy's worst exceeds its
 * typical one by less than MOVED_ERROR; or at another scale, where type is hinted to other pixels,
 * by less than REDRAWN_ERROR. Above GREATEST_ERROR nearly all are look-alikes. bench/copies.py
 * measures what these limits miss and let in. */
#define MOVED_ERROR 0.11F
#define REDRAWN_ERROR 0.125F
#define GREATEST_ERROR 0.162F

/* Where all else agrees exactly, a smaller error is a difference too, such as a comma for a stop.
 */
#define LONE_ERROR 0.07F
#define LONE_SLOPE 6.0F

/* Video leaves errors of up to this many levels however faint the template is. They lie everywhere,
 * so their worst is at most NOISE_PEAK times the typical one, and as many times the median
 * difference along the edges. */
#define GREATEST_NOISE 16.0F
#define NOISE_PEAK 3.0F

/* In levels. The errors of a fainter template would be mostly the noise of JPEG. */
#define LEAST_RANGE 32.0F

pxi_exposure pxi_fit_exposure(const pxi_window *window, const float *figure)
{
    const pxi_reference *reference = window->reference;
    const pxi_raster *raster = &reference->raster;
    float *work = window->work, *templ = work + raster->size, *seen = templ + raster->size;
    /* Thin lines lose spread when they fall between pixels, unless both sides are blurred. Cells
     * that do not count are given the means, so that they add nothing to the blur. */
    pxi_plane_sums sums = window->kernels->sum(raster, window->weights, reference->figure, figure);
    if (!(sums.weight > 0))
        return (pxi_exposure){0};
    const float templ_mean = (float)(sums.a / sums.weight), mean = (float)(sums.b / sums.weight);
    for (int32_t i = 0; i < raster->size; i++) {
        templ[i] = (reference->figure[i] - templ_mean) * window->weights[i];
        seen[i] = (figure[i] - mean) * window->weights[i];
    }
    window->kernels->blur(raster, templ, 1, work, templ);
    window->kernels->blur(raster, seen, 1, work, seen);
    sums = window->kernels->sum(raster, window->weights, templ, seen);
    if (!(sums.aa > 0 && sums.bb > 0))
        return (pxi_exposure){0};
    const float gain = (float)copysign(sqrt(sums.bb / sums.aa), sums.ab);
    return (pxi_exposure){gain, mean - gain * templ_mean,
                          (float)(sums.ab / sqrt(sums.aa * sums.bb))};
}

/* Writes the figure at the template's exposure, without its broad differences such as a hovered
 * fill, and with the template's own cells wherever the window's do not count. */
static void level_figure(const pxi_window *window, const float *figure, pxi_exposure exposure,
                         float *work, float *levelled)
{
    const pxi_raster *raster = &window->reference->raster;
    const float *templ = window->reference->figure, *weights = window->weights;
    float *broad = work + raster->size, *reach = broad + raster->size;
    const float inverse = 1 / exposure.gain, most = PXI_HOVER_LEVELS;
    for (int32_t i = 0; i < raster->size; i++)
        levelled[i] = ((figure[i] - exposure.offset) * inverse - templ[i]) * weights[i];
    window->kernels->blur(raster, levelled, 3, work, broad);
    window->kernels->blur(raster, weights, 3, work, reach);
    for (int32_t i = 0; i < raster->size; i++) {
        const float mean = broad[i] / (reach[i] + 1e-4F);
        const float low = mean > -most ? mean : -most;
        levelled[i] += templ[i] - (low < most ? low : most) * weights[i];
    }
}

/* The mean of a plane, each cell weighed by the strength of the template's edge there. */
static float mean_along_edges(const pxi_window *window, const float *plane, float *work)
{
    const pxi_raster *raster = &window->reference->raster;
    const float *templ = window->reference->figure;
    for (int32_t i = raster->pitch; i < raster->size - raster->pitch; i++)
        work[i] = window->weights[i] * (fabsf(templ[i + 1] - templ[i - 1]) +
                                        fabsf(templ[i + raster->pitch] - templ[i - raster->pitch]));
    const pxi_plane_sums sums = window->kernels->sum(raster, work, plane, plane);
    return sums.weight > 0 ? (float)(sums.a / sums.weight) : 0;
}

/* Whether half of the figure's edges differ from the template's by `levels` or more. One line too
 * many among a few raises the typical error, by way of the exposure, but not this. Resampling
 * changes every edge, so there noise cannot be told. */
static bool is_noisy(const pxi_window *window, const float *figure, float levels, float *work)
{
    const pxi_reference *reference = window->reference;
    if (window->is_resampled)
        return false;
    for (int32_t i = 0; i < reference->raster.size; i++)
        work[i] = fabsf(figure[i] - reference->figure[i]) >= levels;
    return mean_along_edges(window, work, work + reference->raster.size) > 0.5F;
}

pxi_verdict pxi_judge_detail(const pxi_window *window, const float *figure, pxi_exposure exposure)
{
    const pxi_reference *reference = window->reference;
    const pxi_raster *raster = &reference->raster;
    if (exposure.gain == 0)
        return (pxi_verdict){PXH_FLAW_DETAIL, 1, pxi_middle_cell(raster)};
    float *levelled = window->work, *errors = levelled + raster->size,
          *work = errors + raster->size;
    level_figure(window, figure, exposure, work, levelled);
    const pxi_plane_pair pair = {reference->figure, levelled, reference->blur, window->blur};
    window->kernels->align(raster, &pair, work, errors);

    for (int32_t i = 0; i < raster->size; i++)
        errors[i] *= window->weights[i] > 0 ? errors[i] : 0;
    window->kernels->blur(raster, errors, 1, work, errors);
    const float inverse = 1 / fmaxf(reference->range, LEAST_RANGE);
    for (int32_t i = 0; i < raster->size; i++)
        errors[i] = window->weights[i] > 0 ? sqrtf(errors[i]) * inverse : 0;
    const pxi_worst worst = window->kernels->find_worst(raster, errors);
    const float typical = mean_along_edges(window, errors, work);
    const float usual = window->is_resampled
                            ? REDRAWN_ERROR + typical
                            : fminf(MOVED_ERROR + typical, LONE_ERROR + LONE_SLOPE * typical);
    const bool is_flawed = worst.value > fminf(usual, GREATEST_ERROR) &&
                           (worst.value > fminf(NOISE_PEAK * typical, GREATEST_NOISE * inverse) ||
                            !is_noisy(window, figure, worst.value / inverse / NOISE_PEAK, work));
    return (pxi_verdict){is_flawed ? PXH_FLAW_DETAIL : PXH_FLAW_NONE, fminf(worst.value, 1),
                         worst.cell};
}
