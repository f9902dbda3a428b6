/* Angle, scale and subpixel, against copies whose poses are known. */
#include "stage.h"

static void recovers_poses_in_every_type(void **state)
{
    (void)state;
    random_state random = random_start(1);
    for (int round = 0; round < test_rounds(15); round++) {
        const bool turns = round % 3 != 1, scales = round % 3 != 0;
        stage_set set = set_create(&random, (pxh_type)(round % 5), 1 + round % 4,
                                   pxi_rect(0, 0, 190, 104), pxi_rect(0, 0, 44 + round % 2, 36));
        set.options.angle = turns ? &full_turn : NULL;
        set.options.scale = scales ? &some_scales : NULL;
        const placing copies[] = {random_placing(&random, 42, 46, turns, scales),
                                  random_placing(&random, 136, 48, turns, scales)};
        plant(&set, copies[0]);
        plant(&set, copies[1]);
        assert_finds(&set, NULL, copies, 2, 0.05);
        set_destroy(&set);
    }
}

static void an_upright_copy_has_the_upright_box(void **state)
{
    (void)state;
    random_state random = random_start(2);
    stage_set set = plain_set(&random);
    set.options.scale = &some_scales;
    plant(&set, (placing){21.5, 15, 0, 1});
    pxh_hits hits = find_in(stage_contexts.items[0], &set, NULL);
    assert_int_equal(hits.count, 1);
    const pxh_hit *hit = hits.items;
    assert_true(hit->x == 0 && hit->y == 0 && hit->width == 44 && hit->height == 31);
    assert_true(hit->score == 1 && hit->difference == 0);
    assert_true(hypot(hit->corners[2].x - 43.5, hit->corners[2].y - 30.5) < 0.01);
    pxh_hits_free(&hits);
    set_destroy(&set);
}

static void keeps_to_a_range_that_crosses_half_a_turn(void **state)
{
    (void)state;
    random_state random = random_start(3);
    stage_set set = plain_set(&random);
    const placing copies[] = {{30, 30, 172, 1}, {85, 75, -171, 1}, {135, 35, 140, 1}};
    const pxh_range ranges[] = {{160, 200}, {-200, -160}, {880, 920}};
    for (size_t i = 0; i < PXI_LENGTH(copies); i++)
        plant(&set, copies[i]);
    for (size_t i = 0; i < PXI_LENGTH(ranges); i++) {
        set.options.angle = &ranges[i];
        assert_finds(&set, NULL, copies, 2, 0.1);
    }
    set_destroy(&set);
}

static void keeps_long_parts_side_by_side(void **state)
{
    (void)state;
    random_state random = random_start(4);
    stage_set set =
        set_create(&random, PXH_UINT8, 1, pxi_rect(0, 0, 130, 130), pxi_rect(0, 0, 90, 12));
    placing copies[4];
    for (int i = 0; i < 4; i++) {
        copies[i] = (placing){50 + 9.2 * i, 50 + 9.2 * i, 45, 1};
        plant(&set, copies[i]);
    }
    assert_finds(&set, NULL, copies, 4, 0.1);
    set_destroy(&set);
}

static void a_mask_hides_what_differs_and_nan_hides_a_copy(void **state)
{
    (void)state;
    random_state random = random_start(5);
    stage_set set =
        set_create(&random, PXH_FLOAT32, 1, pxi_rect(0, 0, 150, 80), pxi_rect(0, 0, 45, 45));
    test_image ring = test_image_create(45, 45, 1, PXH_UINT8, &random);
    for (int y = 0; y < 45; y++)
        for (int x = 0; x < 45; x++) {
            const double radius = hypot(x - 22, y - 22);
            set_sample(&ring.view, x, y, 0, radius > 7 && radius < 22);
            if (radius <= 7)
                set_sample(&set.templ.view, x, y, 0, 1);
        }
    set.options.mask = &ring.view;
    const placing copies[] = {{38.3, 40.6, 77, 1}, {110, 40, -20, 1}};
    plant(&set, copies[0]);
    plant(&set, copies[1]);
    set_sample(&set.image.view, 38, 41, 0, NAN);
    assert_finds(&set, NULL, copies, 2, 0.1);
    set_sample(&set.image.view, 124, 40, 0, INFINITY);
    assert_finds(&set, NULL, copies, 1, 0.1);
    test_image_destroy(&ring);
    set_destroy(&set);
}

static void finds_a_glyph_on_light_and_dark_ground(void **state)
{
    (void)state;
    random_state random = random_start(6);
    stage_set set = plain_set(&random);
    const placing copies[] = {{42.4, 55, 30, 1.2}, {128, 50.5, -100, 1}};
    plant(&set, copies[0]);
    plant(&set, copies[1]);
    stage_set glyph = {.image = test_image_create(170, 110, 3, PXH_UINT8, &random),
                       .templ = test_image_create(44, 31, 4, PXH_UINT8, &random),
                       .options = set.options};
    glyph.options.alpha = PXH_ALPHA_LAST;
    glyph.options.scale = &some_scales;
    for (int i = 0; i < 44 * 31; i++)
        set_sample(&glyph.templ.view, i % 44, i / 44, 3,
                   8 * (get_sample(&set.templ.view, i % 44, i / 44, 0) - 112));
    for (int i = 0; i < 170 * 110 * 3; i++) {
        const int x = i / 3 % 170, y = i / 3 / 170;
        const double ink = 8 * (get_sample(&set.image.view, x, y, 0) - 112);
        set_sample(&glyph.image.view, x, y, i % 3, x < 85 ? 255 - ink : ink);
    }
    assert_finds(&glyph, NULL, copies, 2, 0.2);
    assert_finds(&glyph, &(pxh_find_options){sizeof(pxh_find_options), .tolerance = &(double){40}},
                 copies, 1, 0.2);
    set_destroy(&glyph);
    set_destroy(&set);
}

