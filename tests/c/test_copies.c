/* The default search gives copies and no look-alikes, alike for every type, device and cut. */
#include <stdlib.h>

#include "core/image.h"
#include "core/memory.h"
#include "support.h"

enum { WIDTH = 220, HEIGHT = 120, LABEL_WIDTH = 36, LABEL_HEIGHT = 19, DIGITS = 3, SAMPLES = 4 };

/* Seven segments, clockwise from the top and then the middle. */
static const uint8_t segments_of[10] = {63, 6, 91, 79, 102, 109, 125, 7, 127, 111};

static bool is_ink(int digit, double x, double y)
{
    const bool lies[7] = {y<1.5, x> 5.5 && y<6, x> 5.5 && y >= 5, y >= 9.5, x < 1.5 && y >= 5,
                          x < 1.5 && y < 6, y >= 4.75 && y < 6.25};
    for (int i = 0; i < 7 && x >= 0 && x < 7 && y >= 0 && y < 11; i++)
        if (lies[i] && segments_of[digit] >> i & 1)
            return true;
    return false;
}

/* The share of a pixel that a number covers, when its label's top left is at (0, 0). */
static double coverage(int number, double x, double y)
{
    const int digits[DIGITS] = {number / 100, number / 10 % 10, number % 10};
    int count = 0;
    for (int row = 0; row < SAMPLES; row++)
        for (int column = 0; column < SAMPLES; column++)
            for (int i = 0; i < DIGITS; i++)
                count += is_ink(digits[i], x + (column + 0.5) / SAMPLES - 4 - 10 * i,
                                y + (row + 0.5) / SAMPLES - 4);
    return count / (double)(SAMPLES * SAMPLES);
}

static double white_of(pxh_type type)
{
    return type == PXH_UINT8 || type == PXH_INT16 ? 255 : type == PXH_UINT16 ? 65535 : 1;
}

/* Colours are from 0 to 1. */
static void fill(const pxh_image *image, pxh_rect rect, const double *colour)
{
    for (int64_t y = rect.y; y < rect.y + rect.height; y++)
        for (int64_t x = rect.x; x < rect.x + rect.width; x++)
            for (int64_t c = 0; c < image->channels; c++)
                set_sample(image, x, y, c, colour[c] * white_of(image->type));
}

static void write_number(const pxh_image *image, int number, double left, double top,
                         const double *ink)
{
    const pxh_rect box =
        pxi_rect_intersect(pxi_rect((int64_t)left, (int64_t)top, LABEL_WIDTH, LABEL_HEIGHT),
                           pxi_rect(0, 0, image->width, image->height));
    for (int64_t y = box.y; y < box.y + box.height; y++) {
        for (int64_t x = box.x; x < box.x + box.width; x++) {
            const double share = coverage(number, (double)x - left, (double)y - top);
            for (int64_t c = 0; c < image->channels; c++)
                set_sample(image, x, y, c,
                           (1 - share) * get_sample(image, x, y, c) +
                               share * ink[c] * white_of(image->type));
        }
    }
}

static const double paper[] = {0.95, 0.94, 0.92, 0}, black[] = {0.1, 0.1, 0.1, 1};

static test_image blank(int64_t width, int64_t height, int64_t channels, pxh_type type,
                        random_state *random)
{
    test_image made = test_image_create(width, height, channels, type, random);
    fill(&made.view, pxi_rect(0, 0, width, height), paper);
    return made;
}

/* 538 stands whole at (10, 8) and between pixels near (120, 90). The rest are look-alikes. */
static test_image page_of_labels(int64_t channels, pxh_type type, random_state *random)
{
    test_image page = blank(WIDTH, HEIGHT, channels, type, random);
    write_number(&page.view, 538, 10, 8, black);
    write_number(&page.view, 538, 120.5, 90.25, black);
    write_number(&page.view, 588, 60, 8, black);
    write_number(&page.view, 539, 110.25, 8, black);
    write_number(&page.view, 538, 10, 50, (double[]){0.6, 0.6, 0.6});
    write_number(&page.view, 538, 60, 50, channels == 3 ? (double[]){0.9, 0.05, 0.05} : paper);
    return page;
}

