/* Maps against the oracle, on every instruction set and engine. */
#include <float.h>

#include "core/context.h"
#include "scene.h"

enum { ENGINES = PXH_ENGINE_FFT + 1 };

static test_contexts contexts[ENGINES];

static int create_contexts(void **state)
{
    (void)state;
    for (int engine = 0; engine < ENGINES; engine++)
        contexts[engine] = test_contexts_create((pxh_engine)engine);
    return 0;
}

static int destroy_contexts(void **state)
{
    (void)state;
    for (int engine = 0; engine < ENGINES; engine++)
        test_contexts_destroy(&contexts[engine]);
    return 0;
}

static bool is_accurate(const scene *made, pxh_type map_type, double got, oracle_score wanted)
{
    const bool is_float = pxi_type_is_float(made->recipe.type);
    const bool is_cosine = made->recipe.method <= PXH_NCC;
    const double stored = map_type == PXH_FLOAT32 ? (float)wanted.value : wanted.value;
    const double perfect = is_cosine ? 1 : 0;
    if (isnan(wanted.value) || got == stored)
        return got == stored || isnan(got);
    if (wanted.difference == 0 && (is_cosine || made->recipe.method >= PXH_SSD))
        return got == perfect;
    const double size = fmax(fabs(wanted.value), wanted.size * (is_float || is_cosine ? 1 : 1e-9));
    return fabs(got - wanted.value) <=
               (is_float ? 1e-5 : 1e-6) * size + (map_type == PXH_FLOAT32 ? FLT_MIN : DBL_MIN) ||
           (isinf(size) && !isnan(got));
}

/* Checks up to `samples` positions of every context's map. */
static void check_maps(const scene_recipe *recipe, int64_t samples, random_state *random)
{
    enum { MOST_MAPS = ENGINES * PXI_LENGTH(contexts[0].items) };
    scene made = scene_create(contexts[0].items[0], recipe, random);
    const int64_t columns = recipe->width - recipe->template_width + 1;
    const int64_t rows = recipe->height - recipe->template_height + 1;
    test_image maps[MOST_MAPS];
    const int count = ENGINES * contexts[0].count;
    for (int i = 0; i < count; i++) {
        const pxh_type type = random_between(random, 0, 2) ? PXH_FLOAT32 : PXH_FLOAT64;
        maps[i] = test_image_create(columns, rows, 1, type, random);
        assert_ok(pxh_score_map(contexts[i % ENGINES].items[i / ENGINES], &made.image.view,
                                made.templ, &maps[i].view));
    }
    const oracle_problem problem = scene_problem(&made);
    for (int64_t n = 0; n < pxi_min(samples, columns * rows); n++) {
        const int64_t at =
            samples < columns * rows ? random_between(random, 0, columns * rows - 1) : n;
        const oracle_score wanted = oracle_score_at(&problem, at % columns, at / columns);
        for (int i = 0; i < count; i++) {
            const double got = get_sample(&maps[i].view, at % columns, at / columns, 0);
            if (!is_accurate(&made, maps[i].view.type, got, wanted))
                scene_fail(&made, "engine %d on %s gives %.17g at (%d, %d), not %.17g", i % ENGINES,
                           pxh_context_describe(contexts[0].items[i / ENGINES]).isa, got,
                           (int)(at % columns), (int)(at / columns), wanted.value);
        }
    }
    for (int i = 0; i < count; i++)
        test_image_destroy(&maps[i]);
    scene_destroy(&made);
}

/* Equal weights cancel from a normalised score. */
static void weighted_maps_meet_the_definition(void **state)
{
    (void)state;
    static const pxh_method methods[] = {PXH_ZNCC, PXH_NCC, PXH_SSD_NORMED};
    if (contexts[0].items[0]->device != PXH_DEVICE_CPU)
        skip();
    random_state random = random_start(4);
    for (int round = 0; round < test_rounds(60); round++) {
        scene_recipe recipe = random_recipe(&random, 12, round % 10 ? 30 : 300);
        recipe.method = methods[round % 3];
        pxh_context *context = contexts[0].items[round / 3 % contexts[0].count];
        scene made = scene_create(context, &recipe, &random);
        const int64_t width = recipe.template_width, height = recipe.template_height;
        test_image weights = test_image_create(width, height, 1, PXH_FLOAT32, &random);
        for (int64_t i = 0; i < width * height; i++)
            set_sample(&weights.view, i % width, i / width, 0,
                       recipe.has_mask ? 3 * get_sample(&made.mask.view, i % width, i / width, 0)
                                       : 3);
        const int64_t columns = recipe.width - width + 1, rows = recipe.height - height + 1;
        test_image map = test_image_create(columns, rows, 1, PXH_FLOAT64, &random);
        assert_ok(pxh_weighted_map(context, &made.image.view, &made.pixels.view, &weights.view,
                                   recipe.method, &map.view));
        const oracle_problem problem = scene_problem(&made);
        for (int64_t at = 0; at < columns * rows; at += 1 + columns * rows / 900) {
            const oracle_score wanted = oracle_score_at(&problem, at % columns, at / columns);
            const double got = get_sample(&map.view, at % columns, at / columns, 0);
            if (!is_accurate(&made, PXH_FLOAT64, got, wanted))
                scene_fail(&made, "weights give %.17g at (%d, %d), not %.17g", got,
                           (int)(at % columns), (int)(at / columns), wanted.value);
        }
        test_image_destroy(&map);
        test_image_destroy(&weights);
        scene_destroy(&made);
    }
}

static void small_maps_meet_the_definition_everywhere(void **state)
{
    (void)state;
    random_state random = random_start(1);
    for (int round = 0; round < test_rounds(400); round++) {
        const scene_recipe recipe = random_recipe(&random, 12, 30);
        check_maps(&recipe, INT32_MAX, &random);
    }
}

static void maps_of_many_tiles_meet_the_definition(void **state)
{
    (void)state;
    random_state random = random_start(2);
    for (int round = 0; round < test_rounds(40); round++) {
        scene_recipe recipe = random_recipe(&random, 40, 160);
        *(round % 2 ? &recipe.width : &recipe.height) += random_between(&random, 0, 500);
        check_maps(&recipe, 300, &random);
    }
}

static void maps_from_a_shared_tile_meet_the_definition(void **state)
{
    (void)state;
    random_state random = random_start(5);
    for (int round = 0; round < test_rounds(20); round++) {
        const scene_recipe recipe = shared_tile_recipe(&random);
        check_maps(&recipe, 20, &random);
    }
}

static void large_templates_do_not_overflow(void **state)
{
    (void)state;
    static const pxh_type types[] = {PXH_UINT8, PXH_UINT16, PXH_INT16};
    random_state random = random_start(3);
    for (int round = 0; round < test_rounds(9); round++) {
        scene_recipe recipe = random_recipe(&random, 1, 12);
        const int64_t growth = round % 2 ? 255 : 400;
        recipe.width += growth;
        recipe.height += growth;
        recipe.template_width = recipe.template_height = 1 + growth;
        recipe.type = types[round % 3];
        recipe.kind = SCENE_EXTREMES;
        recipe.is_wild = false;
        check_maps(&recipe, 4, &random);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_maps_meet_the_definition_everywhere),
        cmocka_unit_test(maps_of_many_tiles_meet_the_definition),
        cmocka_unit_test(maps_from_a_shared_tile_meet_the_definition),
        cmocka_unit_test(weighted_maps_meet_the_definition),
        cmocka_unit_test(large_templates_do_not_overflow),
    };
    return cmocka_run_group_tests(tests, create_contexts, destroy_contexts);
}
