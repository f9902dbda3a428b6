/* Hits: the rules against the oracle, and the bounded search against the exhaustive one. */
#include <stdlib.h>

#include "core/image.h"
#include "cpu/dense/plan.h"
#include "scene.h"

static test_contexts contexts, direct_contexts, fft_contexts;

static int create_contexts(void **state)
{
    (void)state;
    contexts = test_contexts_create(PXH_ENGINE_AUTO);
    direct_contexts = test_contexts_create(PXH_ENGINE_DIRECT);
    fft_contexts = test_contexts_create(PXH_ENGINE_FFT);
    return 0;
}

static int destroy_contexts(void **state)
{
    (void)state;
    test_contexts_destroy(&contexts);
    test_contexts_destroy(&direct_contexts);
    test_contexts_destroy(&fft_contexts);
    return 0;
}

static void expect_hits(const test_contexts *group, const scene *made,
                        const pxh_find_options *options, const pxh_hit *wanted, size_t count)
{
    pxh_hits got = {0};
    for (int i = 0; i < group->count; i++) {
        assert_ok(pxh_find(group->items[i], &made->image.view, made->templ, options, &got));
        assert_same_hits(made, &got, wanted, count);
    }
    pxh_hits_free(&got);
}

static pxh_find_options random_options(random_state *random)
{
    static const double overlaps[] = {0.3, 0.3, 0, 0.8, 1};
    static const int64_t limits[] = {0, 0, 1, 1, 2, 7};
    pxh_find_options options = PXH_FIND_OPTIONS_INIT;
    options.overlap = overlaps[random_between(random, 0, PXI_LENGTH(overlaps) - 1)];
    options.limit = limits[random_between(random, 0, PXI_LENGTH(limits) - 1)];
    return options;
}

/* The library's own score for one position, from a CPU context, checked against the oracle's. */
static pxh_hit score_alone(pxh_context *context, const scene *made, int64_t x, int64_t y)
{
    const pxh_rect region = {x, y, made->recipe.template_width, made->recipe.template_height};
    pxh_find_options options = PXH_FIND_OPTIONS_INIT;
    options.region = &region;
    pxh_hit hit = {.score = NAN};
    bool found = false;
    assert_ok(pxh_best(context, &made->image.view, made->templ, &options, &hit, &found));

    const oracle_problem problem = scene_problem(made);
    const oracle_score wanted = oracle_score_at(&problem, x, y);
    const double error = pxi_type_is_float(made->recipe.type) ? 1e-9 : 1e-13;
    const bool is_close =
        hit.score == wanted.value || isinf(wanted.size) ||
        fabs(hit.score - wanted.value) <= error * fmax(fabs(wanted.value), wanted.size) + 1e-300;
    if (found == isnan(wanted.value) || (found && !is_close) ||
        fabs(hit.difference - wanted.difference) > error * wanted.difference)
        scene_fail(made, "(%d, %d) scores %.17g with difference %g, not %.17g with %g", (int)x,
                   (int)y, hit.score, hit.difference, wanted.value, wanted.difference);
    return hit;
}

static void hits_follow_the_rules(void **state)
{
    (void)state;
    random_state random = random_start(10);
    pxh_context *cpu = NULL;
    assert_ok(pxh_context_create(NULL, &cpu));
    for (int round = 0; round < test_rounds(300); round++) {
        const scene_recipe recipe = random_recipe(&random, 12, 32);
        scene made = scene_create(cpu, &recipe, &random);
        const int64_t columns = recipe.width - recipe.template_width + 1;
        const int64_t rows = recipe.height - recipe.template_height + 1;
        pxh_hit *all = malloc(sizeof *all * (size_t)(columns * rows));
        assert_non_null(all);
        for (int64_t i = 0; i < columns * rows; i++)
            all[i] = score_alone(cpu, &made, i % columns, i / columns);

        const bool lower_is_better = pxh_template_describe(made.templ).lower_is_better;
        const pxh_hit pick = all[random_between(&random, 0, columns * rows - 1)];
        const double threshold = isnan(pick.score) ? 0 : pick.score;
        pxh_find_options options = random_options(&random);
        options.threshold = &threshold;
        options.tolerance = round % 4 == 0 ? &pick.difference : NULL;
        const size_t count = oracle_select(all, columns, rows, lower_is_better, &options);
        expect_hits(&contexts, &made, &options, all, count);
        expect_hits(&direct_contexts, &made, &options, all, count);
        expect_hits(&fft_contexts, &made, &options, all, count);
        free(all);
        scene_destroy(&made);
    }
    pxh_context_destroy(cpu);
}

