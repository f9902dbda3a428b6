/* The array operations when memory runs out, or the caller asks them to stop. */
#include "arrays.h"
#include "core/memory.h"

enum { WIDTH = 420, HEIGHT = 330, SIDE = 20, OPERATIONS = 7 };

static pxh_image view_of(const test_image *memory, int64_t width, int64_t height, int64_t channels,
                         pxh_type type)
{
    return pxh_image_view(memory->view.data, width, height, channels, type);
}

static pxh_status seek_moments(pxh_context *context, const pxh_image *image)
{
    pxh_image patch = *image;
    patch.width = patch.height = SIDE;
    pxh_template_options options = PXH_TEMPLATE_OPTIONS_INIT;
    options.method = PXH_MOMENTS;
    pxh_template *templ = NULL;
    pxh_hit hit;
    bool found = false;
    pxh_status status = pxh_template_create(context, &patch, &options, &templ);
    if (status == PXH_OK)
        status = pxh_best(context, image, templ, NULL, &hit, &found);
    assert_true(status != PXH_OK || (found && hit.score == 0));
    pxh_template_destroy(templ);
    return status;
}

static pxh_status operate(pxh_context *context, int operation, const test_image *input,
                          const test_image *output)
{
    const pxh_image pixels = view_of(input, WIDTH, HEIGHT, 1, PXH_UINT16);
    const pxh_image wide = view_of(input, WIDTH, HEIGHT, 1, PXH_INT64);
    pxh_image reals = view_of(input, SIDE, SIDE, 1, PXH_FLOAT64), to;
    switch (operation) {
    case 0:
        to = view_of(output, WIDTH + 1, HEIGHT + 1, 1, PXH_UINT32);
        return pxh_integral(context, &pixels, &to);
    case 1:
        to = view_of(output, WIDTH + 1, HEIGHT + 1, 1, PXH_INT64);
        return pxh_integral(context, &wide, &to);
    case 2:
        to = view_of(output, WIDTH, HEIGHT, 1, PXH_INT64);
        return pxh_row_scan(context, &wide, &to);
    case 3:
        to = view_of(output, 1, 1, 1, PXH_FLOAT64);
        return pxh_block_reduce(context, &pixels, WIDTH, HEIGHT, PXH_REDUCE_MEAN, &to);
    case 4:
        to = view_of(output, WIDTH - SIDE + 1, HEIGHT - SIDE + 1, 4, PXH_FLOAT64);
        return pxh_window_features(context, &pixels, SIDE, SIDE, &to);
    case 5:
        to = view_of(output, SIDE, SIDE, 1, PXH_FLOAT64);
        reals.pixel_stride *= 2;
        return pxh_matmul(context, &reals, &reals, &to);
    default: return seek_moments(context, &pixels);
    }
}

static void every_allocation_may_fail(void **state)
{
    (void)state;
    random_state random = random_start(0);
    test_image input = test_image_create(WIDTH, HEIGHT, 1, PXH_INT64, NULL);
    test_image output = test_image_create(WIDTH + 1, HEIGHT + 1, 4, PXH_INT64, NULL);
    FOR_EACH_ELEMENT(&input.view, x, y, c)
        set_number(&input.view, x, y, c, (number)random_between(&random, 0, 999));
    for (int operation = 0; operation < OPERATIONS; operation++) {
        pxh_status status = PXH_ERROR_MEMORY;
        int64_t successes = 0;
        for (; status == PXH_ERROR_MEMORY; successes++) {
            pxh_context *context = NULL;
            assert_ok(pxh_context_create(NULL, &context));
            pxi_fail_allocation_after(successes);
            status = operate(context, operation, &input, &output);
            pxi_fail_allocation_after(-1);
            pxh_context_destroy(context);
        }
        assert_ok(status);
        assert_true(successes > 1);
    }
    test_image_destroy(&input);
    test_image_destroy(&output);
}

static bool always_stop(void *user)
{
    (void)user;
    return true;
}

/* A stride of 0 makes far more work than memory. */
static void long_work_can_be_stopped(void **state)
{
    (void)state;
    static uint8_t row[1 << 16];
    int64_t sum = 0;
    pxh_image image = pxh_image_view(row, sizeof row, 1 << 21, 1, PXH_UINT8);
    image.row_stride = 0;
    const pxh_image total = pxh_image_view(&sum, 1, 1, 1, PXH_INT64);
    pxh_context *context = NULL;
    assert_ok(pxh_context_create(NULL, &context));
    pxh_context_set_interrupt(context, always_stop, NULL);
    assert_refused(
        pxh_block_reduce(context, &image, image.width, image.height, PXH_REDUCE_SUM, &total),
        PXH_ERROR_INTERRUPTED, "interrupted");
    pxh_context_destroy(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_allocation_may_fail),
        cmocka_unit_test(long_work_can_be_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
