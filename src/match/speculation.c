/* What a copy of a template can be expected to score, from the template's own noise. */
#include "match/speculation.h"

#include "core/image.h"

enum { SAMPLES_A_SIDE = 12, SAMPLES = SAMPLES_A_SIDE * SAMPLES_A_SIDE };

/* A compressed copy of a clean template mostly has this zncc, and the bounds gain little above it.
 */
#define GREATEST_SPECULATION 0.99

/* With more noise than this, no copy comes near the least speculative threshold. */
#define MOST_NOISE_SHARE 0.15

/* The mixed difference of the 2 x 2 pixels from (x, y) is 0 on slopes and along upright edges, and
 * has four times the variance of white noise. */
static double mixed_difference(const pxh_image *pixels, int64_t x, int64_t y)
{
    const int64_t left = (x + y) % pixels->channels, right = left + pixels->channels;
    const void *upper = pxi_pixel_at(pixels, x, y), *lower = pxi_pixel_at(pixels, x, y + 1);
    return (pxi_sample(upper, left, pixels->type) - pxi_sample(upper, right, pixels->type)) -
           (pxi_sample(lower, left, pixels->type) - pxi_sample(lower, right, pixels->type));
}

static bool square_counts(const pxi_pattern *pattern, int64_t x, int64_t y)
{
    const int64_t width = pattern->pixels.width, at = y * width + x;
    const uint8_t *mask = pattern->mask;
    return !mask || (mask[at] && mask[at + 1] && mask[at + width] && mask[at + width + 1]);
}

/* The variance of normal values, by sigma clipping: corners and texture drop out. */
static double clipped_variance(const float *squares, int count)
{
    enum { ROUNDS = 6, CLIP_SQUARED = 4 };
    const float kept_share = 0.774F; /* of the variance, within two deviations */
    float variance = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        float sum = 0;
        int kept = 0;
        for (int i = 0; i < count; i++) {
            sum += squares[i] <= CLIP_SQUARED * variance ? squares[i] : 0;
            kept += squares[i] <= CLIP_SQUARED * variance;
        }
        variance = kept ? sum / (float)kept / kept_share : 0;
    }
    return variance;
}

/* Estimates the share of the pattern's variance that is white noise. */
static double noise_share(const pxi_pattern *pattern)
{
    const pxi_scoring *scoring = &pattern->scoring;
    const int64_t width = pattern->pixels.width, height = pattern->pixels.height;
    const double pixels = (double)scoring->pixels;
    const double unit = scoring->scale * pixels * sqrt(scoring->planes / scoring->variance) / 2;
    float squares[SAMPLES];
    int count = 0;
    for (int i = 0; i < SAMPLES && width > 1 && height > 1; i++) {
        const int64_t x = i % SAMPLES_A_SIDE * (width - 1) / SAMPLES_A_SIDE;
        const int64_t y = i / SAMPLES_A_SIDE * (height - 1) / SAMPLES_A_SIDE;
        const float difference = (float)(mixed_difference(&pattern->pixels, x, y) * unit);
        squares[count] = difference * difference;
        count += square_counts(pattern, x, y);
    }
    return clipped_variance(squares, count);
}

/* A copy with as much noise of its own scores 1 less that share. */
double pxi_choose_speculation(const pxi_search *search)
{
    if (!pxi_may_speculate(search, search->threshold))
        return -INFINITY;
    const double share = noise_share(&search->templ->pattern);
    return share > MOST_NOISE_SHARE
               ? -INFINITY
               : fmin(fmax(1 - share, PXI_SPECULATIVE_THRESHOLD), GREATEST_SPECULATION);
}
