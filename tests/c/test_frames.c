/* Watchers and stacks give exactly the hits of a fresh search of each frame. */
#include "core/image.h"
#include "core/memory.h"
#include "scene.h"

enum { TEMPLATES = 4, FRAMES = 5 };

typedef struct drawn_options {
    pxh_find_options options;
    double threshold, tolerance, overhang;
    pxh_rect region;
} drawn_options;

static bool one_in(random_state *random, int64_t count)
{
    return random_between(random, 1, count) == 1;
}

static void draw_options(random_state *random, const scene_recipe *recipe, drawn_options *drawn)
{
    pxh_find_options *options = &drawn->options;
    *options = (pxh_find_options)PXH_FIND_OPTIONS_INIT;
    const bool is_cosine = recipe->method == PXH_ZNCC || recipe->method == PXH_NCC;
    drawn->threshold = is_cosine ? 0.3 + 0.65 * random_unit(random) : 0.2 * random_unit(random);
    if (recipe->method != PXH_ZNCC || one_in(random, 2))
        options->threshold = &drawn->threshold;
    options->limit = one_in(random, 3) ? random_between(random, 1, 4) : 0;
    if (options->limit && one_in(random, 3))
        options->threshold = NULL;
    options->overlap = one_in(random, 2) ? 0.3 : random_unit(random);
    options->subpixel = one_in(random, 5);
    options->compete = one_in(random, 3);
    options->verify = recipe->method == PXH_ZNCC ? (pxh_verify)random_between(random, 0, 3) : 0;
    drawn->tolerance = 40;
    options->tolerance = one_in(random, 6) ? &drawn->tolerance : NULL;
    drawn->overhang = 0.4;
    options->overhang =
        recipe->method != PXH_MOMENTS && one_in(random, 6) ? &drawn->overhang : NULL;
    drawn->region = pxi_rect(random_between(random, -3, 5), random_between(random, -3, 5),
                             recipe->width - 2, recipe->height - 2);
    options->region = one_in(random, 4) ? &drawn->region : NULL;
}

static scene_recipe draw_recipe(random_state *random, int64_t width, int64_t height)
{
    scene_recipe recipe = random_recipe(random, 8, 8);
    recipe.width = width + random_between(random, 0, 20);
    recipe.height = height + random_between(random, 0, 20);
    recipe.template_width = random_between(random, 3, 14);
    recipe.template_height = random_between(random, 1, 14);
    recipe.method = one_in(random, 2) ? PXH_ZNCC : recipe.method;
    recipe.type = one_in(random, 2) ? PXH_UINT8 : recipe.type;
    recipe.is_wild = false;
    return recipe;
}

static void assert_equal_hits(const scene *made, const pxh_hits *got, const pxh_hits *wanted)
{
    assert_same_hits(made, got, wanted->items, wanted->count);
    for (size_t i = 0; i < got->count; i++) {
        const pxh_hit *a = &got->items[i], *b = &wanted->items[i];
        const double pairs[][2] = {{a->center.x, b->center.x},
                                   {a->center.y, b->center.y},
                                   {a->corners[2].y, b->corners[2].y},
                                   {a->angle, b->angle},
                                   {a->scale, b->scale},
                                   {fmax(a->mismatch, -1), fmax(b->mismatch, -1)},
                                   {a->flaw, b->flaw},
                                   {a->flaw_at.y, b->flaw_at.y}};
        for (size_t j = 0; j < PXI_LENGTH(pairs); j++)
            if (pairs[j][0] != pairs[j][1])
                scene_fail(made, "hit %zu has %.17g, not %.17g, in field %zu", i, pairs[j][0],
                           pairs[j][1], j);
    }
}

static pxh_rect draw_rect(random_state *random, const pxh_image *image, int64_t width,
                          int64_t height)
{
    const int64_t right = image->width - width, bottom = image->height - height;
    /* Borders are drawn often. */
    return pxi_rect(pxi_max(pxi_min(random_between(random, -9, right + 9), right), 0),
                    pxi_max(pxi_min(random_between(random, -9, bottom + 9), bottom), 0), width,
                    height);
}

