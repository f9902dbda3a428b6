/* How an image's edges are found, for C and CUDA alike. Every device gets the same bits.
 *
 * Each channel is smoothed by a binomial filter of five taps and differenced. The energy of a pixel
 * is the square of that gradient. An edge is a pixel whose energy is a crest across the gradient,
 * and over the threshold of its tile. Tiles lie at fixed places in the whole image, and a threshold
 * depends on its own tile alone, so the edges do not depend on where the image is cut. */
#pragma once

#include "core/simd/lanes.h"
#include "core/source.h"

enum {
    PXI_TILE = 32,        /* a tile's side, and the bits in a word of a plane */
    PXI_EDGE_HALO = 4,    /* how far from an edge the pixels that decide it lie */
    PXI_DIRECTIONS = 16,  /* around a full turn */
    PXI_NOISE_STRIDE = 4, /* every fourth row of a tile samples its noise */
    PXI_NOISE_BISECTIONS = 7,
};

/* The gradient at a step of 1 that is blurred by about a pixel. */
#define PXI_STEP_GRADIENT 128.0

/* An edge's word holds four bytes: its unit normal's x and y, the distance of the crest from the
 * pixel's centre along that normal, and a logarithm of its energy. Other pixels hold 0. */
#define PXI_NORMAL_UNIT 127.0F
#define PXI_OFFSET_UNIT 250.0F
enum { PXI_STRENGTH_SHIFT = 21, PXI_STRENGTHS = 256 };

typedef struct pxi_edge_map {
    uint32_t *words;       /* channel after channel, row after row */
    int32_t width, height; /* of the image */
    int32_t columns, rows; /* of `words`: the image's size in whole tiles */
    int32_t channels;
} pxi_edge_map;

/* A map without its words. */
PXI_INLINE pxi_edge_map pxi_size_edge_map(int32_t width, int32_t height, int32_t channels)
{
    const pxi_edge_map map = {NULL,
                              width,
                              height,
                              (int32_t)pxi_round_up(width, PXI_TILE),
                              (int32_t)pxi_round_up(height, PXI_TILE),
                              channels};
    return map;
}

PXI_INLINE int64_t pxi_edge_map_words(const pxi_edge_map *map)
{
    return (int64_t)map->columns * map->rows * map->channels;
}

/* The energies between which a tile's noise sets its threshold. Both are over 0. */
typedef struct pxi_edge_limits {
    float least, greatest;
} pxi_edge_limits;

PXI_INLINE uint32_t pxi_bits_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

PXI_INLINE float pxi_float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The filter over five samples that lie `stride` apart. It is applied down, and then across. */
PXI_INLINE pxi_reals pxi_smooth(const float *first, int32_t stride)
{
    return (pxi_load(first) + pxi_load(first + 4 * stride)) +
           (4 * (pxi_load(first + stride) + pxi_load(first + 3 * stride)) +
            6 * pxi_load(first + 2 * stride));
}

typedef struct pxi_gradient {
    pxi_reals x, y;
} pxi_gradient;

PXI_INLINE pxi_gradient pxi_gradient_at(const float *smoothed, int32_t stride)
{
    const pxi_gradient gradient = {pxi_load(smoothed + 1) - pxi_load(smoothed - 1),
                                   pxi_load(smoothed + stride) - pxi_load(smoothed - stride)};
    return gradient;
}

PXI_INLINE pxi_reals pxi_energy(pxi_gradient gradient)
{
    return gradient.x * gradient.x + gradient.y * gradient.y;
}

/* The square of a mixed difference. It follows grain as closely as the gradient does, whether that
 * is single pixels' or a few wide, but slopes and upright edges do not raise it. */
PXI_INLINE pxi_reals pxi_grain_at(const float *smoothed, int32_t stride)
{
    const pxi_reals mixed =
        (pxi_load(smoothed + 2 * stride + 2) - pxi_load(smoothed + 2 * stride - 2)) -
        (pxi_load(smoothed - 2 * stride + 2) - pxi_load(smoothed - 2 * stride - 2));
    return mixed * mixed;
}

/* The variance that noise gives the gradient along an axis, over the lower quartile of the grain.
 */
#define PXI_NOISE_PER_GRAIN 3.04F

/* A tile's threshold is this many standard deviations of its noise. */
#define PXI_NOISE_MULTIPLE 3.5F

/* To find it, bisect: count the samples of grain that are at most pxi_noise_level, and narrow the
 * limits. In the end `greatest` is the threshold. */
PXI_INLINE float pxi_middle_energy(pxi_edge_limits limits)
{
    return pxi_float_of_bits(
        (pxi_bits_of_float(limits.least) + pxi_bits_of_float(limits.greatest)) / 2);
}

PXI_INLINE float pxi_noise_level(pxi_edge_limits limits)
{
    return pxi_middle_energy(limits) *
           (1 / (PXI_NOISE_PER_GRAIN * PXI_NOISE_MULTIPLE * PXI_NOISE_MULTIPLE));
}

