#include "files/ground.h"

#include "core/runs.h"

/* The colours of ink differ by less than this share of white. */
#define INK_SPREAD 0.125

static double white_of(const pxh_image *image)
{
    return pxi_integer_ranges[image->type].high;
}

/* Of one channel, over the pixels whose alpha is at least `least_alpha`. */
static pxh_range range_of(const pxh_image *image, int64_t channel, double least_alpha)
{
    pxh_range range = {INFINITY, -INFINITY};
    double values[PXI_RUN], alphas[PXI_RUN];
    for (int64_t y = 0; y < image->height; y++)
        for (int64_t x = 0; x < image->width; x += PXI_RUN) {
            const int64_t count = pxi_min(PXI_RUN, image->width - x);
            pxi_load_run(image, x, y, channel, count, values);
            pxi_load_run(image, x, y, image->channels - 1, count, alphas);
            for (int64_t i = 0; i < count; i++) {
                const bool counts = alphas[i] >= least_alpha;
                range.low = counts && values[i] < range.low ? values[i] : range.low;
                range.high = counts && values[i] > range.high ? values[i] : range.high;
            }
        }
    return range;
}

bool pxi_needs_ground(const pxh_image *image)
{
    if (image->type != PXH_UINT8 && image->type != PXH_UINT16)
        return false;
    const int64_t low = (image->channels - 1) * image->channel_stride;
    const int64_t high = low + (image->type == PXH_UINT16);
    const uint8_t *first = image->data;
    int differs = 0;
    for (int64_t y = 0; y < image->height && !differs; y++) {
        const uint8_t *pixel = first + y * image->row_stride;
        for (int64_t x = 0; x < image->width; x++, pixel += image->pixel_stride)
            differs |= (pixel[low] ^ first[low]) | (pixel[high] ^ first[high]);
    }
    return differs;
}

pxi_ground pxi_choose_ground(const pxh_image *templ)
{
    if (!pxi_needs_ground(templ))
        return PXI_NO_GROUND;
    const int64_t colours = templ->channels - 1;
    const pxh_range alpha = range_of(templ, colours, 0);
    double brightness = 0;
    for (int64_t channel = 0; channel < colours; channel++) {
        const pxh_range ink = range_of(templ, channel, 0.9 * alpha.high);
        if (ink.high - ink.low > INK_SPREAD * white_of(templ))
            return PXI_NO_GROUND;
        brightness += ink.high / white_of(templ) / (double)colours;
    }
    return brightness < 0.5 ? PXI_WHITE_GROUND : PXI_BLACK_GROUND;
}

void pxi_lay_on_ground(const pxh_image *image, pxi_ground ground, const pxh_image *laid)
{
    const double white = white_of(image), behind = ground == PXI_WHITE_GROUND ? white : 0;
    double values[PXI_RUN], alphas[PXI_RUN];
    for (int64_t y = 0; y < image->height; y++)
        for (int64_t x = 0; x < image->width; x += PXI_RUN) {
            const int64_t count = pxi_min(PXI_RUN, image->width - x);
            pxi_load_run(image, x, y, laid->channels, count, alphas);
            for (int64_t channel = 0; channel < laid->channels; channel++) {
                pxi_load_run(image, x, y, channel, count, values);
                for (int64_t i = 0; i < count; i++)
                    values[i] = behind + (values[i] - behind) * alphas[i] * (1 / white);
                pxi_store_run(laid, x, y, channel, count, values);
            }
        }
}