static pxh_template *label(pxh_context *context, int number, const pxh_image *like,
                           const pxh_template_options *options)
{
    test_image pixels = blank(LABEL_WIDTH, LABEL_HEIGHT, like->channels, like->type, NULL);
    pxh_template *templ = NULL;
    write_number(&pixels.view, number, 0, 0, black);
    assert_ok(pxh_template_create(context, &pixels.view, options, &templ));
    test_image_destroy(&pixels);
    return templ;
}

static void assert_kind(pxh_context *context, const pxh_template *templ, pxh_kind wanted)
{
    pxh_kind kind;
    assert_ok(pxh_template_kind(context, templ, &kind));
    assert_string_equal(pxh_kind_name(kind), pxh_kind_name(wanted));
}

static void assert_places(const pxh_hits *hits, const pxh_point *places, size_t count)
{
    assert_int_equal(hits->count, count);
    for (size_t i = 0; i < count; i++) {
        bool is_found = false;
        for (size_t j = 0; j < count; j++)
            is_found |= fabs((double)hits->items[j].x - places[i].x) < 1 &&
                        fabs((double)hits->items[j].y - places[i].y) < 1;
        if (!is_found)
            fail_msg("nothing at (%g, %g)", places[i].x, places[i].y);
    }
}

static void assert_equal_hits(const pxh_hits *a, const pxh_hits *b)
{
    assert_int_equal(a->count, b->count);
    for (size_t i = 0; i < a->count; i++) {
        const pxh_hit *first = &a->items[i], *second = &b->items[i];
        assert_true(first->x == second->x && first->y == second->y &&
                    first->score == second->score && first->difference == second->difference);
        assert_memory_equal(&first->mismatch, &second->mismatch, sizeof first->mismatch);
    }
}

/* The same hits from the CPU's portable code, with every position scored, and in four parts. */
static void find_every_way(pxh_context *context, const pxh_image *image, const pxh_template *templ,
                           pxh_find_options options, pxh_hits *hits)
{
    pxh_hits other = {0};
    pxh_context *portable = NULL;
    pxh_context_options plain = PXH_CONTEXT_OPTIONS_INIT;
    plain.isa = "portable";
    assert_ok(pxh_context_create(&plain, &portable));
    assert_ok(pxh_find(context, image, templ, &options, hits));

    const pxh_rect whole = {0, 0, image->width, image->height};
    for (int i = 0; i < 4; i++) {
        const pxh_rect owned =
            pxi_rect_intersect(whole, pxi_rect(i % 2 * 121, i / 2 * 61, 121, 61));
        const pxh_rect held =
            pxi_rect_intersect(whole, pxi_rect_grow(owned, pxh_template_describe(templ).margin));
        const pxh_part part = {pxi_crop(image, held), held.x,       held.y,
                               whole.width,           whole.height, owned};
        assert_ok(pxh_find_part(context, &part, templ, &options, &other));
    }
    assert_ok(pxh_select_hits(templ, &options, &other));
    assert_equal_hits(hits, &other);

    pxh_image resident;
    assert_ok(pxh_image_create(context, image->width, image->height, image->channels, image->type,
                               &resident));
    assert_ok(pxh_copy(context, image, &resident));
    assert_ok(pxh_find(context, &resident, templ, &options, &other));
    assert_equal_hits(hits, &other);
    pxh_image_destroy(context, &resident);

    options.exhaustive = true;
    assert_ok(pxh_find(portable, image, templ, &options, &other));
    assert_equal_hits(hits, &other);
    pxh_hits_free(&other);
    pxh_context_destroy(portable);
}

typedef void scenario(pxh_context *context, pxh_type type, int64_t channels, random_state *random);

static void for_types_and_contexts(scenario *run, uint64_t stream)
{
    test_contexts contexts = test_contexts_create(PXH_ENGINE_AUTO);
    random_state random = random_start(stream);
    for (int round = 0; round < test_rounds(10); round++)
        run(contexts.items[round % contexts.count], (pxh_type)(round % 5), round % 2 ? 1 : 3,
            &random);
    test_contexts_destroy(&contexts);
}

