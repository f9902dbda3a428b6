/* What the C tests share: seeded inputs, guarded memory, and a context for each configuration. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/common.h"

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) != PXH_OK)                                                                      \
            fail_msg("%s: %s", #call, pxh_last_error());                                           \
    } while (0)

#define assert_refused(call, status, words)                                                        \
    do {                                                                                           \
        assert_int_equal((call), (status));                                                        \
        if (!strstr(pxh_last_error(), (words)))                                                    \
            fail_msg("\"%s\" lacks \"%s\"", pxh_last_error(), (words));                            \
    } while (0)

typedef struct random_state {
    uint64_t state;
} random_state;

/* PIXHOUND_TEST_SEED draws other cases. */
random_state random_start(uint64_t stream);
int64_t random_between(random_state *random, int64_t low, int64_t high); /* inclusive */
double random_unit(random_state *random);
double random_normal(random_state *random);

/* `usual` times PIXHOUND_TEST_EFFORT, and at least 1. */
int test_rounds(int usual);

/* Pixels with an inaccessible page on both sides, touching one of them. */
typedef struct test_image {
    pxh_image view;
    void *mapping;
    size_t mapping_size;
} test_image;

/* Zeroed. With `random`, the strides may be padded, negative, transposed or unaligned. */
test_image test_image_create(int64_t width, int64_t height, int64_t channels, pxh_type type,
                             random_state *random);
void test_image_destroy(test_image *image);

/* For the five types that matching takes. Setting rounds and saturates integers. */
double get_sample(const pxh_image *image, int64_t x, int64_t y, int64_t channel);
void set_sample(const pxh_image *image, int64_t x, int64_t y, int64_t channel, double value);

/* One context for each instruction set that this processor runs; or, if PIXHOUND_TEST_DEVICE is
 * "cuda", one on the GPU. */
typedef struct test_contexts {
    pxh_context *items[4];
    int count;
} test_contexts;

test_contexts test_contexts_create(pxh_engine engine);
void test_contexts_destroy(test_contexts *contexts);
