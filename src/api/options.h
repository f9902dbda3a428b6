/* The options of a search: checking them, and what their defaults mean for a template. */
#pragma once

#include "match/template.h"

/* `given` may be NULL. */
pxh_status pxi_read_find_options(const pxh_find_options *given, pxh_find_options *options);

/* Refuses options that the template's method cannot take. */
pxh_status pxi_check_options_suit(const pxh_template *templ, const pxh_find_options *options);

bool pxi_keeps_only_copies(const pxh_template *templ, const pxh_find_options *options);

/* The least similarity of a hit that is not verified. */
double pxi_least_similarity(const pxh_template *templ, const pxh_find_options *options);