static void find_label(pxh_context *context, pxh_type type, int64_t channels, random_state *random)
{
    test_image page = page_of_labels(channels, type, random);
    pxh_template *templ = label(context, 538, &page.view, NULL);
    pxh_find_options options = PXH_FIND_OPTIONS_INIT;
    pxh_hits hits = {0};
    assert_kind(context, templ, PXH_KIND_DRAWN);
    find_every_way(context, &page.view, templ, options, &hits);
    assert_places(&hits, (pxh_point[]){{10, 8}, {120.5, 90.25}}, 2);
    assert_true(hits.items[0].mismatch == 0 && hits.items[1].mismatch > 0);

    options.threshold = &(double){0.75};
    options.verify = PXH_VERIFY_EXPLAIN;
    assert_ok(pxh_find(context, &page.view, templ, &options, &hits));
    assert_int_equal(hits.count, channels == 3 ? 6 : 5);
    for (const pxh_hit *hit = hits.items; hit < hits.items + hits.count; hit++) {
        if (hit->y == 50)
            assert_int_equal(hit->flaw, hit->x == 10 ? PXH_FLAW_CONTRAST : PXH_FLAW_COLOUR);
        if (hit->y == 8 && hit->x == 60) /* the left of the middle digit */
            assert_true(hit->flaw == PXH_FLAW_DETAIL && fabs(hit->flaw_at.x - 75) < 3);
    }
    pxh_hits_free(&hits);
    pxh_template_destroy(templ);
    test_image_destroy(&page);
}

static void a_label_is_told_from_its_look_alikes(void **state)
{
    (void)state;
    for_types_and_contexts(find_label, 140);
}

static void find_in_either_polarity(pxh_context *context, pxh_type type, int64_t channels,
                                    random_state *random)
{
    test_image page = blank(WIDTH, HEIGHT, channels, type, random);
    fill(&page.view, pxi_rect(0, 40, WIDTH, 80), (double[]){0.1, 0.2, 0.5});
    write_number(&page.view, 538, 10, 8, black);
    write_number(&page.view, 538, 100.5, 60, paper);
    write_number(&page.view, 638, 10, 60, paper);
    pxh_template_options settings = PXH_TEMPLATE_OPTIONS_INIT;
    settings.polarity = PXH_POLARITY_EITHER;
    pxh_template *templ = label(context, 538, &page.view, &settings);
    pxh_hits hits = {0};
    find_every_way(context, &page.view, templ, (pxh_find_options)PXH_FIND_OPTIONS_INIT, &hits);
    assert_places(&hits, (pxh_point[]){{10, 8}, {100.5, 60}}, 2);
    pxh_hits_free(&hits);
    pxh_template_destroy(templ);
    test_image_destroy(&page);
}

static void either_polarity_takes_any_ink(void **state)
{
    (void)state;
    for_types_and_contexts(find_in_either_polarity, 141);
}

static pxh_template *glyph(pxh_context *context, const double *ink, const pxh_image *like)
{
    test_image pixels =
        test_image_create(LABEL_WIDTH, LABEL_HEIGHT, like->channels + 1, like->type, NULL);
    const pxh_image colours = pxi_channels(&pixels.view, 0, like->channels),
                    alpha = pxi_channels(&pixels.view, like->channels, 1);
    fill(&colours, pxi_rect(0, 0, LABEL_WIDTH, LABEL_HEIGHT), ink);
    write_number(&alpha, 538, 0, 0, (double[]){1});
    pxh_template_options settings = PXH_TEMPLATE_OPTIONS_INIT;
    settings.alpha = PXH_ALPHA_LAST;
    pxh_template *templ = NULL;
    assert_ok(pxh_template_create(context, &pixels.view, &settings, &templ));
    test_image_destroy(&pixels);
    return templ;
}

