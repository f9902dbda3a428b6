/* Reading a rectangle of a frame as floats, with NaN for each missing sample. */
#pragma once

#include "core/simd/sources.h"
#include "motion/frame.h"

/* The samples from (x, y) rightwards, wherever they lie, without regard to the mask. */
PXI_INLINE vf32 read_anywhere(source_layout layout, const pxi_source *source, int64_t x, int64_t y)
{
    if (y < 0 || y >= source->image.height)
        return vf32_splat(NAN);
    return pxi_drop_vast(x >= 0 && x + F32_LANES <= source->image.width
                             ? read_samples(layout, source, x, y)
                             : read_slowly(source, x, y, NAN));
}

static void hide_masked(const pxh_image *mask, pxh_rect rect, float *to, int64_t pitch)
{
    const pxh_rect inside = pxi_rect_intersect(rect, pxi_rect(0, 0, mask->width, mask->height));
    const bool is_bytes = mask->pixel_stride == 1 && pxh_type_size(mask->type) == 1;
    for (int64_t y = inside.y; y < inside.y + inside.height; y++) {
        float *row = to + (y - rect.y) * pitch + (inside.x - rect.x);
        int64_t x = 0;
        for (; is_bytes && x + F32_LANES <= inside.width; x += F32_LANES) {
            const vi32 kept = vi32_from_u8(pxi_pixel_at(mask, inside.x + x, y)) != 0;
            vf32_store(row + x, vf32_select(kept, vf32_load(row + x), vf32_splat(NAN)));
        }
        for (; x < inside.width; x++)
            row[x] = pxi_mask_keeps(mask, inside.x + x, y) ? row[x] : NAN;
    }
}

/* For a rectangle whose vectors all lie within a frame of one channel. */
PXI_INLINE void read_inside(source_layout layout, const pxh_image *image, pxh_rect rect,
                            float pivot, float *to, int64_t pitch)
{
    const int64_t size = layout == LAYOUT_BYTES ? 1 : layout == LAYOUT_SHORTS ? 2 : 4;
    const int64_t row_stride = image->row_stride;
    const char *corner = pxi_pixel_at(image, rect.x, rect.y);
    for (int64_t y = 0; y < rect.height; y++)
        for (int64_t x = 0; x < rect.width; x += F32_LANES) {
            const char *from = corner + y * row_stride + x * size;
            const vf32 samples = layout == LAYOUT_BYTES    ? pxi_to_reals(vi32_from_u8(from))
                                 : layout == LAYOUT_SHORTS ? pxi_to_reals(vi32_from_u16(from))
                                                           : pxi_drop_vast(vf32_load(from));
            vf32_store(to + y * pitch + x, samples - pivot);
        }
}

/* Samples less `pivot`, in whole vectors. `source` is the frame's, with the weights that are
 * wanted. */
static void read_tile(const pxi_frame *frame, const pxi_source *source, pxh_rect rect, float pivot,
                      float *to, int64_t pitch)
{
    const pxh_image *image = &source->image;
    const source_layout layout = layout_of(source);
    const bool is_inside = rect.x >= 0 && rect.y >= 0 && rect.y + rect.height <= image->height &&
                           rect.x + pxi_round_up(rect.width, F32_LANES) <= image->width;
    if (is_inside && layout == LAYOUT_BYTES)
        read_inside(LAYOUT_BYTES, image, rect, pivot, to, pitch);
    else if (is_inside && layout == LAYOUT_SHORTS)
        read_inside(LAYOUT_SHORTS, image, rect, pivot, to, pitch);
    else if (is_inside && layout == LAYOUT_FLOATS)
        read_inside(LAYOUT_FLOATS, image, rect, pivot, to, pitch);
    else
        for (int64_t y = 0; y < rect.height; y++)
            for (int64_t x = 0; x < rect.width; x += F32_LANES)
                vf32_store(to + y * pitch + x,
                           read_anywhere(layout, source, rect.x + x, rect.y + y) - pivot);
    if (frame->mask.data)
        hide_masked(&frame->mask, rect, to, pitch);
}

PXI_INLINE void read_colour(const pxi_frame *frame, int colour, pxh_rect rect, float pivot,
                            float *to, int64_t pitch)
{
    const pxi_source source = pxi_one_channel(frame->source, colour);
    read_tile(frame, &source, rect, pivot, to, pitch);
}
