/* Each stage of the GPU's upright search, with the others off, against the CPU's exhaustive one. */
#include "pair.h"

typedef struct scene {
    pair both;
    test_image image;
    pxh_template *templ;
    double overlap;
    pxh_report *report; /* of the latest search */
} scene;

static scene scene_create(pxh_type type, int64_t side)
{
    random_state random = random_start(2);
    scene made = {.both = pair_create(PXH_ENGINE_AUTO),
                  .image = make_picture(&random, 420, 330, 1, type),
                  .overlap = 0.3};
    made.templ = cut_template(made.both.cpu, &made.image.view,
                              pxi_rect(pxi_min(301, 411 - side), 117, side, side), PXH_ZNCC, NULL);
    return made;
}

static void scene_destroy(scene *set)
{
    pair_destroy(&set->both);
    pxh_report_destroy(set->report);
    pxh_template_destroy(set->templ);
    test_image_destroy(&set->image);
}

static void search_without(scene *set, const char *names, double threshold, int64_t limit)
{
    pxh_hits got = {0}, wanted = {0};
    pxh_find_options options = PXH_FIND_OPTIONS_INIT;
    options.threshold = &threshold;
    options.limit = limit;
    options.overlap = set->overlap;
    pxh_report_destroy(set->report);
    assert_ok(pxh_report_create(&set->report));
    pxh_context_set_report(set->both.gpu, set->report);
    assert_ok(pxh_context_set_without(set->both.gpu, names));
    assert_ok(pxh_find(set->both.gpu, &set->image.view, set->templ, &options, &got));
    options.exhaustive = true;
    assert_ok(pxh_find(set->both.cpu, &set->image.view, set->templ, &options, &wanted));
    assert_true(wanted.count > 0);
    assert_hits_equal(&got, &wanted);
    pxh_hits_free(&got);
    pxh_hits_free(&wanted);
}

/* Zeroed if the stage did not run. */
static pxh_stage row(const scene *set, const char *name)
{
    const pxh_stage *stage = NULL;
    for (size_t i = 0; (stage = pxh_report_stage(set->report, i)); i++)
        if (strcmp(stage->name, name) == 0)
            return *stage;
    return (pxh_stage){0};
}

static void assert_rejects_most(const scene *set, const char *name)
{
    assert_true(row(set, name).runs > 0 && row(set, name).predicted_seconds > 0);
    assert_in_range(row(set, name).positions_out, 1, row(set, name).positions_in / 2);
}

static void the_dense_stage_and_confirmation_suffice(void **state)
{
    (void)state;
    for (pxh_type type = PXH_UINT8; type <= PXH_FLOAT32; type += PXH_FLOAT32) {
        scene set = scene_create(type, 48);
        search_without(&set, "cell-bound,seed,tile-seed,dense,confirm", 0.93, 0);
        assert_int_equal(row(&set, "cell-bound").runs + row(&set, "cell-sums").runs, 0);
        assert_int_equal(row(&set, "dense").positions_in, (420 - 47) * (330 - 47));
        assert_rejects_most(&set, "dense");
        assert_int_equal(row(&set, "confirm").positions_in, row(&set, "dense").positions_out);
        scene_destroy(&set);
    }
}

static void the_cell_bound_rejects_without_seeds(void **state)
{
    (void)state;
    for (pxh_type type = PXH_UINT8; type <= PXH_FLOAT32; type += PXH_FLOAT32) {
        scene set = scene_create(type, type == PXH_UINT8 ? 100 : 48);
        search_without(&set, "seed,tile-seed", 0.97, 0);
        assert_int_equal(row(&set, "cell-sums").runs, 1);
        assert_rejects_most(&set, "cell-bound");
        assert_rejects_most(&set, "confirm");
        search_without(&set, "cell-sums", 0.97, 0);
        assert_int_equal(row(&set, "cell-bound").runs, 0);
        scene_destroy(&set);
    }
}

/* Each size of cell and of template shares the groups among a block's threads in another way. */
static void the_cell_bound_keeps_every_hit_at_each_level(void **state)
{
    (void)state;
    static const int64_t sides[] = {18, 27, 38, 57, 77, 131, 199};
    int bounded = 0;
    for (size_t i = 0; i < PXI_LENGTH(sides); i++) {
        scene set = scene_create(PXH_UINT16, sides[i]);
        search_without(&set, NULL, i % 2 ? 0.95 : 0.99, 0);
        bounded += row(&set, "cell-bound").positions_out < row(&set, "cell-bound").positions_in;
        scene_destroy(&set);
    }
    assert_in_range(bounded, 5, PXI_LENGTH(sides));
}

static void a_seed_lets_the_bound_reject_with_no_threshold(void **state)
{
    (void)state;
    scene set = scene_create(PXH_FLOAT32, 48);
    search_without(&set, "tile-seed", -INFINITY, 1);
    assert_int_equal(row(&set, "seed").runs, 1);
    assert_rejects_most(&set, "cell-bound");
    search_without(&set, "seed", -INFINITY, 1);
    assert_int_equal(row(&set, "seed").runs + row(&set, "cell-bound").runs, 0);
    scene_destroy(&set);
}

static void the_tiles_peaks_leave_fewer_to_confirm(void **state)
{
    (void)state;
    scene set = scene_create(PXH_UINT8, 9);
    search_without(&set, "cell-bound,tile-seed", -INFINITY, 3);
    const int64_t unseeded = row(&set, "confirm").positions_in;
    assert_int_equal(row(&set, "tile-seed").runs, 0);
    search_without(&set, "cell-bound", -INFINITY, 3);
    assert_int_equal(row(&set, "tile-seed").runs, 1);
    assert_in_range(row(&set, "confirm").positions_in, 3, unseeded / 2);
    scene_destroy(&set);
}

