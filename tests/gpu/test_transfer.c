/* Pixels reach the card and come back, whatever their strides. */
#include "pair.h"

/* A view of every second pixel, perhaps upside down, in an image twice as wide. */
static pxh_image thin_out(pxh_image view, bool flips)
{
    view.width /= 2;
    view.pixel_stride *= 2;
    if (flips) {
        view.data = pxi_pixel_at(&view, 0, view.height - 1);
        view.row_stride = -view.row_stride;
    }
    return view;
}

static void round_trip(pxh_context *context, random_state *random, int64_t width, int64_t height,
                       int64_t channels, pxh_type type)
{
    test_image from = test_image_create(width, height, channels, type, random);
    test_image to = test_image_create(width, height, channels, type, random);
    for (int64_t i = 0; i < width * height * channels; i++)
        set_sample(&from.view, i / channels % width, i / channels / width, i % channels,
                   (double)random_between(random, 1, 255));
    pxh_image packed, wide;
    assert_ok(pxh_image_create(context, width, height, channels, type, &packed));
    assert_ok(pxh_image_create(context, 2 * width, height, channels, type, &wide));
    const pxh_image strided = thin_out(wide, random_between(random, 0, 1));
    const bool starts_packed = random_between(random, 0, 1);
    const pxh_image *first = starts_packed ? &packed : &strided;
    const pxh_image *second = starts_packed ? &strided : &packed;
    assert_ok(pxh_copy(context, &from.view, first));
    assert_ok(pxh_copy(context, first, second));
    assert_ok(pxh_copy(context, second, &to.view));
    for (int64_t i = 0; i < width * height * channels; i++) {
        const int64_t x = i / channels % width, y = i / channels / width, c = i % channels;
        if (get_sample(&from.view, x, y, c) != get_sample(&to.view, x, y, c))
            fail_msg("sample %lld differs", (long long)i);
    }
    pxh_image_destroy(context, &packed);
    pxh_image_destroy(context, &wide);
    test_image_destroy(&from);
    test_image_destroy(&to);
}

static void copies_keep_every_sample(void **state)
{
    (void)state;
    pxh_context *context = open_gpu(PXH_ENGINE_AUTO);
    random_state random = random_start(1);
    for (int round = 0; round < 40; round++)
        round_trip(context, &random, random_between(&random, 1, 200),
                   random_between(&random, 1, 90), random_between(&random, 1, 4),
                   (pxh_type)random_between(&random, 0, 4));
    pxh_context_destroy(context);
}

static void copies_span_several_stages(void **state)
{
    (void)state;
    pxh_context *context = open_gpu(PXH_ENGINE_AUTO);
    random_state random = random_start(2);
    round_trip(context, &random, 1100, 1000, 4, PXH_FLOAT64);
    round_trip(context, &random, 600000, 2, 4, PXH_FLOAT64);
    pxh_context_destroy(context);
}

static void host_memory_is_not_taken_for_the_cards(void **state)
{
    (void)state;
    pxh_context *context = open_gpu(PXH_ENGINE_AUTO);
    uint8_t pixels[2][16] = {0};
    pxh_image from = pxh_image_view(pixels[0], 4, 4, 1, PXH_UINT8);
    const pxh_image to = pxh_image_view(pixels[1], 4, 4, 1, PXH_UINT8);
    from.memory = PXH_MEMORY_CUDA;
    assert_refused(pxh_copy(context, &from, &to), PXH_ERROR_VALUE, "said to be in GPU memory");
    pxh_context_destroy(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_keep_every_sample),
        cmocka_unit_test(copies_span_several_stages),
        cmocka_unit_test(host_memory_is_not_taken_for_the_cards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
