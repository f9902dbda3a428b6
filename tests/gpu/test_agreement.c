/* The GPU against the CPU, on inputs that reach each kernel and each of its hard cases. */
#include <float.h>

#include "core/image.h"
#include "pair.h"

static void grey_bytes_of_every_method_and_band_shape(void **state)
{
    (void)state;
    static const int64_t sizes[][2] = {{1, 9}, {16, 16}, {17, 7}, {34, 21}, {128, 9}, {5, 140}};
    pair both = pair_create(PXH_ENGINE_DIRECT);
    random_state random = random_start(1);
    for (size_t i = 0; i < PXI_LENGTH(sizes); i++) {
        const pxh_method method = (pxh_method)i;
        test_image image = make_picture(&random, i % 2 ? 288 : 291, sizes[i][1] + 70, 1, PXH_UINT8);
        fill_rect(&image.view, pxi_rect(140, 0, 140, sizes[i][1] + 3), 0);
        for (int is_zncc = 0; is_zncc < 2; is_zncc++) {
            pxh_template *templ =
                cut_template(both.cpu, &image.view, pxi_rect(9, 60, sizes[i][0], sizes[i][1]),
                             is_zncc ? PXH_ZNCC : method, NULL);
            assert_maps_agree(&both, &image.view, templ);
            const double worst =
                pxh_template_describe(templ).lower_is_better ? INFINITY : -INFINITY;
            assert_hits_agree(&both, &image.view, templ, worst, 1 + is_zncc);
            pxh_template_destroy(templ);
        }
        test_image_destroy(&image);
    }
    pair_destroy(&both);
}

static void pruned_searches_of_each_kind_of_pixel(void **state)
{
    (void)state;
    pair both = pair_create(PXH_ENGINE_AUTO);
    random_state random = random_start(2);
    for (pxh_type type = PXH_UINT8; type <= PXH_FLOAT32; type++) {
        test_image image = make_picture(&random, 420, 330, type == PXH_INT16 ? 3 : 1, type);
        const int64_t side = type == PXH_UINT8 ? 100 : 48;
        pxh_template *templ =
            cut_template(both.cpu, &image.view, pxi_rect(301, 117, side, side), PXH_ZNCC, NULL);
        for (int turn = 0; turn < (type == PXH_UINT8 ? 3 : 1); turn++) /* the first may be dense */
            assert_int_equal(assert_hits_agree(&both, &image.view, templ, -1, 1), 1);
        assert_true(assert_hits_agree(&both, &image.view, templ, 0.93, 0) > 0);
        pxh_template_destroy(templ);
        test_image_destroy(&image);
    }
    pair_destroy(&both);
}

static void masks_wide_templates_and_glyphs_on_both_engines(void **state)
{
    (void)state;
    random_state random = random_start(3);
    test_image mask = test_image_create(21, 33, 1, PXH_UINT8, NULL);
    for (int64_t i = 0; i < 33; i++)
        set_sample(&mask.view, i * 5 % 21, i, 0, 1);
    for (int round = 0; round < 6; round++) {
        pair both = pair_create(round % 2 ? PXH_ENGINE_FFT : PXH_ENGINE_DIRECT);
        test_image image = make_picture(&random, 680, 40, 4, (pxh_type)(round / 2));
        const pxh_image grey = pxi_channels(&image.view, 0, 1);
        const pxh_image colours = pxi_channels(&image.view, 0, 3);
        const pxh_image narrow = pxi_crop(&image.view, pxi_rect(0, 0, 90, 40));
        pxh_template *wide = cut_template(both.cpu, &grey, pxi_rect(3, 5, 650, 3), PXH_ZNCC, NULL);
        pxh_template *thin =
            cut_template(both.cpu, &colours, pxi_rect(3, 5, 21, 33), PXH_SSD, &mask.view);
        test_image icon = test_image_create(12, 12, 4, image.view.type, NULL);
        const pxh_image alpha = pxi_channels(&icon.view, 3, 1);
        fill_rect(&alpha, pxi_rect(0, 0, 7, 12), 255);
        pxh_template *glyph =
            cut_template(both.cpu, &icon.view, pxi_rect(0, 0, 12, 12), PXH_ZNCC, NULL);
        assert_maps_agree(&both, &grey, wide);
        assert_maps_agree(&both, &narrow, thin);
        assert_maps_agree(&both, &narrow, glyph);
        assert_true(assert_hits_agree(&both, &narrow, glyph, 0.5, 0) > 0);
        pxh_template_destroy(wide);
        pxh_template_destroy(thin);
        pxh_template_destroy(glyph);
        test_image_destroy(&icon);
        test_image_destroy(&image);
        pair_destroy(&both);
    }
    test_image_destroy(&mask);
}