static void find_glyph(pxh_context *context, pxh_type type, int64_t channels, random_state *random)
{
    const double yellow[] = {1, 0.8, 0};
    test_image page = blank(WIDTH, HEIGHT, channels, type, random);
    for (int64_t y = 0; y < HEIGHT; y += 5)
        for (int64_t x = 0; x < WIDTH; x += 5)
            fill(&page.view, pxi_rect(x, y, 5, 5),
                 (double[]){0.7 * random_unit(random), random_unit(random), random_unit(random)});
    write_number(&page.view, 538, 10, 8, yellow);
    write_number(&page.view, 538, 110, 55, yellow);
    write_number(&page.view, 538, 60, 8, (double[]){0.5, 0.1, 0.9});
    write_number(&page.view, 537, 160, 8, yellow);
    fill(&page.view, pxi_rect(0, 80, 70, 40), yellow);
    pxh_template *templ = glyph(context, yellow, &page.view);
    pxh_hits hits = {0};
    assert_kind(context, templ, PXH_KIND_GLYPH);
    find_every_way(context, &page.view, templ, (pxh_find_options)PXH_FIND_OPTIONS_INIT, &hits);
    assert_places(&hits, (pxh_point[]){{10, 8}, {110, 55}}, 2);
    assert_true(hits.items->difference < 0.005 * white_of(type));
    pxh_hits_free(&hits);
    pxh_template_destroy(templ);
    test_image_destroy(&page);
}

static void a_glyph_is_its_ink_on_any_ground(void **state)
{
    (void)state;
    for_types_and_contexts(find_glyph, 142);
}

static void find_swatch(pxh_context *context, pxh_type type, int64_t channels, random_state *random)
{
    test_image page = blank(WIDTH, HEIGHT, channels, type, random),
               swatch = blank(20, 20, channels, type, NULL);
    fill(&swatch.view, pxi_rect(0, 0, 20, 20), (double[]){0.6, 0.2, 0.2});
    fill(&page.view, pxi_rect(10, 10, 20, 20), (double[]){0.66, 0.26, 0.2});
    for (int64_t i = 0; i < 400; i++)
        fill(&page.view, pxi_rect(110 + i % 20, 50 + i / 20, 1, 1),
             (double[]){0.59 + 0.02 * random_unit(random), 0.2, 0.2});
    pxh_template *templ = NULL;
    pxh_hits hits = {0};
    assert_ok(pxh_template_create(context, &swatch.view, NULL, &templ));
    assert_kind(context, templ, PXH_KIND_SWATCH);
    find_every_way(context, &page.view, templ, (pxh_find_options)PXH_FIND_OPTIONS_INIT, &hits);
    assert_places(&hits, (pxh_point[]){{110, 50}}, 1);
    assert_true(hits.items->score > 0.99 && hits.items->score < 1);
    pxh_hits_free(&hits);
    pxh_template_destroy(templ);
    test_image_destroy(&page);
    test_image_destroy(&swatch);
}

static void a_swatch_is_its_colour(void **state)
{
    (void)state;
    for_types_and_contexts(find_swatch, 143);
}

/* The score of the visible part, as a template of its own. */
static pxh_hit visible_score(pxh_context *context, const pxh_image *image, const pxh_image *pixels,
                             pxh_template_options settings, const pxh_hit *hit)
{
    const pxh_rect seen = pxi_rect_intersect(pxi_rect(hit->x, hit->y, hit->width, hit->height),
                                             pxi_rect(0, 0, image->width, image->height));
    const pxh_rect own = {seen.x - hit->x, seen.y - hit->y, seen.width, seen.height};
    const pxh_image window = pxi_crop(image, seen), part = pxi_crop(pixels, own);
    const pxh_image mask = settings.mask ? pxi_crop(settings.mask, own) : part;
    settings.mask = settings.mask ? &mask : NULL;
    pxh_template *templ = NULL;
    pxh_hit best;
    bool is_found = false;
    assert_ok(pxh_template_create(context, &part, &settings, &templ));
    assert_ok(pxh_best(context, &window, templ, NULL, &best, &is_found));
    assert_true(is_found);
    pxh_template_destroy(templ);
    return best;
}

