/* Mirror images, stretch, steps of angle, overhang, duplicates, and pxh_align. */
#include "core/image.h"
#include "stage.h"

/* Where a template pixel of that pose lies, by the definition. */
static pxh_point place_of(const pxh_hit *pose, double u, double v)
{
    const double radians = pose->angle * 3.14159265358979323846 / 180;
    const double x = (pose->mirrored ? -u : u) * pose->stretch * pose->scale, y = v * pose->scale;
    return (pxh_point){pose->center.x + cos(radians) * x + sin(radians) * y,
                       pose->center.y - sin(radians) * x + cos(radians) * y};
}

/* Copies the template's pixels to a quarter turn of it. */
static void paste(const stage_set *set, const pxh_hit *pose)
{
    const pxh_image *templ = &set->templ.view;
    for (int64_t y = 0; y < templ->height; y++)
        for (int64_t x = 0; x < templ->width; x++) {
            const pxh_point at = place_of(pose, (double)x - (double)(templ->width - 1) / 2,
                                          (double)y - (double)(templ->height - 1) / 2);
            for (int64_t channel = 0; channel < templ->channels; channel++)
                set_sample(&set->image.view, llround(at.x), llround(at.y), channel,
                           get_sample(templ, x, y, channel));
        }
}

static const pxh_hit *nearest_hit(const pxh_hits *hits, pxh_point centre)
{
    for (const pxh_hit *hit = hits->items; hit < hits->items + hits->count; hit++)
        if (hypot(hit->center.x - centre.x, hit->center.y - centre.y) < 0.1)
            return hit;
    fail_msg("none of %zu hits is at %g, %g", hits->count, centre.x, centre.y);
    return NULL;
}

/* The greatest difference between the template and the aligned copy, `margin` within its border. */
static double aligned_error(pxh_context *context, const stage_set *set, const pxh_hit *hit,
                            int64_t margin)
{
    const pxh_image *templ = &set->templ.view;
    test_image aligned =
        test_image_create(templ->width, templ->height, templ->channels, PXH_FLOAT64, NULL);
    assert_ok(pxh_align(context, &set->image.view, hit, &aligned.view));
    double worst = 0;
    for (int64_t y = margin; y < templ->height - margin; y++)
        for (int64_t x = margin; x < templ->width - margin; x++)
            for (int64_t channel = 0; channel < templ->channels; channel++) {
                const double error = fabs(get_sample(&aligned.view, x, y, channel) -
                                          get_sample(templ, x, y, channel));
                worst = isnan(error) || error > worst ? error : worst;
            }
    test_image_destroy(&aligned);
    return worst;
}

static void quarter_turns_are_exact(void **state)
{
    (void)state;
    random_state random = random_start(21);
    for (int round = 0; round < test_rounds(10); round++) {
        stage_set set = set_create(&random, (pxh_type)(round % 5), 1 + round % 3,
                                   pxi_rect(0, 0, 130, 70), pxi_rect(0, 0, 26, 18));
        pxh_context *context = stage_contexts.items[round % stage_contexts.count];
        pxh_hit poses[8];
        for (int i = 0; i < 8; i++) {
            poses[i] = (pxh_hit){.center = {16.5 + 32 * (i % 4), i < 4 ? 16.5 : 50.5},
                                 .angle = 90 * (i % 4) - 90,
                                 .scale = 1,
                                 .stretch = 1,
                                 .mirrored = i >= 4};
            paste(&set, &poses[i]);
        }
        set.options.mirror = true;
        set.options.angle_step = round % 2 ? 0 : 90;
        pxh_hits hits =
            find_in(context, &set,
                    &(pxh_find_options){sizeof(pxh_find_options), .threshold = &(double){0.95},
                                        .limit = 8, .overlap = 0.3});
        assert_int_equal(hits.count, 8);
        for (int i = 0; i < 8; i++) {
            const pxh_hit *hit = nearest_hit(&hits, poses[i].center);
            const pxh_point corner = place_of(&poses[i], -13, -9);
            assert_true(hit->score == 1 && hit->mirrored == poses[i].mirrored &&
                        hit->width == (i % 2 ? 26 : 18));
            assert_true(hypot(hit->corners[0].x - corner.x, hit->corners[0].y - corner.y) < 0.01);
            assert_true(round % 2 || (hit->angle == poses[i].angle &&
                                      aligned_error(context, &set, hit, 0) == 0));
        }
        pxh_hits_free(&hits);
        set_destroy(&set);
    }
}

