/* Reports and the switches of stages, apart from any search. */
#include "core/explain.h"
#include "support.h"

static void test_runs_add_up_in_the_order_of_first_runs(void **state)
{
    pxh_context *context = *state;
    pxh_report *report = NULL, *total = NULL;
    assert_ok(pxh_report_create(&report));
    assert_ok(pxh_report_create(&total));
    assert_int_equal(pxi_stage_clock(context), 0);
    pxh_context_set_report(context, report);
    assert_true(pxi_stage_clock(context) > 0);
    pxi_record_stage(context, PXI_STAGE_DENSE, 100, 10, 2000, 3000);
    pxi_record_stage(context, PXI_STAGE_CELL_BOUND, 7, 7, NAN, 1000);
    pxi_record_stage(context, PXI_STAGE_DENSE, 50, 5, 4000, 5000);
    pxh_context_set_report(context, NULL);
    pxi_record_stage(context, PXI_STAGE_DENSE, 1, 1, 1, 1);
    pxh_report_add(total, report);
    pxh_report_add(total, report);

    const pxh_stage *dense = pxh_report_stage(total, 0);
    assert_true(dense->runs == 4 && dense->positions_in == 300 && dense->positions_out == 30);
    assert_true(!dense->is_optional && pxh_report_stage(total, 1)->is_optional);
    assert_null(pxh_report_stage(total, 2));

    static const char table[] =
        "stage                runs   positions in  positions out  predicted us  measured us\n"
        "dense                   2            150             15             6            8\n"
        "cell-bound              1              7              7             -            1\n";
    char text[sizeof table];
    assert_int_equal(pxh_report_format(report, NULL, 0), strlen(table));
    for (size_t size = 1; size <= sizeof table; size++) {
        assert_int_equal(pxh_report_format(report, text, size), strlen(table));
        assert_int_equal(strlen(text), size - 1);
    }
    assert_string_equal(text, table);
    pxh_report_destroy(report);
    pxh_report_destroy(total);
}

static void test_only_known_optional_stages_turn_off(void **state)
{
    pxh_context *context = *state;
    assert_ok(pxh_context_set_without(context, "dense, cell-bound,"));
    assert_refused(pxh_context_set_without(context, "dense,cell"), PXH_ERROR_VALUE,
                   "no stage \"cell\"");
    for (pxi_stage_id stage = 0; stage < PXI_STAGE_COUNT; stage++)
        assert_int_equal(pxi_stage_is_on(context, stage), stage != PXI_STAGE_CELL_BOUND);
    assert_ok(pxh_context_set_without(context, NULL));
    assert_true(pxi_stage_is_on(context, PXI_STAGE_CELL_BOUND));
}

#define NAME(constant, name, need) name,

static void test_names_differ_and_fit_the_table(void **state)
{
    (void)state;
    static const char *const names[] = {PXI_FOR_EACH_STAGE(NAME)};
    for (size_t i = 0; i < PXI_LENGTH(names); i++) {
        assert_in_range(strlen(names[i]), 1, 18);
        assert_null(strpbrk(names[i], ", "));
        for (size_t j = 0; j < i; j++)
            assert_string_not_equal(names[i], names[j]);
    }
}

static int create_context(void **state)
{
    return pxh_context_create(NULL, (pxh_context **)state);
}

static int destroy_context(void **state)
{
    pxh_context_destroy(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_runs_add_up_in_the_order_of_first_runs),
        cmocka_unit_test(test_only_known_optional_stages_turn_off),
        cmocka_unit_test(test_names_differ_and_fit_the_table),
    };
    return cmocka_run_group_tests(tests, create_context, destroy_context);
}