/* A dither has two kinds of window, and a ramp's windows repeat only downwards. */
static void windows_that_repeat_are_not_confirmed(void **state)
{
    (void)state;
    for (int round = 0; round < 6; round++) {
        scene set = scene_create(round % 2 ? PXH_UINT8 : PXH_FLOAT32, 19);
        for (int64_t y = 0; y < set.image.view.height; y++) {
            for (int64_t x = 0; x < set.image.view.width; x++) {
                const int64_t values[] = {90, (x + y) % 2, x / 4}, value = values[round / 2];
                set_sample(&set.image.view, x, y, 0, (double)value);
            }
        }
        search_without(&set, "cell-bound", -INFINITY, 1);
        assert_in_range(row(&set, "confirm").positions_in, 1, 1000);
        set_sample(&set.image.view, 333, 222, 0, 200);
        search_without(&set, "cell-bound", -INFINITY, 1);
        scene_destroy(&set);
    }
}

/* Every window of a slope has a zncc of 1, and none repeats its neighbours. */
static void ties_of_integers_are_settled_by_an_exact_map(void **state)
{
    (void)state;
    for (int round = 0; round < 4; round++) {
        const int64_t channels = round < 2 ? 1 : 3;
        scene set = {.both = pair_create(round % 2 ? PXH_ENGINE_FFT : PXH_ENGINE_AUTO),
                     .image = test_image_create(170, 100, channels,
                                                round == 2 ? PXH_INT16 : PXH_UINT8, NULL)};
        for (int64_t i = 0; i < 170 * channels * 100; i++) {
            const int64_t x = i / channels % 170, y = i / channels / 170;
            set_sample(&set.image.view, x, y, i % channels, (double)((x + y) % 256));
        }
        set.templ =
            cut_template(set.both.cpu, &set.image.view, pxi_rect(50, 30, 41, 33), PXH_ZNCC, NULL);
        for (int64_t limit = 0; limit < 3; limit++) {
            search_without(&set, "cell-bound", limit ? -INFINITY : 0.9, limit);
            assert_true(limit == 1 || row(&set, "dense").runs > 1);
        }
        scene_destroy(&set);
    }
}

/* Noise on a slope gives a large template many peaks of nearly one score. */
static void most_peaks_of_a_smooth_picture_are_never_scored(void **state)
{
    (void)state;
    random_state random = random_start(5);
    scene set = {.both = pair_create(PXH_ENGINE_AUTO),
                 .image = test_image_create(400, 330, 3, PXH_FLOAT32, NULL),
                 .overlap = 0.3};
    for (int64_t y = 0; y < 330; y++)
        for (int64_t i = 0; i < (int64_t)400 * 3; i++)
            set_sample(&set.image.view, i / 3, y, i % 3, (double)y + 100 * random_unit(&random));
    set.templ =
        cut_template(set.both.cpu, &set.image.view, pxi_rect(200, 100, 170, 150), PXH_ZNCC, NULL);
    for (int64_t limit = 0; limit <= 3; limit += 3) {
        search_without(&set, "cell-bound", 0.6, limit);
        assert_in_range(row(&set, "deferred").positions_in, 1000, 100000);
        assert_in_range(row(&set, "deferred").positions_out, 3, 100);
    }
    scene_destroy(&set);
}

/* Noise has peaks everywhere, and stripes have ties that each wait on the one before. */
static void the_card_suppresses_what_the_host_would(void **state)
{
    (void)state;
    static const double overlaps[] = {0, 0.05, 0.3, 0.6, 0.95};
    random_state random = random_start(6);
    for (size_t round = 0; round < 2 * PXI_LENGTH(overlaps); round++) {
        scene set = {.both = pair_create(PXH_ENGINE_AUTO),
                     .image = test_image_create(260, 170, 1, PXH_UINT8, NULL),
                     .overlap = overlaps[round / 2]};
        for (int64_t i = 0; i < (int64_t)260 * 170; i++)
            set_sample(&set.image.view, i % 260, i / 260, 0,
                       round % 2 ? (double)(i / 260 % 9 * 20) : floor(255 * random_unit(&random)));
        const pxh_rect place = {30, 20, 2 + (int64_t)(30 * random_unit(&random)),
                                2 + (int64_t)(30 * random_unit(&random))};
        set.templ = cut_template(set.both.cpu, &set.image.view, place, PXH_ZNCC, NULL);
        search_without(&set, "cell-bound", -0.5, 0);
        assert_int_equal(row(&set, "suppress").runs, 2);
        scene_destroy(&set);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_dense_stage_and_confirmation_suffice),
        cmocka_unit_test(the_cell_bound_rejects_without_seeds),
        cmocka_unit_test(the_cell_bound_keeps_every_hit_at_each_level),
        cmocka_unit_test(a_seed_lets_the_bound_reject_with_no_threshold),
        cmocka_unit_test(the_tiles_peaks_leave_fewer_to_confirm),
        cmocka_unit_test(windows_that_repeat_are_not_confirmed),
        cmocka_unit_test(ties_of_integers_are_settled_by_an_exact_map),
        cmocka_unit_test(most_peaks_of_a_smooth_picture_are_never_scored),
        cmocka_unit_test(the_card_suppresses_what_the_host_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
