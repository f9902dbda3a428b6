#include "files/bands.h"

#include "failure.h"
#include "files/array.h"

static char *row_at(const pxh_part *band, int64_t y)
{
    return (char *)band->pixels.data + (y - band->y) * band->pixels.row_stride;
}

/* Keeps the rows that the next band shares with this one. */
static void advance(pxh_part *band, int64_t margin)
{
    band->owned.y += band->owned.height;
    const int64_t top = MAX(0, band->owned.y - margin);
    band->pixels.height -= top - band->y;
    memmove(band->pixels.data, row_at(band, top),
            (size_t)(band->pixels.height * band->pixels.row_stride));
    band->y = top;
}

bool visit_bands(picture *image, int64_t band_bytes, int64_t margin, band_visitor *visit,
                 void *user)
{
    const pxh_image *whole = &image->pixels;
    const int64_t owned_rows = MAX(band_bytes / whole->row_stride, MAX(margin, 1));
    pxh_part band = {.whole_width = whole->width,
                     .whole_height = whole->height,
                     .owned = {.width = whole->width}};
    bool is_read = rewind_picture(image) &&
                   create_array(whole->width, MIN(owned_rows + 2 * margin, whole->height),
                                whole->channels, whole->type, &band.pixels);
    for (int64_t read = 0; is_read && read < whole->height;) {
        const int64_t bottom = MIN(band.owned.y + owned_rows + margin, whole->height);
        band.pixels.height = bottom - band.y;
        band.owned.height = bottom == whole->height ? bottom - band.owned.y : owned_rows;
        is_read = read_rows(image, bottom - read, row_at(&band, read)) && visit(&band, user);
        read = bottom;
        advance(&band, margin);
    }
    destroy_array(&band.pixels);
    return is_read;
}

typedef struct shrinking {
    pxh_context *context;
    int64_t factor;
    pxh_image means, *small;
} shrinking;

static bool shrink_band(const pxh_part *band, void *user)
{
    const shrinking *work = user;
    const pxh_form floats = {.type = work->means.type}, wanted = {.type = work->small->type};
    pxh_image row = *work->small;
    row.data = (char *)row.data + band->y / work->factor * row.row_stride;
    row.height = 1;
    return succeeded(pxh_block_reduce(work->context, &band->pixels, work->factor, work->factor,
                                      PXH_REDUCE_MEAN, &work->means)) &&
           succeeded(pxh_convert(work->context, &work->means, &floats, &wanted, &row));
}

bool shrink_picture(pxh_context *context, picture *image, int64_t factor, pxh_image *small)
{
    const pxh_image *whole = &image->pixels;
    const int64_t width = (whole->width + factor - 1) / factor;
    shrinking work = {.context = context, .factor = factor, .small = small};
    const bool is_shrunk =
        create_array(width, (whole->height + factor - 1) / factor, whole->channels,
                     whole->type == PXH_UINT8 ? PXH_UINT8 : PXH_FLOAT32, small) &&
        create_array(width, 1, whole->channels, pxh_reduction_type(PXH_REDUCE_MEAN, whole->type),
                     &work.means) &&
        visit_bands(image, factor * whole->row_stride, 0, shrink_band, &work);
    destroy_array(&work.means);
    return is_shrunk;
}
