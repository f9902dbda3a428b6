/* Runs and times the checks that harness.h describes. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/context.h"
#include "core/platform.h"

enum { MAX_CHECKS = 128, MAX_BUFFERS = 4096, MAX_ROWS = 128, ROUNDS = 40 };
enum { BATCHES = 30, BATCH_NANOSECONDS = 100000 };

static struct check {
    const char *family;
    void (*run)(const kernel_run *run);
} checks[MAX_CHECKS];
static size_t check_count;

static test_contexts contexts;
static bool is_timing;

/* The round in progress. */
static struct {
    int number, context;
    const char *label; /* of the latest call */
    test_image buffers[MAX_BUFFERS];
    int buffer_count;
    int64_t expectations;
} current;

/* What the portable table gave in this round, and how far another table has been compared. */
static struct {
    char *bytes;
    size_t count, capacity, compared;
} portable;

/* The times of the check in progress. */
static struct row {
    char label[64];
    double nanoseconds[PXI_LENGTH(contexts.items)];
} rows[MAX_ROWS];
static int row_count;

void add_kernel_check(const char *family, void (*check)(const kernel_run *run))
{
    if (check_count == MAX_CHECKS)
        abort();
    checks[check_count++] = (struct check){family, check};
}

int64_t kernel_choice(const kernel_run *run, int64_t low, int64_t high, int64_t typical)
{
    return run->is_timing ? typical : random_between(run->random, low, high);
}

void *kernel_memory(int64_t bytes)
{
    assert_in_range(current.buffer_count, 0, MAX_BUFFERS - 1);
    test_image *buffer = &current.buffers[current.buffer_count++];
    *buffer = test_image_create(bytes, 1, 1, PXH_UINT8, NULL);
    return buffer->view.data;
}

void *kernel_bytes(const kernel_run *run, int64_t count)
{
    uint8_t *bytes = kernel_memory(count);
    for (int64_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)random_between(run->random, 0, UINT8_MAX);
    return bytes;
}

