/* The definitions of scores and hits, written for clarity. It shares no code with the library. */
#pragma once

#include "support.h"

typedef struct oracle_problem {
    const pxh_image *image, *templ; /* the template's channels are read from both */
    const pxh_image *mask;          /* uint8, or NULL */
    pxh_method method;
} oracle_problem;

typedef struct oracle_score {
    double value, difference;
    double size; /* of the terms that form the value */
} oracle_score;

oracle_score oracle_score_at(const oracle_problem *problem, int64_t x, int64_t y);

/* Applies the hit rules to every position's score and difference, given row by row as hits.
 * Moves the hits to the front, in order, and returns their number. */
size_t oracle_select(pxh_hit *all, int64_t columns, int64_t rows, bool lower_is_better,
                     const pxh_find_options *options);
