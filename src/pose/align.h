/* Resampling a copy into its template's frame, for C and CUDA alike. */
#pragma once

#include "core/source.h"
#include "pose/pose.h"

typedef struct pxi_alignment {
    pxh_image image, aligned;
    pxi_linear map; /* from offsets in `aligned` to offsets in the image */
    pxh_point centre;
    int32_t samples_u, samples_v; /* averaged for each pixel, where the copy is the larger */
} pxi_alignment;

/* Catmull-Rom's weight for a pixel at that distance. It leaves whole positions as they are. */
PXI_INLINE double pxi_cubic_weight(double distance)
{
    const double d = fabs(distance);
    return d < 1 ? (1.5 * d - 2.5) * d * d + 1 : ((2.5 - 0.5 * d) * d - 4) * d + 2;
}

/* NaN outside the image. */
PXI_INLINE double pxi_cubic_sample(const pxh_image *image, int64_t channel, double x, double y)
{
    if (!(x >= -0.5 && x <= (double)image->width - 0.5 && y >= -0.5 &&
          y <= (double)image->height - 0.5))
        return NAN;
    const int64_t left = (int64_t)floor(x) - 1, top = (int64_t)floor(y) - 1;
    double sum = 0;
    for (int64_t row = top; row < top + 4; row++)
        for (int64_t column = left; column < left + 4; column++) {
            const double weight =
                pxi_cubic_weight((double)column - x) * pxi_cubic_weight((double)row - y);
            const char *pixel = pxi_pixel_at(image, pxi_clamp(column, 0, image->width - 1),
                                             pxi_clamp(row, 0, image->height - 1));
            if (weight != 0)
                sum += weight * pxi_element(image->type, pixel + channel * image->channel_stride);
        }
    return sum;
}

/* Writes every channel of one pixel of `aligned`. */
PXI_INLINE void pxi_align_pixel(const pxi_alignment *job, int64_t x, int64_t y)
{
    const pxh_image *to = &job->aligned;
    for (int64_t channel = 0; channel < to->channels; channel++) {
        double sum = 0;
        for (int32_t j = 0; j < job->samples_v; j++)
            for (int32_t i = 0; i < job->samples_u; i++) {
                const pxh_point offset = pxi_apply(
                    job->map, (double)x + (i + 0.5) / job->samples_u - (double)to->width / 2,
                    (double)y + (j + 0.5) / job->samples_v - (double)to->height / 2);
                sum += pxi_cubic_sample(&job->image, channel, job->centre.x + offset.x,
                                        job->centre.y + offset.y);
            }
        const double mean = sum / (job->samples_u * job->samples_v);
        const float single = (float)mean;
        char *element = pxi_pixel_at(to, x, y) + channel * to->channel_stride;
        if (to->type == PXH_FLOAT32)
            memcpy(element, &single, sizeof single);
        else
            memcpy(element, &mean, sizeof mean);
    }
}
