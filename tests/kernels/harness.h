/* Checks of the CPU's kernel tables, in the manner of dav1d's checkasm.
 *
 * A check draws inputs, calls a table's kernels, and says what it expects. The harness runs each
 * round of it on every instruction set with the same random numbers, starting with the portable
 * table. So a check may compare with a plain reference, by cmocka's assertions or expect_near, or
 * with what the portable table gave, by expect_same and expect_close.
 *
 *     test_kernels [TABLE]...          checks those tables, or all
 *     test_kernels --time [TABLE]...   prints nanoseconds per unit, and the planner's costs */
#pragma once

#include "core/isa.h"
#include "support.h"

typedef struct kernel_run {
    pxi_isa isa;
    pxh_context *context; /* of that instruction set, with one thread, and inside a call */
    random_state *random;
    bool is_timing;
} kernel_run;

/* Starts the check of a table: KERNEL_CHECK(add) { ... } has `run` and `kernels`. */
#define KERNEL_CHECK(family)                                                                       \
    static void check_##family(const kernel_run *run, const pxi_##family##_kernels *kernels);      \
    static void run_##family(const kernel_run *run)                                                \
    {                                                                                              \
        check_##family(run, PXI_KERNELS(run->isa, family));                                        \
    }                                                                                              \
    __attribute__((constructor)) static void add_##family(void)                                    \
    {                                                                                              \
        add_kernel_check(#family, run_##family);                                                   \
    }                                                                                              \
    static void check_##family(const kernel_run *run, const pxi_##family##_kernels *kernels)

void add_kernel_check(const char *family, void (*check)(const kernel_run *run));

/* From `low` to `high` inclusive in a check, and `typical` when timing. */
int64_t kernel_choice(const kernel_run *run, int64_t low, int64_t high, int64_t typical);

/* Zeroed memory that lasts for the round. It is aligned to the greatest power of two, up to a page,
 * that divides `bytes`, and ends at an inaccessible page. */
void *kernel_memory(int64_t bytes);
#define KERNEL_ARRAY(type, count) ((type *)kernel_memory((int64_t)sizeof(type) * (count)))

/* Random bytes, random doubles from `low` to `high`, and an unpadded image of random pixels: any
 * bits for integers, and -1 to 1 for floats. All are in such memory. */
void *kernel_bytes(const kernel_run *run, int64_t count);
double *kernel_doubles(const kernel_run *run, int64_t count, double low, double high);
pxh_image kernel_image(const kernel_run *run, int64_t width, int64_t height, int64_t channels,
                       pxh_type type);

/* Makes a call that does `units` of work. When timing it is repeated on whatever it left behind,
 * and its least time per unit goes in the row `label`, such as "add, per byte". */
#define KERNEL_CALL(label, units, ...)                                                             \
    for (start_kernel_call((label), (double)(units)); repeats_kernel_call();)                      \
    __VA_ARGS__

void start_kernel_call(const char *label, double units);
bool repeats_kernel_call(void);

/* When timing, prints a coefficient of the planner's under the latest call's row. */
void kernel_cost(const char *name, double nanoseconds);

/* These do nothing when timing. Two NaNs agree, and a tolerance is absolute. */
void expect_same(const void *memory, int64_t bytes);
void expect_close(const double *values, int64_t count, double tolerance);
void expect_close_floats(const float *values, int64_t count, double tolerance);
void expect_near(double value, double reference, double tolerance);
