/* Window features, and the method that matches on them. */
#include <stdlib.h>

#include "arrays.h"
#include "oracle.h"

typedef struct features {
    number of[4], size[4]; /* the second is that of the terms */
} features;

static features features_of(const pxh_image *image, pxh_rect window, int64_t channel)
{
    const number count = (number)(window.width * window.height);
    const number first = get_number(image, window.x, window.y, channel);
    number sum = 0, squares = 0, across = 0, down = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t y = 0; y < window.height; y++) {
            for (int64_t x = 0; x < window.width; x++) {
                const number value = get_number(image, window.x + x, window.y + y, channel) - first;
                if (pass == 0) {
                    sum += value;
                    continue;
                }
                squares += (value - sum / count) * (value - sum / count);
                across += ((number)x - (number)(window.width - 1) / 2) * value;
                down += ((number)y - (number)(window.height - 1) / 2) * value;
            }
        }
    }
    if (!isfinite(sum))
        return (features){{NAN, NAN, NAN, NAN}, {0}};
    const number variance = squares / count, spread = sqrtl(variance);
    return (features){{first + sum / count, variance, across / count / (number)window.width,
                       down / count / (number)window.height},
                      {1e-4 * fabsl(first + sum / count) + spread, variance, spread, spread}};
}

/* Floats get a large offset, and values that must not reach the windows beside them. */
static void make_wild(const pxh_image *image, random_state *random)
{
    static const double odd_values[] = {NAN, INFINITY, 1e30, -1e18};
    if (!pxi_type_is_float(image->type) || random_between(random, 0, 1))
        return;
    FOR_EACH_ELEMENT(image, x, y, c)
        set_number(image, x, y, c,
                   get_number(image, x, y, c) + (image->type == PXH_FLOAT32 ? 1e6 : 1e12));
    for (size_t i = 0; i < PXI_LENGTH(odd_values); i++)
        set_number(image, random_between(random, 0, image->width - 1),
                   random_between(random, 0, image->height - 1), 0, odd_values[i]);
}

static void try_features(pxh_context *context, random_state *random)
{
    static const int64_t limits[][4] = {
        {40, 40, 9, 9}, {6, 6, 40, 70}, {1300, 2, 5, 3}, {2, 300, 3, 20}, {400, 2, 900, 2}};
    const int64_t *most = limits[random_between(random, 0, PXI_LENGTH(limits) - 1)];
    const int64_t width = random_between(random, 1, most[2]),
                  height = random_between(random, 1, most[3]);
    shape size = {random_between(random, 1, most[0]), random_between(random, 1, most[1]),
                  random_between(random, 0, 1) ? 1 : random_between(random, 2, 5)};
    test_image image =
        random_array((shape){size.width + width - 1, size.height + height - 1, size.channels},
                     random_real_type(random), 40, random);
    make_wild(&image.view, random);
    test_image all =
        output_array((shape){size.width, size.height, 4 * size.channels}, PXH_FLOAT64, random);
    RUN_PLACED(context, image, all, pxh_window_features(context, from, width, height, to));
    FOR_EACH_ELEMENT(&size, x, y, c) {
        const features wanted = features_of(&image.view, pxi_rect(x, y, width, height), c);
        for (int i = 0; i < 4; i++)
            assert_element(&all.view, x, y, 4 * c + i, wanted.of[i], 1e-11 * wanted.size[i]);
    }
    test_image_destroy(&image);
    test_image_destroy(&all);
}

typedef struct problem {
    test_image image, pixels, map;
    pxh_template *templ;
    pxh_rect source; /* of the template */
} problem;

/* Few values, or flat panels, make ties and plateaus. */
static problem problem_create(pxh_context *context, random_state *random)
{
    const pxh_type type = (pxh_type)random_between(random, 0, PXH_FLOAT64);
    const shape size = {random_between(random, 12, 130), random_between(random, 12, 100),
                        random_between(random, 0, 1) ? 1 : 3};
    problem made = {.image =
                        random_array(size, type, random_between(random, 0, 1) ? 1 : 16, random)};
    const pxh_image *image = &made.image.view;
    const int64_t panel = random_between(random, 0, 1) ? 1 : 15;
    FOR_EACH_ELEMENT(image, x, y, c)
        set_number(image, x, y, c, get_number(image, x - x % panel, y - y % panel, c));
    made.source = pxi_rect(0, 0, random_between(random, 1, 9), random_between(random, 1, 9));
    made.source.x = random_between(random, 0, size.width - made.source.width - 1);
    made.source.y = random_between(random, 0, size.height - made.source.height);
    if (pxi_type_is_float(type))
        set_number(image, size.width - 1, size.height / 2, 0, NAN);
    made.pixels =
        test_image_create(made.source.width, made.source.height, size.channels, type, random);
    FOR_EACH_ELEMENT(&made.pixels.view, x, y, c)
        set_number(&made.pixels.view, x, y, c,
                   get_number(image, made.source.x + x, made.source.y + y, c));
    pxh_template_options options = PXH_TEMPLATE_OPTIONS_INIT;
    options.method = PXH_MOMENTS;
    assert_ok(pxh_template_create(context, &made.pixels.view, &options, &made.templ));
    made.map = output_array(
        (shape){size.width - made.source.width + 1, size.height - made.source.height + 1, 1},
        PXH_FLOAT64, random);
    RUN_PLACED(context, made.image, made.map, pxh_score_map(context, from, made.templ, to));
    return made;
}