static void plateaus_of_flat_windows(void **state)
{
    (void)state;
    pair both = pair_create(PXH_ENGINE_AUTO);
    random_state random = random_start(4);
    for (pxh_type type = PXH_UINT8; type <= PXH_FLOAT32; type += PXH_FLOAT32) {
        test_image image = make_picture(&random, 300, 110, 1, type);
        fill_rect(&image.view, pxi_rect(40, 10, 260, 60), 200);
        fill_rect(&image.view, pxi_rect(0, 70, 300, 40), 30);
        pxh_template *flat =
            cut_template(both.cpu, &image.view, pxi_rect(50, 20, 9, 8), PXH_ZNCC, NULL);
        assert_maps_agree(&both, &image.view, flat);
        assert_true(assert_hits_agree(&both, &image.view, flat, 0.9, 0) > 100);
        assert_hits_agree(&both, &image.view, flat, -1, 1);
        assert_hits_agree(&both, &image.view, flat, -1, 3);
        pxh_template_destroy(flat);
        test_image_destroy(&image);
    }
    pair_destroy(&both);
}

static void windows_that_are_flat_only_under_the_mask(void **state)
{
    (void)state;
    pair both = pair_create(PXH_ENGINE_FFT);
    random_state random = random_start(6);
    test_image image = make_picture(&random, 150, 90, 2, PXH_FLOAT32);
    test_image mask = test_image_create(37, 9, 1, PXH_UINT8, NULL);
    fill_rect(&image.view, pxi_rect(0, 20, 150, 70), 0.3);
    for (int64_t i = 0; i < 9; i++) {
        fill_rect(&image.view, pxi_rect(16 * i, 25 + 7 * i, 3, 2), 0.1 * (double)i);
        set_sample(&mask.view, 36 - 4 * i, i, 0, 1);
    }
    for (int64_t top = 0; top <= 70; top += 70) {
        pxh_template *templ =
            cut_template(both.cpu, &image.view, pxi_rect(9, top, 37, 9), PXH_ZNCC, &mask.view);
        assert_maps_agree(&both, &image.view, templ);
        assert_int_equal(assert_hits_agree(&both, &image.view, templ, -1, 1), 1);
        pxh_template_destroy(templ);
    }
    test_image_destroy(&mask);
    test_image_destroy(&image);
    pair_destroy(&both);
}

static void a_faint_speck_keeps_a_masked_window_from_being_blank(void **state)
{
    (void)state;
    pair both = pair_create(PXH_ENGINE_FFT);
    random_state random = random_start(7);
    test_image mask = test_image_create(9, 9, 1, PXH_UINT8, NULL);
    for (int64_t i = 0; i < 9; i++)
        set_sample(&mask.view, i, i, 0, 1);
    for (int round = 0; round < 4; round++) {
        test_image image = make_picture(&random, 100, 60, 1 + round / 2, PXH_FLOAT64);
        for (int level = 0; level < 3; level++)
            fill_rect(&image.view, pxi_rect(30 * level, 20, 30, 40), 90 * level);
        set_sample(&image.view, 45, 40, round / 2, 90.00001);
        if (round / 2)
            set_sample(&image.view, 15, 40, 1, -1e-7);
        pxh_template *templ = cut_template(both.cpu, &image.view, pxi_rect(9, 3, 9, 9),
                                           round % 2 ? PXH_NCC : PXH_ZNCC, &mask.view);
        assert_maps_agree(&both, &image.view, templ);
        pxh_template_destroy(templ);
        test_image_destroy(&image);
    }
    test_image_destroy(&mask);
    pair_destroy(&both);
}

static void huge_values_and_no_data_cost_other_windows_nothing(void **state)
{
    (void)state;
    pair both = pair_create(PXH_ENGINE_FFT);
    random_state random = random_start(5);
    test_image image = make_picture(&random, 330, 200, 1, PXH_FLOAT32);
    fill_rect(&image.view, pxi_rect(0, 0, 60, 50), -FLT_MAX);
    fill_rect(&image.view, pxi_rect(200, 150, 3, 3), NAN);
    fill_rect(&image.view, pxi_rect(300, 20, 1, 1), 1e20);
    pxh_template *templ =
        cut_template(both.cpu, &image.view, pxi_rect(99, 80, 40, 36), PXH_ZNCC, NULL);
    assert_maps_agree(&both, &image.view, templ);
    assert_true(assert_hits_agree(&both, &image.view, templ, 0.9, 0) > 0);
    pxh_template_destroy(templ);
    test_image_destroy(&image);
    pair_destroy(&both);
}

