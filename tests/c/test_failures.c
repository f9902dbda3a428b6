/* The matcher when memory runs out or the caller interrupts, and under threads and fork(). */
#include <stdlib.h>

#include "core/error.h"
#include "core/image.h"
#include "core/memory.h"
#include "core/platform.h"
#include "os/threads.h"
#include "scene.h"

static pxh_status use_other_calls(const scene *made, const pxh_find_options *options,
                                  pxh_context *context, const pxh_template *templ,
                                  const pxh_image *map, pxh_hits *hits)
{
    const pxh_image *image = &made->image.view, *pixels = &made->pixels.view;
    const pxh_part whole = {
        *image, 0, 0, image->width, image->height, {0, 0, image->width, image->height}};
    pxh_hit best;
    bool found = false;
    PXI_TRY(pxh_best(context, image, templ, NULL, &best, &found));
    PXI_TRY(pxh_find_part(context, &whole, templ, options, hits));
    PXI_TRY(pxh_select_hits(templ, options, hits));
    PXI_TRY(pxh_score_map(context, image, templ, map));
    if (made->recipe.method == PXH_MOMENTS)
        return PXH_OK;
    pxh_image weights = pxh_image_view(&(float){2}, pixels->width, pixels->height, 1, PXH_FLOAT32);
    weights.row_stride = weights.pixel_stride = 0;
    const pxh_image corner = pxi_crop(image, pxi_rect(0, 0, pixels->width + 9, pixels->height + 9));
    const pxh_image scores = pxi_crop(map, pxi_rect(0, 0, 10, 10));
    return pxh_weighted_map(context, &corner, pixels, &weights, made->recipe.method, &scores);
}

/* Everything that a user does with one scene, from nothing. */
static pxh_status use_library(const scene *made, const pxh_find_options *options,
                              pxh_context **context, const pxh_image *map, pxh_hits hits[2])
{
    pxh_context_options one_thread = PXH_CONTEXT_OPTIONS_INIT;
    one_thread.threads = 1; /* so that allocations keep their order */
    pxh_status status = *context ? PXH_OK : pxh_context_create(&one_thread, context);
    pxh_template_options template_options = PXH_TEMPLATE_OPTIONS_INIT;
    template_options.method = made->recipe.method;
    template_options.alpha = PXH_ALPHA_NONE;
    template_options.mask = made->recipe.has_mask ? &made->mask.view : NULL;
    pxh_template *templ = NULL;
    if (status == PXH_OK)
        status = pxh_template_create(*context, &made->pixels.view, &template_options, &templ);
    if (status == PXH_OK)
        status = pxh_find_many(*context, &made->image.view, (const pxh_template *[]){templ, templ},
                               2, options, hits);
    if (status == PXH_OK)
        status = use_other_calls(made, options, *context, templ, map, &hits[0]);
    pxh_template_destroy(templ);
    return status;
}

/* Leaks show under AddressSanitizer. */
static void fail_each_allocation(const scene *made, const pxh_find_options *options)
{
    const scene_recipe *recipe = &made->recipe;
    test_image map =
        test_image_create(recipe->width - recipe->template_width + 1,
                          recipe->height - recipe->template_height + 1, 1, PXH_FLOAT32, NULL);
    pxh_context *context = NULL;
    pxh_hits wanted[2] = {0};
    assert_ok(use_library(made, options, &context, &map.view, wanted));
    int64_t successes = 0;
    for (pxh_status status = PXH_ERROR_MEMORY; status != PXH_OK;
         successes += 1 + successes / test_rounds(400)) {
        pxh_hits got[2] = {0};
        pxh_context_destroy(context);
        context = NULL;
        pxi_fail_allocation_after(successes);
        status = use_library(made, options, &context, &map.view, got);
        pxi_fail_allocation_after(-1);
        if (status != PXH_OK) {
            assert_refused(status, PXH_ERROR_MEMORY, "out of memory");
            assert_ok(use_library(made, options, &context, &map.view, got));
        }
        assert_same_hits(made, &got[1], wanted[0].items, wanted[0].count);
        pxh_hits_free(&got[0]);
        pxh_hits_free(&got[1]);
    }
    assert_true(successes > 20);
    pxh_context_destroy(context);
    pxh_hits_free(&wanted[0]);
    pxh_hits_free(&wanted[1]);
    test_image_destroy(&map);
}