/* Large enough to be pruned, and of a method with a bound. */
static scene_recipe prunable_recipe(random_state *random)
{
    static const pxh_method methods[] = {PXH_ZNCC, PXH_ZNCC, PXH_ZNCC,   PXH_ZNCC,
                                         PXH_NCC,  PXH_SSD,  PXH_CCOEFF, PXH_CCORR};
    static const int64_t sides[] = {12, 30, 30, 60, 60, 190};
    const int64_t side = sides[random_between(random, 0, PXI_LENGTH(sides) - 1)];
    scene_recipe recipe = random_recipe(random, side, 150);
    const int64_t growth = random_between(random, 0, 5) ? side / 2 : 0;
    recipe.template_width += growth;
    recipe.template_height += growth;
    recipe.width += growth + 100 + side;
    recipe.height += growth + 100 + side;
    recipe.method = methods[random_between(random, 0, PXI_LENGTH(methods) - 1)];
    recipe.kind = random_between(random, 0, 1) ? SCENE_SMOOTH : recipe.kind;
    return recipe;
}

static void find_exhaustively(const scene *made, pxh_find_options options, pxh_hits *hits)
{
    options.exhaustive = true;
    assert_ok(pxh_find(contexts.items[contexts.count - 1], &made->image.view, made->templ, &options,
                       hits));
}

/* A threshold equal to a hit's score leaves the bounds no room at all. */
static void pruning_never_changes_the_hits(void **state)
{
    (void)state;
    random_state random = random_start(11);
    pxh_hits best = {0}, wanted = {0};
    for (int round = 0; round < test_rounds(60); round++) {
        const scene_recipe recipe = prunable_recipe(&random);
        scene made = scene_create(contexts.items[0], &recipe, &random);
        const double worst = recipe.method == PXH_SSD ? INFINITY : -INFINITY;
        pxh_find_options options = random_options(&random);
        options.threshold = &worst;
        options.limit = round % 2 ? 1 : 8;
        find_exhaustively(&made, options, &best);
        expect_hits(&contexts, &made, &options, best.items, best.count);
        for (size_t i = 0; i < best.count; i += 1 + 2 * i) {
            options = random_options(&random);
            options.threshold = &best.items[i].score;
            options.tolerance = round % 5 == 0 ? &best.items[best.count - 1].difference : NULL;
            find_exhaustively(&made, options, &wanted);
            expect_hits(&contexts, &made, &options, wanted.items, wanted.count);
        }
        scene_destroy(&made);
    }
    pxh_hits_free(&best);
    pxh_hits_free(&wanted);
}

static void threads_that_share_a_tile_find_the_same_hits(void **state)
{
    (void)state;
    random_state random = random_start(15);
    pxh_context_options on_cpu = PXH_CONTEXT_OPTIONS_INIT;
    on_cpu.engine = PXH_ENGINE_FFT;
    pxh_context *alone = NULL, *together = NULL;
    on_cpu.threads = 1;
    assert_ok(pxh_context_create(&on_cpu, &alone));
    on_cpu.threads = 3;
    assert_ok(pxh_context_create(&on_cpu, &together));
    pxh_hits wanted = {0}, got = {0};
    for (int round = 0; round < test_rounds(20); round++) {
        const scene_recipe recipe = shared_tile_recipe(&random);
        scene made = scene_create(alone, &recipe, &random);
        const pxh_rect positions = pxi_positions(&made.image.view, made.templ);
        assert_int_equal(
            pxi_plan_dense(together, made.templ, positions, 1, PXI_ANY_TILE_SIDE).bands, 3);
        const double worst = recipe.method >= PXH_SSD ? INFINITY : -INFINITY;
        pxh_find_options options = random_options(&random);
        options.threshold = &worst;
        options.overlap = 0.9;
        options.exhaustive = true;
        assert_ok(pxh_find(alone, &made.image.view, made.templ, &options, &wanted));
        assert_ok(pxh_find(together, &made.image.view, made.templ, &options, &got));
        assert_same_hits(&made, &got, wanted.items, wanted.count);
        scene_destroy(&made);
    }
    pxh_hits_free(&wanted);
    pxh_hits_free(&got);
    pxh_context_destroy(alone);
    pxh_context_destroy(together);
}

