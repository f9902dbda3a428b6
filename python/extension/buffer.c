/* Reads an array's type, shape and strides from the buffer protocol. */
#include "buffer.h"

#include "layout.h"

static bool is_byte_swapped(const char *format)
{
    return format && (PY_LITTLE_ENDIAN ? *format == '>' || *format == '!' : *format == '<');
}

static char kind_of_format(const char *format)
{
    if (!format)
        return 'u';
    if (is_byte_swapped(format))
        return '?';
    if (*format && strchr("@=<>!", *format))
        format++;
    if (format[0] == 'Z')
        return format[1] == 'f' || format[1] == 'd' ? 'c' : '?';
    if (!format[0] || format[1])
        return '?';
    return strchr("BHILQN", *format)   ? 'u'
           : strchr("bhilqn", *format) ? 'i'
           : strchr("fd", *format)     ? 'f'
           : *format == '?'            ? 'b'
                                       : '?';
}

static bool view_buffer(array *borrowed, const char *name, int use)
{
    const Py_buffer *buffer = &borrowed->buffer;
    if (!set_ndim(borrowed, buffer->ndim, name))
        return false;
    layout given = {.data = buffer->buf,
                    .kind = kind_of_format(buffer->format),
                    .item_size = buffer->itemsize,
                    .is_read_only = buffer->readonly};
    for (int axis = 0; axis < buffer->ndim; axis++) {
        borrowed->shape[axis] = buffer->shape[axis];
        given.strides[axis] = buffer->strides ? buffer->strides[axis] : 0;
    }
    if (!buffer->strides)
        set_row_major_strides(borrowed, &given);
    return make_view(borrowed, &given, name, use);
}

static bool get_buffer(array *borrowed, const char *name, int use)
{
    if (use & ARRAY_WRITE) {
        if (PyObject_GetBuffer(borrowed->object, &borrowed->buffer, PyBUF_RECORDS) == 0)
            return true;
        PyErr_Clear(); /* a read-only view is then refused by name */
    }
    if (PyObject_GetBuffer(borrowed->object, &borrowed->buffer, PyBUF_RECORDS_RO) == 0)
        return true;
    borrowed->buffer.obj = NULL;
    /* NumPy's answer for dates, and for other types that the protocol cannot name. */
    return PyErr_ExceptionMatches(PyExc_ValueError) && (PyErr_Clear(), refuse_type(borrowed, name));
}

bool borrow_as_numpy(array *borrowed, const char *name, int use)
{
    PyObject *converted = PyObject_CallFunction(imports.as_numpy, "Osi", borrowed->object, name,
                                                (use & ARRAY_WRITE) != 0);
    if (!converted)
        return false;
    array_release(borrowed);
    borrowed->object = converted;
    return get_buffer(borrowed, name, use) && view_buffer(borrowed, name, use);
}

bool borrow_buffer(array *borrowed, const char *name, int use)
{
    if (!get_buffer(borrowed, name, use))
        return false;
    return is_byte_swapped(borrowed->buffer.format) && !(use & (ARRAY_ANY_TYPE | ARRAY_WRITE))
               ? borrow_as_numpy(borrowed, name, use)
               : view_buffer(borrowed, name, use);
}
