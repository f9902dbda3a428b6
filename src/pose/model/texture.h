/* A template as a continuous function, for C and CUDA alike. Template coordinates (u, v) are in
 * the template's pixels, from its centre. */
#pragma once

#include "core/simd/lanes.h"

/* A model's textures are blurred by 1, 1.5, 2, 3, 4, 6... template pixels. The last holds a glyph's
 * colours. */
enum { PXI_BLURS = 24, PXI_TINT_TEXTURE = PXI_BLURS, PXI_TEXTURES };

/* Texels lie half a blur width apart, which is close enough for bilinear interpolation. */
typedef struct pxi_texture {
    const float *texels;   /* each plane; then, if masked, the distance to a hidden pixel */
    int32_t width, height; /* odd, with the template's centre on the middle texel */
    int32_t planes;
    bool is_masked;
    float density;                 /* texels in a template pixel */
    float half_width, half_height; /* of a centred box that holds all that counts */
} pxi_texture;

/* The least distance from the template's edge at which it may be sampled. */
#define PXI_LEAST_INSET 0.25F

PXI_INLINE size_t pxi_texture_bytes(const pxi_texture *texture)
{
    return sizeof(float) * (size_t)texture->width * (size_t)texture->height *
           (size_t)(texture->planes + texture->is_masked);
}

/* Points of a texture. Those that do not count lie at its centre. */
typedef struct pxi_spots {
    pxi_wholes counts, index;
    pxi_reals across, down; /* from the texel at `index` */
} pxi_spots;

typedef struct pxi_shade {
    pxi_reals value, slope_u, slope_v; /* slopes are per texel */
} pxi_shade;

PXI_INLINE pxi_shade pxi_interpolate(const float *texels, int64_t stride, const pxi_spots *spots)
{
    pxi_reals corners[4];
    pxi_fetch_squares(texels, stride, &spots->index, corners);
    const pxi_reals top_slope = corners[1] - corners[0], bottom_slope = corners[3] - corners[2];
    const pxi_reals top = pxi_fma(spots->across, top_slope, corners[0]);
    pxi_shade shade;
    shade.slope_u = pxi_fma(spots->down, bottom_slope - top_slope, top_slope);
    shade.slope_v = pxi_fma(spots->across, bottom_slope, corners[2]) - top;
    shade.value = pxi_fma(spots->down, shade.slope_v, top);
    return shade;
}

PXI_INLINE pxi_shade pxi_shade_at(const pxi_texture *texture, int plane, const pxi_spots *spots)
{
    return pxi_interpolate(texture->texels + (int64_t)plane * texture->width * texture->height,
                           texture->width, spots);
}

/* Of the `wanted` points, those count that lie `inset` within the template's box. */
PXI_INLINE pxi_spots pxi_locate(const pxi_texture *texture, pxi_reals u, pxi_reals v, float inset,
                                pxi_wholes wanted)
{
    pxi_spots spots;
    spots.counts = wanted & (pxi_magnitude(u) <= texture->half_width - inset) &
                   (pxi_magnitude(v) <= texture->half_height - inset);
    const pxi_reals density = pxi_spread(texture->density);
    const pxi_reals x = pxi_fma(pxi_choose(spots.counts, u, pxi_spread(0)), density,
                                pxi_spread((float)(texture->width - 1) / 2));
    const pxi_reals y = pxi_fma(pxi_choose(spots.counts, v, pxi_spread(0)), density,
                                pxi_spread((float)(texture->height - 1) / 2));
    const pxi_wholes column = pxi_truncate(x), row = pxi_truncate(y);
    spots.index = row * texture->width + column;
    spots.across = x - pxi_to_reals(column);
    spots.down = y - pxi_to_reals(row);
    return spots;
}

/* Those that also lie `inset` within the mask. */
PXI_INLINE pxi_wholes pxi_under_mask(const pxi_texture *texture, const pxi_spots *spots,
                                     float inset)
{
    if (!texture->is_masked)
        return spots->counts;
    return spots->counts & (pxi_shade_at(texture, texture->planes, spots).value >= inset);
}
