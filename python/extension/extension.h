/* What the files of the extension module share. Functions that fail leave a Python exception. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdlib.h>
#include <string.h>

#include "pixhound.h"

/* The package calls these functions with every argument, in order; `name` must be a static
 * PyObject *name(PyObject *module, PyObject *const *arguments, Py_ssize_t count). */
#define FUNCTION(name)                                                                             \
    {                                                                                              \
#name, (PyCFunction)(void (*)(void))(name), METH_FASTCALL, NULL                            \
    }

/* Each file's functions, ended by a zeroed entry. */
extern PyMethodDef context_functions[], template_functions[], match_functions[], track_functions[],
    pixel_functions[], file_functions[], sum_functions[], element_functions[], report_functions[],
    volume_functions[], watch_functions[];

/* Python objects that the extension keeps for the life of the process. */
extern struct imports {
    PyObject *ndarray, *numpy_empty, *large_empty;
    PyObject *dtypes[PXH_COMPLEX128 + 1];
    PyObject *hit_type;
    PyObject *as_numpy, *export_dlpack, *empty_like, *announce_write,
        *current_gpu; /* see _libraries.py */
    PyObject *exchange_name, *dlpack_name, *is_neg_name, *is_conj_name, *transpose_name;
} imports;

/* Raises the exception for a status other than PXH_OK, and returns whether it was PXH_OK. */
bool check_status(pxh_status status);

bool check_argument_count(Py_ssize_t count, Py_ssize_t expected);

/* `name` is what a message calls the value. */
bool read_double(PyObject *object, const char *name, double *value);
bool read_integer(PyObject *object, const char *name, int64_t *value);
bool read_flag(PyObject *object, bool *value);
const char *read_text(PyObject *object, const char *name);

/* None leaves these alone. Otherwise `option` comes to point at `value`. */
bool read_optional(PyObject *object, const char *name, double *value, const double **option);
bool read_limit(PyObject *object, int64_t *limit);

/* A sequence of just `count` numbers; `form` shows it in a message, such as "(low, high)". */
bool read_doubles(PyObject *object, const char *name, const char *form, int count, double *values);
bool read_integers(PyObject *object, const char *name, const char *form, int count,
                   int64_t *values);

bool read_method(PyObject *object, pxh_method *method);

/* The type with this NumPy name. */
bool read_type(PyObject *name, pxh_type *type);

/* The template inside what _core.prepare returned. */
const pxh_template *read_template(PyObject *prepared);

PyObject *make_hit(const pxh_hit *hit);
PyObject *make_hit_list(const pxh_hits *hits);