double *kernel_doubles(const kernel_run *run, int64_t count, double low, double high)
{
    double *values = KERNEL_ARRAY(double, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = low + (high - low) * random_unit(run->random);
    return values;
}

pxh_image kernel_image(const kernel_run *run, int64_t width, int64_t height, int64_t channels,
                       pxh_type type)
{
    const int64_t count = width * height * channels;
    void *data = type == PXH_FLOAT64 ? kernel_doubles(run, count, -1, 1)
                                     : kernel_bytes(run, count * (int64_t)pxh_type_size(type));
    for (int64_t i = 0; type == PXH_FLOAT32 && i < count; i++)
        ((float *)data)[i] = (float)(2 * random_unit(run->random) - 1);
    return pxh_image_view(data, width, height, channels, type);
}

static void record_time(const char *prefix, const char *label, double nanoseconds)
{
    struct row added = {0}, *row = rows;
    snprintf(added.label, sizeof added.label, "%s%s", prefix, label);
    while (row < rows + row_count && strcmp(row->label, added.label) != 0)
        row++;
    if (row == rows + row_count) {
        assert_in_range(row_count, 0, MAX_ROWS - 1);
        rows[row_count++] = added;
    }
    row->nanoseconds[current.context] = nanoseconds;
}

void kernel_cost(const char *name, double nanoseconds)
{
    if (is_timing)
        record_time("  planner's ", name, nanoseconds);
}

/* The call in progress. A batch doubles until it is long enough for the clock. */
static struct {
    double units, least;
    int64_t batch_size, left, start;
    int batches;
} call;

void start_kernel_call(const char *label, double units)
{
    current.label = label;
    call.units = units;
    call.least = INFINITY;
    call.batch_size = call.left = 1;
    call.batches = 0;
    call.start = pxi_platform_nanoseconds();
}

bool repeats_kernel_call(void)
{
    if (call.left-- > 0)
        return true;
    if (!is_timing)
        return false;
    const int64_t elapsed = pxi_platform_nanoseconds() - call.start;
    call.least = fmin(call.least, (double)elapsed / (double)call.batch_size);
    if (elapsed < BATCH_NANOSECONDS) {
        call.batch_size *= 2;
    } else if (++call.batches == BATCHES) {
        record_time("", current.label, call.least / call.units);
        return false;
    }
    call.left = call.batch_size - 1;
    call.start = pxi_platform_nanoseconds();
    return true;
}

static void fail_round(const char *what, int64_t index, double value, double expected)
{
    fail_msg("%s, round %d, after \"%s\": %s %lld is %.17g, not %.17g",
             pxi_isa_name(contexts.items[current.context]->isa), current.number, current.label,
             what, (long long)index, value, expected);
}

/* What the portable table gave at this point of the round, which may be unaligned. */
static const char *portable_result(const void *memory, int64_t bytes)
{
    const size_t size = (size_t)bytes;
    current.expectations++;
    if (current.context > 0) {
        assert_in_range(portable.compared += size, 0, portable.count);
        return portable.bytes + portable.compared - size;
    }
    portable.bytes =
        pxi_grow(portable.bytes, 1, portable.count, portable.count + size, &portable.capacity);
    assert_non_null(portable.bytes);
    portable.count += size;
    return memcpy(portable.bytes + portable.count - size, memory, size);
}

static bool agree(double value, double reference, double tolerance)
{
    return value == reference || fabs(value - reference) <= tolerance ||
           (isnan(value) && isnan(reference));
}

void expect_same(const void *memory, int64_t bytes)
{
    if (is_timing)
        return;
    const uint8_t *given = memory, *expected = (const uint8_t *)portable_result(memory, bytes);
    for (int64_t i = 0; i < bytes; i++)
        if (given[i] != expected[i])
            fail_round("byte", i, given[i], expected[i]);
}

static void expect_close_samples(const void *values, int64_t count, pxh_type type, double tolerance)
{
    if (is_timing)
        return;
    const pxh_image given = pxh_image_view(values, count, 1, 1, type);
    const pxh_image expected =
        pxh_image_view(portable_result(values, given.row_stride), count, 1, 1, type);
    for (int64_t i = 0; i < count; i++)
        if (!agree(get_sample(&given, i, 0, 0), get_sample(&expected, i, 0, 0), tolerance))
            fail_round("value", i, get_sample(&given, i, 0, 0), get_sample(&expected, i, 0, 0));
}

void expect_close(const double *values, int64_t count, double tolerance)
{
    expect_close_samples(values, count, PXH_FLOAT64, tolerance);
}

void expect_close_floats(const float *values, int64_t count, double tolerance)
{
    expect_close_samples(values, count, PXH_FLOAT32, tolerance);
}

void expect_near(double value, double reference, double tolerance)
{
    if (!is_timing && !agree(value, reference, tolerance))
        fail_round("expectation", current.expectations, value, reference);
    current.expectations++;
}

static void run_round(const struct check *check, int number)
{
    current.number = number;
    portable.count = 0;
    for (current.context = 0; current.context < contexts.count; current.context++) {
        pxh_context *context = contexts.items[current.context];
        random_state random = random_start((uint64_t)number);
        current.label = "no call";
        current.expectations = 0;
        portable.compared = 0;
        pxh_context_set_threads(context, 1);
        assert_ok(pxi_begin_call(context));
        check->run(&(kernel_run){context->isa, context, &random, is_timing});
        assert_ok(pxi_end_call(context, PXH_OK));
        while (current.buffer_count > 0)
            test_image_destroy(&current.buffers[--current.buffer_count]);
        assert_int_equal(portable.compared, current.context > 0 ? portable.count : 0);
    }
}

static void test_table(void **state)
{
    for (int number = 0; number < test_rounds(ROUNDS); number++)
        run_round(*state, number);
}

static void time_table(const struct check *check)
{
    row_count = 0;
    run_round(check, 0);
    printf("\n%-56s", check->family);
    for (int i = 0; i < contexts.count; i++)
        printf(" %9s", pxi_isa_name(contexts.items[i]->isa));
    for (const struct row *row = rows; row < rows + row_count; row++) {
        printf("\n  %-54s", row->label);
        for (int i = 0; i < contexts.count; i++)
            printf(" %9.4g", row->nanoseconds[i]);
    }
    printf("\n");
}

static struct check *check_named(const char *family)
{
    for (size_t i = 0; i < check_count; i++)
        if (strcmp(checks[i].family, family) == 0)
            return &checks[i];
    return NULL;
}

/* The build lists the tables that it finds in the library's sources. */
static void test_every_table_has_a_check(void **state)
{
    (void)state;
    static const char *const families[] = {KERNEL_FAMILIES};
    int unchecked = 0;
    for (size_t i = 0; i < PXI_LENGTH(families); i++) {
        if (!check_named(families[i])) {
            print_error("tests/kernels has no KERNEL_CHECK(%s)\n", families[i]);
            unchecked++;
        }
    }
    assert_int_equal(unchecked, 0);
}

int main(int argc, char **argv)
{
    is_timing = argc > 1 && strcmp(argv[1], "--time") == 0;
    char **names = argv + 1 + is_timing;
    struct CMUnitTest tests[MAX_CHECKS + 1];
    size_t count = 0;
    for (; count < MAX_CHECKS && (*names ? names[count] != NULL : count < check_count); count++) {
        struct check *check = *names ? check_named(names[count]) : &checks[count];
        if (!check) {
            fprintf(stderr, "no kernel table is named %s\n", names[count]);
            return 2;
        }
        tests[count] = (struct CMUnitTest){check->family, test_table, NULL, NULL, check};
    }
    if (!*names && !is_timing)
        tests[count++] = (struct CMUnitTest)cmocka_unit_test(test_every_table_has_a_check);

    static char no_device[] = "PIXHOUND_TEST_DEVICE=";
    putenv(no_device);
    contexts = test_contexts_create(PXH_ENGINE_AUTO);
    for (size_t i = 0; is_timing && i < count; i++)
        time_table(tests[i].initial_state);
    const int failures =
        is_timing ? 0 : _cmocka_run_group_tests("kernels", tests, count, NULL, NULL);
    test_contexts_destroy(&contexts);
    pxi_free(portable.bytes);
    return failures != 0;
}