static void any_allocation_may_fail(void **state)
{
    (void)state;
    const struct {
        scene_recipe recipe;
        double threshold;
        int64_t limit;
    } cases[] = {
        {{300, 200, 30, 28, 1, PXH_UINT8, PXH_ZNCC, SCENE_SMOOTH, false, false}, 0.9, 0},
        {{300, 200, 24, 20, 3, PXH_UINT8, PXH_ZNCC, SCENE_NOISE, true, false}, 0.9, 0},
        {{260, 200, 50, 44, 1, PXH_UINT16, PXH_ZNCC, SCENE_NOISE, false, false}, -1, 1},
        {{160, 140, 40, 30, 1, PXH_FLOAT64, PXH_ZNCC, SCENE_PANELS, true, true}, -1, 5},
        {{260, 200, 40, 40, 1, PXH_UINT8, PXH_ZNCC, SCENE_RAMP, false, false}, 0.5, 0},
        {{400, 300, 30, 30, 1, PXH_UINT8, PXH_ZNCC, SCENE_NOISE, false, false}, 0.95, 0},
        {{260, 200, 40, 30, 1, PXH_INT16, PXH_CCORR, SCENE_SMOOTH, false, false}, 0, 1},
        {{90, 80, 20, 20, 1, PXH_UINT8, PXH_MOMENTS, SCENE_SMOOTH, false, false}, INFINITY, 3},
    };
    random_state random = random_start(30);
    pxh_context *context = NULL;
    assert_ok(pxh_context_create(NULL, &context));
    for (size_t i = 0; i < PXI_LENGTH(cases); i++) {
        scene made = scene_create(context, &cases[i].recipe, &random);
        pxh_find_options options = PXH_FIND_OPTIONS_INIT;
        options.threshold = &cases[i].threshold;
        options.limit = cases[i].limit;
        fail_each_allocation(&made, &options);
        scene_destroy(&made);
    }
    pxh_context_destroy(context);
}

static bool always_stop(void *calls)
{
    ++*(int *)calls;
    return true;
}

static void an_interrupt_ends_a_long_search(void **state)
{
    (void)state;
    uint8_t noise[4096];
    random_state random = random_start(31);
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)random_between(&random, 0, 255);
    pxh_image endless = pxh_image_view(noise, 4096, PXH_MAX_IMAGE_SIDE, 1, PXH_UINT8);
    endless.row_stride = 0;
    const pxh_image pixels = pxh_image_view(noise, 20, 20, 1, PXH_UINT8);
    pxh_context *context = NULL;
    pxh_template *templ = NULL;
    pxh_hits hits = {0};
    int calls = 0;
    assert_ok(pxh_context_create(NULL, &context));
    assert_ok(pxh_template_create(context, &pixels, NULL, &templ));
    pxh_context_set_interrupt(context, always_stop, &calls);
    assert_refused(pxh_find(context, &endless, templ, NULL, &hits), PXH_ERROR_INTERRUPTED,
                   "interrupted");
    assert_int_equal(calls, 1);
    assert_ok(pxh_find(context, &pixels, templ, NULL, &hits));
    assert_int_equal(hits.count, 1);
    pxh_hits_free(&hits);
    pxh_template_destroy(templ);
    pxh_context_destroy(context);
}

typedef struct seeker {
    const scene *made;
    int threads;
    pxh_hit best;
} seeker;

static void seek(void *argument)
{
    seeker *self = argument;
    pxh_context_options options = PXH_CONTEXT_OPTIONS_INIT;
    options.threads = self->threads;
    pxh_context *context = NULL;
    bool found = pxh_context_create(&options, &context) == PXH_OK;
    for (int i = 0; i < 5 && found; i++)
        pxh_best(context, &self->made->image.view, self->made->templ, NULL, &self->best, &found);
    self->best.score = found ? self->best.score : NAN;
    pxh_context_destroy(context);
}

static void threads_and_forked_children_share_a_template(void **state)
{
    (void)state;
    const scene_recipe recipe = {600,       400,      36,           30,    1,
                                 PXH_UINT8, PXH_ZNCC, SCENE_SMOOTH, false, false};
    random_state random = random_start(32);
    pxh_context *context = NULL;
    assert_ok(pxh_context_create(NULL, &context));
    scene made = scene_create(context, &recipe, &random);
    enum { SEEKERS = 4 };
    seeker seekers[SEEKERS];
    pxi_thread threads[SEEKERS];
    for (int i = 0; i < SEEKERS; i++) {
        seekers[i] = (seeker){.made = &made, .threads = 3};
        threads[i] = (pxi_thread){seek, &seekers[i]};
    }
    assert_true(run_threads(threads, SEEKERS));
    for (int i = 0; i < SEEKERS; i++)
        assert_true(seekers[i].best.score == seekers[0].best.score &&
                    seekers[i].best.x == seekers[0].best.x);
#ifndef __SANITIZE_THREAD__ /* which forbids threads in a forked child */
    /* qemu itself may abort if such a child starts a thread. */
    seeker child = {.made = &made, .threads = getenv("QEMU_LD_PREFIX") ? 1 : 3};
    assert_true(pxi_platform_run_in_child(seek, &child, sizeof child));
    assert_true(child.best.score == seekers[0].best.score);
#endif
    scene_destroy(&made);
    pxh_context_destroy(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(an_interrupt_ends_a_long_search),
        cmocka_unit_test(threads_and_forked_children_share_a_template),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
