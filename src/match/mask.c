#include "match/mask.h"

/* Softer edges take on the background. */
#define OPAQUE_SHARE 0.98

static bool is_zero(const void *elements, int64_t index, pxh_type type)
{
    if (pxi_type_is_float(type))
        return pxi_sample(elements, index, type) == 0;
    const size_t size = pxh_type_size(type);
    const uint8_t *bytes = (const uint8_t *)elements + (size_t)index * size;
    uint8_t any = 0;
    for (size_t i = 0; i < size; i++)
        any |= bytes[i];
    return !any;
}

void pxi_hide_zeros(const pxh_image *given_mask, uint8_t *mask)
{
    for (int64_t i = 0; i < given_mask->width * given_mask->height; i++)
        if (is_zero(given_mask->data, i, given_mask->type))
            mask[i] = 0;
}

void pxi_hide_nans(const pxh_image *pixels, uint8_t *mask)
{
    for (int64_t i = 0; i < pixels->width * pixels->height * pixels->channels; i++)
        if (isnan(pxi_sample(pixels->data, i, pixels->type)))
            mask[i / pixels->channels] = 0;
}

static double alpha_at(const pxh_image *pixels, int64_t index)
{
    return pxi_sample(pixels->data, (index + 1) * pixels->channels - 1, pixels->type);
}

pxi_alpha_kind pxi_hide_transparent(const pxh_image *pixels, uint8_t *mask)
{
    const int64_t area = pixels->width * pixels->height;
    double least = INFINITY, greatest = -INFINITY;
    for (int64_t i = 0; i < area; i++) {
        least = fmin(least, alpha_at(pixels, i));
        greatest = fmax(greatest, alpha_at(pixels, i));
    }
    if (least >= greatest)
        return PXI_ALPHA_IS_CONSTANT;

    /* A band of data may sit near its maximum or near zero, but is seldom exactly at either. */
    int64_t clear_or_opaque = 0;
    for (int64_t i = 0; i < area; i++) {
        const double alpha = alpha_at(pixels, i);
        clear_or_opaque += alpha == 0 || alpha == greatest;
        if (!(alpha >= OPAQUE_SHARE * greatest))
            mask[i] = 0;
    }
    return least < 0 || 5 * clear_or_opaque < area ? PXI_ALPHA_IS_LIKE_DATA : PXI_ALPHA_IS_SHAPE;
}

bool pxi_has_one_colour(const pxh_image *pixels, const uint8_t *mask)
{
    int64_t first = -1;
    for (int64_t i = 0; i < pixels->width * pixels->height; i++) {
        if (!mask[i])
            continue;
        first = first < 0 ? i : first;
        for (int64_t c = 0; c < pixels->channels - 1; c++)
            if (pxi_sample(pixels->data, i * pixels->channels + c, pixels->type) !=
                pxi_sample(pixels->data, first * pixels->channels + c, pixels->type))
                return false;
    }
    return true;
}
