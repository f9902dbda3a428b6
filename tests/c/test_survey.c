/* The survey's marks against the cosine that they stand for. A hit seldom lies near a group's need,
 * so comparing searches would not notice a survey that rejects a little too much. */
#include "cpu/prune/stages.h"
#include "match/upright.h"
#include "scene.h"

typedef struct tally {
    int64_t surveys, rejected;
} tally;

static long double cell_at(const pxh_image *image, int64_t side, int64_t column, int64_t row)
{
    long double sum = 0;
    for (int64_t i = 0; i < side * side * image->channels; i++)
        sum += get_sample(image, (column + 1) * side - 1 + i % side,
                          (row + 1) * side - 1 + i / side % side, i / side / side);
    return sum;
}

/* NaN for flat cells. */
static long double cosine_at(const long double *cells, int64_t pitch, const pxi_level *level)
{
    long double sum = 0, squares = 0, dot = 0;
    for (int32_t tap = 0; tap < level->shape.taps; tap++) {
        const long double cell = cells[level->taps[tap].y * pitch + level->taps[tap].x] - cells[0];
        sum += cell;
        squares += cell * cell;
        dot += cell * level->group_weights[tap];
    }
    return dot / sqrtl(squares - sum * sum / level->shape.taps);
}

static void check_marks(const scene *made, pxi_search_state *hunt, int level, tally *total)
{
    const pxi_level *cut = hunt->ladder.levels[level].level;
    const pxi_survey *marks = &hunt->ladder.surveys[level];
    const int64_t side = cut->shape.side;
    const pxi_cell_plane *plane = &hunt->pyramid->planes[pxi_plane_index(cut->shape.side)];
    long double *cells = test_malloc(sizeof *cells * (size_t)(plane->columns * plane->rows));
    for (int64_t i = 0; i < plane->columns * plane->rows; i++)
        cells[i] = cell_at(&made->image.view, side, i % plane->columns, i / plane->columns);
    const float need = pxi_needs_at(&hunt->cascades[0], level)->group;
    for (int64_t y = 0; y * side < hunt->ladder.positions.height; y++) {
        for (int64_t x = 0; x * side < hunt->ladder.positions.width; x++) {
            if (marks->spans[y * marks->pitch + x / PXI_SPAN] >> x % PXI_SPAN & 1)
                continue;
            total->rejected++;
            if (cosine_at(cells + y * plane->columns + x, plane->columns, cut) > need + 1e-6)
                scene_fail(made, "group (%d, %d) of side %d is wrongly rejected", (int)x, (int)y,
                           (int)side);
        }
    }
    total->surveys++;
    test_free(cells);
}

static void survey_scene(pxh_context *context, const scene *made, double threshold, tally *total)
{
    const pxh_find_options options = PXH_FIND_OPTIONS_INIT;
    pxi_search search = pxi_start_search(made->templ, &options, threshold);
    pxh_image packed;
    pxi_pyramid pyramid;
    pxi_search_state hunt = {0};
    assert_ok(pxi_begin_call(context));
    assert_ok(pxi_pack_image(context, &made->image.view, &packed));
    assert_ok(pxi_start_pyramid(context, &packed, &pyramid));
    assert_ok(pxi_start_state(context, &pyramid, &search, &hunt));
    for (int level = 0; level < hunt.ladder.count; level++) {
        assert_ok(pxi_survey_level(&hunt, 1, hunt.ladder.side >> level));
        if (hunt.ladder.surveys[level].is_done)
            check_marks(made, &hunt, level, total);
    }
    pxi_end_state(&hunt);
    assert_ok(pxi_end_call(context, PXH_OK));
}

static void no_group_that_meets_the_need_is_rejected(void **state)
{
    (void)state;
    test_contexts contexts = test_contexts_create(PXH_ENGINE_AUTO);
    random_state random = random_start(14);
    tally total = {0};
    for (int round = 0; round < test_rounds(18); round++) {
        scene_recipe recipe = random_recipe(&random, 12, 100);
        recipe.template_width += 22;
        recipe.template_height += round % 2 ? 22 : 50;
        recipe.width += 380;
        recipe.height += 300;
        recipe.method = PXH_ZNCC;
        recipe.kind = round % 4 ? SCENE_SMOOTH : recipe.kind;
        recipe.has_mask = false;
        scene made = scene_create(contexts.items[0], &recipe, &random);
        survey_scene(contexts.items[round % contexts.count], &made,
                     0.78 + 0.15 * random_unit(&random), &total);
        scene_destroy(&made);
    }
    test_contexts_destroy(&contexts);
    assert_true(total.surveys >= test_rounds(18) / 3 && total.rejected >= total.surveys);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_group_that_meets_the_need_is_rejected)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
