/* Angle, scale and subpixel, against copies whose poses are known. */
#include "core/image.h"
#include "core/memory.h"
#include "waves.h"

static test_contexts contexts;
static const pxh_range full_turn = {-180, 180}, some_scales = {0.8, 1.4};

typedef struct stage_set {
    waves part;
    test_image image, templ;
    pxh_template_options options;
} stage_set;

/* A textured template, and a ground of another texture. */
static stage_set set_create(random_state *random, pxh_type type, int64_t channels, pxh_rect image,
                            pxh_rect templ)
{
    const waves ground = waves_create(random, 9, type);
    stage_set made = {waves_create(random, 9, type),
                      test_image_create(image.width, image.height, channels, type, random),
                      test_image_create(templ.width, templ.height, channels, type, random),
                      PXH_TEMPLATE_OPTIONS_INIT};
    made.options.alpha = PXH_ALPHA_NONE;
    made.options.angle = &full_turn;
    waves_fill(&ground, 0, 0, &made.image.view);
    waves_fill(&made.part, 0, 0, &made.templ.view);
    return made;
}

static stage_set plain_set(random_state *random)
{
    return set_create(random, PXH_UINT8, 1, pxi_rect(0, 0, 170, 110), pxi_rect(0, 0, 44, 31));
}

static void set_destroy(stage_set *set)
{
    test_image_destroy(&set->image);
    test_image_destroy(&set->templ);
}

static void plant(const stage_set *set, placing at)
{
    waves_paint(&set->part, (double)set->templ.view.width, (double)set->templ.view.height, at,
                &set->image.view);
}

static pxh_hits find_in(pxh_context *context, const stage_set *set, const pxh_find_options *options)
{
    pxh_template *templ = NULL;
    pxh_hits hits = {0};
    assert_ok(pxh_template_create(context, &set->templ.view, &set->options, &templ));
    assert_ok(pxh_find(context, &set->image.view, templ, options, &hits));
    pxh_template_destroy(templ);
    return hits;
}

static const pxh_hit *hit_at(const pxh_hits *hits, placing at, double within)
{
    for (const pxh_hit *hit = hits->items; hit < hits->items + hits->count; hit++)
        if (hypot(hit->center.x - at.x, hit->center.y - at.y) <= within &&
            fabs(remainder(hit->angle - at.angle, 360)) <= 2 * within &&
            fabs(hit->scale / at.scale - 1) <= within / 20)
            return hit;
    fail_msg("none of %zu hits is at %g, %g, angle %g, scale %g", hits->count, at.x, at.y, at.angle,
             at.scale);
    return NULL;
}

/* Finds just these copies, in every context. */
static void assert_finds(const stage_set *set, const pxh_find_options *options,
                         const placing *copies, size_t count, double within)
{
    for (int i = 0; i < contexts.count; i++) {
        pxh_hits hits = find_in(contexts.items[i], set, options);
        assert_int_equal(hits.count, count);
        for (size_t copy = 0; copy < count; copy++) {
            const pxh_hit *hit = hit_at(&hits, copies[copy], within);
            assert_true(hit->angle > -180 && hit->angle <= 180);
        }
        pxh_hits_free(&hits);
    }
}

static placing random_placing(random_state *random, double x, double y, bool turns, bool scales)
{
    const placing at = {x + 8 * random_unit(random), y + 8 * random_unit(random),
                        360 * random_unit(random), 0.8 + 0.6 * random_unit(random)};
    return (placing){at.x, at.y, turns ? at.angle : 0, scales ? at.scale : 1};
}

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
    pxh_hits hits = find_in(contexts.items[0], &set, NULL);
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
    pxh_hits hits = find_in(contexts.items[0], &set, &options);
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
    pxh_context *context = contexts.items[0];
    pxh_template *templ = NULL;
    pxh_hit hit;
    bool found = false;
    plant(&set, copy);
    for (int i = 0; i < 170 * 110; i++)
        set_sample(&set.image.view, i % 170, i / 170, 0,
                   get_sample(&set.image.view, i % 170, i / 170, 0) + 35 * random_normal(&random));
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

