/* Reading an image into a raster's planes. */
#include "copies/cell.h"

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
    pxi_grey_levels levels;
    float *planes, *known;
} reading;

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
                to[x] = pxi_level_at(type, job->levels, from + x * image->pixel_stride);
        }
        for (int64_t x = 0; x < inside.width; x++)
            job->known[first + x] = 1;
    }
}

/* In pixels. */
static double cell_side(const pxi_raster *raster, pxi_placement place)
{
    return raster->step * sqrt(fabs(pxi_determinant(place.map)));
}

pxi_cell_reading pxi_plan_reading(const pxi_raster *raster, pxi_grey_levels levels,
                                  pxi_placement place)
{
    const double side = cell_side(raster, place);
    const int32_t taps = (int32_t)pxi_clamp((int64_t)ceil(side - 0.3), 1, PXI_MOST_CELL_TAPS);
    pxi_cell_reading plan = {*raster, levels, place, taps,
                             .is_coarse = side >= 2 && raster->step >= 2};
    for (int row = 0; row < taps; row++)
        for (int column = 0; column < taps; column++) {
            const pxh_point offset =
                pxi_apply(place.map, ((column + 0.5) / taps - 0.5) * raster->step,
                          ((row + 0.5) / taps - 0.5) * raster->step);
            plan.offsets[row * taps + column][0] = (float)offset.x;
            plan.offsets[row * taps + column][1] = (float)offset.y;
        }
    return plan;
}

/* A pixel's own square has a variance of 1/12, and bilinear sampling adds 1/6. */
static float blur_of(const pxi_cell_reading *plan)
{
    const double side = cell_side(&plan->raster, plan->place);
    return (float)((1 - 1.0 / (plan->taps * plan->taps)) / 12 + 0.25 / (side * side));
}

PXI_INLINE void resample(pxh_type type, const reading *job, const pxi_cell_reading *plan)
{
    const pxi_raster *raster = job->raster;
    for (int32_t row = 0; row < raster->height; row++)
        for (int32_t column = 0; column < raster->width; column++) {
            const int32_t cell = pxi_cell(raster, column, row);
            job->known[cell] = pxi_read_cell(type, job->image, plan, column, row,
                                             job->planes + cell, raster->size);
        }
}

/* Levels beyond this would overflow when squared and summed. */
#define GREATEST_LEVEL 1e12F

static void drop_missing_data(int32_t size, int64_t channels, float *planes, float *known)
{
    for (float *plane = planes; plane < planes + channels * size; plane += size)
        for (int32_t i = 0; i < size; i++) {
            const bool is_sound = fabsf(plane[i]) < GREATEST_LEVEL;
            plane[i] = is_sound ? plane[i] : 0;
            known[i] = is_sound ? known[i] : 0;
        }
}

float pxi_read_cells(const pxi_raster *raster, const pxh_image *image, pxi_grey_levels levels,
                     pxi_placement place, float *planes, float *known)
{
    const reading job = {raster, image, levels, planes, known};
    memset(planes, 0, sizeof *planes * (size_t)(image->channels * raster->size));
    memset(known, 0, sizeof *known * (size_t)raster->size);
    const double left = place.centre.x - (raster->width - 1) / 2.0;
    const double top = place.centre.y - (raster->height - 1) / 2.0;
    const pxi_linear map = place.map;
    float variance = (float)(1.0 / 12);
    if (raster->step == 1 && map.xu == 1 && map.yv == 1 && map.xv == 0 && map.yu == 0 &&
        left == floor(left) && top == floor(top)) {
        PXI_FOR_PIXEL_TYPE(image->type, copy_pixels, &job, (int64_t)left, (int64_t)top);
    } else {
        const pxi_cell_reading plan = pxi_plan_reading(raster, levels, place);
        PXI_FOR_PIXEL_TYPE(image->type, resample, &job, &plan);
        variance = blur_of(&plan);
    }
    if (pxi_type_is_float(image->type))
        drop_missing_data(raster->size, image->channels, planes, known);
    return variance;
}

float pxi_unpack_cells(const pxi_cell_reading *plan, int64_t channels, const float *packed,
                       float *planes, float *known)
{
    const pxi_raster *raster = &plan->raster;
    memset(planes, 0, sizeof *planes * (size_t)(channels * raster->size));
    memset(known, 0, sizeof *known * (size_t)raster->size);
    for (int64_t c = 0; c < channels; c++)
        for (int32_t row = 0; row < raster->height; row++, packed += raster->width) {
            const int32_t first = pxi_cell(raster, 0, row);
            memcpy(planes + c * raster->size + first, packed,
                   sizeof *packed * (size_t)raster->width);
            for (int32_t column = 0; column < raster->width; column++)
                known[first + column] = 1;
        }
    drop_missing_data(raster->size, channels, planes, known);
    return blur_of(plan);
}
