/* The steps of a call: choosing its device, borrowing its arrays, and running it. */
#include "call.h"

#include "contexts.h"

enum { DEVICE_OF_ARRAYS = -2, DEVICE_ANY_GPU = -3 };

static const array no_array;

static bool parse_device(const char *text, int *device)
{
    *device = strcmp(text, "cpu") == 0 ? PXH_DEVICE_CPU : DEVICE_ANY_GPU;
    if (*device == PXH_DEVICE_CPU || strcmp(text, "cuda") == 0)
        return true;
    if (strncmp(text, "cuda:", 5) != 0)
        return false;
    const size_t digits = strspn(text + 5, "0123456789");
    *device = (int)strtol(text + 5, NULL, 10);
    return digits > 0 && digits < 6 && !text[5 + digits];
}

static bool read_device(PyObject *object, int *device)
{
    PyObject *printed = PyObject_Str(object);
    const char *text = printed ? read_text(printed, "device") : NULL;
    const bool ok = text && parse_device(text, device);
    if (text && !ok)
        PyErr_Format(PyUnicode_Check(object) ? PyExc_ValueError : PyExc_TypeError,
                     "device must be \"cpu\", \"cuda\" or \"cuda:N\", not %.80R", object);
    Py_XDECREF(printed);
    return ok;
}

/* A library's own object for "cuda" means that library's current card. */
static bool read_current_gpu(PyObject *device, int *number)
{
    PyObject *answer = PyObject_CallFunctionObjArgs(imports.current_gpu, device, NULL);
    *number = answer ? (int)PyLong_AsLong(answer) : 0;
    Py_XDECREF(answer);
    return !PyErr_Occurred();
}

void call_start(py_call *call, PyObject *device)
{
    call->context = NULL;
    call->device = DEVICE_OF_ARRAYS;
    call->order = (stream_order){0};
    call->array_count = 0;
    call->failed = device != Py_None && !read_device(device, &call->device);
    call->usual_gpu = 0;
    if (!call->failed && call->device == DEVICE_ANY_GPU && !PyUnicode_Check(device))
        call->failed = !read_current_gpu(device, &call->usual_gpu);
}

static bool settle_device(py_call *call, const array *borrowed, const char *name)
{
    if (borrowed->device == PXH_DEVICE_CPU || borrowed->device == call->device)
        return true;
    if (call->device == DEVICE_OF_ARRAYS || call->device == DEVICE_ANY_GPU) {
        call->device = borrowed->device;
        return true;
    }
    if (call->device == PXH_DEVICE_CPU)
        PyErr_Format(PyExc_ValueError, "%s is on cuda:%d but the call runs on the CPU", name,
                     borrowed->device);
    else
        PyErr_Format(PyExc_ValueError, "%s is on cuda:%d but the call runs on cuda:%d", name,
                     borrowed->device, call->device);
    return false;
}

const array *call_array(py_call *call, PyObject *object, const char *name, int use)
{
    if (call->failed)
        return &no_array;
    array *borrowed = &call->arrays[call->array_count++];
    call->failed = !array_borrow(borrowed, object, name, use, &call->order) ||
                   !settle_device(call, borrowed, name);
    return call->failed ? &no_array : borrowed;
}

const array *call_image(py_call *call, PyObject *object, const char *name, int use)
{
    const array *borrowed = call_array(call, object, name, use);
    if (call->failed || borrowed->ndim == 2 || borrowed->ndim == 3)
        return borrowed;
    PyObject *shape = make_shape(borrowed->ndim, borrowed->shape);
    if (shape)
        PyErr_Format(PyExc_ValueError, "%s has shape %R but must be (H, W) or (H, W, channels)",
                     name, shape);
    Py_XDECREF(shape);
    call->failed = true;
    return &no_array;
}

static bool check_output(const array *out, pxh_type type, int ndim, const int64_t *shape)
{
    if (out->image.type != type) {
        PyErr_Format(PyExc_TypeError, "out is %s but must be %s", pxh_type_name(out->image.type),
                     pxh_type_name(type));
        return false;
    }
    if (out->ndim == ndim && memcmp(out->shape, shape, (size_t)ndim * sizeof *shape) == 0)
        return true;
    PyObject *given = make_shape(out->ndim, out->shape);
    PyObject *wanted = given ? make_shape(ndim, shape) : NULL;
    if (wanted)
        PyErr_Format(PyExc_ValueError, "out has shape %R but must have %R", given, wanted);
    Py_XDECREF(given);
    Py_XDECREF(wanted);
    return false;
}

const array *call_output(py_call *call, PyObject *out, const array *like, pxh_type type, int ndim,
                         const int64_t *shape)
{
    if (call->failed)
        return &no_array;
    const bool is_given = out != Py_None;
    PyObject *object = is_given ? Py_NewRef(out) : array_create(like, type, ndim, shape);
    call->failed = !object;
    const array *output = call_array(call, object, "out", is_given ? ARRAY_WRITE : ARRAY_FRESH);
    Py_XDECREF(object);
    call->failed = call->failed || !check_output(output, type, ndim, shape);
    return call->failed ? &no_array : output;
}

bool call_is_on_cpu(const py_call *call)
{
    return call->device == DEVICE_OF_ARRAYS || call->device == PXH_DEVICE_CPU;
}

/* Runs the handlers of any signals that have arrived, such as Ctrl-C's. */
static bool should_stop(void *user)
{
    py_call *call = user;
    PyEval_RestoreThread(call->thread);
    const bool has_raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    call->thread = PyEval_SaveThread();
    return has_raised;
}

bool call_enter(py_call *call)
{
    if (call->failed)
        return false;
    const int device = call->device == DEVICE_OF_ARRAYS ? PXH_DEVICE_CPU
                       : call->device == DEVICE_ANY_GPU ? call->usual_gpu
                                                        : call->device;
    call->pooled = take_context(device);
    call->failed = !call->pooled;
    if (call->failed)
        return false;
    call->context = call->pooled->context;
    pxh_context_set_stream(call->context, call->order.stream);
    pxh_context_set_interrupt(call->context, is_main_thread() ? should_stop : NULL, call);
    call->thread = PyEval_SaveThread();
    return true;
}

/* A copy to the host is complete on return, and so is everything before it on the stream. */
static pxh_status wait_for_stream(const py_call *call)
{
    for (int i = 0; i < call->array_count; i++) {
        pxh_image first = call->arrays[i].image;
        if (first.memory == PXH_MEMORY_HOST || !first.width || !first.height || !first.channels)
            continue;
        first.width = first.height = first.channels = 1;
        double element[2] = {0};
        const pxh_image copy = pxh_image_view(element, 1, 1, 1, first.type);
        return pxh_copy(call->context, &first, &copy);
    }
    return PXH_OK;
}

void call_leave(py_call *call, pxh_status status)
{
    if (call->order.must_wait) {
        /* Even after Ctrl-C, since the arrays' library may reuse their memory at once. */
        pxh_context_set_interrupt(call->context, NULL, NULL);
        const pxh_status waited = wait_for_stream(call);
        status = status == PXH_OK ? waited : status;
    }
    PyEval_RestoreThread(call->thread);
    call->failed = PyErr_Occurred() || !check_status(status);
    return_context(call->pooled);
    call->context = NULL;
}

PyObject *call_finish(py_call *call, PyObject *result)
{
    while (call->array_count > 0)
        array_release(&call->arrays[--call->array_count]);
    if (call->failed)
        Py_CLEAR(result);
    return result;
}
