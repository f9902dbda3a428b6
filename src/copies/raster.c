/* Reading an image into a raster's planes. */
#include "copies/raster.h"

/* A cell is the mean of up to this many samples each way. A larger cell skips pixels between them,
 * and skips the same ones of the template and of its copy. */
enum { MOST_TAPS = 3 };

pxi_raster pxi_make_raster(int64_t width, int64_t height, double step)
{
    const int64_t columns = pxi_max((int64_t)((double)width / step), 1),
                  rows = pxi_max((int64_t)((double)height / step), 1);
    const int64_t pitch = pxi_round_up(columns + 2 * PXI_RASTER_MARGIN, PXI_RASTER_LANES);
    return (pxi_raster){(int32_t)columns, (int32_t)rows, (int32_t)pitch,
                        (int32_t)(pitch * (rows + 2 * PXI_RASTER_MARGIN)), step};
}

typedef struct reading {
    const pxi_raster *raster;
    const pxh_image *image;
    pxi_levels levels;
    pxi_placement place;
    float *planes, *known;
} reading;

PXI_INLINE float level_at(pxh_type type, pxi_levels levels, const char *sample)
{
    return type == PXH_UINT8 ? (float)*(const uint8_t *)sample
                             : pxi_level(levels, pxi_element(type, sample));
}

/* The cells are the pixels from (left, top). */
PXI_INLINE void copy_pixels(pxh_type type, const reading *job, int64_t left, int64_t top)
{
    const pxi_raster *raster = job->raster;
    const pxh_image *image = job->image;
    const pxh_rect inside = pxi_rect_intersect(pxi_rect(0, 0, raster->width, raster->height),
                                               pxi_rect(-left, -top, image->width, image->height));
    for (int64_t y = inside.y; y < inside.y + inside.height; y++) {
        const int32_t first = pxi_cell(raster, (int32_t)inside.x, (int32_t)y);
        for (int64_t c = 0; c < image->channels; c++) {
            const char *from =
                pxi_pixel_at(image, left + inside.x, top + y) + c * image->channel_stride;
            float *to = job->planes + c * raster->size + first;
            for (int64_t x = 0; x < inside.width; x++)
                to[x] = level_at(type, job->levels, from + x * image->pixel_stride);
        }
        for (int64_t x = 0; x < inside.width; x++)
            job->known[first + x] = 1;
    }
}

/* Adds a bilinear sample of each channel. The point is first moved into the image. */
PXI_INLINE void add_sample(pxh_type type, const reading *job, double x, double y, float *sums)
{
    const pxh_image *image = job->image;
    const double right = (double)(image->width - 1), bottom = (double)(image->height - 1);
    x = x < 0 ? 0 : x > right ? right : x;
    y = y < 0 ? 0 : y > bottom ? bottom : y;
    const float across = (float)(x - (double)(int64_t)x), down = (float)(y - (double)(int64_t)y);
    const int64_t next = across > 0 ? image->pixel_stride : 0,
                  below = down > 0 ? image->row_stride : 0;
    const char *at = pxi_pixel_at(image, (int64_t)x, (int64_t)y);
    for (int64_t c = 0; c < image->channels; c++, at += image->channel_stride) {
        const float a = level_at(type, job->levels, at),
                    b = level_at(type, job->levels, at + below);
        const float upper = a + across * (level_at(type, job->levels, at + next) - a);
        const float lower = b + across * (level_at(type, job->levels, at + below + next) - b);
        sums[c] += upper + down * (lower - upper);
    }
}

/* The same for the nearest pixel, which serves where a cell holds many. */
PXI_INLINE void add_nearest(pxh_type type, const reading *job, double x, double y, float *sums)
{
    const pxh_image *image = job->image;
    const char *at = pxi_pixel_at(image, pxi_clamp((int64_t)(x + 0.5), 0, image->width - 1),
                                  pxi_clamp((int64_t)(y + 0.5), 0, image->height - 1));
    for (int64_t c = 0; c < image->channels; c++)
        sums[c] += level_at(type, job->levels, at + c * image->channel_stride);
}

