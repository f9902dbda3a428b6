#include "arrays.h"

#include <inttypes.h>
#include <stdlib.h>

enum { UNTOUCHED = 0xA5 };

static bool shapes_are_tiny;

static shape tiny_shape(random_state *random)
{
    const int64_t width = random_between(random, 1, random_between(random, 0, 1) ? 9 : 70);
    return (shape){width, random_between(random, 1, width > 20 ? 4 : 20),
                   random_between(random, 0, 1) ? 1 : random_between(random, 2, 4)};
}

shape random_shape(random_state *random)
{
    if (shapes_are_tiny)
        return tiny_shape(random);
    static const int64_t limits[][2] = {{4, 4},    {40, 40},   {300, 70}, {5, 3000},
                                        {9000, 3}, {150, 150}, {40, 40},  {600, 300}};
    const int64_t *most = limits[random_between(random, 0, PXI_LENGTH(limits) - 1)];
    shape size = {random_between(random, 1, most[0]), random_between(random, 1, most[1]),
                  random_between(random, 0, 2) ? 1 : random_between(random, 2, 5)};
    if (random_between(random, 0, 2) == 0)
        size.width = pxi_round_up(size.width, 16);
    return size;
}

pxh_type random_real_type(random_state *random)
{
    return (pxh_type)random_between(random, PXH_UINT8,
                                    random_between(random, 0, 1) ? PXH_FLOAT32 : PXH_INT64);
}

char *element_at(const pxh_image *image, int64_t x, int64_t y, int64_t channel)
{
    return pxi_pixel_at(image, x, y) + channel * image->channel_stride;
}

static bool is_signed(pxh_type type)
{
    return pxh_type_name(type)[0] == 'i';
}

number get_number(const pxh_image *image, int64_t x, int64_t y, int64_t channel)
{
    if (pxi_type_is_float(image->type))
        return get_sample(image, x, y, channel);
    const int unused = 64 - 8 * (int)pxh_type_size(image->type);
    uint64_t bits = 0;
    memcpy(&bits, element_at(image, x, y, channel), pxh_type_size(image->type));
    if (image->type == PXH_BOOL)
        return bits != 0;
    return is_signed(image->type) ? (number)((int64_t)(bits << unused) >> unused) : (number)bits;
}

void set_number(const pxh_image *image, int64_t x, int64_t y, int64_t channel, number value)
{
    if (pxi_type_is_float(image->type)) {
        set_sample(image, x, y, channel, (double)value);
        return;
    }
    const uint64_t bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    memcpy(element_at(image, x, y, channel), &bits, pxh_type_size(image->type));
}

test_image random_array(shape size, pxh_type type, int bits, random_state *random)
{
    test_image made = test_image_create(size.width, size.height, size.channels, type, random);
    const int64_t most = (INT64_C(1) << pxi_min(bits, 8 * (int64_t)pxh_type_size(type))) - 1;
    const int64_t offset = is_signed(type) ? most / 2 + 1 : 0;
    FOR_EACH_ELEMENT(&made.view, x, y, c) {
        /* A true bool may be any byte but 0, as Pillow's are. */
        const int64_t scale = type == PXH_BOOL ? random_between(random, 0, 1) : 1;
        set_number(&made.view, x, y, c,
                   pxi_type_is_float(type)
                       ? 200 * random_unit(random) - 80
                       : (number)(scale * random_between(random, 0, most) - offset));
    }
    return made;
}

test_image output_array(shape size, pxh_type type, random_state *random)
{
    test_image made = test_image_create(size.width, size.height, size.channels, type, random);
    FOR_EACH_ELEMENT(&made.view, x, y, c)
        memset(element_at(&made.view, x, y, c), UNTOUCHED, pxh_type_size(type));
    return made;
}

bool is_untouched(const pxh_image *output)
{
    FOR_EACH_ELEMENT(output, x, y, c)
        if ((uint8_t)*element_at(output, x, y, c) != UNTOUCHED)
            return false;
    return true;
}

void assert_element(const pxh_image *image, int64_t x, int64_t y, int64_t channel, number wanted,
                    number tolerance)
{
    const number got = get_number(image, x, y, channel);
    if (got == wanted || (isnan(got) && isnan(wanted)) ||
        (isfinite(wanted) && fabsl(got - wanted) <= tolerance))
        return;
    fail_msg("%s %" PRId64 "x%" PRId64 "x%" PRId64 " at (%" PRId64 ", %" PRId64 ", %" PRId64
             "): %.17g, not %.17g",
             pxh_type_name(image->type), image->width, image->height, image->channels, x, y,
             channel, (double)got, (double)wanted);
}

void run_trials(array_trial *trial, uint64_t stream, int rounds, bool is_tiny)
{
    test_contexts contexts = test_contexts_create(PXH_ENGINE_AUTO);
    random_state random = random_start(stream);
    shapes_are_tiny = is_tiny;
    if (is_tiny && pxh_context_describe(contexts.items[0]).gpu[0])
        rounds /= 100; /* a GPU has few kernels for them, and each call is slow */
    for (int round = 0; round < test_rounds(rounds); round++)
        for (int i = 0; i < contexts.count; i++)
            trial(contexts.items[i], &random);
    test_contexts_destroy(&contexts);
}

placed_array place_array(pxh_context *context, const pxh_image *host)
{
    enum { ALIGNMENT = 16 };
    placed_array placed = {.view = *host};
    const int64_t reaches[] = {(host->height - 1) * host->row_stride,
                               (host->width - 1) * host->pixel_stride,
                               (host->channels - 1) * host->channel_stride};
    if (!pxh_context_describe(context).gpu[0] || !host->width || !host->height)
        return placed;
    int64_t before = 0, extent = (int64_t)pxh_type_size(host->type);
    for (size_t i = 0; i < PXI_LENGTH(reaches); i++) {
        before += pxi_max(0, -reaches[i]);
        extent += llabs(reaches[i]);
    }
    const int64_t slack = (int64_t)(((uintptr_t)host->data - (uintptr_t)before) % ALIGNMENT);
    placed.host_bytes =
        pxh_image_view((char *)host->data - before - slack, slack + extent, 1, 1, PXH_UINT8);
    assert_ok(pxh_image_create(context, slack + extent, 1, 1, PXH_UINT8, &placed.storage));
    assert_ok(pxh_copy(context, &placed.host_bytes, &placed.storage));
    placed.view.data = (char *)placed.storage.data + slack + before;
    placed.view.memory = PXH_MEMORY_CUDA;
    return placed;
}

void fetch_array(pxh_context *context, placed_array *placed)
{
    if (!placed->storage.data)
        return;
    assert_ok(pxh_copy(context, &placed->storage, &placed->host_bytes));
    pxh_image_destroy(context, &placed->storage);
}
