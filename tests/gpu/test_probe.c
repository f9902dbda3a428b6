/* pxh_probe_gpu. It has a program of its own, since CUDA must not have been started. */
#include <sys/wait.h>
#include <unistd.h>

#include "core/platform.h"
#include "emulator.h"
#include "support.h"

static pxh_status open_gpu(void)
{
    pxh_context_options options = PXH_CONTEXT_OPTIONS_INIT;
    options.device = 0;
    pxh_context *context = NULL;
    const pxh_status status = pxh_context_create(&options, &context);
    pxh_context_destroy(context);
    return status;
}

static pxh_status open_gpu_in_child(void)
{
    int status = 0;
    const pid_t child = fork();
    if (child == 0)
        _exit((int)open_gpu());
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return (pxh_status)WEXITSTATUS(status);
}

static void a_probe_leaves_the_gpu_to_later_children(void **state)
{
    (void)state;
    pxh_context_info before, after;
    assert_ok(pxh_probe_gpu(0, &before));
    assert_refused(pxh_probe_gpu(99, &after), PXH_ERROR_DEVICE, "no GPU 99");
    assert_int_equal(open_gpu_in_child(), PXH_OK);

    assert_ok(open_gpu());
    assert_ok(pxh_probe_gpu(0, &after));
    assert_true(before.gpu[0]);
    assert_string_equal(before.gpu, after.gpu);
    assert_int_equal(open_gpu_in_child(), PXH_ERROR_DEVICE);
}

static void a_card_that_no_kernel_loads_on_does_not_work(void **state)
{
    (void)state;
    pxi_emulator_state *card =
        pxi_platform_find_symbol(pxi_platform_load_library("libcuda.so.1"), "pxi_emulator");
    if (!card) {
        skip();
        return;
    }
    pxh_context_info info;
    card->lacks_code = true;
    assert_refused(pxh_probe_gpu(0, &info), PXH_ERROR_DEVICE, "holds no code");
    assert_string_equal(info.gpu, "");
    card->lacks_code = false;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_probe_leaves_the_gpu_to_later_children),
        cmocka_unit_test(a_card_that_no_kernel_loads_on_does_not_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