/* A copy is painted wide and mirrored by changing the waves that it is made of. */
static void finds_stretched_mirror_images(void **state)
{
    (void)state;
    random_state random = random_start(22);
    for (int round = 0; round < test_rounds(6); round++) {
        stage_set set = plain_set(&random);
        pxh_context *context = stage_contexts.items[round % stage_contexts.count];
        const double stretch = 0.85 + 0.4 * random_unit(&random);
        const placing copy = random_placing(&random, 80, 50, true, false);
        waves painted = set.part;
        for (int i = 0; i < WAVES; i++)
            painted.wave[0][i].along_x /= round % 2 ? stretch : -stretch;
        waves_paint(&painted, 44 * stretch, 31, copy, &set.image.view);
        set.options.mirror = true;
        set.options.stretch = &(pxh_range){0.8, 1.3};
        pxh_hits hits =
            find_in(context, &set,
                    &(pxh_find_options){sizeof(pxh_find_options), .threshold = &(double){0.8}});
        assert_int_equal(hits.count, 1);
        const pxh_hit *hit = hit_at(&hits, copy, 0.1);
        assert_true(hit->mirrored == (round % 2 == 0) && fabs(hit->stretch - stretch) < 0.005);
        assert_true(aligned_error(context, &set, hit, 3) < 4);
        double matrix[2][3];
        pxh_hit_matrix(hit, matrix);
        assert_float_equal(matrix[0][0] * 3 + matrix[0][1] * 5 + matrix[0][2],
                           place_of(hit, 3, 5).x, 1e-4);
        assert_float_equal(matrix[1][0] * 3 + matrix[1][1] * 5 + matrix[1][2],
                           place_of(hit, 3, 5).y, 1e-4);
        pxh_hits_free(&hits);
        set_destroy(&set);
    }
}

static void keeps_to_the_multiples_of_a_step(void **state)
{
    (void)state;
    random_state random = random_start(23);
    stage_set set = plain_set(&random);
    const placing copies[] = {{45.3, 55, -150, 1}, {125, 50.6, 47, 1}};
    const pxh_find_options options = {sizeof options, .threshold = &(double){0.8}};
    plant(&set, copies[0]);
    plant(&set, copies[1]);
    set.options.angle = NULL;
    set.options.angle_step = 30;
    assert_finds(&set, &options, copies, 1, 0.05);
    set.options.angle_step = 2.5;
    pxh_hits hits = find_in(stage_contexts.items[0], &set, &options);
    assert_true(hits.count == 2 && hits.items[0].angle == -150 && hits.items[1].angle == 47.5);
    pxh_hits_free(&hits);

    pxh_template *templ = NULL;
    set.options.angle = &(pxh_range){1, 2};
    assert_refused(
        pxh_template_create(stage_contexts.items[0], &set.templ.view, &set.options, &templ),
        PXH_ERROR_VALUE, "no multiple");
    set_destroy(&set);
}

static void overhang_admits_a_cut_copy(void **state)
{
    (void)state;
    random_state random = random_start(24);
    stage_set set = plain_set(&random);
    const placing copy = {9.3, 55, 10, 1};
    pxh_find_options options = {sizeof options, .threshold = &(double){0.8}};
    plant(&set, copy);
    assert_finds(&set, &options, NULL, 0, 0);
    options.overhang = &(double){0.35};
    assert_finds(&set, &options, &copy, 1, 0.1);
    const pxh_hit hit = {.center = {copy.x, copy.y}, .angle = copy.angle, .scale = 1, .stretch = 1};
    assert_true(isnan(aligned_error(stage_contexts.items[0], &set, &hit, 0)));
    set_destroy(&set);
}

/* How much of a pixel an open ring covers. It opens towards positive x if `side` is 1. */
static double clip_cover(double x, double y, double side)
{
    const double distance = fmax(fabs(hypot(x, y) - 30) - 4, fmin(side * x, 22 - fabs(y)));
    return 0.5 - 0.5 * tanh(distance / 0.8);
}

/* All of this template's contrast lies in its outermost pixels, and the two boxes overlap. */
static void hooked_clips_under_a_tight_mask_are_two(void **state)
{
    (void)state;
    random_state random = random_start(25);
    stage_set set =
        set_create(&random, PXH_UINT8, 1, pxi_rect(0, 0, 130, 130), pxi_rect(0, 0, 73, 73));
    test_image mask = test_image_create(73, 73, 1, PXH_UINT8, NULL);
    for (int y = 0; y < 130; y++)
        for (int x = 0; x < 130; x++) {
            set_sample(&set.image.view, x, y, 0,
                       250 - 240 * fmax(clip_cover(x - 55.3, y - 57, 1),
                                        clip_cover(x - 71, y - 72.5, -1)));
            if (x < 73 && y < 73) {
                set_sample(&set.templ.view, x, y, 0, 250 - 240 * clip_cover(x - 36, y - 36, 1));
                set_sample(&mask.view, x, y, 0, clip_cover(x - 36, y - 36, 1) > 0.5);
            }
        }
    set.options.mask = &mask.view;
    const placing copies[] = {{55.3, 57, 0, 1}, {71, 72.5, 180, 1}};
    assert_finds(
        &set,
        &(pxh_find_options){sizeof(pxh_find_options), .threshold = &(double){0.8}, .overlap = 0.3},
        copies, 2, 0.5);
    test_image_destroy(&mask);
    set_destroy(&set);
}

