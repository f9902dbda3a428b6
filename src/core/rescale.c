/* Chooses the offset and the gain under which a float image is read in single precision. */
#include "core/rescale.h"

#include <stdlib.h>

enum { SAMPLES_A_SIDE = 16, LEAST_DISTINCT = 8 };

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median and quartile range of a channel's distinct values, which a no-data value cannot sway.
 * Both are left alone if there are too few. */
static void describe_channel(const pxh_image *samples, int channel, double *middle, double *spread)
{
    double values[SAMPLES_A_SIDE * SAMPLES_A_SIDE];
    size_t count = 0, distinct = 0;
    for (int64_t i = 0; i < samples->width * samples->height; i++) {
        values[count] = pxi_sample(samples->data, i * samples->channels + channel, samples->type);
        count += isfinite(values[count]) != 0;
    }
    qsort(values, count, sizeof *values, compare_doubles);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || values[i] != values[distinct - 1])
            values[distinct++] = values[i];
    if (distinct < LEAST_DISTINCT)
        return;
    *middle = values[distinct / 2];
    *spread = fmax(*spread, values[distinct * 3 / 4] / 2 - values[distinct / 4] / 2);
}

static pxh_status take_samples(pxh_context *context, const pxh_image *pixels, pxh_image *samples)
{
    pxh_image sparse = *pixels;
    sparse.width = pxi_min(pixels->width, SAMPLES_A_SIDE);
    sparse.height = pxi_min(pixels->height, SAMPLES_A_SIDE);
    sparse.pixel_stride *= pixels->width / sparse.width;
    sparse.row_stride *= pixels->height / sparse.height;
    PXI_TRY(pxi_scratch_image(context, sparse.width, sparse.height, sparse.channels, sparse.type,
                              samples));
    return pxh_copy(context, &sparse, samples);
}

pxh_status pxi_rescale_source(pxh_context *context, const double *likely_middle,
                              double likely_spread, pxi_source *source)
{
    const pxh_image *pixels = &source->image;
    if (!pxi_type_is_float(pixels->type))
        return PXH_OK;
    pxh_image samples;
    double middle[PXH_MAX_CHANNELS] = {0}, spread = 0;
    PXI_TRY(take_samples(context, pixels, &samples));
    for (int channel = 0; channel < pixels->channels; channel++) {
        middle[channel] = likely_middle ? likely_middle[channel] : 0;
        describe_channel(&samples, channel, &middle[channel], &spread);
    }
    if (spread == 0)
        spread = likely_spread;
    if (spread < 0x1p-20 || spread > 0x1p20)
        source->scale = ldexp(1, (int)pxi_clamp(-ilogb(spread), -1000, 1000));
    source->is_rescaled = source->scale != 1;
    for (int channel = 0; channel < pixels->channels; channel++)
        if (fabs(middle[channel]) / 4096 > spread) {
            source->pivot[channel] = middle[channel] * source->scale;
            source->is_rescaled = true;
        }
    return PXH_OK;
}
