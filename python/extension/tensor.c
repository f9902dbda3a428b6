/* Takes a tensor from a DLPack capsule or table of functions, on the right stream. */
#include "tensor.h"

#include "layout.h"

static char kind_of_tensor(const dlpack_tensor *tensor)
{
    switch (tensor->code) {
    case DLPACK_INT: return 'i';
    case DLPACK_UINT: return 'u';
    case DLPACK_FLOAT: return 'f';
    case DLPACK_COMPLEX: return 'c';
    case DLPACK_BOOL: return 'b';
    default: return '?';
    }
}

static bool is_on_gpu(const dlpack_tensor *tensor)
{
    return tensor->device_type == DLPACK_CUDA || tensor->device_type == DLPACK_CUDA_MANAGED;
}

static bool view_tensor(array *borrowed, const dlpack_tensor *tensor, bool is_read_only,
                        const char *name, int use)
{
    if (is_on_gpu(tensor)) {
        borrowed->device = tensor->device_id;
    } else if (tensor->device_type != DLPACK_CPU && tensor->device_type != DLPACK_CUDA_HOST) {
        PyErr_Format(PyExc_ValueError, "%s is on a device that is neither the CPU nor a CUDA GPU",
                     name);
        return false;
    }
    if (tensor->lanes != 1 || tensor->bits % 8 != 0)
        return refuse_type(borrowed, name);
    if (!set_ndim(borrowed, tensor->ndim, name))
        return false;
    layout given = {.data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL,
                    .kind = kind_of_tensor(tensor),
                    .item_size = tensor->bits / 8,
                    .is_read_only = is_read_only};
    for (int axis = 0; axis < tensor->ndim; axis++) {
        borrowed->shape[axis] = tensor->shape[axis];
        /* Unsigned, to undo a producer's unsigned division of a negative byte stride. */
        if (tensor->strides)
            given.strides[axis] = (int64_t)((uint64_t)tensor->strides[axis] * (tensor->bits / 8));
    }
    if (!tensor->strides)
        set_row_major_strides(borrowed, &given);
    return make_view(borrowed, &given, name, use);
}

static bool view_versioned(array *borrowed, const dlpack_versioned *managed, bool is_read_only,
                           const char *name, int use)
{
    if (managed->major != DLPACK_MAJOR) {
        PyErr_Format(PyExc_TypeError, "%s uses DLPack %u, not 1", name, managed->major);
        return false;
    }
    is_read_only |= (managed->flags & (DLPACK_READ_ONLY | DLPACK_IS_COPIED)) != 0;
    return view_tensor(borrowed, &managed->tensor, is_read_only, name, use);
}

/* Renaming a capsule makes its tensor ours to delete. */
static bool consume_capsule(array *borrowed, PyObject *capsule, bool is_read_only, const char *name,
                            int use)
{
    if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
        borrowed->versioned = PyCapsule_GetPointer(capsule, "dltensor_versioned");
        PyCapsule_SetName(capsule, "used_dltensor_versioned");
        return view_versioned(borrowed, borrowed->versioned, is_read_only, name, use);
    }
    borrowed->legacy = PyCapsule_GetPointer(capsule, "dltensor");
    return borrowed->legacy && PyCapsule_SetName(capsule, "used_dltensor") == 0 &&
           view_tensor(borrowed, &borrowed->legacy->tensor, is_read_only, name, use);
}

void delete_tensor(array *borrowed)
{
    if (borrowed->versioned && borrowed->versioned->deleter)
        borrowed->versioned->deleter(borrowed->versioned);
    if (borrowed->legacy && borrowed->legacy->deleter)
        borrowed->legacy->deleter(borrowed->legacy);
    borrowed->versioned = NULL;
    borrowed->legacy = NULL;
}

bool borrow_capsule(array *borrowed, const char *name, int use, stream_order *order)
{
    delete_tensor(borrowed);
    PyObject *stream = order->is_chosen ? PyLong_FromVoidPtr(order->stream) : Py_NewRef(Py_None);
    PyObject *export =
        stream ? PyObject_CallFunctionObjArgs(imports.export_dlpack, borrowed->object, stream, NULL)
               : NULL;
    Py_XDECREF(stream);
    int is_foreign_stream = 0, is_immutable = 0;
    PyObject *capsule = NULL;
    bool ok = export && PyArg_ParseTuple(export, "OOpp", &capsule, &stream, &is_foreign_stream,
                                         &is_immutable);
    if (ok && stream != Py_None)
        *order =
            (stream_order){true, order->must_wait || is_foreign_stream, PyLong_AsVoidPtr(stream)};
    ok = ok && !PyErr_Occurred() && consume_capsule(borrowed, capsule, is_immutable, name, use);
    Py_XDECREF(export);
    return ok;
}

const dlpack_exchange *find_exchange(PyObject *object)
{
    static PyObject *type_without; /* the latest, since a failed look-up takes a microsecond */
    PyObject *type = (PyObject *)Py_TYPE(object);
    if (type == type_without)
        return NULL;
    PyObject *capsule = PyObject_GetAttr(type, imports.exchange_name);
    const dlpack_exchange *exchange =
        capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    PyErr_Clear();
    if (!capsule) {
        PyObject *former = type_without;
        type_without = Py_NewRef(type);
        Py_XDECREF(former);
    }
    while (exchange && exchange->major != DLPACK_MAJOR)
        exchange = exchange->previous;
    return exchange;
}

static bool answers_true(PyObject *object, PyObject *method_name)
{
    PyObject *answer = PyObject_CallMethodObjArgs(object, method_name, NULL);
    const bool is_true = answer == Py_True;
    Py_XDECREF(answer);
    PyErr_Clear();
    return is_true;
}

/* PyTorch may defer a negation or a conjugation, which DLPack cannot express. */
static bool has_deferred_sign(PyObject *object, const dlpack_tensor *tensor)
{
    return (tensor->code == DLPACK_FLOAT || tensor->code == DLPACK_COMPLEX) &&
           (answers_true(object, imports.is_neg_name) ||
            (tensor->code == DLPACK_COMPLEX && answers_true(object, imports.is_conj_name)));
}

bool borrow_exchanged(array *borrowed, const dlpack_exchange *exchange, const char *name, int use,
                      stream_order *order)
{
    dlpack_versioned *managed = NULL;
    if (exchange->from_object(borrowed->object, &managed) != 0)
        return false;
    borrowed->versioned = managed;
    const dlpack_tensor *tensor = &managed->tensor;
    if (managed->major != DLPACK_MAJOR ||
        (!(use & ARRAY_FRESH) && has_deferred_sign(borrowed->object, tensor)))
        return borrow_capsule(borrowed, name, use, order);
    if (is_on_gpu(tensor)) {
        void *stream = NULL;
        if (exchange->current_stream(tensor->device_type, tensor->device_id, &stream) != 0)
            return false;
        if (order->is_chosen && order->stream != stream)
            return borrow_capsule(borrowed, name, use, order);
        order->is_chosen = true;
        order->stream = stream;
    }
    return view_versioned(borrowed, managed, false, name, use);
}