static void paste(const pxh_image *pixels, const pxh_image *image, random_state *random)
{
    const pxh_image to = pxi_crop(image, draw_rect(random, image, pixels->width, pixels->height));
    pxi_copy_pixels(pixels, &to);
}

/* Changes one sample, or moves a piece, or pastes the template. */
static void change_frame(const scene *made, const pxh_image *frame, random_state *random)
{
    if (one_in(random, 3)) {
        const pxh_rect at = draw_rect(random, frame, 1, 1);
        set_sample(frame, at.x, at.y, frame->channels - 1, (double)random_between(random, 0, 255));
    } else if (one_in(random, 2)) {
        paste(&made->pixels.view, frame, random);
    } else {
        test_image piece =
            test_image_create(random_between(random, 1, 20), random_between(random, 1, 20),
                              frame->channels, frame->type, NULL);
        const pxh_image from =
            pxi_crop(frame, draw_rect(random, frame, piece.view.width, piece.view.height));
        pxi_copy_pixels(&from, &piece.view);
        paste(&piece.view, frame, random);
        test_image_destroy(&piece);
    }
}

static pxh_template *cut_template(pxh_context *context, const scene *made, random_state *random,
                                  pxh_template_options options)
{
    const pxh_image *image = &made->image.view;
    const pxh_image pixels = pxi_crop(image, draw_rect(random, image, random_between(random, 9, 24),
                                                       random_between(random, 9, 18)));
    pxh_template *templ = NULL;
    options.alpha = PXH_ALPHA_NONE;
    assert_ok(pxh_template_create(context, &pixels, &options, &templ));
    return templ;
}

static void watch_changes(pxh_context *context, const scene *made, pxh_template *const *own,
                          size_t count, const pxh_find_options *options, random_state *random)
{
    const pxh_template *const *templates = (const pxh_template *const *)own;
    pxh_watcher *watcher = NULL;
    pxh_hits got[TEMPLATES] = {0}, wanted[TEMPLATES] = {0};
    pxh_image frame = made->image.view;
    assert_ok(pxh_watcher_create(templates, count, options, &watcher));
    for (int step = 0; step < 7; step++) {
        bool has_changed = false;
        assert_ok(pxh_watcher_update(context, watcher, &frame, got, &has_changed));
        assert_true(step == 2 ? !has_changed : has_changed || (step != 0 && step != 5));
        assert_ok(pxh_find_many(context, &frame, templates, count, options, wanted));
        for (size_t i = 0; i < count; i++)
            assert_equal_hits(made, &got[i], &wanted[i]);
        for (int64_t left = step == 1 ? 0 : random_between(random, 1, 3); left > 0; left--)
            change_frame(made, &frame, random);
        frame.height -= step == 4;
    }
    pxh_watcher_destroy(watcher);
    for (size_t i = 0; i < count; i++) {
        pxh_hits_free(&got[i]);
        pxh_hits_free(&wanted[i]);
    }
}

static void watcher_equals_a_fresh_search(void **state)
{
    const test_contexts *contexts = *state;
    random_state random = random_start(1);
    for (int round = 0; round < test_rounds(30); round++) {
        pxh_context *context = contexts->items[round % contexts->count];
        const scene_recipe recipe = draw_recipe(&random, 150, 100);
        scene made = scene_create(context, &recipe, &random);
        drawn_options drawn;
        draw_options(&random, &recipe, &drawn);
        pxh_template_options upright = PXH_TEMPLATE_OPTIONS_INIT;
        upright.method = recipe.method;
        pxh_template *templates[TEMPLATES] = {made.templ};
        for (size_t i = 1; i < TEMPLATES; i++)
            templates[i] = cut_template(context, &made, &random, upright);
        watch_changes(context, &made, templates, TEMPLATES, &drawn.options, &random);
        for (size_t i = 1; i < TEMPLATES; i++)
            pxh_template_destroy(templates[i]);
        scene_destroy(&made);
    }
}

/* The frame is long, since these templates reach far. That is too slow for runs of little effort.
 */
