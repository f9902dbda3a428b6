/* What the targets that search an image share. */
#pragma once

#include "input.h"

/* An image, and the makings of a template that is cut from it. */
typedef struct search_scene {
    pxh_image image, pixels, mask;
    pxh_template_options options;
    pxh_range angle, scale, stretch;
    void *memory[2];
} search_scene;

/* The template is upright. */
void make_scene(input *from, search_scene *scene);
void free_scene(search_scene *scene);

/* Narrow ranges keep an exhaustive search short. */
void add_poses(input *from, search_scene *scene);

/* NULL if it is refused. */
pxh_template *make_template(const search_scene *scene);

/* The options, and the values that they point to. */
typedef struct search_request {
    pxh_find_options options;
    double threshold, tolerance, overhang;
    pxh_rect region;
    int64_t isa;
} search_request;

void make_request(input *from, search_request *request);

void assert_same_hits(const pxh_hits *a, const pxh_hits *b);

/* A search in four parts must give the hits of one of the whole image, which succeeded. */
void compare_parts(input *from, const pxh_image *image, const pxh_template *templ,
                   const search_request *request, const pxh_hits *whole);
