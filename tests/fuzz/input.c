#include "input.h"

#include <stdlib.h>

int64_t next_byte(input *from)
{
    return from->data[from->at++ % from->size];
}

double next_number(input *from)
{
    static const double odd[] = {NAN, INFINITY, -INFINITY, -1, 0, 1, 1e300, 1e6};
    const int64_t byte = next_byte(from);
    return byte < (int64_t)PXI_LENGTH(odd) ? odd[byte] : (double)byte / 255;
}

pxh_type next_type(input *from)
{
    return (pxh_type)(next_byte(from) % (PXH_BOOL + 1));
}

static double cell_level(int64_t column, int64_t row, int64_t channel)
{
    random_state random = {(uint64_t)((channel * 4099 + row) * 4093 + column)};
    return 255 * random_unit(&random);
}

/* One ink on a ground, which a fourth channel makes clear. */
static double ink_level(int64_t column, int64_t row, int64_t channel)
{
    const bool is_ink = cell_level(column, row, 0) < 100;
    return channel == 3 ? 255 * is_ink : cell_level(is_ink, 0, channel);
}

/* Square cells, which are blended, like a photograph, or sharp, like a drawing. */
static void draw_texture(const pxh_image *view, int64_t side, bool is_sharp, bool is_ink)
{
    for (int64_t y = 0; y < view->height; y++)
        for (int64_t x = 0; x < view->width; x++)
            for (int64_t channel = 0; channel < view->channels; channel++) {
                const double across = is_sharp ? 0 : (double)(x % side) / (double)side;
                const double down = is_sharp ? 0 : (double)(y % side) / (double)side;
                double level = 0;
                for (int corner = 0; corner < (is_sharp ? 1 : 4); corner++)
                    level += (corner % 2 ? across : 1 - across) * (corner / 2 ? down : 1 - down) *
                             (is_ink ? ink_level : cell_level)(x / side + corner % 2,
                                                               y / side + corner / 2, channel);
                set_sample(view, x, y, channel, level);
            }
}

pxh_image make_view(input *from, int64_t width, int64_t height, int64_t channels, pxh_type type,
                    void **memory)
{
    pxh_image view = pxh_image_view(NULL, width, height, channels, type);
    int64_t *strides[] = {&view.channel_stride, &view.pixel_stride, &view.row_stride};
    const int64_t lengths[] = {channels, width, height}, size = (int64_t)pxh_type_size(type);
    int64_t before = 0, extent = size;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t byte = next_byte(from);
        *strides[axis] = (*strides[axis] + (byte & 3) * (byte & 4 ? size : 1) * (byte >> 7)) *
                         (byte & 8 ? -1 : 1);
        before += pxi_max(0, -*strides[axis] * pxi_max(lengths[axis] - 1, 0));
        extent += llabs(*strides[axis]) * pxi_max(lengths[axis] - 1, 0);
    }
    uint8_t *bytes = *memory = malloc((size_t)extent);
    const int64_t content = next_byte(from), stretch = content % 6;
    view.data = bytes + before;
    if (content & 128 && type != PXH_BOOL) {
        draw_texture(&view, 1 + content % 16, content & 64, content & 32);
        return view;
    }
    for (int64_t i = 0; i < extent; i++)
        bytes[i] = from->data[(size_t)((i / size >> stretch) * size + i % size) % from->size];
    return view;
}

pxh_image next_crop(input *from, const pxh_image *view)
{
    const int64_t x = next_byte(from), y = next_byte(from) / 2;
    const int64_t width = next_byte(from) / 5;
    const int64_t height = next_byte(from) / 5;
    const pxh_rect inside = pxi_rect_intersect(pxi_rect(x, y, width, height),
                                               pxi_rect(0, 0, view->width, view->height));
    return pxi_crop(view, pxi_rect_is_empty(inside) ? pxi_rect(0, 0, 0, 0) : inside);
}

pxh_context *context_for(pxh_engine engine, int64_t isa)
{
    static const char *const names[] = {"portable", "avx2", NULL};
    static pxh_context *contexts[PXH_ENGINE_FFT + 1][PXI_LENGTH(names)];
    const pxh_context_options options = {sizeof options, PXH_DEVICE_CPU, 1,
                                         names[isa % 3], engine,         0};
    if (!contexts[engine][isa % 3])
        g_assert(pxh_context_create(&options, &contexts[engine][isa % 3]) == PXH_OK);
    return contexts[engine][isa % 3];
}