static void assert_same_hits(const pxh_hits *a, const pxh_hits *b)
{
    assert_int_equal(a->count, b->count);
    assert_memory_equal(a->items, b->items, a->count * sizeof *a->items);
}

static pxh_hits find_in_parts(pxh_context *context, const pxh_image *image,
                              const pxh_template *templ, const pxh_find_options *options,
                              int64_t side)
{
    const pxh_rect whole = {0, 0, image->width, image->height};
    pxh_hits hits = {0};
    for (int64_t y = 0; y < whole.height; y += side)
        for (int64_t x = 0; x < whole.width; x += side) {
            const pxh_rect owned = pxi_rect_intersect(whole, pxi_rect(x, y, side, side));
            const pxh_rect held = pxi_rect_intersect(
                whole, pxi_rect_grow(owned, pxh_template_describe(templ).margin));
            const pxh_part part = {pxi_crop(image, held), held.x,       held.y,
                                   whole.width,           whole.height, owned};
            assert_ok(pxh_find_part(context, &part, templ, options, &hits));
        }
    assert_ok(pxh_select_hits(templ, options, &hits));
    return hits;
}

static void hits_do_not_depend_on_cuts_or_company(void **state)
{
    (void)state;
    random_state random = random_start(9);
    pxh_context *context = contexts.items[contexts.count - 1];
    stage_set set =
        set_create(&random, PXH_UINT8, 1, pxi_rect(0, 0, 490, 116), pxi_rect(0, 0, 30, 26));
    for (int i = 0; i < 18; i++)
        plant(&set, random_placing(&random, 26 + 53 * (i % 9), 26 + 53 * (i - i % 9) / 9.0, i % 2,
                                   false));
    pxh_template *templates[3];
    for (int i = 0; i < 3; i++) {
        set.options.angle = i == 1 ? &full_turn : NULL;
        assert_ok(pxh_template_create(context, &set.templ.view, &set.options, &templates[i]));
    }
    const pxh_find_options options = {sizeof options, .threshold = &(double){0.7}, .overlap = 0.3,
                                      .region = &(pxh_rect){3, 5, 600, 600}, .subpixel = true};
    pxh_hits together[3] = {0};
    assert_ok(pxh_find_many(context, &set.image.view, (const pxh_template *const *)templates, 3,
                            &options, together));
    for (int i = 0; i < 3; i++) {
        assert_true(together[i].count >= (i == 1 ? 18 : 9));
        pxh_hits pieces = find_in_parts(context, &set.image.view, templates[i], &options,
                                        random_between(&random, 90, 120));
        assert_same_hits(&pieces, &together[i]);
        pxh_hits_free(&pieces);
        pxh_hits_free(&together[i]);
        pxh_template_destroy(templates[i]);
    }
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
        pxh_context *context = contexts.items[round % contexts.count];
        set.options.angle = NULL;
        set.options.method = round % 2 ? PXH_SSD : PXH_ZNCC;
        waves_fill(&set.part, dx, dy, &set.image.view);
        pxh_find_options options = {sizeof options, .limit = 1};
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

static pxh_status prepare(const pxh_image *pixels, pxh_range angle, pxh_range scale,
                          pxh_method method)
{
    const pxh_template_options options = {sizeof options, method, .angle = &angle, .scale = &scale};
    pxh_template *templ = NULL;
    const pxh_status status = pxh_template_create(contexts.items[0], pixels, &options, &templ);
    pxh_template_destroy(templ);
    return status;
}

static void refuses_or_clips_bad_ranges(void **state)
{
    (void)state;
    random_state random = random_start(11);
    stage_set set = plain_set(&random);
    const pxh_image *pixels = &set.templ.view, speck = pxi_crop(pixels, pxi_rect(0, 0, 2, 3));
    const pxh_range one = {1, 1};
    assert_refused(prepare(pixels, (pxh_range){170, -170}, one, PXH_ZNCC), PXH_ERROR_VALUE,
                   "reversed");
    assert_refused(prepare(pixels, (pxh_range){0, NAN}, one, PXH_ZNCC), PXH_ERROR_VALUE, "finite");
    assert_refused(prepare(pixels, one, (pxh_range){1, INFINITY}, PXH_ZNCC), PXH_ERROR_VALUE,
                   "finite");
    assert_refused(prepare(pixels, one, (pxh_range){-1, 2}, PXH_ZNCC), PXH_ERROR_VALUE, "negative");
    assert_refused(prepare(pixels, one, (pxh_range){0, 0.01}, PXH_ZNCC), PXH_ERROR_VALUE,
                   "shrinks");
    assert_refused(prepare(pixels, one, (pxh_range){2e3, 3e3}, PXH_ZNCC), PXH_ERROR_LIMIT, "limit");
    assert_refused(prepare(pixels, one, one, PXH_CCORR), PXH_ERROR_VALUE, "ccorr");
    assert_refused(prepare(&speck, one, one, PXH_ZNCC), PXH_ERROR_VALUE, "too small");

    const placing copy = {80, 55, 0, 2};
    plant(&set, copy);
    set.options.angle = NULL;
    set.options.scale = &(pxh_range){0, 1e300};
    assert_finds(&set, &(pxh_find_options){sizeof(pxh_find_options), .limit = 1}, &copy, 1, 0.1);

    pxh_template *templ = NULL;
    pxh_hits hits = {0};
    set.options.scale = &(pxh_range){4, 5};
    assert_ok(pxh_template_create(contexts.items[0], pixels, &set.options, &templ));
    assert_refused(pxh_find(contexts.items[0], &set.image.view, templ, NULL, &hits),
                   PXH_ERROR_VALUE, "every angle and scale");
    pxh_template_destroy(templ);
    waves_fill(&(waves){.level = 9}, 0, 0, pixels);
    assert_refused(prepare(pixels, one, one, PXH_ZNCC), PXH_ERROR_VALUE, "one colour");
    set_destroy(&set);
}

static void finds_a_template_that_fits_only_when_turned(void **state)
{
    (void)state;
    random_state random = random_start(12);
    stage_set set =
        set_create(&random, PXH_UINT8, 1, pxi_rect(0, 0, 30, 80), pxi_rect(0, 0, 70, 30));
    const placing copy = {14.5, 41.2, 90, 1};
    plant(&set, copy);
    assert_finds(&set, NULL, &copy, 1, 0.1);
    set_destroy(&set);
}

/* All of this template's contrast lies in its top row, which no coarse cell sees. */
static void finds_what_the_upright_search_does(void **state)
{
    (void)state;
    random_state random = random_start(13);
    stage_set set = plain_set(&random);
    const pxh_image copy = pxi_crop(&set.image.view, pxi_rect(61, 40, 44, 31));
    const pxh_image body = pxi_crop(&set.templ.view, pxi_rect(0, 1, 44, 30));
    waves_fill(&(waves){.level = 128}, 0, 0, &body);
    pxi_copy_pixels(&set.templ.view, &copy);
    set.options.angle = &(pxh_range){-3, 8};
    assert_finds(&set, &(pxh_find_options){sizeof(pxh_find_options), .limit = 1},
                 &(placing){82.5, 55, 0, 1}, 1, 0.01);
    set_destroy(&set);
}

static void finds_stripes_that_run_out_of_the_image(void **state)
{
    (void)state;
    random_state random = random_start(14);
    stage_set set = plain_set(&random);
    for (int i = 0; i < WAVES; i++)
        set.part.wave[0][i].along_x = 0;
    waves_fill(&set.part, 0, 0, &set.templ.view);
    waves_paint(&set.part, INFINITY, INFINITY, (placing){80, 50, 0, 1.3}, &set.image.view);
    set.options.angle = NULL;
    set.options.scale = &(pxh_range){1.1, 1.4};
    pxh_hits hits = find_in(contexts.items[0], &set, NULL);
    assert_true(hits.count > 0 && hits.items->score > 0.99);
    assert_float_equal(hits.items->center.y, 50, 0.1);
    pxh_hits_free(&hits);
    set_destroy(&set);
}

static void refuses_too_many_poses(void **state)
{
    (void)state;
    random_state random = random_start(15);
    test_image noise = test_image_create(24000, 3, 1, PXH_UINT8, NULL);
    for (int i = 0; i < 24000 * 3; i++)
        set_sample(&noise.view, i / 3, i % 3, 0, 255 * random_unit(&random));
    const pxh_image shorter = pxi_crop(&noise.view, pxi_rect(0, 0, 3000, 3));
    assert_refused(prepare(&noise.view, full_turn, some_scales, PXH_ZNCC), PXH_ERROR_LIMIT,
                   "poses");
    assert_refused(prepare(&shorter, full_turn, some_scales, PXH_ZNCC), PXH_ERROR_LIMIT, "poses");
    test_image_destroy(&noise);
}

static void survives_each_failed_allocation(void **state)
{
    (void)state;
    random_state random = random_start(16);
    stage_set set =
        set_create(&random, PXH_FLOAT32, 2, pxi_rect(0, 0, 40, 40), pxi_rect(0, 0, 20, 20));
    plant(&set, (placing){19, 20, 50, 1});
    pxh_hit hit;
    bool found = false;
    for (int64_t successes = 0; !found; successes++) {
        pxh_context *context = NULL;
        pxh_template *templ = NULL;
        assert_ok(pxh_context_create(NULL, &context));
        pxi_fail_allocation_after(successes);
        pxh_status status = pxh_template_create(context, &set.templ.view, &set.options, &templ);
        if (status == PXH_OK)
            status = pxh_best(context, &set.image.view, templ, NULL, &hit, &found);
        pxi_fail_allocation_after(-1);
        assert_int_equal(status, found ? PXH_OK : PXH_ERROR_MEMORY);
        pxh_template_destroy(templ);
        pxh_context_destroy(context);
    }
    assert_float_equal(hit.angle, 50, 0.2);
    set_destroy(&set);
}

/* The ground outweighs the picture in any cell that it reaches into. It is tried at each size that
 * a display gives. */
static void finds_a_faint_icon_on_dark_ground(void **state)
{
    (void)state;
    random_state random = random_start(17);
    for (int round = 0; round < test_rounds(12); round++) {
        stage_set set =
            set_create(&random, PXH_UINT8, 3, pxi_rect(0, 0, 90, 90), pxi_rect(0, 0, 28, 28));
        const placing copy = {44 + 4 * random_unit(&random), 44 + 4 * random_unit(&random), 0,
                              1 + (round % 12) / 8.0};
        const waves dark = {.level = 20};
        set.part.contrast = 12;
        set.options.angle = NULL;
        set.options.scale = &(pxh_range){0.75, 2.5};
        waves_fill(&set.part, 0, 0, &set.templ.view);
        waves_fill(&dark, 0, 0, &set.image.view);
        plant(&set, copy);
        assert_finds(&set, NULL, &copy, 1, 0.1);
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
        cmocka_unit_test(hits_do_not_depend_on_cuts_or_company),
        cmocka_unit_test(subpixel_refines_only_the_centre),
        cmocka_unit_test(refuses_or_clips_bad_ranges),
        cmocka_unit_test(finds_a_template_that_fits_only_when_turned),
        cmocka_unit_test(finds_what_the_upright_search_does),
        cmocka_unit_test(finds_stripes_that_run_out_of_the_image),
        cmocka_unit_test(finds_a_faint_icon_on_dark_ground),
        cmocka_unit_test(refuses_too_many_poses),
        cmocka_unit_test(survives_each_failed_allocation),
    };
    contexts = test_contexts_create(PXH_ENGINE_AUTO);
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    test_contexts_destroy(&contexts);
    return failures;
}
