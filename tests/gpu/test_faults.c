/* What the GPU back end does when things run out or are missing, and what it asks of the driver.
 * These steer the emulator, and are skipped on a real card. */
#include <sys/wait.h>
#include <unistd.h>

#include "core/platform.h"
#include "cuda/runtime/runtime.h"
#include "emulator.h"
#include "pair.h"

enum { SMALL_SHARED_BYTES = 64 << 10 }; /* too few for a block's own FFT */

static pxi_emulator_state *card, usual;

static int find_emulator(void **state)
{
    (void)state;
    void *driver = pxi_platform_load_library("libcuda.so.1");
    card = driver ? pxi_platform_find_symbol(driver, "pxi_emulator") : NULL;
    if (card)
        usual = *card;
    return 0;
}

static void require_emulator(void)
{
    if (!card)
        skip();
    *card = usual;
}

/* A map and a search, with their right results. */
typedef struct problem {
    test_image image, map, wanted_map;
    pxh_template *templ;
    pxh_hits hits, wanted_hits;
    pxh_rect cut;
} problem;

static pxh_status solve(pxh_context *context, problem *work, const pxh_image *map, pxh_hits *hits)
{
    PXI_TRY(pxh_score_map(context, &work->image.view, work->templ, map));
    return pxh_find(context, &work->image.view, work->templ, NULL, hits);
}

/* With nothing attached to it yet. */
static void renew_template(problem *work)
{
    pxh_context *cpu = NULL;
    assert_ok(pxh_context_create(NULL, &cpu));
    pxh_template_destroy(work->templ);
    work->templ = cut_template(cpu, &work->image.view, work->cut, PXH_ZNCC, NULL);
    if (work->wanted_hits.count == 0)
        assert_ok(solve(cpu, work, &work->wanted_map.view, &work->wanted_hits));
    pxh_context_destroy(cpu);
}

static problem problem_create(int64_t width, int64_t height, int64_t side, pxh_type type)
{
    random_state random = random_start(1);
    problem made = {.image = make_picture(&random, width + side - 1, height + side - 1, 1, type),
                    .map = test_image_create(width, height, 1, PXH_FLOAT32, NULL),
                    .wanted_map = test_image_create(width, height, 1, PXH_FLOAT32, NULL),
                    .cut = {width / 2, height / 2, side, side}};
    renew_template(&made);
    return made;
}

static void problem_destroy(problem *work)
{
    test_image_destroy(&work->image);
    test_image_destroy(&work->map);
    test_image_destroy(&work->wanted_map);
    pxh_template_destroy(work->templ);
    pxh_hits_free(&work->hits);
    pxh_hits_free(&work->wanted_hits);
}

static void assert_solves(pxh_context *context, problem *work)
{
    assert_ok(solve(context, work, &work->map.view, &work->hits));
    assert_maps_close(&work->map.view, &work->wanted_map.view);
    assert_hits_equal(&work->hits, &work->wanted_hits);
}

static void fail_each_allocation(pxh_engine engine, pxh_type type, bool on_host)
{
    problem work = problem_create(40, 30, 24, type);
    int64_t successes = 0;
    for (pxh_status status = PXH_ERROR_MEMORY; status != PXH_OK; successes++) {
        pxh_context *context = open_gpu(engine);
        renew_template(&work);
        pxi_fail_allocation_after(on_host ? successes : -1);
        card->successes_left = on_host ? -1 : successes;
        status = solve(context, &work, &work.map.view, &work.hits);
        pxi_fail_allocation_after(-1);
        card->successes_left = -1;
        if (status != PXH_OK)
            assert_refused(status, PXH_ERROR_MEMORY,
                           on_host ? "out of memory" : "out of GPU memory");
        assert_solves(context, &work);
        pxh_context_destroy(context);
        assert_int_equal(card->held_objects, 0);
    }
    assert_true(successes > 5);
    problem_destroy(&work);
}

