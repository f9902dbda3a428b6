/* Each optional stage of the CPU's search, run alone against the exhaustive search. A threshold
 * equal to a hit's score leaves a bound no room at all, and the report shows that the stage ran. */
#include <stdio.h>
#include <stdlib.h>

#include "scene.h"

typedef struct stage_case {
    const char *name;
    const char *after; /* a stage that it needs, or NULL */
    int64_t side;      /* of a template that suits it */
    scene_kind kind;
    int64_t limit;
} stage_case;

static const stage_case cases[] = {
    {"seed", NULL, 40, SCENE_SMOOTH, 3},          {"cells-32", NULL, 195, SCENE_SMOOTH, 0},
    {"cells-16", NULL, 100, SCENE_SMOOTH, 0},     {"cells-8", NULL, 50, SCENE_SMOOTH, 0},
    {"cells-4", NULL, 44, SCENE_SMOOTH, 0},       {"cells-2", NULL, 26, SCENE_SMOOTH, 0},
    {"quarters", "cells-4", 30, SCENE_SMOOTH, 0}, {"phases", "cells-8", 50, SCENE_SMOOTH, 0},
    {"repeats", NULL, 20, SCENE_RAMP, 1},         {"box-filter", NULL, 20, SCENE_PANELS, 0},
    {"fft-filter", NULL, 40, SCENE_NOISE, 0},     {"deferred", NULL, 70, SCENE_SMOOTH, 0},
};

static bool is_named(const stage_case *own, const char *name)
{
    return strcmp(own->name, name) == 0;
}

static void leave_only(pxh_context *context, const stage_case *own)
{
    char names[256] = "";
    for (const stage_case *other = cases; other < cases + PXI_LENGTH(cases); other++) {
        const size_t length = strlen(names);
        if (!is_named(other, own->name) && !(own->after && is_named(other, own->after)))
            (void)snprintf(names + length, sizeof names - length, "%s,", other->name);
    }
    assert_ok(pxh_context_set_without(context, names));
}

/* The first rounds are plain ones that the stage is sure to take. The rest vary everything. */
static scene_recipe recipe_for(const stage_case *own, int round, random_state *random)
{
    static const pxh_method methods[] = {PXH_ZNCC, PXH_ZNCC,   PXH_NCC,
                                         PXH_SSD,  PXH_CCOEFF, PXH_CCORR};
    scene_recipe recipe = random_recipe(random, 8, 60);
    recipe.template_width += own->side;
    recipe.template_height += own->side;
    recipe.width += own->side + 260;
    recipe.height += own->side + 200;
    recipe.method = methods[random_between(random, 0, PXI_LENGTH(methods) - 1)];
    recipe.kind = round % 3 == 2 ? recipe.kind : own->kind;
    if (round < 2 || own->side > 64) {
        recipe.channels = 1;
        recipe.type = round % 2 ? PXH_FLOAT32 : PXH_UINT8;
    }
    if (round < 2) {
        recipe.method = PXH_ZNCC;
        recipe.has_mask = recipe.is_wild = false;
    }
    return recipe;
}

static void compare_searches(pxh_context *context, const scene *made, pxh_find_options options)
{
    pxh_hits got = {0}, wanted = {0};
    assert_ok(pxh_find(context, &made->image.view, made->templ, &options, &got));
    options.exhaustive = true;
    assert_ok(pxh_find(context, &made->image.view, made->templ, &options, &wanted));
    assert_same_hits(made, &got, wanted.items, wanted.count);
    pxh_hits_free(&got);
    pxh_hits_free(&wanted);
}

static void search_scene(pxh_context *context, const stage_case *own, const scene *made)
{
    const double worst = made->recipe.method == PXH_SSD ? INFINITY : -INFINITY;
    pxh_find_options options = PXH_FIND_OPTIONS_INIT;
    pxh_hits best = {0};
    options.threshold = &worst;
    options.limit = own->limit;
    if (own->limit || is_named(own, "deferred"))
        compare_searches(context, made, options);
    options.limit = 3;
    options.exhaustive = true;
    assert_ok(pxh_find(context, &made->image.view, made->templ, &options, &best));
    options.limit = own->limit;
    options.exhaustive = false;
    for (size_t i = 0; i < best.count; i += 2) {
        options.threshold = &best.items[i].score;
        compare_searches(context, made, options);
    }
    pxh_hits_free(&best);
}

static void stage_keeps_the_hits(void **state)
{
    const stage_case *own = *state;
    test_contexts contexts = test_contexts_create(PXH_ENGINE_AUTO);
    random_state random = random_start(140 + (uint64_t)(own - cases));
    pxh_report *report = NULL;
    assert_ok(pxh_report_create(&report));
    for (int round = 0; round < 2 + test_rounds(3); round++) {
        const scene_recipe recipe = recipe_for(own, round, &random);
        pxh_context *context = contexts.items[contexts.count - 1 - round % contexts.count];
        scene made = scene_create(context, &recipe, &random);
        leave_only(context, own);
        pxh_context_set_report(context, report);
        search_scene(context, own, &made);
        pxh_context_set_report(context, NULL);
        scene_destroy(&made);
    }
    const pxh_stage *ran = NULL;
    for (size_t i = 0; pxh_report_stage(report, i); i++)
        ran = is_named(own, pxh_report_stage(report, i)->name) ? pxh_report_stage(report, i) : ran;
    if (!getenv("PIXHOUND_TEST_DEVICE")) {
        assert_non_null(ran);
        /* Seeds only raise the threshold. */
        assert_true(ran->positions_out < ran->positions_in || is_named(own, "seed"));
    }
    pxh_report_destroy(report);
    test_contexts_destroy(&contexts);
}

int main(void)
{
    struct CMUnitTest tests[PXI_LENGTH(cases)];
    for (size_t i = 0; i < PXI_LENGTH(cases); i++)
        tests[i] = (struct CMUnitTest){.name = cases[i].name,
                                       .test_func = stage_keeps_the_hits,
                                       .initial_state = (void *)&cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