PXI_INLINE pxi_edge_limits pxi_narrow_limits(pxi_edge_limits limits, int32_t quiet_samples)
{
    if (4 * quiet_samples >= PXI_TILE * PXI_TILE / PXI_NOISE_STRIDE)
        limits.greatest = pxi_middle_energy(limits);
    else
        limits.least = pxi_middle_energy(limits);
    return limits;
}

/* A pixel's energy and its neighbours', along the axis that is nearer to its gradient. */
typedef struct pxi_profile {
    pxi_gradient gradient;
    pxi_reals before, here, after;
} pxi_profile;

PXI_INLINE pxi_profile pxi_profile_at(const float *smoothed, const float *energies, int32_t stride)
{
    const pxi_gradient gradient = pxi_gradient_at(smoothed, stride);
    const pxi_wholes is_across = pxi_magnitude(gradient.x) >= pxi_magnitude(gradient.y);
    const pxi_profile profile = {
        gradient, pxi_choose(is_across, pxi_load(energies - 1), pxi_load(energies - stride)),
        pxi_load(energies),
        pxi_choose(is_across, pxi_load(energies + 1), pxi_load(energies + stride))};
    return profile;
}

/* Never true of a pixel that NaN or infinity has reached. */
PXI_INLINE pxi_wholes pxi_is_edge(pxi_profile at, float threshold)
{
    return (at.here > threshold) & (at.here < 1e37F) & (at.here > at.before) &
           (at.here >= at.after);
}

/* The low byte of the whole number nearest to a value within 128 of 0. */
PXI_INLINE pxi_naturals pxi_to_byte(pxi_reals value)
{
    return (pxi_naturals)pxi_truncate(value + 256.5F) & 255;
}

/* An edge's last byte, from its energy over the least. That ratio is at least 1. */
PXI_INLINE pxi_naturals pxi_strength_of_ratio(pxi_reals ratio)
{
    const pxi_reals most = pxi_spread(0x1p63F), bounded = pxi_choose(ratio < most, ratio, most);
    pxi_naturals bits;
    memcpy(&bits, &bounded, sizeof bits);
    return (bits - pxi_bits_of_float(1)) >> PXI_STRENGTH_SHIFT;
}

PXI_INLINE float pxi_ratio_of_strength(uint32_t strength)
{
    return pxi_float_of_bits((strength << PXI_STRENGTH_SHIFT) + pxi_bits_of_float(1));
}

/* The word of an edge. Its crest is that of a Gaussian through the three gradients, with
 * log(b / a) taken as 2 (b - a) / (b + a). */
PXI_INLINE pxi_naturals pxi_encode_edge(pxi_profile at, float least_energy)
{
    const pxi_reals before = pxi_root(at.before), here = pxi_root(at.here);
    const pxi_reals after = pxi_root(at.after), inverse = 1 / here;
    const pxi_reals rise = (here - before) / (here + before),
                    fall = (here - after) / (here + after);
    const pxi_reals x = at.gradient.x * inverse, y = at.gradient.y * inverse;
    const pxi_reals offset =
        (rise - fall) / (2 * (rise + fall) + 1e-12F) *
        pxi_choose(pxi_magnitude(at.gradient.x) >= pxi_magnitude(at.gradient.y), x, y);
    return pxi_to_byte(x * PXI_NORMAL_UNIT) | pxi_to_byte(y * PXI_NORMAL_UNIT) << 8 |
           pxi_to_byte(offset * PXI_OFFSET_UNIT) << 16 |
           pxi_strength_of_ratio(at.here / least_energy) << 24;
}

/* Byte 0, 1 or 2 of an edge's word, with its sign. */
PXI_INLINE pxi_reals pxi_edge_byte(pxi_naturals word, int index)
{
    return pxi_to_reals((pxi_wholes)(word << (24 - 8 * index)) >> 24);
}

PXI_INLINE uint32_t pxi_strength_of(uint32_t word)
{
    return word >> 24;
}

/* Bit k tells whether the edge's normal is within 28 degrees of k sixteenths of a turn. */
PXI_INLINE pxi_naturals pxi_edge_directions(pxi_naturals word)
{
    const float cosines[] = {1, 0.92388F, 0.70711F, 0.38268F, 0, -0.38268F, -0.70711F, -0.92388F};
    const float least = 0.883F * PXI_NORMAL_UNIT;
    const pxi_reals x = pxi_edge_byte(word, 0), y = pxi_edge_byte(word, 1);
    pxi_naturals bits = word & 0;
    PXI_UNROLL
    for (int k = 0; k < PXI_DIRECTIONS / 2; k++) {
        const pxi_reals along = x * cosines[k] + y * cosines[k < 4 ? 4 - k : k - 4];
        bits |= ((pxi_naturals)(along > least) & 1) << k;
        bits |= ((pxi_naturals)(along < -least) & 1) << (k + PXI_DIRECTIONS / 2);
    }
    return bits;
}