static void watcher_follows_poses_and_shapes(void **state)
{
    const test_contexts *contexts = *state;
    pxh_context *context = contexts->items[contexts->count - 1];
    random_state random = random_start(2);
    for (int round = 0; round < test_rounds(7) - 1; round++) {
        const scene_recipe recipe = {1400, 48,        20,       16,
                                     1,    PXH_UINT8, PXH_ZNCC, .kind = SCENE_SMOOTH};
        scene made = scene_create(context, &recipe, &random);
        for (int64_t i = 0; i < 60; i++) /* a figure, which gives a shape its edges */
            set_sample(&made.pixels.view, 4 + i % 12, 3 + i / 12 + (i % 12 < 4) * 4, 0,
                       i < 48 ? 255 : 0);
        for (int i = 0; i < 6; i++)
            paste(&made.pixels.view, &made.image.view, &random);
        pxh_template_options posed = PXH_TEMPLATE_OPTIONS_INIT;
        posed.method = round % 2 ? PXH_SHAPE : PXH_ZNCC;
        posed.angle = round % 3 == 2 ? NULL : &(pxh_range){-10, 10};
        posed.angle_step = round % 3 == 2 ? 90 : 0;
        pxh_template *templ = NULL;
        assert_ok(pxh_template_create(context, &made.pixels.view, &posed, &templ));
        pxh_find_options options = PXH_FIND_OPTIONS_INIT;
        options.threshold = one_in(&random, 2) ? &(double){0.7} : NULL;
        watch_changes(context, &made, &templ, 1, &options, &random);
        pxh_template_destroy(templ);
        scene_destroy(&made);
    }
}

static int64_t positions_searched(const pxh_report *report)
{
    int64_t most = 0;
    for (size_t i = 0; pxh_report_stage(report, i); i++)
        if (strcmp(pxh_report_stage(report, i)->name, "changes") != 0)
            most = pxi_max(most, pxh_report_stage(report, i)->positions_in);
    return most;
}

static void watcher_searches_only_near_a_change(void **state)
{
    pxh_context *context = ((const test_contexts *)*state)->items[0];
    random_state random = random_start(3);
    const scene_recipe recipe = {400, 200, 12, 12, 1, PXH_UINT8, PXH_ZNCC, .kind = SCENE_NOISE};
    scene made = scene_create(context, &recipe, &random);
    const pxh_image *frame = &made.image.view;
    pxh_watcher *watcher = NULL;
    pxh_report *report = NULL;
    pxh_hits hits = {0};
    pxh_find_options options = PXH_FIND_OPTIONS_INIT;
    options.threshold = &(double){0.9};
    assert_ok(pxh_watcher_create((const pxh_template *[]){made.templ}, 1, &options, &watcher));
    assert_ok(pxh_watcher_update(context, watcher, frame, &hits, NULL));
    assert_ok(pxh_report_create(&report));
    pxh_context_set_report(context, report);
    assert_ok(pxh_watcher_update(context, watcher, frame, &hits, NULL));
    assert_int_equal(positions_searched(report), 0);
    set_sample(frame, 200, 100, 0, 255 - get_sample(frame, 200, 100, 0));
    assert_ok(pxh_watcher_update(context, watcher, frame, &hits, NULL));
    pxh_context_set_report(context, NULL);
    assert_in_range(positions_searched(report), 1, 64 * 64);
    assert_null(pxh_watcher_candidates(watcher, 1));
    pxh_report_destroy(report);
    pxh_watcher_destroy(watcher);
    pxh_hits_free(&hits);
    scene_destroy(&made);
}

