/* Matching by edges: its accuracy and score, and that nothing but the image decides the hits. */
#include "core/image.h"
#include "core/memory.h"
#include "pose/pose.h"
#include "support.h"

enum { SIDE = 45, WIDTH = 170, HEIGHT = 110 };

static test_contexts contexts;
static pxh_context *reference; /* portable, on one thread */

typedef struct copy {
    double x, y, degrees, scale, stretch;
    bool mirrored;
} copy;

/* The signed distance to a bar with a boss and a hole, which has no symmetry. */
static double distance_to_part(double u, double v)
{
    const double bar = fmax(fabs(u) - 17, fabs(v - 6) - 6), boss = hypot(u + 7, v + 3) - 11;
    return fmax(fmin(bar, boss), 4.5 - hypot(u + 8, v + 3));
}

/* Paints the last channel, and leaves the others plain. */
static void paint(const pxh_image *image, copy at, double shade)
{
    const double angle = at.degrees * PXI_PI / 180;
    const pxi_linear back =
        pxi_invert(pxi_make_linear(cos(angle), sin(angle), at.scale, at.stretch, at.mirrored));
    for (int64_t y = 0; y < image->height; y++)
        for (int64_t x = 0; x < image->width; x++) {
            const pxh_point point = pxi_apply(back, (double)x - at.x, (double)y - at.y);
            const double depth = distance_to_part(point.x, point.y) * at.scale;
            if (depth > 6)
                continue;
            const double ground = get_sample(image, x, y, image->channels - 1);
            set_sample(image, x, y, image->channels - 1,
                       ground + (shade - ground) * (0.5 - 0.5 * tanh(depth)));
        }
}

static void fill(const pxh_image *image, pxh_rect rect, double level, double noise,
                 random_state *random)
{
    for (int64_t y = rect.y; y < rect.y + rect.height; y++)
        for (int64_t x = rect.x; x < rect.x + rect.width; x++)
            for (int64_t channel = 0; channel < image->channels; channel++)
                set_sample(image, x, y, channel,
                           level + (noise > 0 ? noise * random_normal(random) : 0));
}

static test_image make_ground(int64_t width, int64_t height, const pxh_image *like, double noise,
                              random_state *random)
{
    const test_image made = test_image_create(width, height, like->channels, like->type, random);
    fill(&made.view, pxi_rect(0, 0, width, height), 90, noise, random);
    return made;
}

static test_image make_part(int64_t channels, pxh_type type, int64_t scale)
{
    const pxh_image like = {.channels = channels, .type = type};
    const test_image made = make_ground(SIDE * scale, SIDE * scale, &like, 0, NULL);
    const double middle = (double)(SIDE * scale - 1) / 2;
    paint(&made.view, (copy){middle, middle, 0, (double)scale, 1, false}, 200);
    return made;
}

static pxh_template_options options_within(const pxh_range *angle)
{
    return (pxh_template_options){sizeof(pxh_template_options), PXH_SHAPE, .angle = angle};
}

static pxh_template *prepare(const pxh_image *pixels, pxh_template_options options)
{
    pxh_template *templ = NULL;
    assert_ok(pxh_template_create(contexts.items[0], pixels, &options, &templ));
    return templ;
}

static pxh_find_options at_threshold(const double *threshold)
{
    pxh_find_options options = PXH_FIND_OPTIONS_INIT;
    options.threshold = threshold;
    return options;
}

static void assert_same_hits(const pxh_hit *a, const pxh_hit *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_true(a[i].score == b[i].score && a[i].difference == b[i].difference &&
                    a[i].center.x == b[i].center.x && a[i].center.y == b[i].center.y &&
                    a[i].angle == b[i].angle && a[i].scale == b[i].scale &&
                    a[i].stretch == b[i].stretch && a[i].mirrored == b[i].mirrored);
}

/* Every context must give the reference's hits, to the bit. */
static pxh_hits find_everywhere(const pxh_image *image, const pxh_template *templ,
                                pxh_find_options options)
{
    pxh_hits wanted = {0}, hits = {0};
    assert_ok(pxh_find(reference, image, templ, &options, &wanted));
    for (int i = 0; i < contexts.count; i++) {
        assert_ok(pxh_find(contexts.items[i], image, templ, &options, &hits));
        assert_int_equal(hits.count, wanted.count);
        assert_same_hits(hits.items, wanted.items, hits.count);
    }
    pxh_hits_free(&hits);
    return wanted;
}