static void each_allocation_may_fail(void **state)
{
    (void)state;
    require_emulator();
    for (int on_host = 0; on_host < 2; on_host++) {
        fail_each_allocation(PXH_ENGINE_DIRECT, PXH_UINT8, on_host);
        fail_each_allocation(PXH_ENGINE_DIRECT, PXH_UINT16, on_host);
        fail_each_allocation(PXH_ENGINE_FFT, PXH_FLOAT32, on_host);
    }
    card->shared_bytes = SMALL_SHARED_BYTES;
    for (int on_host = 0; on_host < 2; on_host++)
        fail_each_allocation(PXH_ENGINE_FFT, PXH_FLOAT32, on_host);
}

static void an_image_too_large_for_the_card_goes_in_bands(void **state)
{
    (void)state;
    require_emulator();
    problem work = problem_create(500, 700, 12, PXH_UINT16);
    pxh_context *context = open_gpu(PXH_ENGINE_DIRECT);
    card->memory = 13 << 20; /* 8 MiB hold constants, and the map alone would take over 5 */
    assert_solves(context, &work);
    pxh_context_destroy(context);
    problem_destroy(&work);
}

static void a_host_image_that_leaves_no_room_to_search_it_goes_in_pieces(void **state)
{
    (void)state;
    require_emulator();
    problem work = problem_create(1200, 740, 32, PXH_FLOAT64);
    pxh_context *context = open_gpu(PXH_ENGINE_AUTO);
    card->memory = 17 << 20; /* the constants and the image take over 15 MiB */
    assert_ok(pxh_find(context, &work.image.view, work.templ, NULL, &work.hits));
    assert_hits_equal(&work.hits, &work.wanted_hits);
    pxh_context_destroy(context);
    problem_destroy(&work);
}

static void no_kernel_is_loaded_on_a_full_card(void **state)
{
    (void)state;
    require_emulator();
    problem work = problem_create(20, 20, 8, PXH_UINT8);
    pxh_context *context = open_gpu(PXH_ENGINE_DIRECT);
    card->memory = 9 << 20;
    card->kernel_room = 0;
    assert_refused(solve(context, &work, &work.map.view, &work.hits), PXH_ERROR_MEMORY,
                   "map_fused");
    card->memory = usual.memory;
    assert_solves(context, &work);
    pxh_context_destroy(context);
    problem_destroy(&work);
}

static void without_cufft_other_engines_serve(void **state)
{
    (void)state;
    require_emulator();
    problem work = problem_create(200, 100, 30, PXH_FLOAT32);
    card->shared_bytes = SMALL_SHARED_BYTES;
    pxh_context *any = open_gpu(PXH_ENGINE_AUTO), *fft = open_gpu(PXH_ENGINE_FFT);
    card->has_libraries = 0;
    assert_solves(any, &work);
    assert_refused(solve(fft, &work, &work.map.view, &work.hits), PXH_ERROR_LIBRARY, "cufft");
    assert_refused(pxi_cuda_load_library("absent", 1, NULL, NULL, 0), PXH_ERROR_LIBRARY,
                   "libabsent.so.1 was not found");
    pxh_context_destroy(any);
    pxh_context_destroy(fft);
    problem_destroy(&work);
}

static void an_old_or_absent_card_is_refused(void **state)
{
    (void)state;
    require_emulator();
    pxh_context_options options = PXH_CONTEXT_OPTIONS_INIT;
    pxh_context *context = NULL;
    options.device = 1;
    assert_refused(pxh_context_create(&options, &context), PXH_ERROR_DEVICE, "no GPU 1");
    options.device = 0;
    card->capability = 70;
    assert_refused(pxh_context_create(&options, &context), PXH_ERROR_DEVICE, "capability is 7.0");
}

