/* Forms, and conversion between them. */
#include "support.h"

static pxh_context *context;

static pxh_form form_of(const void *values, int64_t count, pxh_type type)
{
    const pxh_image image = pxh_image_view(values, count, 1, 1, type);
    pxh_form form;
    assert_ok(pxh_form_of(context, &image, &form));
    return form;
}

static void wider_integers_take_the_narrowest_exact_type(void **state)
{
    (void)state;
    const struct {
        int64_t values[2];
        pxh_type type;
    } cases[] = {{{0, 255}, PXH_UINT8},        {{0, 256}, PXH_UINT16},
                 {{-32768, 32767}, PXH_INT16}, {{-1, 32768}, PXH_FLOAT32},
                 {{0, 1 << 24}, PXH_FLOAT32},  {{0, (1 << 24) + 1}, PXH_FLOAT64}};
    for (size_t i = 0; i < PXI_LENGTH(cases); i++) {
        double room[2];
        const pxh_form form = form_of(cases[i].values, 2, PXH_INT64);
        const pxh_image from = pxh_image_view(cases[i].values, 2, 1, 1, PXH_INT64);
        const pxh_image to = pxh_image_view(room, 2, 1, 1, form.type);
        assert_int_equal(form.type, cases[i].type);
        assert_ok(pxh_convert(context, &from, &form, &form, &to));
        for (int x = 0; x < 2; x++)
            assert_true(get_sample(&to, x, 0, 0) == (double)cases[i].values[x]);
    }
}

static void common_forms_lose_no_depth(void **state)
{
    (void)state;
    const pxh_form bits = form_of((bool[]){true}, 1, PXH_BOOL);
    const pxh_form bytes = form_of((uint8_t[]){7}, 1, PXH_UINT8);
    const pxh_form deep = form_of((uint16_t[]){7}, 1, PXH_UINT16);
    const pxh_form signs = form_of((int16_t[]){7}, 1, PXH_INT16);
    const pxh_form counts = form_of((int32_t[]){300}, 1, PXH_INT32);
    const pxh_form unit = form_of((float[]){0.5F, NAN, INFINITY, -3e38F}, 4, PXH_FLOAT32);
    const pxh_form levels = form_of((double[]){0, 200}, 2, PXH_FLOAT64);
    const struct {
        const pxh_form *a, *b;
        pxh_type type;
        double white;
    } cases[] = {{&bits, &bytes, PXH_UINT8, 255},  {&bytes, &deep, PXH_UINT16, 65535},
                 {&bytes, &signs, PXH_INT16, 0},   {&deep, &signs, PXH_FLOAT32, 0},
                 {&counts, &signs, PXH_INT16, 0},  {&deep, &unit, PXH_FLOAT32, 1},
                 {&bytes, &levels, PXH_FLOAT64, 0}};
    for (size_t i = 0; i < PXI_LENGTH(cases); i++) {
        const pxh_form common = pxh_common_form(cases[i].a, cases[i].b);
        assert_int_equal(common.type, cases[i].type);
        assert_true(common.white == cases[i].white);
    }
}

static double expected_sample(const pxh_image *from, int64_t x, int64_t y, int64_t channel,
                              bool makes_luma)
{
    if (!makes_luma || channel > 0)
        return get_sample(from, x, y, makes_luma ? 3 : channel);
    return 0.299 * get_sample(from, x, y, 0) + 0.587 * get_sample(from, x, y, 1) +
           0.114 * get_sample(from, x, y, 2);
}

static void check_conversion(random_state *random, int64_t from_channels, int64_t to_channels,
                             const pxh_form *common)
{
    const int64_t width = random_between(random, 1, 600), height = random_between(random, 1, 4);
    test_image from = test_image_create(width, height, from_channels, PXH_UINT8, random);
    test_image to = test_image_create(width, height, to_channels, common->type, random);
    for (int64_t i = 0; i < width * height * from_channels; i++)
        set_sample(&from.view, i % width, i / width % height, i / width / height,
                   (double)random_between(random, 0, 255));
    pxh_form own;
    assert_ok(pxh_form_of(context, &from.view, &own));
    assert_ok(pxh_convert(context, &from.view, &own, common, &to.view));

    const bool makes_luma = from_channels >= 3 && to_channels < 3;
    const double scale = common->white > 0 ? common->white / 255 : 1;
    const double rounding = pxi_type_is_float(common->type) ? 1e-7 : 0.5 * makes_luma;
    for (int64_t i = 0; i < width * height * to_channels; i++) {
        const int64_t x = i % width, y = i / width % height, channel = i / width / height;
        const double wanted = scale * expected_sample(&from.view, x, y, channel, makes_luma);
        assert_true(fabs(get_sample(&to.view, x, y, channel) - wanted) <=
                    rounding + 0.01 * scale * makes_luma);
    }
    test_image_destroy(&from);
    test_image_destroy(&to);
}

static void conversion_scales_and_makes_luma_on_any_view(void **state)
{
    (void)state;
    random_state random = random_start(1);
    const int64_t channels[][2] = {{1, 1}, {2, 1}, {2, 2}, {3, 1}, {3, 3}, {4, 1}, {4, 2}, {4, 3}};
    const pxh_form forms[] = {{.type = PXH_UINT8, .white = 255},
                              {.type = PXH_UINT16, .white = 65535},
                              {.type = PXH_INT16},
                              {.type = PXH_FLOAT32, .white = 1},
                              {.type = PXH_FLOAT64}};
    for (int round = 0; round < test_rounds(3); round++)
        for (size_t i = 0; i < PXI_LENGTH(channels); i++)
            for (size_t j = 0; j < PXI_LENGTH(forms); j++)
                check_conversion(&random, channels[i][0], channels[i][1], &forms[j]);
}

static void what_cannot_be_converted_is_refused(void **state)
{
    (void)state;
    uint64_t values[] = {UINT64_C(1) << 53, 0}, room[2];
    pxh_form form = {.type = PXH_UINT8};
    const pxh_image huge = pxh_image_view(values, 1, 1, 1, PXH_UINT64);
    const pxh_image complex = pxh_image_view(values, 1, 1, 1, PXH_COMPLEX64);
    const pxh_image grey = pxh_image_view(values, 1, 1, 1, PXH_UINT8);
    const pxh_image colour = pxh_image_view(room, 1, 1, 3, PXH_UINT8);
    assert_refused(pxh_convert(context, &grey, &form, &form, &colour), PXH_ERROR_VALUE, "channels");
    assert_refused(pxh_convert(context, &grey, &form, &form, &grey), PXH_ERROR_VALUE, "overlaps");
    assert_refused(pxh_form_of(context, &huge, &form), PXH_ERROR_VALUE, "fit no type");
    assert_refused(pxh_form_of(context, &complex, &form), PXH_ERROR_TYPE, "complex64");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wider_integers_take_the_narrowest_exact_type),
        cmocka_unit_test(common_forms_lose_no_depth),
        cmocka_unit_test(conversion_scales_and_makes_luma_on_any_view),
        cmocka_unit_test(what_cannot_be_converted_is_refused),
    };
    if (pxh_context_create(NULL, &context) != PXH_OK)
        return 1;
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    pxh_context_destroy(context);
    return failures;
}
