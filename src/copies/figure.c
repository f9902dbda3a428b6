#include "copies/figure.h"

void pxi_mix_figure(const pxi_reference *reference, const float *channels, float *figure)
{
    const int64_t size = reference->raster.size, count = reference->appearance.channel_count;
    const float *first = channels + reference->appearance.first_channel * size;
    const float *middle = first + pxi_middle_channel(count) * size,
                *last = first + (count - 1) * size;
    /* In either polarity the matcher scores the channels' mean, whatever its luma. */
    const float outer =
        reference->templ->options.polarity == PXH_POLARITY_EITHER ? 1.0F / 3 : 0.25F;
    for (int64_t i = 0; i < size; i++)
        figure[i] = outer * (first[i] + last[i]) + (1 - 2 * outer) * middle[i];
}

static float read_upright(const pxi_raster *raster, const pxh_image *pixels, pxi_grey_levels levels,
                          float *planes, float *known)
{
    const pxi_placement upright = {
        {(double)(pixels->width - 1) / 2, (double)(pixels->height - 1) / 2}, {1, 0, 0, 1}};
    return pxi_read_cells(raster, pixels, levels, upright, planes, known);
}

/* A cell counts only if the mask hides none of it. */
static void hide_masked(const pxi_reference *reference, const pxi_pattern *pattern, float *work)
{
    const pxi_raster *raster = &reference->raster;
    const pxh_image mask =
        pxh_image_view(pattern->mask, pattern->pixels.width, pattern->pixels.height, 1, PXH_UINT8);
    read_upright(raster, &mask, (pxi_grey_levels){0, 1}, work, work + raster->size);
    for (int32_t i = 0; i < raster->size; i++)
        reference->weights[i] = work[i] > 254 ? reference->weights[i] : 0;
}

/* Gives each cell that does not count the mean of those near it that do. `reach` is the blurred
 * weights. */
static void continue_plane(const pxi_planes_kernels *kernels, const pxi_reference *reference,
                           const float *reach, float *work, float *plane)
{
    const pxi_raster *raster = &reference->raster;
    for (int32_t i = 0; i < raster->size; i++)
        plane[i] *= reference->weights[i];
    kernels->blur(raster, plane, 2, work + raster->size, work);
    const pxi_plane_sums sums = kernels->sum(raster, reference->weights, plane, plane);
    const float mean = sums.weight > 0 ? (float)(sums.a / sums.weight) : 0, trace = 1e-4F;
    for (int32_t i = 0; i < raster->size; i++)
        plane[i] =
            reference->weights[i] > 0 ? plane[i] : (work[i] + trace * mean) / (reach[i] + trace);
}

/* When a copy moves by a fraction of a pixel, the cells along its outline take in the ground. */
static void discount_outline(const pxi_reference *reference, float *work)
{
    const pxi_raster *raster = &reference->raster;
    const int32_t pitch = raster->pitch;
    const float outline = 0.5F;
    memcpy(work, reference->weights, sizeof *work * (size_t)raster->size);
    for (int32_t i = pitch; i < raster->size - pitch; i++)
        reference->weights[i] *=
            work[i - 1] * work[i + 1] * work[i - pitch] * work[i + pitch] > 0 ? 1 : outline;
}

static float measure_range(const pxi_planes_kernels *kernels, const pxi_reference *reference,
                           float *work)
{
    const pxi_raster *raster = &reference->raster;
    const float bias = 512; /* keeps the values positive */
    float range = -2 * bias;
    for (int sign = -1; sign <= 1; sign += 2) {
        for (int32_t i = 0; i < raster->size; i++)
            work[i] = reference->weights[i] > 0 ? bias + (float)sign * reference->figure[i] : 0;
        range += kernels->find_worst(raster, work).value;
    }
    return fmaxf(range, 1);
}

static float find_ground(const pxi_reference *reference)
{
    int32_t counts[256] = {0}, ground = 0;
    for (int32_t i = 0; i < reference->raster.size; i++)
        if (reference->weights[i] > 0)
            counts[pxi_level_byte(reference->figure[i])]++;
    for (int32_t level = 1; level < 256; level++)
        ground = counts[level] > counts[ground] ? level : ground;
    return (float)ground;
}

int64_t pxi_kept_planes(const pxi_reference *reference)
{
    return 2 + (reference->appearance.kind == PXH_KIND_DRAWN ? reference->templ->channels : 0);
}

void pxi_read_template(const pxi_planes_kernels *kernels, pxi_reference *reference, float *work)
{
    const pxh_template *templ = reference->templ;
    const pxh_kind kind = reference->appearance.kind;
    const pxi_raster *raster = &reference->raster;
    const int64_t size = raster->size;
    reference->weights = reference->figure + size;
    reference->channels = kind == PXH_KIND_DRAWN ? reference->weights + size : NULL;

    const bool is_glyph = kind == PXH_KIND_GLYPH;
    const pxi_pattern *pattern = is_glyph ? &templ->alpha : pxi_colours_of(templ);
    float *channels = kind == PXH_KIND_DRAWN ? reference->channels : work + 3 * size;
    const pxi_grey_levels levels =
        is_glyph ? (pxi_grey_levels){0, 1} : reference->appearance.levels;
    reference->blur = read_upright(raster, &pattern->pixels, levels, channels, reference->weights);
    if (pattern->mask)
        hide_masked(reference, pattern, work);
    if (kind != PXH_KIND_PHOTOGRAPHED) {
        kernels->blur(raster, reference->weights, 2, work + size, work);
        for (int64_t c = 0; c < pattern->pixels.channels; c++)
            continue_plane(kernels, reference, work, work + size, channels + c * size);
    }
    if (is_glyph)
        for (int64_t i = 0; i < size; i++)
            reference->figure[i] = channels[i] * (float)(255 / pattern->peak);
    else
        pxi_mix_figure(reference, channels, reference->figure);
    reference->range = measure_range(kernels, reference, work);
    if (kind == PXH_KIND_DRAWN)
        reference->ground = find_ground(reference);
    discount_outline(reference, work);
}
