/* A pattern's sums. */
#include "match/kernels/totals.h"
#include "match/template.h"

static pxh_status apply_mask(pxi_pattern *pattern)
{
    const int64_t area = pattern->pixels.width * pattern->pixels.height;
    const size_t pixel_size = (size_t)pattern->pixels.pixel_stride;
    int64_t count = pattern->mask ? 0 : area;
    for (int64_t i = area - 1; pattern->mask && i >= 0; i--) {
        if (pattern->mask[i]) {
            pattern->first_pixel = i;
            count++;
        } else {
            memset((char *)pattern->pixels.data + (size_t)i * pixel_size, 0, pixel_size);
        }
    }
    if (count == 0)
        return PXI_FAIL(PXH_ERROR_VALUE,
                        "the mask is empty: it leaves none of the template's pixels");
    if (count == area) {
        pxi_free(pattern->mask);
        pattern->mask = NULL;
    }
    pattern->scoring.pixels = count;
    return PXH_OK;
}

static void sum_integers(const pxi_totals_kernels *kernels, pxi_pattern *pattern)
{
    pxi_scoring *scoring = &pattern->scoring;
    const pxi_integer_totals totals = kernels->of_integers(&pattern->pixels);
    int64_t energy = totals.squares;
    for (int plane = 0; plane < scoring->planes; plane++) {
        const int64_t sum = totals.sum[plane];
        const int64_t pivot = llround((double)sum / (double)scoring->pixels);
        const int64_t residual = sum - scoring->pixels * pivot;
        scoring->sum[plane] = sum;
        scoring->pivot[plane] = (double)pivot;
        scoring->residual[plane] = (double)residual;
        energy -= pivot * (sum + residual);
    }
    pattern->peak = (double)totals.peak;
    scoring->sum_of_squares = totals.squares;
    scoring->squares = (double)totals.squares;
    scoring->energy = (double)energy;
    scoring->variance = pxi_centred(scoring, totals.squares, scoring->sum, scoring->sum);
}

/* The greatest distance of a sample from its plane's first. */
static double find_spread(const pxi_pattern *pattern)
{
    const pxh_image *pixels = &pattern->pixels;
    const int64_t planes = pixels->channels, first = pattern->first_pixel;
    double spread = 0;
    for (int64_t i = first; i < pixels->width * pixels->height; i++)
        for (int64_t c = 0; (!pattern->mask || pattern->mask[i]) && c < planes; c++)
            spread = pxi_greater(fabs(pxi_sample(pixels->data, i * planes + c, pixels->type) -
                                      pxi_sample(pixels->data, first * planes + c, pixels->type)),
                                 spread);
    return spread;
}

static pxh_status sum_floats(const pxi_totals_kernels *kernels, pxi_pattern *pattern)
{
    pxi_scoring *scoring = &pattern->scoring;
    const double count = (double)scoring->pixels;
    pattern->peak = kernels->peak_of_floats(&pattern->pixels);
    if (isinf(pattern->peak))
        return PXI_FAIL(PXH_ERROR_VALUE, "the template holds infinity; make it NaN to mask it out");
    /* Only beside another plane can one that varies be far below the peak. */
    const bool may_be_faint = scoring->planes > 1 && pattern->pixels.type == PXH_FLOAT64;
    scoring->scale = pxi_scale_for_method(scoring->method, 1, pattern->peak,
                                          may_be_faint ? find_spread(pattern) : 0);
    for (int plane = 0; plane < scoring->planes; plane++) {
        /* The mean is found about a sample, so that a flat plane's is that very value. */
        double pivot = scoring->scale * pxi_sample(pattern->pixels.data,
                                                   pattern->first_pixel * scoring->planes + plane,
                                                   pattern->pixels.type);
        pivot += kernels->of_floats(pattern, plane, pivot).sum / count;
        const pxi_float_totals totals = kernels->of_floats(pattern, plane, pivot);
        scoring->pivot[plane] = pivot;
        scoring->residual[plane] = totals.sum;
        scoring->energy += totals.squares;
        scoring->squares += totals.squares + pivot * (2 * totals.sum + count * pivot);
        scoring->variance += fmax(0, count * totals.squares - totals.sum * totals.sum);
    }
    return PXH_OK;
}

pxh_status pxi_finish_pattern(pxi_isa isa, pxh_method method, pxi_pattern *pattern)
{
    pattern->first_pixel = 0;
    pattern->scoring = (pxi_scoring){.method = method,
                                     .planes = (int32_t)pattern->pixels.channels,
                                     .is_float = pxi_type_is_float(pattern->pixels.type),
                                     .scale = 1};
    PXI_TRY(apply_mask(pattern));
    if (pattern->scoring.is_float)
        return sum_floats(PXI_KERNELS(isa, totals), pattern);
    sum_integers(PXI_KERNELS(isa, totals), pattern);
    return PXH_OK;
}

void pxi_free_pattern(pxi_pattern *pattern)
{
    pxi_free(pattern->pixels.data);
    pxi_free(pattern->mask);
}