/* The hit whose corners lie within `pixels` of the copy's. */
static const pxh_hit *hit_on(const pxh_hits *hits, copy at, double pixels)
{
    for (const pxh_hit *hit = hits->items; hit < hits->items + hits->count; hit++) {
        const double rim = fabs(remainder(hit->angle - at.degrees, 360)) * PXI_PI / 180 +
                           fabs(hit->scale - at.scale) + fabs(hit->stretch - at.stretch);
        if (hypot(hit->center.x - at.x, hit->center.y - at.y) + 17 * rim <= pixels &&
            hit->mirrored == at.mirrored)
            return hit;
    }
    fail_msg("no hit at (%g, %g) among %zu", at.x, at.y, hits->count);
    return NULL;
}

static void finds_copies_in_any_pixels(void **state)
{
    (void)state;
    random_state random = random_start(1);
    for (pxh_type type = PXH_UINT8; type <= PXH_FLOAT64; type++) {
        test_image part = make_part(1 + type % 3, type, 1);
        test_image image = make_ground(WIDTH, HEIGHT, &part.view, 1, &random);
        const copy copies[] = {{40.3, 50.6, 20 + 15 * random_unit(&random), 1, 1, false},
                               {120 + random_unit(&random), 61.2, 27, 1, 1, true}};
        paint(&image.view, copies[0], 230);
        paint(&image.view, copies[1], 120);
        pxh_template_options options = options_within(&(pxh_range){15, 40});
        options.mirror = true;
        pxh_template *templ = prepare(&part.view, options);
        pxh_hits hits = find_everywhere(&image.view, templ, at_threshold(NULL));
        assert_int_equal(hits.count, 2);
        assert_true(hit_on(&hits, copies[0], 0.05)->score > 0.97);
        assert_true(hit_on(&hits, copies[1], 0.15)->score > 0.97);
        pxh_hits_free(&hits);
        pxh_template_destroy(templ);
        test_image_destroy(&image);
        test_image_destroy(&part);
    }
}

/* One copy is cut by the border, and one by a cover at the same column of the part. */
static void scores_and_traces_what_is_shown(void **state)
{
    (void)state;
    random_state random = random_start(2);
    test_image part = make_part(1, PXH_UINT8, 1),
               image = make_ground(WIDTH, HEIGHT, &part.view, 0, NULL);
    const copy covered = {50, 50, 0, 1, 1, false}, cut = {WIDTH - 8, 50, 0, 1, 1, false};
    paint(&image.view, covered, 200);
    paint(&image.view, cut, 200);
    fill(&image.view, pxi_rect(58, 20, 30, 60), 90, 1, &random);
    pxh_template *templ = prepare(&part.view, options_within(NULL));
    pxh_edge own[400], traced[400];
    const size_t count = pxh_template_edges(templ, NULL);
    assert_in_range(count, 100, PXI_LENGTH(own));
    pxh_template_edges(templ, own);

    pxh_find_options options = at_threshold(NULL);
    pxh_hits hits = find_everywhere(&image.view, templ, options);
    assert_int_equal(hits.count, 2);
    for (int i = 0; i < 2; i++) {
        const pxh_hit *hit = hit_on(&hits, i ? cut : covered, 0.05);
        assert_ok(pxh_trace_edges(contexts.items[0], &image.view, templ, hit, traced));
        size_t shown = 0;
        for (size_t j = 0; j < count; j++) {
            const double u = own[j].place.x - (SIDE - 1) / 2.0;
            assert_true(fabs(distance_to_part(u, own[j].place.y - (SIDE - 1) / 2.0)) < 1);
            assert_true(fabs(traced[j].place.x - hit->center.x - u) < 1e-6);
            assert_true(fabs(u - 7.5) < 3 || traced[j].is_shown == (u < 7.5));
            shown += traced[j].is_shown;
        }
        assert_true(hit->score == (double)shown / (double)count);
    }
    pxh_hits_free(&hits);
    options.overhang = &(double){0.1};
    hits = find_everywhere(&image.view, templ, options);
    assert_true(hits.count == 1 && hit_on(&hits, covered, 0.05));
    pxh_hits_free(&hits);
    pxh_template_destroy(templ);
    test_image_destroy(&image);
    test_image_destroy(&part);
}

