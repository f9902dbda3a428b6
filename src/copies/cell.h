/* Reading one cell of a raster from an image. For C and CUDA alike, with the same bits. */
#pragma once

#include "copies/raster.h"

/* A cell is the mean of up to this many samples each way. A larger cell skips pixels between them,
 * and skips the same ones of the template and of its copy. */
enum { PXI_MOST_CELL_TAPS = 3 };

/* How the cells of one window are read. */
typedef struct pxi_cell_reading {
    pxi_raster raster;
    pxi_grey_levels levels;
    pxi_placement place;
    int32_t taps;   /* each way */
    bool is_coarse; /* a cell holds so many pixels that the nearest serve as samples */
    float offsets[PXI_MOST_CELL_TAPS * PXI_MOST_CELL_TAPS][2]; /* from a cell's middle */
} pxi_cell_reading;

#ifndef __CUDACC__
pxi_cell_reading pxi_plan_reading(const pxi_raster *raster, pxi_grey_levels levels,
                                  pxi_placement place);

/* pxi_read_cells, from what the back end's `read_cells` gave for this reading. */
float pxi_unpack_cells(const pxi_cell_reading *plan, int64_t channels, const float *packed,
                       float *planes, float *known);
#endif

PXI_INLINE float pxi_level_at(pxh_type type, pxi_grey_levels levels, const char *sample)
{
    return type == PXH_UINT8 ? (float)*(const uint8_t *)sample
                             : pxi_grey_level(levels, pxi_element(type, sample));
}

/* Adds a bilinear sample of each channel. The point is first moved into the image. */
PXI_INLINE void pxi_add_bilinear(pxh_type type, const pxh_image *image, pxi_grey_levels levels,
                                 double x, double y, float *sums)
{
    const double right = (double)(image->width - 1), bottom = (double)(image->height - 1);
    x = x < 0 ? 0 : x > right ? right : x;
    y = y < 0 ? 0 : y > bottom ? bottom : y;
    const float across = (float)(x - (double)(int64_t)x), down = (float)(y - (double)(int64_t)y);
    const int64_t next = across > 0 ? image->pixel_stride : 0,
                  below = down > 0 ? image->row_stride : 0;
    const char *at = pxi_pixel_at(image, (int64_t)x, (int64_t)y);
    for (int64_t c = 0; c < image->channels; c++, at += image->channel_stride) {
        const float a = pxi_level_at(type, levels, at), b = pxi_level_at(type, levels, at + below);
        const float upper = a + across * (pxi_level_at(type, levels, at + next) - a);
        const float lower = b + across * (pxi_level_at(type, levels, at + below + next) - b);
        sums[c] += upper + down * (lower - upper);
    }
}

PXI_INLINE void pxi_add_nearest(pxh_type type, const pxh_image *image, pxi_grey_levels levels,
                                double x, double y, float *sums)
{
    const char *at = pxi_pixel_at(image, pxi_clamp((int64_t)(x + 0.5), 0, image->width - 1),
                                  pxi_clamp((int64_t)(y + 0.5), 0, image->height - 1));
    for (int64_t c = 0; c < image->channels; c++)
        sums[c] += pxi_level_at(type, levels, at + c * image->channel_stride);
}

/* Writes each channel's mean, `stride` apart. False, with nothing written, if the cell's middle
 * lies outside the image. */
PXI_INLINE bool pxi_read_cell(pxh_type type, const pxh_image *image,
                              const pxi_cell_reading *reading, int32_t column, int32_t row,
                              float *means, int64_t stride)
{
    const pxi_raster *raster = &reading->raster;
    const pxh_point offset =
        pxi_apply(reading->place.map, (column - (raster->width - 1) / 2.0) * raster->step,
                  (row - (raster->height - 1) / 2.0) * raster->step);
    /* Rounding makes the samples independent of where the image was cut. */
    const double x = reading->place.centre.x + (double)(float)offset.x;
    const double y = reading->place.centre.y + (double)(float)offset.y;
    if (!(x >= -0.5 && x <= (double)image->width - 0.5 && y >= -0.5 &&
          y <= (double)image->height - 0.5))
        return false;
    const int samples = reading->taps * reading->taps;
    float sums[PXH_MAX_CHANNELS] = {0};
    for (int i = 0; i < samples && reading->is_coarse; i++)
        pxi_add_nearest(type, image, reading->levels, x + reading->offsets[i][0],
                        y + reading->offsets[i][1], sums);
    for (int i = 0; i < samples && !reading->is_coarse; i++)
        pxi_add_bilinear(type, image, reading->levels, x + reading->offsets[i][0],
                         y + reading->offsets[i][1], sums);
    for (int64_t c = 0; c < image->channels; c++)
        means[c * stride] = sums[c] / (float)samples;
    return true;
}
