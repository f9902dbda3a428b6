/* Choosing the protocol by which an array is borrowed, and making arrays for results. */
#include "array.h"

#include "buffer.h"
#include "core/platform.h"
#include "tensor.h"

static bool announce_write(PyObject *object, const char *name)
{
    PyObject *answer = PyObject_CallFunction(imports.announce_write, "Os", object, name);
    Py_XDECREF(answer);
    return answer != NULL;
}

bool array_borrow(array *borrowed, PyObject *object, const char *name, int use, stream_order *order)
{
    borrowed->buffer.obj = NULL;
    borrowed->versioned = NULL;
    borrowed->legacy = NULL;
    borrowed->object = Py_NewRef(object);
    borrowed->device = PXH_DEVICE_CPU;
    if (PyObject_TypeCheck(object, (PyTypeObject *)imports.ndarray))
        return borrow_buffer(borrowed, name, use);
    if ((use & ARRAY_WRITE) && !announce_write(object, name))
        return false;
    const dlpack_exchange *exchange = find_exchange(object);
    if (exchange)
        return borrow_exchanged(borrowed, exchange, name, use, order);
    if (PyObject_HasAttr(object, imports.dlpack_name))
        return borrow_capsule(borrowed, name, use, order);
    return PyObject_CheckBuffer(object) ? borrow_buffer(borrowed, name, use)
                                        : borrow_as_numpy(borrowed, name, use);
}

void array_release(array *borrowed)
{
    /* A producer's deleter may run Python, which must not see a pending exception. */
    PyObject *type = NULL, *value = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &value, &traceback);
    if (borrowed->buffer.obj)
        PyBuffer_Release(&borrowed->buffer);
    delete_tensor(borrowed);
    Py_CLEAR(borrowed->object);
    PyErr_Restore(type, value, traceback);
}

PyObject *make_shape(int ndim, const int64_t *shape)
{
    PyObject *tuple = PyTuple_New(ndim);
    for (int axis = 0; tuple && axis < ndim; axis++) {
        PyObject *length = PyLong_FromLongLong(shape[axis]);
        if (!length || PyTuple_SetItem(tuple, axis, length) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

/* Whether the C allocator would take it afresh from the system; see _recycling.py. */
static bool is_large(pxh_type type, int ndim, const int64_t *shape)
{
    double bytes = (double)pxh_type_size(type);
    for (int axis = 0; axis < ndim; axis++)
        bytes *= (double)shape[axis];
    return bytes >= (double)pxi_platform_large_block;
}

PyObject *array_create(const array *like, pxh_type type, int ndim, const int64_t *shape)
{
    PyObject *tuple = make_shape(ndim, shape), *dtype = imports.dtypes[type];
    if (!tuple)
        return NULL;
    PyObject *empty = is_large(type, ndim, shape) ? imports.large_empty : imports.numpy_empty;
    PyObject *made =
        !like || like->buffer.obj
            ? PyObject_CallFunctionObjArgs(empty, tuple, dtype, NULL)
            : PyObject_CallFunctionObjArgs(imports.empty_like, like->object, tuple, dtype, NULL);
    Py_DECREF(tuple);
    return made;
}
