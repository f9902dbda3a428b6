/* What the calls that search share: their options, and their lists of hits. */
#pragma once

#include "call.h"

/* The options, which come as the values of SEARCH_OPTIONS in _options.py, and what they point to.
 */
typedef struct search {
    pxh_find_options options;
    double threshold, tolerance, overhang;
    pxh_rect region;
} search;

bool read_rect(PyObject *object, const char *name, pxh_rect *rect);

/* Starts a call whose arguments begin (image, prepared, options, device). Gives the template. */
const pxh_template *start_search(py_call *call, PyObject *const *arguments, search *asked);

/* Reads the options, and gives the templates of a tuple for PyMem_Free to free; or else NULL. */
const pxh_template **read_searches(PyObject *tuple, PyObject *options, search *asked);

/* Empty lists for the library to fill; or NULL, once the call has failed. */
pxh_hits *open_hit_lists(py_call *call, Py_ssize_t count);
void free_hit_lists(pxh_hits *hits, Py_ssize_t count);

PyObject *make_hit_lists(const pxh_hits *hits, Py_ssize_t count);

/* As bytes for select_many. */
PyObject *pack_candidates(const pxh_hits *candidates);