static void a_small_hit_inside_a_larger_is_none(void **state)
{
    (void)state;
    random_state random = random_start(26);
    stage_set set = plain_set(&random);
    const placing copies[] = {{60, 55, 0, 2.4}, {145, 55, 0, 0.6}, {30, 35, 0, 0.6}};
    const pxh_find_options options = {sizeof options, .threshold = &(double){0.8}, .overlap = 0.3};
    for (size_t i = 0; i < PXI_LENGTH(copies); i++)
        plant(&set, copies[i]);
    set.options.angle = NULL;
    set.options.scale = &(pxh_range){0.5, 2.5};
    pxh_hits hits = find_in(stage_contexts.items[0], &set, &options);
    assert_int_equal(hits.count, 2);
    hit_at(&hits, copies[1], 0.2);
    pxh_hits_free(&hits);
    set_destroy(&set);
}

/* Flat patches of colour, which make a template count as drawn. (u, v) is from its centre. */
static double patch_value(double u, double v, int64_t channel)
{
    static const double colours[][3] = {{200, 90, 40}, {30, 30, 30}, {225, 225, 225}};
    const bool is_block =
        u > -12 && u < 0 && fabs(v)<9, is_bar = u> 4 && u < 12 && v > -12 && v < 2;
    return colours[is_block ? 0 : is_bar ? 1 : 2][channel];
}

static void paint_patches(const pxh_image *image, const pxh_hit *pose, double offset)
{
    for (double v = -17.875; v < 18; v += 0.25)
        for (double u = -17.875; u < 18; u += 0.25) {
            const pxh_point at = place_of(pose, u, v);
            const int64_t x = llround(at.x), y = llround(at.y);
            if (!pxi_rect_contains(pxi_rect(0, 0, image->width, image->height), x, y) ||
                fmax(fabs(at.x - (double)x), fabs(at.y - (double)y)) > 0.3)
                continue;
            for (int64_t channel = 0; channel < image->channels; channel++)
                set_sample(image, x, y, channel, patch_value(u, v, channel) + offset);
        }
}

/* One copy is hovered and one overhangs. The colour test must let both through on every device. */
static void finds_drawn_copies_by_their_colours(void **state)
{
    (void)state;
    random_state random = random_start(27);
    for (int round = 0; round < 2 * stage_contexts.count; round++) {
        stage_set set = set_create(&random, PXH_UINT8, round % 2 ? 1 : 3, pxi_rect(0, 0, 120, 70),
                                   pxi_rect(0, 0, 36, 36));
        const pxh_hit poses[] = {{.center = {12, 30}, .angle = 0, .scale = 1, .stretch = 1},
                                 {.center = {80, 36}, .angle = 90, .scale = 1.2, .stretch = 1}};
        paint_patches(&set.templ.view, &(pxh_hit){.center = {17.5, 17.5}, .scale = 1, .stretch = 1},
                      0);
        paint_patches(&set.image.view, &poses[0], 0);
        paint_patches(&set.image.view, &poses[1], -25);
        set.options.angle_step = 90;
        set.options.mirror = true;
        set.options.scale = &(pxh_range){0.9, 1.3};
        pxh_hits hits =
            find_in(stage_contexts.items[round / 2], &set,
                    &(pxh_find_options){sizeof(pxh_find_options), .overhang = &(double){0.3}});
        assert_int_equal(hits.count, 2);
        for (size_t i = 0; i < hits.count; i++) {
            const pxh_hit *hit = &hits.items[i], *pose = &poses[hit->center.x > 40];
            assert_true(hypot(hit->center.x - pose->center.x, hit->center.y - pose->center.y) < 1 &&
                        fabs(hit->angle - pose->angle) < 2);
        }
        pxh_hits_free(&hits);
        set_destroy(&set);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quarter_turns_are_exact),
        cmocka_unit_test(finds_stretched_mirror_images),
        cmocka_unit_test(keeps_to_the_multiples_of_a_step),
        cmocka_unit_test(overhang_admits_a_cut_copy),
        cmocka_unit_test(hooked_clips_under_a_tight_mask_are_two),
        cmocka_unit_test(a_small_hit_inside_a_larger_is_none),
        cmocka_unit_test(finds_drawn_copies_by_their_colours),
    };
    stage_contexts = test_contexts_create(PXH_ENGINE_AUTO);
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    test_contexts_destroy(&stage_contexts);
    return failures;
}