static void problem_destroy(problem *made)
{
    test_image_destroy(&made->image);
    test_image_destroy(&made->pixels);
    test_image_destroy(&made->map);
    pxh_template_destroy(made->templ);
}

static void try_map(pxh_context *context, random_state *random)
{
    problem made = problem_create(context, random);
    const pxh_image *image = &made.image.view, *map = &made.map.view;
    test_image singles = output_array((shape){map->width, map->height, 1}, PXH_FLOAT32, random);
    assert_ok(pxh_score_map(context, image, made.templ, &singles.view));
    features targets[PXH_MAX_CHANNELS];
    for (int64_t c = 0; c < image->channels; c++)
        targets[c] = features_of(image, made.source, c);
    FOR_EACH_ELEMENT(map, x, y, only) {
        number squares = 0, size = 0;
        for (int64_t c = 0; c < image->channels; c++) {
            const features own =
                features_of(image, pxi_rect(x, y, made.source.width, made.source.height), c);
            for (int i = 0; i < 4; i++) {
                squares += (own.of[i] - targets[c].of[i]) * (own.of[i] - targets[c].of[i]);
                size += own.size[i] + targets[c].size[i];
            }
        }
        assert_element(map, x, y, only, sqrtl(squares), 1e-11 * size);
        assert_element(&singles.view, x, y, only, (float)get_number(map, x, y, only), 0);
    }
    assert_element(map, made.source.x, made.source.y, 0, 0, 0);
    test_image_destroy(&singles);
    problem_destroy(&made);
}

static void assert_hits(const pxh_hits *got, const pxh_hit *wanted, size_t count)
{
    assert_int_equal(got->count, count);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(got->items[i].x, wanted[i].x);
        assert_int_equal(got->items[i].y, wanted[i].y);
        assert_true(got->items[i].score == wanted[i].score);
        assert_true(fabs(got->items[i].difference - wanted[i].difference) <=
                    1e-12 * wanted[i].difference);
    }
}

/* Up to four parts, which start at odd places. */
static void find_in_parts(pxh_context *context, const problem *made,
                          const pxh_find_options *options, pxh_hits *hits)
{
    const pxh_image *image = &made->image.view;
    const pxh_rect whole = {0, 0, image->width, image->height};
    hits->count = 0;
    for (int i = 0; i < 4; i++) {
        const pxh_rect owned = pxi_rect_intersect(whole, pxi_rect(i % 2 * 67, i / 2 * 53, 67, 53));
        const pxh_rect held = pxi_rect_intersect(
            whole, pxi_rect_grow(owned, pxh_template_describe(made->templ).margin));
        pxh_part part = {*image, held.x, held.y, whole.width, whole.height, owned};
        part.pixels.data = pxi_pixel_at(image, held.x, held.y);
        part.pixels.width = held.width;
        part.pixels.height = held.height;
        if (!pxi_rect_is_empty(owned))
            assert_ok(pxh_find_part(context, &part, made->templ, options, hits));
    }
    assert_ok(pxh_select_hits(made->templ, options, hits));
}

static void try_search(pxh_context *context, random_state *random)
{
    problem made = problem_create(context, random);
    const pxh_image *map = &made.map.view;
    const oracle_problem differences = {&made.image.view, &made.pixels.view, NULL, PXH_SSD};
    pxh_hit *all = calloc((size_t)(map->width * map->height), sizeof *all);
    FOR_EACH_ELEMENT(map, x, y, c)
        all[y * map->width + x] =
            (pxh_hit){.x = x,
                      .y = y,
                      .width = made.source.width,
                      .height = made.source.height,
                      .score = get_sample(map, x, y, c),
                      .difference = oracle_score_at(&differences, x, y).difference};
    const double threshold = all[random_between(random, 0, map->height - 1) * map->width].score;
    const double tolerance = all[0].difference * 1.001;
    pxh_find_options options = PXH_FIND_OPTIONS_INIT;
    options.limit = random_between(random, 0, 2) * random_between(random, 0, 3);
    options.threshold = !options.limit || random_between(random, 0, 1) ? &threshold : NULL;
    options.tolerance = random_between(random, 0, 2) ? NULL : &tolerance;
    const size_t count = oracle_select(all, map->width, map->height, true, &options);
    pxh_hits hits = {0};
    assert_ok(pxh_find(context, &made.image.view, made.templ, &options, &hits));
    assert_hits(&hits, all, count);
    find_in_parts(context, &made, &options, &hits);
    assert_hits(&hits, all, count);
    pxh_hits_free(&hits);
    free(all);
    problem_destroy(&made);
}

