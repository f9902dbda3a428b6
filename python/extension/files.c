/* Reading image files and pipes of them. The package keeps a fork from meeting these calls. */
#include "call.h"
#include "files/ground.h"
#include "files/pipe.h"

#define READER "pixhound reader"
#define PIPE "pixhound pipe"

/* Raises NotImplementedError for a file that another decoder may yet read. */
static bool check_reading(pxh_status status)
{
    if (status != PXH_ERROR_TYPE && status != PXH_ERROR_LIBRARY)
        return check_status(status);
    PyErr_Format(PyExc_NotImplementedError, "%s", pxh_last_error());
    return false;
}

#define WITHOUT_GIL(status, expression)                                                            \
    do {                                                                                           \
        PyThreadState *thread = PyEval_SaveThread();                                               \
        (status) = (expression);                                                                   \
        PyEval_RestoreThread(thread);                                                              \
    } while (0)

/* load_libvips(library) */
static PyObject *load_libvips(PyObject *module, PyObject *library)
{
    (void)module;
    const char *name = PyBytes_AsString(library);
    return name && check_reading(pxi_load_libvips(name)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *forget_libvips_threads(PyObject *module, PyObject *nothing)
{
    (void)module, (void)nothing;
    pxi_forget_libvips_threads();
    Py_RETURN_NONE;
}

/* A reader's capsule holds a slot, which close_reader empties, and its context is the contents. */
static void destroy_reader(PyObject *capsule)
{
    pxi_reader **slot = PyCapsule_GetPointer(capsule, READER);
    pxi_close_reader(*slot);
    Py_XDECREF(PyCapsule_GetContext(capsule));
    PyMem_Free(slot);
}

static pxi_reader *reader_of(PyObject *capsule)
{
    pxi_reader **slot = PyCapsule_GetPointer(capsule, READER);
    if (slot && !*slot)
        PyErr_SetString(PyExc_ValueError, "the reader is closed");
    return slot ? *slot : NULL;
}

/* open_reader(bytes or descriptor, size) -> (reader, pages) */
static PyObject *open_reader(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    pxi_input input = {0};
    int64_t descriptor = 0;
    if (!check_argument_count(count, 2) || !read_integer(arguments[1], "size", &input.size))
        return NULL;
    if (PyBytes_Check(arguments[0]))
        input = (pxi_input){.bytes = (const uint8_t *)PyBytes_AsString(arguments[0]),
                            .size = PyBytes_Size(arguments[0])};
    else if (!read_integer(arguments[0], "the descriptor", &descriptor))
        return NULL;
    input.descriptor = (int)descriptor;

    pxi_reader **slot = PyMem_Calloc(1, sizeof *slot);
    if (!slot)
        return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(slot, READER, destroy_reader);
    if (!capsule) {
        PyMem_Free(slot);
        return NULL;
    }
    PyCapsule_SetContext(capsule, Py_NewRef(arguments[0]));
    pxh_status status;
    WITHOUT_GIL(status, pxi_open_reader(&input, slot));
    PyObject *result = check_reading(status)
                           ? Py_BuildValue("OL", capsule, (long long)pxi_page_count(*slot))
                           : NULL;
    Py_DECREF(capsule);
    return result;
}

static PyObject *close_reader(PyObject *module, PyObject *capsule)
{
    (void)module;
    pxi_reader **slot = PyCapsule_GetPointer(capsule, READER);
    if (!slot)
        return NULL;
    pxi_reader *reader = *slot;
    *slot = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    pxi_close_reader(reader);
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

/* open_page(reader, index or advice) -> (dtype, shape, last channel, is turned)
 * With the advice for a file that has several, it opens the only page. */
static PyObject *open_page(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    pxi_reader *reader = check_argument_count(count, 2) ? reader_of(arguments[0]) : NULL;
    const char *advice = NULL;
    int64_t index = 0;
    if (!reader || !(PyUnicode_Check(arguments[1]) ? !!(advice = read_text(arguments[1], "advice"))
                                                   : read_integer(arguments[1], "index", &index)))
        return NULL;
    pxi_page page;
    pxh_status status;
    WITHOUT_GIL(status, advice ? pxi_open_only_page(reader, advice, &page)
                               : pxi_open_page(reader, index, &page));
    if (!check_reading(status))
        return NULL;
    const int64_t shape[] = {page.shape.height, page.shape.width, page.shape.channels};
    return Py_BuildValue("ONiN", imports.dtypes[page.shape.type],
                         make_shape(shape[2] > 1 ? 3 : 2, shape), (int)page.last_channel,
                         PyBool_FromLong(page.is_turned));
}

/* read_rows(reader, rows), which are a slice of a new array with the page's type and shape */
static PyObject *read_rows(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    pxi_reader *reader = check_argument_count(count, 2) ? reader_of(arguments[0]) : NULL;
    Py_buffer rows;
    if (!reader || PyObject_GetBuffer(arguments[1], &rows, PyBUF_CONTIG) < 0)
        return NULL;
    pxh_status status;
    WITHOUT_GIL(status, pxi_read_rows(reader, rows.ndim > 1 ? rows.shape[0] : 0, rows.buf));
    PyBuffer_Release(&rows);
    return check_reading(status) ? Py_NewRef(Py_None) : NULL;
}

/* ---- Pipes ---------------------------------------------------------------------------------- */

static int64_t call_read(void *read, void *bytes, int64_t size)
{
    PyObject *chunk = PyObject_CallFunction(read, "L", (long long)size);
    int64_t count = chunk && PyBytes_Check(chunk) ? PyBytes_Size(chunk) : -1;
    if (count >= 0 && count <= size) {
        memcpy(bytes, PyBytes_AsString(chunk), (size_t)count);
    } else if (chunk) {
        PyErr_SetString(PyExc_TypeError, "the stream must be a blocking one of bytes");
        count = -1;
    }
    Py_XDECREF(chunk);
    return count;
}

static void destroy_pipe(PyObject *capsule)
{
    pxi_close_pipe(PyCapsule_GetPointer(capsule, PIPE));
    Py_XDECREF(PyCapsule_GetContext(capsule));
}

/* open_pipe(read) -> pipe, where read(size) waits for at least one byte */
static PyObject *open_pipe(PyObject *module, PyObject *read)
{
    (void)module;
    pxi_pipe *pipe = NULL;
    if (!check_status(pxi_open_pipe(call_read, read, INT64_MAX, &pipe)))
        return NULL;
    PyObject *capsule = PyCapsule_New(pipe, PIPE, destroy_pipe);
    if (capsule)
        PyCapsule_SetContext(capsule, Py_NewRef(read));
    else
        pxi_close_pipe(pipe);
    return capsule;
}

/* next_frame(pipe) -> bytes, which are empty after the last */
static PyObject *next_frame(PyObject *module, PyObject *capsule)
{
    (void)module;
    pxi_pipe *pipe = PyCapsule_GetPointer(capsule, PIPE);
    if (!pipe)
        return NULL;
    pxi_input frame;
    const pxh_status status = pxi_next_frame(pipe, &frame);
    if (PyErr_Occurred() || !check_status(status))
        return NULL;
    return PyBytes_FromStringAndSize((const char *)frame.bytes, (Py_ssize_t)frame.size);
}

/* ---- Grounds -------------------------------------------------------------------------------- */

/* choose_ground(template) -> ground; 0 for none */
static PyObject *choose_ground(PyObject *module, PyObject *object)
{
    (void)module;
    py_call call;
    call_start(&call, Py_None);
    const array *templ = call_image(&call, object, "the template", ARRAY_READ);
    return call_finish(&call,
                       call.failed ? NULL : PyLong_FromLong(pxi_choose_ground(&templ->image)));
}

/* lay_on_ground(image, ground) -> a NumPy array without alpha, or the image if it needs none */
static PyObject *lay_on_ground(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    int64_t ground = 0;
    if (!check_argument_count(count, 2) || !read_integer(arguments[1], "ground", &ground))
        return NULL;
    py_call call;
    call_start(&call, Py_None);
    const pxh_image *image = &call_image(&call, arguments[0], "the image", ARRAY_READ)->image;
    if (call.failed || !pxi_needs_ground(image))
        return call_finish(&call, Py_NewRef(arguments[0]));
    const int64_t shape[] = {image->height, image->width, image->channels - 1};
    const array *laid = call_output(&call, Py_None, NULL, image->type, 3, shape);
    CALL_RUN(&call, (pxi_lay_on_ground(image, (pxi_ground)ground, &laid->image), PXH_OK));
    return call_finish(&call, Py_XNewRef(laid->object));
}

PyMethodDef file_functions[] = {
    {"load_libvips", load_libvips, METH_O, NULL},
    {"forget_libvips_threads", forget_libvips_threads, METH_NOARGS, NULL},
    FUNCTION(open_reader),
    {"close_reader", close_reader, METH_O, NULL},
    FUNCTION(open_page),
    FUNCTION(read_rows),
    {"open_pipe", open_pipe, METH_O, NULL},
    {"next_frame", next_frame, METH_O, NULL},
    {"choose_ground", choose_ground, METH_O, NULL},
    FUNCTION(lay_on_ground),
    {0},
};
