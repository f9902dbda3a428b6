/* Seeded images and templates that are hard on a matcher. */
#pragma once

#include "oracle.h"

typedef enum scene_kind {
    SCENE_NOISE,
    SCENE_EXTREMES, /* the type's least and greatest values */
    SCENE_SMOOTH,
    SCENE_PANELS,       /* flat areas with faint and strong marks */
    SCENE_CHECKERBOARD, /* detail that vanishes when shrunk */
    SCENE_REPEATS,      /* exact copies side by side */
    SCENE_RAMP,         /* plateaus that are not flat */
    SCENE_KINDS,
} scene_kind;

typedef struct scene_recipe {
    int64_t width, height, template_width, template_height, channels;
    pxh_type type;
    pxh_method method;
    scene_kind kind;
    bool has_mask;
    bool is_wild; /* floats get extreme offsets and magnitudes, huge values, NaN and infinity */
} scene_recipe;

typedef struct scene {
    scene_recipe recipe;
    test_image image, pixels, mask;
    pxh_template *templ;
} scene;

/* A template of up to `side` pixels each way, with up to `positions` places each way. */
scene_recipe random_recipe(random_state *random, int64_t side, int64_t positions);

/* The template is so large that a context with several threads shares one transform among them. */
scene_recipe shared_tile_recipe(random_state *random);

/* The template is cut from the image, often at its border, and perhaps given noise. */
scene scene_create(pxh_context *context, const scene_recipe *recipe, random_state *random);
void scene_destroy(scene *made);

oracle_problem scene_problem(const scene *made);

/* Fails the test, naming the recipe. */
__attribute__((format(printf, 2, 3))) void scene_fail(const scene *made, const char *format, ...);

/* Requires the same places, scores and differences, bit for bit. */
void assert_same_hits(const scene *made, const pxh_hits *got, const pxh_hit *wanted, size_t count);
