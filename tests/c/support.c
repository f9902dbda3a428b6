#include "support.h"

#include <stdlib.h>

#include "os/guard.h"

static uint64_t random_bits(random_state *random)
{
    uint64_t bits = random->state += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

random_state random_start(uint64_t stream)
{
    const char *seed = getenv("PIXHOUND_TEST_SEED");
    random_state mixer = {stream + ((seed ? strtoull(seed, NULL, 10) : 0) << 32)};
    return (random_state){random_bits(&mixer)};
}

int64_t random_between(random_state *random, int64_t low, int64_t high)
{
    return low + (int64_t)(random_bits(random) % (uint64_t)(high - low + 1));
}

double random_unit(random_state *random)
{
    return (double)(random_bits(random) >> 11) * 0x1p-53;
}

double random_normal(random_state *random)
{
    const double radius = sqrt(-2 * log(1 - random_unit(random)));
    return radius * cos(2 * M_PI * random_unit(random));
}

int test_rounds(int usual)
{
    const char *effort = getenv("PIXHOUND_TEST_EFFORT");
    return (int)fmax(1, usual * (effort ? strtod(effort, NULL) : 1));
}

static void scramble_strides(pxh_image *view, random_state *random)
{
    const int64_t size = view->channel_stride;
    switch (random_between(random, 0, 7)) {
    case 0: /* an unused channel */
        view->pixel_stride += size;
        view->row_stride = view->pixel_stride * view->width;
        break;
    case 1: /* transposed */
        view->row_stride = view->pixel_stride;
        view->pixel_stride *= view->height;
        break;
    case 2: /* planar */
        view->pixel_stride = size;
        view->row_stride = size * view->width;
        view->channel_stride = view->row_stride * view->height;
        break;
    case 3: view->row_stride += random_between(random, 1, 9); break;
    case 4: view->row_stride += size * random_between(random, 1, 9); break;
    default: break;
    }
    view->row_stride *= random_between(random, 0, 2) ? 1 : -1;
    view->pixel_stride *= random_between(random, 0, 9) ? 1 : -1;
    view->channel_stride *= random_between(random, 0, 9) ? 1 : -1;
}

test_image test_image_create(int64_t width, int64_t height, int64_t channels, pxh_type type,
                             random_state *random)
{
    test_image image = {.view = pxh_image_view(NULL, width, height, channels, type)};
    if (random)
        scramble_strides(&image.view, random);
    const int64_t reaches[] = {pxi_max(height - 1, 0) * image.view.row_stride,
                               pxi_max(width - 1, 0) * image.view.pixel_stride,
                               pxi_max(channels - 1, 0) * image.view.channel_stride};
    int64_t before = 0, extent = (int64_t)pxh_type_size(type);
    for (size_t i = 0; i < PXI_LENGTH(reaches); i++) {
        before += pxi_max(0, -reaches[i]);
        extent += llabs(reaches[i]);
    }
    const int64_t room = pxi_round_up(extent, (int64_t)page_size());
    image.mapping_size = (size_t)room;
    char *start = image.mapping = map_guarded(image.mapping_size);
    assert_non_null(start);
    const bool touches_end = !random || random_between(random, 0, 1);
    image.view.data = start + before + (touches_end ? room - extent : 0);
    return image;
}

void test_image_destroy(test_image *image)
{
    if (image->mapping)
        unmap_guarded(image->mapping, image->mapping_size);
}

typedef union sample {
    uint8_t uint8;
    uint16_t uint16;
    int16_t int16;
    float float32;
    double float64;
} sample;

static char *sample_at(const pxh_image *image, int64_t x, int64_t y, int64_t channel)
{
    return pxi_pixel_at(image, x, y) + channel * image->channel_stride;
}

double get_sample(const pxh_image *image, int64_t x, int64_t y, int64_t channel)
{
    sample held = {0};
    memcpy(&held, sample_at(image, x, y, channel), pxh_type_size(image->type));
    switch (image->type) {
    case PXH_UINT8: return held.uint8;
    case PXH_UINT16: return held.uint16;
    case PXH_INT16: return held.int16;
    case PXH_FLOAT32: return held.float32;
    default: return held.float64;
    }
}

static double saturate(double value, double low, double high)
{
    return fmin(fmax(rint(value), low), high);
}

void set_sample(const pxh_image *image, int64_t x, int64_t y, int64_t channel, double value)
{
    sample held;
    switch (image->type) {
    case PXH_UINT8: held.uint8 = (uint8_t)saturate(value, 0, UINT8_MAX); break;
    case PXH_UINT16: held.uint16 = (uint16_t)saturate(value, 0, UINT16_MAX); break;
    case PXH_INT16: held.int16 = (int16_t)saturate(value, INT16_MIN, INT16_MAX); break;
    case PXH_FLOAT32: held.float32 = (float)value; break;
    default: held.float64 = value;
    }
    memcpy(sample_at(image, x, y, channel), &held, pxh_type_size(image->type));
}

test_contexts test_contexts_create(pxh_engine engine)
{
    static const char *const names[] = {"portable", "avx2", "avx512", "neon"};
    const char *device = getenv("PIXHOUND_TEST_DEVICE");
    test_contexts contexts = {0};
    pxh_context_options options = PXH_CONTEXT_OPTIONS_INIT;
    options.engine = engine;
    if (device && strcmp(device, "cuda") == 0) {
        options.device = 0;
        assert_ok(pxh_context_create(&options, &contexts.items[contexts.count++]));
        return contexts;
    }
    for (size_t i = 0; i < PXI_LENGTH(names); i++) {
        pxh_context *context = NULL;
        options.isa = names[i];
        options.threads = contexts.count + 1;
        assert_ok(pxh_context_create(&options, &context));
        if (strcmp(pxh_context_describe(context).isa, names[i]) == 0)
            contexts.items[contexts.count++] = context;
        else
            pxh_context_destroy(context);
    }
    return contexts;
}

void test_contexts_destroy(test_contexts *contexts)
{
    for (int i = 0; i < contexts->count; i++)
        pxh_context_destroy(contexts->items[i]);
}