/* Beside bright pixels, the windows that hold only a faint copy are uncertain. */
static void faint_copies_on_both_sides_of_the_threshold(void **state)
{
    (void)state;
    pair both = pair_create(PXH_ENGINE_FFT);
    random_state random = random_start(12);
    test_image image = make_picture(&random, 220, 70, 3, PXH_FLOAT64);
    pxh_template *templ =
        cut_template(both.cpu, &image.view, pxi_rect(2, 2, 12, 12), PXH_ZNCC, NULL);
    fill_rect(&image.view, pxi_rect(0, 20, 220, 50), 250);
    for (int64_t copy = 0; copy < 30; copy++) {
        const double gain = pow(10, -2 - floor((double)copy / 6)), noise = 3.0 * (double)(copy % 6);
        for (int64_t i = 0; i < 12 * 12 * 3; i++) {
            const int64_t x = i / 3 % 12, y = i / 36;
            const double value = get_sample(&image.view, 2 + x, 2 + y, i % 3);
            set_sample(&image.view, copy % 15 * 14 + x, 34 + copy / 15 * 14 + y, i % 3,
                       250 + gain * (value - 128 + noise * random_normal(&random)));
        }
    }
    for (int step = 0; step < 3; step++)
        assert_in_range(assert_hits_agree(&both, &image.view, templ, 0.999 - 0.03 * step, 0), 6,
                        99);
    pxh_template_destroy(templ);
    test_image_destroy(&image);
    pair_destroy(&both);
}

/* The second template is too large for a block's own transform. */
static void flat_and_unusable_windows_on_both_transforms(void **state)
{
    (void)state;
    pair both = pair_create(PXH_ENGINE_FFT);
    random_state random = random_start(9);
    for (int round = 0; round < 4; round++) {
        test_image image =
            make_picture(&random, 270, 150, 1 + round / 2, round % 2 ? PXH_FLOAT32 : PXH_UINT16);
        fill_rect(&image.view, pxi_rect(90, 40, 180, 50), 17);
        fill_rect(&image.view, pxi_rect(0, 90, 270, 60), 80);
        fill_rect(&image.view, pxi_rect(200, 120, 1, 1), round % 2 ? NAN : 81);
        for (int64_t width = 35; width < 140; width += 100) {
            pxh_template *templ =
                cut_template(both.cpu, &image.view, pxi_rect(4, 9, width, 7), PXH_ZNCC, NULL);
            assert_maps_agree(&both, &image.view, templ);
            pxh_template_destroy(templ);
        }
        test_image_destroy(&image);
    }
    pair_destroy(&both);
}

/* Flat windows are doubtful under ccoeff, and so are all of a tile's if it holds NaN. */
static void linear_searches_that_doubtful_windows_win(void **state)
{
    (void)state;
    pair both = pair_create(PXH_ENGINE_FFT);
    random_state random = random_start(10);
    test_image image = make_picture(&random, 260, 40, 1, PXH_FLOAT32);
    fill_rect(&image.view, pxi_rect(200, 10, 10, 20), 900);
    fill_rect(&image.view, pxi_rect(250, 3, 1, 1), NAN);
    for (pxh_method method = PXH_CCOEFF; method <= PXH_CCORR; method++) {
        pxh_template *templ =
            cut_template(both.cpu, &image.view, pxi_rect(190, 10, 20, 20), method, NULL);
        assert_int_equal(assert_hits_agree(&both, &image.view, templ, -INFINITY, 1), 1);
        assert_true(assert_hits_agree(&both, &image.view, templ, 1e7, 0) > 0);
        pxh_template_destroy(templ);
    }
    pxh_template *rising =
        cut_template(both.cpu, &image.view, pxi_rect(190, 10, 20, 20), PXH_CCOEFF, NULL);
    for (int64_t x = 0; x < 260; x++)
        fill_rect(&image.view, pxi_rect(x, 0, 1, 40), (double)pxi_max(0, 150 - x));
    assert_int_equal(assert_hits_agree(&both, &image.view, rising, -INFINITY, 1), 1);
    pxh_template_destroy(rising);
    test_image_destroy(&image);
    pair_destroy(&both);
}

