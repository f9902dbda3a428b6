/* Bad ranges, limits and failed allocations: with poses, subpixel and tracking. */
#include "core/error.h"
#include "core/image.h"
#include "core/memory.h"
#include "stage.h"

static pxh_status prepare(const pxh_image *pixels, pxh_range angle, pxh_range scale,
                          pxh_method method)
{
    const pxh_template_options options = {sizeof options, method, .angle = &angle, .scale = &scale};
    pxh_template *templ = NULL;
    const pxh_status status =
        pxh_template_create(stage_contexts.items[0], pixels, &options, &templ);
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
    assert_ok(pxh_template_create(stage_contexts.items[0], pixels, &set.options, &templ));
    assert_refused(pxh_find(stage_contexts.items[0], &set.image.view, templ, NULL, &hits),
                   PXH_ERROR_VALUE, "every angle and scale");
    pxh_template_destroy(templ);
    waves_fill(&(waves){.level = 9}, 0, 0, pixels);
    assert_refused(prepare(pixels, one, one, PXH_ZNCC), PXH_ERROR_VALUE, "one colour");
    set_destroy(&set);
}

static void refuses_too_many_poses(void **state)
{
    (void)state;
    random_state random = random_start(15);
    test_image noise = test_image_create(24000, 3, 1, PXH_UINT8, NULL);
    for (int i = 0; i < 24000 * 3; i++)
        set_sample(&noise.view, i / 3, i % 3, 0, 255 * random_unit(&random));
    assert_refused(prepare(&noise.view, full_turn, some_scales, PXH_ZNCC), PXH_ERROR_LIMIT,
                   "poses");
    test_image_destroy(&noise);
}

typedef pxh_status (*attempt)(pxh_context *context, const stage_set *set);

/* Fails each allocation in turn. The context must then serve the same call. */
static void fail_each_allocation(attempt call, const stage_set *set)
{
    pxh_status status = PXH_ERROR_MEMORY;
    for (int64_t successes = 0; status != PXH_OK; successes++) {
        pxh_context *context = NULL;
        assert_ok(pxh_context_create(NULL, &context));
        pxi_fail_allocation_after(successes);
        status = call(context, set);
        pxi_fail_allocation_after(-1);
        assert_true(status == PXH_ERROR_MEMORY || (status == PXH_OK && successes > 0));
        assert_ok(call(context, set));
        pxh_context_destroy(context);
    }
}

/* The limit is never filled, so a search for poses takes both its passes. */
static pxh_status find_the_middle(pxh_context *context, const stage_set *set)
{
    const pxh_find_options options = {
        .size = sizeof options, .threshold = &(double){0}, .limit = 9, .subpixel = true};
    pxh_template *templ = NULL;
    pxh_hits hits = {0};
    pxh_status status = pxh_template_create(context, &set->templ.view, &set->options, &templ);
    if (status == PXH_OK)
        status = pxh_find(context, &set->image.view, templ, &options, &hits);
    if (status == PXH_OK)
        hit_at(&hits, (placing){19.25, 20, set->options.angle ? 50 : 0, 1}, 0.1);
    pxh_hits_free(&hits);
    pxh_template_destroy(templ);
    return status;
}

static void searches_survive_each_failed_allocation(void **state)
{
    (void)state;
    random_state random = random_start(16);
    stage_set set =
        set_create(&random, PXH_FLOAT32, 2, pxi_rect(0, 0, 40, 40), pxi_rect(0, 0, 20, 20));
    plant(&set, (placing){19.25, 20, 50, 1});
    fail_each_allocation(find_the_middle, &set);
    set.options.angle = NULL;
    waves_fill(&set.part, -0.25, 0.5, &set.image.view);
    fail_each_allocation(find_the_middle, &set);
    set_destroy(&set);
}

/* The frames are unrelated, so that some points call witnesses. */
static pxh_status track_grid_and_points(pxh_context *context, const stage_set *set)
{
    pxh_vector vectors[16];
    pxh_point points[PXI_LENGTH(vectors)];
    pxh_track_options options = {.size = sizeof options, .window = 12, .step = 6, .radius = 4};
    PXI_TRY(pxh_track(context, &set->image.view, &set->templ.view, &options, vectors));
    for (size_t i = 0; i < PXI_LENGTH(points); i++)
        points[i] = (pxh_point){vectors[i].x, vectors[i].y};
    options.points = points;
    options.point_count = PXI_LENGTH(points);
    return pxh_track(context, &set->image.view, &set->templ.view, &options, vectors);
}

static void tracking_survives_each_failed_allocation(void **state)
{
    (void)state;
    random_state random = random_start(20);
    const pxh_rect frame = {0, 0, 40, 40};
    for (int is_float = 0; is_float <= 1; is_float++) {
        stage_set set = set_create(&random, is_float ? PXH_FLOAT32 : PXH_UINT8, 1, frame, frame);
        fail_each_allocation(track_grid_and_points, &set);
        set_destroy(&set);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_or_clips_bad_ranges),
        cmocka_unit_test(refuses_too_many_poses),
        cmocka_unit_test(searches_survive_each_failed_allocation),
        cmocka_unit_test(tracking_survives_each_failed_allocation),
    };
    stage_contexts = test_contexts_create(PXH_ENGINE_AUTO);
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    test_contexts_destroy(&stage_contexts);
    return failures;
}
