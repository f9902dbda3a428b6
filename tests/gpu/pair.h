/* A CPU and a GPU context, and checks that they agree. */
#pragma once

#include "support.h"

typedef struct pair {
    pxh_context *cpu, *gpu;
} pair;

pxh_context *open_gpu(pxh_engine engine);
pair pair_create(pxh_engine engine);
void pair_destroy(pair *both);

/* Smooth waves under a little noise, within 0 to 255. */
test_image make_picture(random_state *random, int64_t width, int64_t height, int64_t channels,
                        pxh_type type);
void fill_rect(const pxh_image *image, pxh_rect rect, double value);

/* `mask` may be NULL. */
pxh_template *cut_template(pxh_context *context, const pxh_image *image, pxh_rect rect,
                           pxh_method method, const pxh_image *mask);

void assert_maps_close(const pxh_image *got, const pxh_image *wanted);
void assert_hits_equal(const pxh_hits *got, const pxh_hits *wanted);

void assert_maps_agree(const pair *both, const pxh_image *image, const pxh_template *templ);

/* With and without pruning. Returns the number of hits. */
size_t assert_hits_agree(const pair *both, const pxh_image *image, const pxh_template *templ,
                         double threshold, int64_t limit);