/* Windows along a line tie. There are too many for the judge to give each a block. */
static void ties_along_lines_and_a_colour_that_is_absent(void **state)
{
    (void)state;
    pair both = pair_create(PXH_ENGINE_AUTO);
    random_state random = random_start(11);
    for (int64_t channels = 1; channels <= 3; channels += 2) {
        test_image image = make_picture(&random, 200, 90, channels, PXH_UINT8);
        test_image patch = test_image_create(9, 9, channels, PXH_UINT8, NULL);
        fill_rect(&image.view, pxi_rect(0, 0, 170, 80), 200);
        fill_rect(&image.view, pxi_rect(0, 30, 170, 2), 20);
        fill_rect(&image.view, pxi_rect(126, 0, 2, 80), 20);
        fill_rect(&patch.view, pxi_rect(0, 0, 9, 9), 201);
        pxh_template *cross =
            cut_template(both.cpu, &image.view, pxi_rect(122, 27, 11, 9), PXH_ZNCC, NULL);
        pxh_template *plain =
            cut_template(both.cpu, &patch.view, pxi_rect(0, 0, 9, 9), PXH_ZNCC, NULL);
        assert_true(assert_hits_agree(&both, &image.view, cross, 0.3, 0) > 20);
        assert_int_equal(assert_hits_agree(&both, &image.view, plain, -1, 1), 1);
        pxh_template_destroy(cross);
        pxh_template_destroy(plain);
        test_image_destroy(&patch);
        test_image_destroy(&image);
    }
    pair_destroy(&both);
}

/* The card reads the cells of an image that lies on it. A pixel is spoiled, so that the copy is not
 * taken on trust, and in colour the copy overhangs. */
static void photographs_are_verified_alike_from_the_card(void **state)
{
    (void)state;
    pair both = pair_create(PXH_ENGINE_AUTO);
    random_state random = random_start(12);
    for (pxh_type type = PXH_UINT8; type <= PXH_FLOAT32; type++) {
        test_image image = make_picture(&random, 130, 80, type % 2 ? 3 : 1, type);
        pxh_template *templ =
            cut_template(both.cpu, &image.view, pxi_rect(10, 9, 66, 60), PXH_ZNCC, NULL);
        set_sample(&image.view, 40, 40, 0, 3);
        const pxh_image view = pxi_crop(&image.view, pxi_rect(type % 2 ? 16 : 0, 0, 110, 80));
        const pxh_find_options options = {sizeof options, .overlap = 0.3,
                                          .overhang = &(double){0.2}};
        pxh_image resident;
        pxh_hits got = {0}, wanted = {0};
        assert_ok(
            pxh_image_create(both.gpu, view.width, view.height, view.channels, type, &resident));
        assert_ok(pxh_copy(both.gpu, &view, &resident));
        assert_ok(pxh_find(both.cpu, &view, templ, &options, &wanted));
        assert_ok(pxh_find(both.gpu, &resident, templ, &options, &got));
        assert_true(wanted.count > 0 && wanted.items->mismatch > 0);
        assert_hits_equal(&got, &wanted);
        pxh_hits_free(&got);
        pxh_hits_free(&wanted);
        pxh_image_destroy(both.gpu, &resident);
        pxh_template_destroy(templ);
        test_image_destroy(&image);
    }
    pair_destroy(&both);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(grey_bytes_of_every_method_and_band_shape),
        cmocka_unit_test(pruned_searches_of_each_kind_of_pixel),
        cmocka_unit_test(masks_wide_templates_and_glyphs_on_both_engines),
        cmocka_unit_test(plateaus_of_flat_windows),
        cmocka_unit_test(windows_that_are_flat_only_under_the_mask),
        cmocka_unit_test(a_faint_speck_keeps_a_masked_window_from_being_blank),
        cmocka_unit_test(huge_values_and_no_data_cost_other_windows_nothing),
        cmocka_unit_test(faint_copies_on_both_sides_of_the_threshold),
        cmocka_unit_test(flat_and_unusable_windows_on_both_transforms),
        cmocka_unit_test(linear_searches_that_doubtful_windows_win),
        cmocka_unit_test(ties_along_lines_and_a_colour_that_is_absent),
        cmocka_unit_test(photographs_are_verified_alike_from_the_card),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