/* A failed update must not leave the new pixels with the old candidates. */
static void watcher_recovers_from_failures(void **state)
{
    pxh_context *context = ((const test_contexts *)*state)->items[0];
    random_state random = random_start(4);
    const scene_recipe recipe = {120, 90, 8, 8, 1, PXH_UINT8, PXH_ZNCC, .kind = SCENE_NOISE};
    scene made = scene_create(context, &recipe, &random);
    const pxh_image *frame = &made.image.view, tiny = pxi_crop(frame, pxi_rect(0, 0, 5, 5));
    pxh_watcher *watcher = NULL;
    pxh_hits got = {0}, wanted = {0};
    assert_ok(pxh_watcher_create((const pxh_template *[]){made.templ}, 1, NULL, &watcher));
    for (int i = 0; i < 2; i++)
        assert_refused(pxh_watcher_update(context, watcher, &tiny, &got, NULL), PXH_ERROR_VALUE,
                       "larger than the image");
    pxh_status status = PXH_ERROR_MEMORY;
    for (int64_t successes = 0; status != PXH_OK; successes++) {
        paste(&made.pixels.view, frame, &random);
        pxi_fail_allocation_after(successes);
        status = pxh_watcher_update(context, watcher, frame, &got, NULL);
        pxi_fail_allocation_after(-1);
        assert_true(status == PXH_OK || (status == PXH_ERROR_MEMORY && got.count == 0));
        assert_ok(pxh_watcher_update(context, watcher, frame, &got, NULL));
        assert_ok(pxh_find(context, frame, made.templ, NULL, &wanted));
        assert_equal_hits(&made, &got, &wanted);
    }
    assert_true(got.count > 0);
    pxh_watcher_destroy(watcher);
    pxh_hits_free(&got);
    pxh_hits_free(&wanted);
    scene_destroy(&made);
}

/* The frames are bands of one picture, so strong windows straddle them. With a gap between them
 * they must be gathered. */
static void each_equals_a_search_of_each(void **state)
{
    const test_contexts *contexts = *state;
    random_state random = random_start(5);
    for (int round = 0; round < test_rounds(50); round++) {
        pxh_context *context = contexts->items[round % contexts->count];
        scene_recipe recipe = draw_recipe(&random, 30, 24);
        drawn_options drawn;
        draw_options(&random, &recipe, &drawn);
        const int64_t height = recipe.height, pitch = height + one_in(&random, 3);
        recipe.height = FRAMES * pitch;
        scene made = scene_create(context, &recipe, &random);
        pxh_image resident, frames[FRAMES];
        for (int i = 0; i < FRAMES; i++) {
            const int64_t top = i * pitch + (i % 2 ? -1 : height - recipe.template_height);
            const pxh_image to = pxi_crop(
                &made.image.view, pxi_rect(i, top, recipe.template_width, recipe.template_height));
            pxi_copy_pixels(&made.pixels.view, &to);
        }
        assert_ok(pxh_image_create(context, recipe.width, recipe.height, made.image.view.channels,
                                   recipe.type, &resident));
        assert_ok(pxh_copy(context, &made.image.view, &resident));
        const pxh_image *source = one_in(&random, 2) ? &resident : &made.image.view;
        for (int i = 0; i < FRAMES; i++)
            frames[i] = pxi_crop(source, pxi_rect(0, i * pitch, recipe.width, height));
        frames[3].width -= one_in(&random, 4);

        pxh_hits got[FRAMES] = {0}, wanted = {0};
        assert_ok(pxh_find_each(context, frames, FRAMES, made.templ, &drawn.options, got));
        for (int i = 0; i < FRAMES; i++) {
            assert_ok(pxh_find(context, &frames[i], made.templ, &drawn.options, &wanted));
            assert_equal_hits(&made, &got[i], &wanted);
        }
        frames[FRAMES - 1].width = 2;
        assert_refused(pxh_find_each(context, frames, FRAMES, made.templ, &drawn.options, got),
                       PXH_ERROR_VALUE, drawn.options.region ? "the region" : "larger than");
        for (int i = 0; i < FRAMES; i++) {
            assert_int_equal(got[i].count, 0);
            pxh_hits_free(&got[i]);
        }
        pxh_hits_free(&wanted);
        pxh_image_destroy(context, &resident);
        scene_destroy(&made);
    }
}

int main(void)
{
    test_contexts contexts = test_contexts_create(PXH_ENGINE_AUTO);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(watcher_equals_a_fresh_search, &contexts),
        cmocka_unit_test_prestate(watcher_follows_poses_and_shapes, &contexts),
        cmocka_unit_test_prestate(watcher_searches_only_near_a_change, &contexts),
        cmocka_unit_test_prestate(watcher_recovers_from_failures, &contexts),
        cmocka_unit_test_prestate(each_equals_a_search_of_each, &contexts),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    test_contexts_destroy(&contexts);
    return failures;
}
