#include "search/mask.h"

#include <math.h>

#include "failure.h"
#include "files/array.h"
#include "files/picture.h"

/* A missing sample counts as zero. */
static bool is_zero(const pxh_image *image, int64_t x, int64_t y, int64_t channel)
{
    union {
        float float32;
        double float64;
        uint64_t bits[2];
    } value = {.bits = {0, 0}};
    memcpy(&value,
           (const char *)image->data + y * image->row_stride + x * image->pixel_stride +
               channel * image->channel_stride,
           pxh_type_size(image->type));
    return image->type == PXH_FLOAT32   ? !(fabsf(value.float32) > 0)
           : image->type == PXH_FLOAT64 ? !(fabs(value.float64) > 0)
                                        : !value.bits[0] && !value.bits[1];
}

/* Editors save a black and white picture in colour, and often with alpha. */
static bool flatten_mask(const picture *file, pxh_image *mask)
{
    const pxh_image *painted = &file->pixels;
    const bool has_alpha = file->is_array ? painted->channels == 2 || painted->channels == 4
                                          : file->last_channel != PXI_LAST_IS_DATA;
    const int64_t colours = painted->channels - has_alpha;
    if (!create_array(painted->width, painted->height, 1, PXH_UINT8, mask))
        return false;
    uint8_t *counts = mask->data;
    for (int64_t y = 0; y < mask->height; y++)
        for (int64_t x = 0; x < mask->width; x++) {
            bool is_black = true;
            for (int64_t channel = 0; channel < colours; channel++)
                is_black &= is_zero(painted, x, y, channel);
            *counts++ = !is_black && !(has_alpha && is_zero(painted, x, y, colours));
        }
    return true;
}

bool read_mask(const char *path, pxh_image *mask)
{
    picture file;
    bool is_read = read_picture(path, &file);
    if (is_read && picture_size(&file) == 0)
        is_read = about_file(path, FAIL("the mask is empty"));
    is_read = is_read && flatten_mask(&file, mask);
    close_picture(&file);
    return is_read;
}