static void find_across_borders(pxh_context *context, pxh_type type, int64_t channels,
                                random_state *random)
{
    enum { SIDE = 20 };
    test_image page = blank(130, 70, channels, type, random),
               part = blank(SIDE, SIDE, channels, type, NULL);
    test_image mask = test_image_create(SIDE, SIDE, 1, PXH_UINT8, NULL);
    for (int64_t i = 0; i < (int64_t)130 * 70; i++) {
        fill(&page.view, pxi_rect(i % 130, i / 130, 1, 1),
             (double[]){random_unit(random), random_unit(random), random_unit(random)});
        fill(&part.view, pxi_rect(i % SIDE, i / SIDE % SIDE, 1, 1),
             (double[]){random_unit(random), random_unit(random), random_unit(random)});
        set_sample(&mask.view, i % SIDE, i / SIDE % SIDE, 0, i % 7 > 0);
    }
    const pxh_point places[] = {{-7, 25},  {40, -7}, {-3, -4}, {116, 5},
                                {113, 54}, {60, 30}, {80, 62}};
    for (size_t i = 0; i < PXI_LENGTH(places); i++) {
        const pxh_rect box = {(int64_t)places[i].x, (int64_t)places[i].y, SIDE, SIDE};
        const pxh_rect seen = pxi_rect_intersect(box, pxi_rect(0, 0, 130, 70));
        const pxh_image from = pxi_crop(&part.view, pxi_rect(seen.x - box.x, seen.y - box.y,
                                                             seen.width, seen.height)),
                        to = pxi_crop(&page.view, seen);
        pxi_copy_pixels(&from, &to);
    }
    pxh_template_options settings = PXH_TEMPLATE_OPTIONS_INIT;
    settings.mask = random_between(random, 0, 1) ? &mask.view : NULL;
    pxh_find_options options = PXH_FIND_OPTIONS_INIT;
    options.overhang = &(double){0.4};
    pxh_hits hits = {0};
    const pxh_method methods[] = {PXH_ZNCC,
                                  (pxh_method)random_between(random, PXH_NCC, PXH_SSD_NORMED)};
    for (size_t i = 0; i < PXI_LENGTH(methods); i++) {
        pxh_template *templ = NULL;
        settings.method = methods[i];
        options.limit = i ? 10 : 0;
        assert_ok(pxh_template_create(context, &part.view, &settings, &templ));
        find_every_way(context, &page.view, templ, options, &hits);
        if (i == 0) /* the last place has 60% outside */
            assert_places(&hits, places, PXI_LENGTH(places) - 1);
        for (const pxh_hit *hit = hits.items; hit < hits.items + hits.count; hit++) {
            const pxh_hit wanted = visible_score(context, &page.view, &part.view, settings, hit);
            assert_true(fabs(hit->score - wanted.score) <= 1e-9 * fmax(fabs(wanted.score), 1));
            assert_true(fabs(hit->difference - wanted.difference) <= 1e-9 * white_of(type));
        }
        pxh_template_destroy(templ);
    }
    pxh_hits_free(&hits);
    test_image_destroy(&page);
    test_image_destroy(&part);
    test_image_destroy(&mask);
}

static void an_overhanging_score_covers_what_is_inside(void **state)
{
    (void)state;
    for_types_and_contexts(find_across_borders, 144);
}

static void any_allocation_may_fail(void **state)
{
    (void)state;
    test_image page = page_of_labels(3, PXH_UINT8, NULL);
    pxh_find_options options = PXH_FIND_OPTIONS_INIT;
    options.compete = true;
    options.overhang = &(double){0.2};
    int64_t successes = 0;
    for (pxh_status status = PXH_ERROR_MEMORY; status != PXH_OK;
         successes += 1 + successes / test_rounds(12)) {
        pxh_context *context = NULL;
        assert_ok(pxh_context_create(NULL, &context));
        pxh_template *templates[] = {label(context, 588, &page.view, NULL),
                                     glyph(context, black, &page.view)};
        pxh_hits hits[2] = {0};
        pxi_fail_allocation_after(successes);
        status = pxh_find_many(context, &page.view, (const pxh_template *const *)templates, 2,
                               &options, hits);
        pxi_fail_allocation_after(-1);
        if (status == PXH_OK)
            assert_places(hits, (pxh_point[]){{60, 8}}, 1);
        else
            assert_refused(status, PXH_ERROR_MEMORY, "out of memory");
        for (size_t i = 0; i < PXI_LENGTH(templates); i++) {
            pxh_hits_free(&hits[i]);
            pxh_template_destroy(templates[i]);
        }
        pxh_context_destroy(context);
    }
    assert_true(successes > 20);
    test_image_destroy(&page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_label_is_told_from_its_look_alikes),
        cmocka_unit_test(either_polarity_takes_any_ink),
        cmocka_unit_test(a_glyph_is_its_ink_on_any_ground),
        cmocka_unit_test(a_swatch_is_its_colour),
        cmocka_unit_test(an_overhanging_score_covers_what_is_inside),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
