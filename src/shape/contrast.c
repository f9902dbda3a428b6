#include "shape/contrast.h"

enum { NOISE_SAMPLES = 2048 };

/* Shares of the template's typical edge: the weakest that becomes a point, and the weakest that
 * counts in an image without noise. */
#define WEAKEST_POINT 0.2
#define WEAKEST_IN_IMAGE (1.0 / 128)

/* Where the noise would leave only edges over this share of the strong ones, it is texture, and so
 * is the shape. */
#define GREATEST_THRESHOLD 0.6

/* An image's edge with this share of the template's threshold counts, whatever lies around it. */
#define IMAGE_THRESHOLD 0.5

/* Whole numbers make steps of 1 on any slope. */
#define LEAST_INTEGER_STEP 2.0

/* Under white noise, the mixed difference of pxi_grain_at over that of four adjacent pixels. */
#define GRAIN_PER_SPECKLE 69.0F

/* The gradient at a step, kept to where a float holds its square. */
static double gradient_of(double step)
{
    return fmin(fmax(PXI_STEP_GRADIENT * step, 1e-15), 1e17);
}

pxi_contrast pxi_start_contrast(const pxi_shape_picture *shrunk, const pxi_source *reading,
                                double given_step)
{
    const bool is_float = pxi_type_is_float(reading->image.type);
    double span = 0, magnitude = is_float ? 0 : UINT8_MAX;
    for (int channel = 0; channel < shrunk->channels; channel++) {
        const pxh_range range = pxi_range_of_floats(&shrunk->colours[channel]);
        span = fmax(span, range.high - range.low);
        magnitude = fmax(magnitude, fmax(range.high, -range.low));
    }
    magnitude = magnitude > 0 ? magnitude : 1;
    span = span > 0 ? span : magnitude;
    const double step = given_step > 0 ? given_step * reading->scale
                        : is_float     ? span * 0x1p-20
                                       : fmin(LEAST_INTEGER_STEP, span / 2);
    return (pxi_contrast){
        .least = gradient_of(step), .full = gradient_of(magnitude), .is_given = given_step > 0};
}

/* The gradient under which that share of a histogram of strengths lies. 0 if it is empty. */
static double quantile(const double histogram[PXI_STRENGTHS], double share, double least)
{
    double total = 0, below = 0;
    for (int i = 0; i < PXI_STRENGTHS; i++)
        total += histogram[i];
    for (uint32_t i = 0; i < PXI_STRENGTHS && total > 0; i++)
        if (histogram[i] > 0 && (below += histogram[i]) > share * total)
            return least * sqrtf(pxi_ratio_of_strength(i));
    return 0;
}

/* pxi_grain_at, of a plane that is not smoothed yet. */
static float grain_at(const float *pixel, int32_t width)
{
    enum { SIDE = 5 };
    float smoothed[SIDE * SIDE], line[2 * SIDE - 1];
    for (int y = 0; y < SIDE; y += SIDE - 1) {
        for (int x = 0; x < 2 * SIDE - 1; x++)
            line[x] = pxi_smooth(pixel + (y - PXI_EDGE_HALO) * width + x - PXI_EDGE_HALO, width);
        for (int x = 0; x < SIDE; x += SIDE - 1)
            smoothed[y * SIDE + x] = pxi_smooth(line + x, 1);
    }
    return pxi_grain_at(smoothed + SIDE * SIDE / 2, SIDE);
}

static bool covers(const pxh_image *cover, int64_t index)
{
    return !cover->data || pxi_floats(cover)[index] > 0;
}

/* Both come from lower quartiles, since much of a template may be edges. */
void pxi_measure_noise(const pxi_shape_picture *shrunk, pxi_contrast *levels)
{
    const int64_t stride =
        (int64_t)sqrt((double)shrunk->width * shrunk->height / NOISE_SAMPLES) + 1;
    const double unit = levels->least / 16;
    const float gain = (float)(PXI_NOISE_PER_GRAIN / (unit * unit));
    double grains[PXI_STRENGTHS] = {0}, speckles[PXI_STRENGTHS] = {0};
    for (int channel = 0; channel < shrunk->channels; channel++)
        for (int64_t y = PXI_EDGE_HALO; y < shrunk->height - PXI_EDGE_HALO; y += stride)
            for (int64_t x = PXI_EDGE_HALO; x < shrunk->width - PXI_EDGE_HALO; x += stride) {
                const int64_t i = y * shrunk->width + x;
                const float *at = pxi_floats(&shrunk->colours[channel]) + i,
                            *above = at - shrunk->width;
                const float grain = grain_at(at, shrunk->width);
                const float speckle = GRAIN_PER_SPECKLE * (at[0] - at[-1] - above[0] + above[-1]);
                if (isfinite(grain) && covers(&shrunk->alpha, i) && covers(&shrunk->mask, i)) {
                    grains[pxi_strength_of_ratio(1 + gain * grain)]++;
                    speckles[pxi_strength_of_ratio(1 + gain * speckle * speckle)]++;
                }
            }
    levels->noise = quantile(grains, 0.25, unit);
    levels->white_noise = quantile(speckles, 0.25, unit);
}

void pxi_choose_threshold(const pxi_edge_map *map, int32_t ample, pxi_contrast *levels)
{
    double counts[PXI_STRENGTHS] = {0}, energies[PXI_STRENGTHS], total = 0;
    for (int64_t i = 0; i < (int64_t)map->columns * map->rows; i++)
        if (map->words[i])
            counts[pxi_strength_of(map->words[i])]++;
    for (uint32_t i = 0; i < PXI_STRENGTHS; i++) {
        energies[i] = counts[i] * pxi_ratio_of_strength(i);
        total += counts[i];
    }
    const double fair_length = fmin((map->width + map->height) / 4.0, total / 8);
    levels->strong = quantile(counts, 1 - fair_length / fmax(total, 1), levels->least);
    levels->typical = fmin(quantile(energies, 0.5, levels->least), levels->strong);
    const double over_noise =
        fmin(fmin(PXI_POINT_NOISE_MULTIPLE * levels->noise, GREATEST_THRESHOLD * levels->strong),
             quantile(counts, 1 - ample / fmax(total, 1), levels->least));
    levels->threshold =
        levels->is_given ? levels->least
                         : fmax(levels->least, fmax(over_noise, WEAKEST_POINT * levels->typical));
}

pxi_edge_limits pxi_limits_for_images(const pxi_contrast *levels, bool has_any_ground)
{
    const double typical = has_any_ground ? fmax(levels->typical, levels->full) : levels->typical;
    const double threshold = fmax(levels->threshold, WEAKEST_POINT * typical);
    const double least =
        levels->is_given ? levels->least : fmax(levels->least, WEAKEST_IN_IMAGE * typical);
    const double greatest = levels->is_given ? least : fmax(least, IMAGE_THRESHOLD * threshold);
    return (pxi_edge_limits){(float)(least * least), (float)(greatest * greatest)};
}