/* Noise and a low threshold put many poses near the bound, and no overlap hides one of them. */
static void the_bound_loses_nothing(void **state)
{
    (void)state;
    random_state random = random_start(3);
    for (int round = 0; round < test_rounds(12); round++) {
        const int64_t size = round % 4 == 3 ? 3 : 1;
        test_image part = make_part(1, PXH_UINT8, size),
                   image = make_ground(70 * size, 66 * size, &part.view, 35, &random);
        const double first = 360 * random_unit(&random), scale = 0.8 + 0.3 * random_unit(&random);
        const double turn = round % 4 == 0 ? 40 : 8.0 / (double)size;
        pxh_template_options options = options_within(&(pxh_range){first, first + turn});
        options.scale = &(pxh_range){0.9 * scale, (round % 4 == 1 ? 1.1 : 0.9) * scale};
        options.stretch = &(pxh_range){0.9, round % 4 == 2 ? 1.1 : 0.9};
        options.mirror = random_between(&random, 0, 1);
        options.polarity = (pxh_polarity)(round % 3);
        pxh_template *templ = prepare(&part.view, options);
        paint(&image.view,
              (copy){35.0 * (double)size, 31.0 * (double)size, first + 1,
                     0.9 * scale * (double)size, 0.9, options.mirror},
              200);

        pxh_find_options asked = at_threshold(
            &(double){(round % 3 == PXH_POLARITY_LOCAL ? 0.55 : 0.35) - (size > 1 ? 0.05 : 0)});
        asked.overlap = 1;
        pxh_hits bounded = find_everywhere(&image.view, templ, asked), every = {0};
        asked.exhaustive = true;
        assert_ok(pxh_find(reference, &image.view, templ, &asked, &every));
        assert_true(every.count > 0);
        assert_int_equal(bounded.count, every.count);
        assert_same_hits(bounded.items, every.items, every.count);
        pxh_hits_free(&bounded);
        pxh_hits_free(&every);
        pxh_template_destroy(templ);
        test_image_destroy(&image);
        test_image_destroy(&part);
    }
}

static pxh_hits find_in_parts(const pxh_image *image, const pxh_template *templ,
                              const pxh_find_options *options, int64_t side)
{
    const pxh_rect whole = {0, 0, image->width, image->height};
    pxh_hits hits = {0};
    for (int64_t y = 0; y < whole.height; y += side)
        for (int64_t x = 0; x < whole.width; x += side) {
            const pxh_rect owned = pxi_rect_intersect(pxi_rect(x, y, side, side), whole);
            const pxh_rect held = pxi_rect_intersect(
                pxi_rect_grow(owned, pxh_template_describe(templ).margin), whole);
            const pxh_part part = {pxi_crop(image, held), held.x,       held.y,
                                   whole.width,           whole.height, owned};
            assert_ok(
                pxh_find_part(contexts.items[contexts.count - 1], &part, templ, options, &hits));
        }
    assert_ok(pxh_select_hits(templ, options, &hits));
    return hits;
}

/* The larger part is sought in a shrunk image. */
static void parts_give_the_hits_of_the_whole(void **state)
{
    (void)state;
    random_state random = random_start(4);
    for (int64_t size = 1; size <= 6; size += 5) {
        const int64_t length = size == 1 ? 520 : 1100, breadth = 50 * size;
        test_image part = make_part(1, PXH_UINT8, size);
        const bool is_tall = random_between(&random, 0, 1);
        test_image image = make_ground(is_tall ? breadth : length, is_tall ? length : breadth,
                                       &part.view, 12, &random);
        for (int64_t along = 9 * size; along < length; along += 43 * size) {
            const double across = (double)breadth / 2 + random_normal(&random);
            paint(&image.view,
                  (copy){is_tall ? across : (double)along, is_tall ? (double)along : across,
                         random_normal(&random), (double)size, 1, false},
                  190);
        }
        pxh_template *templ = prepare(&part.view, options_within(&(pxh_range){-4, 4}));
        pxh_find_options options = at_threshold(&(double){0.25});
        options.region = &(pxh_rect){1, 3, length, length};
        pxh_hits whole = find_everywhere(&image.view, templ, options);
        pxh_hits pieces = find_in_parts(&image.view, templ, &options,
                                        random_between(&random, length / 5, length / 3));
        assert_true(whole.count >= 4);
        assert_int_equal(pieces.count, whole.count);
        assert_same_hits(pieces.items, whole.items, whole.count);
        pxh_hits_free(&whole);
        pxh_hits_free(&pieces);
        pxh_template_destroy(templ);
        test_image_destroy(&image);
        test_image_destroy(&part);
    }
}

static void a_limit_keeps_the_best_however_poor(void **state)
{
    (void)state;
    random_state random = random_start(5);
    test_image part = make_part(1, PXH_UINT8, 1),
               image = make_ground(70, 60, &part.view, 30, &random);
    pxh_template *templ = prepare(&part.view, options_within(NULL));
    pxh_find_options options = at_threshold(&(double){0.05});
    pxh_hits all = find_everywhere(&image.view, templ, options);
    options.limit = 3;
    pxh_hits few = find_everywhere(&image.view, templ, options);
    assert_true(all.count > 3 && few.count == 3 && all.items->score < 0.6);
    assert_same_hits(few.items, all.items, 3);
    pxh_hit best;
    bool is_found = false;
    assert_ok(pxh_best(contexts.items[0], &image.view, templ, NULL, &best, &is_found));
    assert_true(is_found);
    assert_same_hits(&best, all.items, 1);
    pxh_hits_free(&all);
    pxh_hits_free(&few);
    pxh_template_destroy(templ);
    test_image_destroy(&image);
    test_image_destroy(&part);
}

