/* Python values to C, and statuses to exceptions. */
#include "extension.h"

bool check_status(pxh_status status)
{
    PyObject *kind = PyExc_RuntimeError;
    switch (status) {
    case PXH_OK: return true;
    case PXH_ERROR_INTERRUPTED: return false; /* the signal's handler has raised already */
    case PXH_ERROR_VALUE:
    case PXH_ERROR_LIMIT: kind = PyExc_ValueError; break;
    case PXH_ERROR_TYPE: kind = PyExc_TypeError; break;
    case PXH_ERROR_MEMORY: kind = PyExc_MemoryError; break;
    default: break;
    }
    PyErr_Format(kind, "%s", pxh_last_error());
    return false;
}

bool check_argument_count(Py_ssize_t count, Py_ssize_t expected)
{
    if (count != expected)
        PyErr_Format(PyExc_TypeError, "expected %zd arguments, not %zd", expected, count);
    return count == expected;
}

/* Replaces a failed conversion's message with one that names the argument. */
static bool refuse(PyObject *object, const char *name, const char *form)
{
    if (PyErr_ExceptionMatches(PyExc_OverflowError)) {
        PyErr_Format(PyExc_ValueError, "%s is too large", name);
    } else if (PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear();
        PyErr_Format(PyExc_TypeError, "%s must be %s, not %.80R", name, form, object);
    }
    return false;
}

bool read_double(PyObject *object, const char *name, double *value)
{
    *value = PyFloat_AsDouble(object);
    return *value != -1 || !PyErr_Occurred() || refuse(object, name, "a number");
}

bool read_integer(PyObject *object, const char *name, int64_t *value)
{
    *value = PyLong_AsLongLong(object);
    return *value != -1 || !PyErr_Occurred() || refuse(object, name, "an integer");
}

bool read_optional(PyObject *object, const char *name, double *value, const double **option)
{
    if (object == Py_None)
        return true;
    *option = value;
    return read_double(object, name, value);
}

bool read_limit(PyObject *object, int64_t *limit)
{
    if (object == Py_None)
        return true;
    if (!read_integer(object, "limit", limit))
        return false;
    if (*limit < 1)
        PyErr_Format(PyExc_ValueError, "limit must be at least 1, or None, not %R", object);
    return *limit >= 1;
}

bool read_flag(PyObject *object, bool *value)
{
    const int truth = PyObject_IsTrue(object);
    *value = truth > 0;
    return truth >= 0;
}

const char *read_text(PyObject *object, const char *name)
{
    Py_ssize_t length = 0;
    const char *text = PyUnicode_AsUTF8AndSize(object, &length);
    if (!text) {
        refuse(object, name, "a string");
    } else if (strlen(text) != (size_t)length) {
        PyErr_Format(PyExc_ValueError, "%s holds a null character", name);
        return NULL;
    }
    return text;
}

static PyObject *read_tuple(PyObject *object, const char *name, const char *form, int count)
{
    PyObject *tuple = PySequence_Tuple(object);
    if (!tuple) {
        refuse(object, name, form);
    } else if (PyTuple_Size(tuple) != count) {
        PyErr_Format(PyExc_ValueError, "%s must be %s, not %.80R", name, form, object);
        Py_CLEAR(tuple);
    }
    return tuple;
}

bool read_doubles(PyObject *object, const char *name, const char *form, int count, double *values)
{
    PyObject *tuple = read_tuple(object, name, form, count);
    bool ok = tuple != NULL;
    for (int i = 0; ok && i < count; i++)
        ok = read_double(PyTuple_GetItem(tuple, i), name, &values[i]) || refuse(object, name, form);
    Py_XDECREF(tuple);
    return ok;
}

bool read_integers(PyObject *object, const char *name, const char *form, int count, int64_t *values)
{
    PyObject *tuple = read_tuple(object, name, form, count);
    bool ok = tuple != NULL;
    for (int i = 0; ok && i < count; i++)
        ok =
            read_integer(PyTuple_GetItem(tuple, i), name, &values[i]) || refuse(object, name, form);
    Py_XDECREF(tuple);
    return ok;
}

bool read_type(PyObject *name, pxh_type *type)
{
    const char *text = read_text(name, "dtype");
    if (!text)
        return false;
    for (*type = PXH_UINT8; *type <= PXH_COMPLEX128; ++*type)
        if (strcmp(text, pxh_type_name(*type)) == 0)
            return true;
    PyErr_Format(PyExc_TypeError, "dtype %s is not supported", text);
    return false;
}

bool read_method(PyObject *object, pxh_method *method)
{
    const char *name = read_text(object, "method");
    return name && check_status(pxh_method_from_name(name, method));
}