/* Against the portable code, and for integers against a view whose anchors fall elsewhere. */
static void try_same_bits(pxh_context *context, random_state *random)
{
    pxh_context_options options = PXH_CONTEXT_OPTIONS_INIT;
    options.isa = "portable";
    pxh_context *portable = NULL;
    assert_ok(pxh_context_create(&options, &portable));
    problem made = problem_create(context, random);
    pxh_image view = made.image.view;
    const int64_t shift = pxi_type_is_float(view.type) ? 0 : 1;
    view.data = pxi_pixel_at(&view, shift, shift);
    view.width -= shift;
    view.height -= shift;
    const shape size = {made.map.view.width - shift, made.map.view.height - shift, 1};
    test_image map = output_array(size, PXH_FLOAT64, random);
    assert_ok(pxh_score_map(portable, &view, made.templ, &map.view));
    FOR_EACH_ELEMENT(&size, x, y, c)
        assert_element(&made.map.view, x + shift, y + shift, c, get_number(&map.view, x, y, c), 0);
    test_image_destroy(&map);
    problem_destroy(&made);
    pxh_context_destroy(portable);
}

/* Windows wider than a GPU block's threads, and large enough for a block to take their difference.
 */
static void try_large_template(pxh_context *context, random_state *random)
{
    const pxh_type type = (pxh_type)random_between(random, 0, PXH_FLOAT64);
    const int64_t width = random_between(random, 0, 1) ? 800 : 150, height = 30;
    test_image image = random_array((shape){width + 170, height + 40, 1}, type, 16, random);
    pxh_image patch = image.view;
    patch.data = pxi_pixel_at(&patch, 133, 37);
    patch.width = width;
    patch.height = height;
    pxh_template_options options = PXH_TEMPLATE_OPTIONS_INIT;
    options.method = PXH_MOMENTS;
    pxh_find_options search = PXH_FIND_OPTIONS_INIT;
    search.region = &(pxh_rect){3, 7, width + 170, height + 40};
    search.limit = 3;
    search.overlap = 1;
    pxh_template *templ = NULL;
    pxh_hits hits = {0};
    assert_ok(pxh_template_create(context, &patch, &options, &templ));
    assert_ok(pxh_find(context, &image.view, templ, &search, &hits));
    assert_true(hits.count > 0 && hits.items->x == 133 && hits.items->y == 37 &&
                hits.items->score == 0);
    const oracle_problem differences = {&image.view, &patch, NULL, PXH_SSD};
    for (const pxh_hit *hit = hits.items; hit < hits.items + hits.count; hit++)
        assert_true(
            fabs(hit->difference - oracle_score_at(&differences, hit->x, hit->y).difference) <=
            1e-12 * hit->difference);
    pxh_hits_free(&hits);
    pxh_template_destroy(templ);
    test_image_destroy(&image);
}

static void try_wrong_arguments(pxh_context *context, random_state *random)
{
    (void)random;
    double values[] = {1, 2, 3, NAN}, memory[16];
    pxh_image pixels = pxh_image_view(values, 2, 2, 1, PXH_FLOAT64);
    const pxh_image output = pxh_image_view(memory, 1, 1, 4, PXH_FLOAT64);
    assert_refused(pxh_window_features(context, &pixels, 3, 2, &output), PXH_ERROR_VALUE,
                   "larger than the image");
    assert_refused(pxh_window_features(context, &pixels, 2, 0, &output), PXH_ERROR_VALUE,
                   "at least one");
    pxh_template_options options = PXH_TEMPLATE_OPTIONS_INIT;
    options.method = PXH_MOMENTS;
    pxh_template *templ = NULL;
    assert_refused(pxh_template_create(context, &pixels, &options, &templ), PXH_ERROR_VALUE,
                   "whole template");
    values[3] = 1e200;
    assert_refused(pxh_template_create(context, &pixels, &options, &templ), PXH_ERROR_VALUE,
                   "overflows");
    values[3] = 4;
    const pxh_image mask = pxh_image_view((uint8_t[]){1, 1, 0, 1}, 2, 2, 1, PXH_UINT8);
    options.mask = &mask;
    assert_refused(pxh_template_create(context, &pixels, &options, &templ), PXH_ERROR_VALUE,
                   "whole template");
    options.mask = NULL;
    options.angle = &(pxh_range){-10, 10};
    assert_refused(pxh_template_create(context, &pixels, &options, &templ), PXH_ERROR_VALUE,
                   "angle");
}

TRIAL_TEST(features_depend_on_their_window_alone, try_features, 30)
TRIAL_TEST(maps_are_the_distances, try_map, 6)
TRIAL_TEST(searches_follow_the_map, try_search, 20)
TRIAL_TEST(scores_have_the_same_bits_everywhere, try_same_bits, 15)
TRIAL_TEST(large_templates_are_found, try_large_template, 10)
TRIAL_TEST(wrong_arguments_are_refused, try_wrong_arguments, 1)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(features_depend_on_their_window_alone),
        cmocka_unit_test(maps_are_the_distances),
        cmocka_unit_test(searches_follow_the_map),
        cmocka_unit_test(scores_have_the_same_bits_everywhere),
        cmocka_unit_test(large_templates_are_found),
        cmocka_unit_test(wrong_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