static void other_methods_score_the_pose(void **state)
{
    (void)state;
    random_state random = random_start(7);
    stage_set set = plain_set(&random);
    const placing copies[] = {{45, 55, 30, 1}, {125, 50, 200, 1}};
    plant(&set, copies[0]);
    set.part.level += 20;
    plant(&set, copies[1]);
    pxh_find_options options = PXH_FIND_OPTIONS_INIT;
    options.limit = 2;
    set.options.method = PXH_SSD;
    pxh_hits hits = find_in(stage_contexts.items[0], &set, &options);
    const pxh_hit *brighter = hit_at(&hits, copies[1], 0.1);
    assert_ptr_equal(brighter, &hits.items[1]);
    assert_float_equal(brighter->difference, 20, 0.2);
    assert_float_equal(brighter->score, 400 * 44 * 31, 8 * 44 * 31);
    pxh_hits_free(&hits);

    const pxh_method methods[] = {PXH_SSD, PXH_SSD_NORMED, PXH_NCC};
    const double thresholds[] = {25 * 44 * 31, 0.002, 0.9999};
    for (size_t i = 0; i < PXI_LENGTH(methods); i++) {
        set.options.method = methods[i];
        options = (pxh_find_options){sizeof options, .threshold = &thresholds[i], .overlap = 0.3};
        assert_finds(&set, &options, copies, 1, 0.1);
    }
    set_destroy(&set);
}

static void best_is_found_however_poor(void **state)
{
    (void)state;
    random_state random = random_start(8);
    stage_set set = plain_set(&random);
    const placing copy = {100, 60, 250, 1};
    pxh_context *context = stage_contexts.items[0];
    pxh_template *templ = NULL;
    pxh_hit hit;
    bool found = false;
    plant(&set, copy);
    add_noise(&set.image.view, 35, &random);
    assert_ok(pxh_template_create(context, &set.templ.view, &set.options, &templ));
    assert_ok(pxh_best(context, &set.image.view, templ, NULL, &hit, &found));
    assert_true(found && hit.score < 0.8);
    hit_at(&(pxh_hits){&hit, 1, 1}, copy, 1);

    waves_fill(&(waves){.level = 9}, 0, 0, &set.image.view);
    assert_ok(pxh_best(context, &set.image.view, templ, NULL, &hit, &found));
    assert_true(found && hit.score == 0);
    pxh_template_destroy(templ);
    set_destroy(&set);
}

static void subpixel_refines_only_the_centre(void **state)
{
    (void)state;
    random_state random = random_start(10);
    for (int round = 0; round < test_rounds(10); round++) {
        stage_set set = set_create(&random, (pxh_type)(round % 5), 1 + round % 3,
                                   pxi_rect(0, 0, 60, 50), pxi_rect(0, 0, 24, 24));
        const double dx = round ? random_unit(&random) : 0, dy = round ? random_unit(&random) : 0;
        pxh_context *context = stage_contexts.items[round % stage_contexts.count];
        set.options.angle = NULL;
        set.options.method = round % 2 ? PXH_SSD : PXH_ZNCC;
        waves_fill(&set.part, dx, dy, &set.image.view);
        pxh_find_options options = {sizeof options, .limit = 1, .verify = PXH_VERIFY_OFF};
        pxh_hits whole = find_in(context, &set, &options);
        options.subpixel = true;
        pxh_hits fine = find_in(context, &set, &options);
        hit_at(&fine, (placing){29.5 + dx, 24.5 + dy, 0, 1}, round ? 0.02 : 0);
        assert_memory_equal(whole.items, fine.items, offsetof(pxh_hit, center));
        pxh_hits_free(&whole);
        pxh_hits_free(&fine);
        set_destroy(&set);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recovers_poses_in_every_type),
        cmocka_unit_test(an_upright_copy_has_the_upright_box),
        cmocka_unit_test(keeps_to_a_range_that_crosses_half_a_turn),
        cmocka_unit_test(keeps_long_parts_side_by_side),
        cmocka_unit_test(a_mask_hides_what_differs_and_nan_hides_a_copy),
        cmocka_unit_test(finds_a_glyph_on_light_and_dark_ground),
        cmocka_unit_test(other_methods_score_the_pose),
        cmocka_unit_test(best_is_found_however_poor),
        cmocka_unit_test(subpixel_refines_only_the_centre),
    };
    stage_contexts = test_contexts_create(PXH_ENGINE_AUTO);
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    test_contexts_destroy(&stage_contexts);
    return failures;
}
