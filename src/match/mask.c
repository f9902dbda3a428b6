#include "match/mask.h"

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

void pxi_hide_shadows(const pxh_image *pixels, const uint8_t *opaque, double full, uint8_t *mask)
{
    const int64_t area = pixels->width * pixels->height, channels = pixels->channels;
    const uint8_t *first = memchr(opaque, 255, (size_t)area);
    for (int64_t i = 0; first && i < area; i++)
        for (int64_t c = 0; !opaque[i] && alpha_at(pixels, i) > full / 8 && c < channels - 1; c++)
            if (fabs(pxi_sample(pixels->data, i * channels + c, pixels->type) -
                     pxi_sample(pixels->data, (first - opaque) * channels + c, pixels->type)) >
                full / 4)
                mask[i] = 0;
}

static bool has_one_colour(const pxh_image *pixels, const uint8_t *mask, double least_alpha)
{
    int64_t first = -1;
    for (int64_t i = 0; i < pixels->width * pixels->height; i++) {
        if (!mask[i] || alpha_at(pixels, i) < least_alpha)
            continue;
        first = first < 0 ? i : first;
        for (int64_t c = 0; c < pixels->channels - 1; c++)
            if (pxi_sample(pixels->data, i * pixels->channels + c, pixels->type) !=
                pxi_sample(pixels->data, first * pixels->channels + c, pixels->type))
                return false;
    }
    return true;
}

bool pxi_has_one_colour(const pxh_image *pixels, const uint8_t *mask)
{
    return has_one_colour(pixels, mask, -INFINITY);
}

/* The greatest alpha, unless the pixels that have it hold under a tenth of all alpha. Then it is
 * the mean of alpha weighed by itself. A thin glyph has few opaque pixels too, but they show all of
 * its colours. */
static double choose_full_alpha(const pxh_image *pixels, const uint8_t *mask, double greatest)
{
    double opaque = 0, total = 0, squares = 0;
    for (int64_t i = 0; i < pixels->width * pixels->height; i++) {
        const double share = mask[i] ? fmax(alpha_at(pixels, i) / greatest, 0) : 0;
        opaque += share >= PXI_OPAQUE_SHARE;
        total += share;
        squares += share * share;
    }
    if (!(10 * opaque < total))
        return greatest;
    const double usual = greatest * squares / total;
    return has_one_colour(pixels, mask, usual) ? greatest : usual;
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
        return greatest == 0 ? PXI_ALPHA_IS_ZERO : PXI_ALPHA_IS_CONSTANT;

    /* A band of data may sit near its maximum or near zero, but is seldom exactly at either. */
    const double full = choose_full_alpha(pixels, mask, greatest);
    int64_t clear_or_opaque = 0;
    for (int64_t i = 0; i < area; i++) {
        const double alpha = alpha_at(pixels, i);
        clear_or_opaque += alpha == 0 || alpha == greatest;
        if (!(alpha >= PXI_OPAQUE_SHARE * full))
            mask[i] = 0;
    }
    return least < 0 || 5 * clear_or_opaque < area ? PXI_ALPHA_IS_LIKE_DATA : PXI_ALPHA_IS_SHAPE;
}