static void a_card_that_was_reset_is_refused(void **state)
{
    (void)state;
    require_emulator();
    problem work = problem_create(20, 20, 8, PXH_UINT8);
    pxh_context *context = open_gpu(PXH_ENGINE_AUTO);
    assert_solves(context, &work);
    card->resets++;
    assert_refused(solve(context, &work, &work.map.view, &work.hits), PXH_ERROR_DEVICE, "reset");
    card->resets--;
    pxh_context_destroy(context);
    problem_destroy(&work);
}

static void a_card_with_little_shared_memory_serves(void **state)
{
    (void)state;
    require_emulator();
    problem work = problem_create(20, 20, 128, PXH_UINT8);
    card->shared_bytes = SMALL_SHARED_BYTES;
    pxh_context *context = open_gpu(PXH_ENGINE_DIRECT);
    assert_solves(context, &work);
    pxh_context_destroy(context);
    problem_destroy(&work);
}

static void a_forked_child_is_told_why_it_has_no_gpu(void **state)
{
    (void)state;
    require_emulator();
    problem work = problem_create(20, 20, 8, PXH_UINT8);
    pxh_context *context = open_gpu(PXH_ENGINE_AUTO);
    assert_solves(context, &work);
    const pid_t child = fork();
    if (child == 0) {
        const bool is_told =
            solve(context, &work, &work.map.view, &work.hits) == PXH_ERROR_DEVICE &&
            strstr(pxh_last_error(), "forked");
        const int64_t held = card->held_objects;
        pxh_context_destroy(context);
        pxh_template_destroy(work.templ);
        _exit(is_told && card->held_objects == held ? 0 : 1);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_solves(context, &work);
    pxh_context_destroy(context);
    problem_destroy(&work);
}

static void a_warm_search_of_many_templates_waits_once_and_allocates_nothing(void **state)
{
    (void)state;
    enum { COUNT = 12 };
    require_emulator();
    random_state random = random_start(2);
    test_image image = make_picture(&random, 250, 200, 1, PXH_UINT8);
    pxh_context *context = open_gpu(PXH_ENGINE_AUTO);
    pxh_template *templates[COUNT];
    pxh_hits hits[COUNT] = {0};
    for (int round = 0; round < 3; round++) {
        for (int64_t i = 0; i < COUNT; i++)
            templates[i] = cut_template(context, &image.view,
                                        pxi_rect(9 * i, 5 * i, 12 + 6 * i, 70), PXH_ZNCC, NULL);
        const pxi_emulator_state before = *card;
        assert_ok(pxh_find_many(context, &image.view, (const pxh_template *const *)templates, COUNT,
                                NULL, hits));
        for (int i = 0; i < COUNT; i++) {
            assert_true(hits[i].count > 0 && hits[i].items[0].score == 1);
            pxh_template_destroy(templates[i]);
            pxh_hits_free(&hits[i]);
        }
        if (round < 2)
            continue;
        assert_in_range(card->launches - before.launches, 2, 6);
        assert_int_equal(card->waits, before.waits); /* but for the mailbox */
        assert_int_equal(card->allocations, before.allocations);
    }
    pxh_context_destroy(context);
    test_image_destroy(&image);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_allocation_may_fail),
        cmocka_unit_test(an_image_too_large_for_the_card_goes_in_bands),
        cmocka_unit_test(a_host_image_that_leaves_no_room_to_search_it_goes_in_pieces),
        cmocka_unit_test(no_kernel_is_loaded_on_a_full_card),
        cmocka_unit_test(without_cufft_other_engines_serve),
        cmocka_unit_test(an_old_or_absent_card_is_refused),
        cmocka_unit_test(a_card_that_was_reset_is_refused),
        cmocka_unit_test(a_card_with_little_shared_memory_serves),
        cmocka_unit_test(a_forked_child_is_told_why_it_has_no_gpu),
        cmocka_unit_test(a_warm_search_of_many_templates_waits_once_and_allocates_nothing),
    };
    return cmocka_run_group_tests(tests, find_emulator, NULL);
}
