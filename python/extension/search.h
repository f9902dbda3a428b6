/* What the calls that search share: their options, and their lists of hits. */
#pragma once

#include "extension.h"

/* The options, and the values that they point to. */
typedef struct search {
    pxh_find_options options;
    double threshold, tolerance, overhang;
    pxh_rect region;
} search;

/* From the values of SEARCH_OPTIONS in _options.py. */
bool read_search(PyObject *tuple, search *asked);

PyObject *make_hit_lists(const pxh_hits *hits, Py_ssize_t count);

/* As bytes for select_many. */
PyObject *pack_candidates(const pxh_hits *candidates);