PXI_INLINE void resample(pxh_type type, const reading *job, int taps, bool is_coarse)
{
    const pxi_raster *raster = job->raster;
    const pxh_image *image = job->image;
    pxh_point offsets[MOST_TAPS * MOST_TAPS];
    for (int row = 0; row < taps; row++)
        for (int column = 0; column < taps; column++)
            offsets[row * taps + column] =
                pxi_apply(job->place.map, ((column + 0.5) / taps - 0.5) * raster->step,
                          ((row + 0.5) / taps - 0.5) * raster->step);
    for (int i = 0; i < taps * taps; i++)
        offsets[i] = (pxh_point){(float)offsets[i].x, (float)offsets[i].y};
    for (int32_t row = 0; row < raster->height; row++) {
        const int32_t first = pxi_cell(raster, 0, row);
        const pxh_point start = pxi_cell_centre(raster, first);
        for (int32_t column = 0; column < raster->width; column++) {
            const pxh_point offset =
                pxi_apply(job->place.map, start.x + column * raster->step, start.y);
            /* Rounding makes the samples independent of where the image was cut. */
            const double x = job->place.centre.x + (double)(float)offset.x;
            const double y = job->place.centre.y + (double)(float)offset.y;
            if (!(x >= -0.5 && x <= (double)image->width - 0.5 && y >= -0.5 &&
                  y <= (double)image->height - 0.5))
                continue;
            float sums[PXH_MAX_CHANNELS] = {0};
            for (int i = 0; i < taps * taps && is_coarse; i++)
                add_nearest(type, job, x + offsets[i].x, y + offsets[i].y, sums);
            for (int i = 0; i < taps * taps && !is_coarse; i++)
                add_sample(type, job, x + offsets[i].x, y + offsets[i].y, sums);
            for (int64_t c = 0; c < image->channels; c++)
                job->planes[c * raster->size + first + column] = sums[c] / (float)(taps * taps);
            job->known[first + column] = 1;
        }
    }
}

/* Levels beyond this would overflow when squared and summed. */
#define GREATEST_LEVEL 1e12F

static void drop_missing_data(const reading *job)
{
    for (int64_t c = 0; c < job->image->channels; c++) {
        float *plane = job->planes + c * job->raster->size;
        for (int32_t i = 0; i < job->raster->size; i++) {
            const bool is_sound = fabsf(plane[i]) < GREATEST_LEVEL;
            plane[i] = is_sound ? plane[i] : 0;
            job->known[i] = is_sound ? job->known[i] : 0;
        }
    }
}

float pxi_read_cells(const pxi_raster *raster, const pxh_image *image, pxi_levels levels,
                     pxi_placement place, float *planes, float *known)
{
    const reading job = {raster, image, levels, place, planes, known};
    memset(planes, 0, sizeof *planes * (size_t)(image->channels * raster->size));
    memset(known, 0, sizeof *known * (size_t)raster->size);
    const double left = place.centre.x - (raster->width - 1) / 2.0;
    const double top = place.centre.y - (raster->height - 1) / 2.0;
    const pxi_linear map = place.map;
    double variance = 1.0 / 12;
    if (raster->step == 1 && map.xu == 1 && map.yv == 1 && map.xv == 0 && map.yu == 0 &&
        left == floor(left) && top == floor(top)) {
        PXI_FOR_PIXEL_TYPE(image->type, copy_pixels, &job, (int64_t)left, (int64_t)top);
    } else {
        const double side = raster->step * sqrt(fabs(pxi_determinant(map))); /* in pixels */
        const int taps = (int)pxi_clamp((int64_t)ceil(side - 0.3), 1, MOST_TAPS);
        PXI_FOR_PIXEL_TYPE(image->type, resample, &job, taps, side >= 2 && raster->step >= 2);
        /* A pixel's own square has a variance of 1/12, and bilinear sampling adds 1/6. */
        variance = (1 - 1.0 / (taps * taps)) / 12 + 0.25 / (side * side);
    }
    if (pxi_type_is_float(image->type))
        drop_missing_data(&job);
    return (float)variance;
}
