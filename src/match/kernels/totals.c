/* The sums and the greatest magnitude of a template's pixels. */
#include "match/kernels/totals.h"

enum { PIXELS_PER_FLUSH = 1 << 14, FLOAT_LANES = 16 };

PXI_INLINE pxi_integer_totals total_channels(pxh_type type, int64_t channels,
                                             const pxh_image *image)
{
    const int64_t area = image->width * image->height;
    pxi_integer_totals totals = {{0}, 0, 0};
    uint32_t peak = 0;
    for (int64_t start = 0; start < area; start += PIXELS_PER_FLUSH) {
        int32_t sums[PXH_MAX_CHANNELS] = {0};
        uint32_t byte_squares = 0;
        for (int64_t i = start; i < pxi_min(area, start + PIXELS_PER_FLUSH); i++) {
            for (int64_t c = 0; c < channels; c++) {
                const int32_t value = (int32_t)pxi_sample(image->data, i * channels + c, type);
                const uint32_t size = (uint32_t)(value < 0 ? -value : value);
                sums[c] += value;
                byte_squares += type == PXH_UINT8 ? size * size : 0;
                totals.squares += type == PXH_UINT8 ? 0 : (int64_t)(uint32_t)(size * size);
                peak = size > peak ? size : peak;
            }
        }
        totals.squares += byte_squares;
        for (int64_t c = 0; c < channels; c++)
            totals.sum[c] += sums[c];
    }
    totals.peak = peak;
    return totals;
}

PXI_INLINE pxi_integer_totals total_integers(pxh_type type, const pxh_image *image)
{
    return image->channels == 1   ? total_channels(type, 1, image)
           : image->channels == 3 ? total_channels(type, 3, image)
                                  : total_channels(type, image->channels, image);
}

static pxi_integer_totals of_integers(const pxh_image *image)
{
    return image->type == PXH_UINT8    ? total_integers(PXH_UINT8, image)
           : image->type == PXH_UINT16 ? total_integers(PXH_UINT16, image)
                                       : total_integers(PXH_INT16, image);
}

PXI_INLINE double find_peak(pxh_type type, const pxh_image *image)
{
    int64_t peak = 0; /* magnitudes order as their bits do, and integer maxima vectorise */
    for (int64_t i = 0; i < image->width * image->height * image->channels; i++) {
        const double size = fabs(pxi_sample(image->data, i, type));
        int64_t bits = 0;
        memcpy(&bits, &size, sizeof bits);
        peak = pxi_max(peak, bits);
    }
    double size = 0;
    memcpy(&size, &peak, sizeof size);
    return size;
}

static double peak_of_floats(const pxh_image *image)
{
    return image->type == PXH_FLOAT32 ? find_peak(PXH_FLOAT32, image)
                                      : find_peak(PXH_FLOAT64, image);
}

PXI_INLINE pxi_float_totals total_floats(pxh_type type, const pxi_pattern *pattern, int64_t planes,
                                         const uint8_t *mask, int plane, double pivot)
{
    const int64_t area = pattern->pixels.width * pattern->pixels.height;
    double sums[FLOAT_LANES] = {0}, squares[FLOAT_LANES] = {0};
    for (int64_t start = 0; start < area; start += FLOAT_LANES) {
        for (int64_t lane = 0; lane < pxi_min(FLOAT_LANES, area - start); lane++) {
            const double t =
                pxi_sample(pattern->pixels.data, (start + lane) * planes + plane, type);
            const double deviation =
                !mask || mask[start + lane] ? t * pattern->scoring.scale - pivot : 0;
            sums[lane] += deviation;
            squares[lane] += deviation * deviation;
        }
    }
    pxi_float_totals totals = {0, 0};
    for (int lane = 0; lane < FLOAT_LANES; lane++) {
        totals.sum += sums[lane];
        totals.squares += squares[lane];
    }
    return totals;
}

static pxi_float_totals of_floats(const pxi_pattern *pattern, int plane, double pivot)
{
    const int64_t planes = pattern->pixels.channels;
    if (pattern->pixels.type == PXH_FLOAT32 && planes == 1 && !pattern->mask)
        return total_floats(PXH_FLOAT32, pattern, 1, NULL, 0, pivot);
    if (pattern->pixels.type == PXH_FLOAT32 && planes == 3 && !pattern->mask)
        return total_floats(PXH_FLOAT32, pattern, 3, NULL, plane, pivot);
    return total_floats(pattern->pixels.type, pattern, planes, pattern->mask, plane, pivot);
}

const pxi_totals_kernels PXI_KERNEL_TABLE(totals) = {of_integers, peak_of_floats, of_floats};