static pxh_status try_to_prepare(const pxh_image *pixels, pxh_template_options options)
{
    pxh_template *templ = NULL;
    const pxh_status status = pxh_template_create(contexts.items[0], pixels, &options, &templ);
    pxh_template_destroy(templ);
    return status;
}

static void refuses_with_the_reason(void **state)
{
    (void)state;
    random_state random = random_start(6);
    test_image part = make_part(1, PXH_UINT8, 1);
    const pxh_image *pixels = &part.view;
    const pxh_template_options plain = options_within(NULL);
    pxh_template_options options = plain;
    options.contrast = 250;
    assert_refused(try_to_prepare(pixels, options), PXH_ERROR_VALUE, "given contrast");
    options.method = PXH_ZNCC;
    assert_refused(try_to_prepare(pixels, options), PXH_ERROR_VALUE, "for the method shape");
    options.contrast = NAN;
    assert_refused(try_to_prepare(pixels, options), PXH_ERROR_VALUE, "positive");
    options = plain;
    options.scale = &(pxh_range){1, 1000};
    assert_refused(try_to_prepare(pixels, options), PXH_ERROR_LIMIT, "too wide");
    fill(pixels, pxi_rect(0, 0, SIDE, SIDE), 90, 0, NULL);
    assert_refused(try_to_prepare(pixels, plain), PXH_ERROR_VALUE, "plain");
    fill(pixels, pxi_rect(0, 0, 20, SIDE), 200, 0, NULL);
    assert_refused(try_to_prepare(pixels, plain), PXH_ERROR_VALUE, "one way");
    fill(pixels, pxi_rect(0, 0, SIDE, SIDE), 90, 8, &random);
    assert_refused(try_to_prepare(pixels, plain), PXH_ERROR_VALUE, "noise");
    test_image_destroy(&part);
}

static pxh_status prepare_find_and_trace(pxh_context *context, const pxh_image *pixels)
{
    const pxh_template_options options = options_within(NULL);
    pxh_template *templ = NULL;
    pxh_hits hits = {0};
    pxh_edge edges[400];
    pxh_status status = pxh_template_create(context, pixels, &options, &templ);
    if (status == PXH_OK)
        status = pxh_find(context, pixels, templ, NULL, &hits);
    if (status == PXH_OK) {
        assert_true(hits.count == 1 && hits.items && hits.items->score == 1 &&
                    hits.items->center.x == (SIDE - 1) / 2.0);
        status = pxh_trace_edges(context, pixels, templ, hits.items, edges);
    }
    pxh_hits_free(&hits);
    pxh_template_destroy(templ);
    return status;
}

static void survives_each_failed_allocation(void **state)
{
    (void)state;
    test_image part = make_part(1, PXH_FLOAT32, 1);
    pxh_status status = PXH_ERROR_MEMORY;
    for (int64_t successes = 0; status != PXH_OK; successes++) {
        pxh_context *context = NULL;
        assert_ok(pxh_context_create(NULL, &context));
        pxi_fail_allocation_after(successes);
        status = prepare_find_and_trace(context, &part.view);
        pxi_fail_allocation_after(-1);
        assert_true(status == PXH_ERROR_MEMORY || (status == PXH_OK && successes > 0));
        assert_ok(prepare_find_and_trace(context, &part.view));
        pxh_context_destroy(context);
    }
    test_image_destroy(&part);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_copies_in_any_pixels),
        cmocka_unit_test(scores_and_traces_what_is_shown),
        cmocka_unit_test(the_bound_loses_nothing),
        cmocka_unit_test(parts_give_the_hits_of_the_whole),
        cmocka_unit_test(a_limit_keeps_the_best_however_poor),
        cmocka_unit_test(refuses_with_the_reason),
        cmocka_unit_test(survives_each_failed_allocation),
    };
    pxh_context_options options = PXH_CONTEXT_OPTIONS_INIT;
    options.threads = 1;
    options.isa = "portable";
    if (pxh_context_create(&options, &reference) != PXH_OK)
        return 1;
    contexts = test_contexts_create(PXH_ENGINE_AUTO);
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    test_contexts_destroy(&contexts);
    pxh_context_destroy(reference);
    return failed;
}