static void search_in_parts(const scene *made, const pxh_find_options *options, int64_t size,
                            pxh_hits *hits)
{
    const pxh_image *image = &made->image.view;
    const pxh_rect whole = {0, 0, image->width, image->height};
    const int64_t margin = pxh_template_describe(made->templ).margin;
    hits->count = 0;
    for (int64_t y = 0; y < whole.height; y += size) {
        for (int64_t x = 0; x < whole.width; x += size) {
            const pxh_rect owned = pxi_rect_intersect(whole, pxi_rect(x, y, size, size));
            const pxh_rect held = pxi_rect_intersect(whole, pxi_rect_grow(owned, margin));
            const pxh_part part = {pxi_crop(image, held), held.x,       held.y,
                                   whole.width,           whole.height, owned};
            assert_ok(pxh_find_part(contexts.items[contexts.count - 1], &part, made->templ, options,
                                    hits));
        }
    }
    assert_ok(pxh_select_hits(made->templ, options, hits));
}

static void hits_do_not_depend_on_where_parts_are_cut(void **state)
{
    (void)state;
    random_state random = random_start(12);
    pxh_hits wanted = {0}, got = {0};
    for (int round = 0; round < test_rounds(20); round++) {
        const scene_recipe recipe = prunable_recipe(&random);
        scene made = scene_create(contexts.items[0], &recipe, &random);
        const double threshold = recipe.method == PXH_SSD ? INFINITY : 0.6;
        const pxh_rect region = {random_between(&random, -9, 60), random_between(&random, -9, 60),
                                 recipe.width - 20, recipe.height - 20};
        pxh_find_options options = random_options(&random);
        options.threshold = &threshold;
        options.limit += recipe.method == PXH_ZNCC ? 0 : 1;
        options.region = round % 3 == 0 ? &region : NULL;
        find_exhaustively(&made, options, &wanted);
        search_in_parts(&made, &options, random_between(&random, 40, 200), &got);
        assert_same_hits(&made, &got, wanted.items, wanted.count);
        scene_destroy(&made);
    }
    pxh_hits_free(&wanted);
    pxh_hits_free(&got);
}

static void many_templates_equal_one_at_a_time(void **state)
{
    (void)state;
    enum { COUNT = 40 };
    random_state random = random_start(13);
    const double threshold = 0.75;
    pxh_find_options options = PXH_FIND_OPTIONS_INIT;
    options.threshold = &threshold;
    pxh_find_options exhaustive = options;
    exhaustive.exhaustive = true;
    pxh_hits together[COUNT] = {0}, alone = {0};
    for (int round = 0; round < test_rounds(6); round++) {
        scene_recipe recipe = prunable_recipe(&random);
        recipe.is_wild = false;
        recipe.channels = round % 2 ? 1 : 3;
        recipe.kind = SCENE_SMOOTH;
        scene made = scene_create(contexts.items[0], &recipe, &random);
        pxh_template *templates[COUNT];
        for (int i = 0; i < COUNT; i++) {
            const pxh_image cut =
                pxi_crop(&made.image.view,
                         pxi_rect(random_between(&random, 0, 40), random_between(&random, 0, 40),
                                  i % 2 ? 30 : random_between(&random, 8, 70),
                                  i % 2 ? 24 : random_between(&random, 8, 70)));
            assert_ok(pxh_template_create(contexts.items[0], &cut, NULL, &templates[i]));
        }
        pxh_context *context = contexts.items[round % contexts.count];
        assert_ok(pxh_find_many(context, &made.image.view, (const pxh_template *const *)templates,
                                COUNT, &options, together));
        for (int i = 0; i < COUNT; i++) {
            assert_ok(pxh_find(context, &made.image.view, templates[i], &exhaustive, &alone));
            assert_true(alone.count > 0);
            assert_same_hits(&made, &together[i], alone.items, alone.count);
            pxh_template_destroy(templates[i]);
        }
        scene_destroy(&made);
    }
    for (int i = 0; i < COUNT; i++)
        pxh_hits_free(&together[i]);
    pxh_hits_free(&alone);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hits_follow_the_rules),
        cmocka_unit_test(pruning_never_changes_the_hits),
        cmocka_unit_test(threads_that_share_a_tile_find_the_same_hits),
        cmocka_unit_test(hits_do_not_depend_on_where_parts_are_cut),
        cmocka_unit_test(many_templates_equal_one_at_a_time),
    };
    return cmocka_run_group_tests(tests, create_contexts, destroy_contexts);
}
