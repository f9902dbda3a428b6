/* Watchers, held in capsules, and searches of a stack of frames. */
#include "search.h"

static const char capsule_name[] = "pixhound.watcher";

/* The capsule's context is the tuple of its templates, which it keeps alive. */
static void destroy_capsule(PyObject *capsule)
{
    pxh_watcher_destroy(PyCapsule_GetPointer(capsule, capsule_name));
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

/* create_watcher(tuple of prepared, options) -> watcher */
static PyObject *create_watcher(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    search asked;
    const pxh_template **templates =
        check_argument_count(count, 2) ? read_searches(arguments[0], arguments[1], &asked) : NULL;
    if (!templates)
        return NULL;
    pxh_watcher *watcher = NULL;
    const bool ok = check_status(pxh_watcher_create(templates, (size_t)PyTuple_Size(arguments[0]),
                                                    &asked.options, &watcher));
    PyMem_Free(templates);
    PyObject *capsule = ok ? PyCapsule_New(watcher, capsule_name, destroy_capsule) : NULL;
    if (capsule)
        PyCapsule_SetContext(capsule, Py_NewRef(arguments[0]));
    else
        pxh_watcher_destroy(watcher);
    return capsule;
}

/* update_watcher(watcher, frame, device, last) -> list[list[Hit]]. `last` is None or what the last
 * update gave, and is given again if nothing has changed. */
static PyObject *update_watcher(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    pxh_watcher *watcher =
        check_argument_count(count, 4) ? PyCapsule_GetPointer(arguments[0], capsule_name) : NULL;
    if (!watcher)
        return NULL;
    const Py_ssize_t size = PyTuple_Size(PyCapsule_GetContext(arguments[0]));
    py_call call;
    call_start(&call, arguments[2]);
    pxh_hits *hits = open_hit_lists(&call, size);
    const array *frame = call_image(&call, arguments[1], "the image", ARRAY_READ);
    bool has_changed = true;
    CALL_RUN(&call, pxh_watcher_update(call.context, watcher, &frame->image, hits, &has_changed));
    PyObject *lists = call.failed                              ? NULL
                      : has_changed || arguments[3] == Py_None ? make_hit_lists(hits, size)
                                                               : Py_NewRef(arguments[3]);
    free_hit_lists(hits, size);
    return call_finish(&call, lists);
}

/* watcher_candidates(watcher, index) -> bytes for select_many */
static PyObject *watcher_candidates(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    int64_t index = 0;
    const pxh_watcher *watcher =
        check_argument_count(count, 2) ? PyCapsule_GetPointer(arguments[0], capsule_name) : NULL;
    if (!watcher || !read_integer(arguments[1], "index", &index))
        return NULL;
    const pxh_hits *candidates = pxh_watcher_candidates(watcher, (size_t)index);
    return candidates ? pack_candidates(candidates)
                      : PyErr_Format(PyExc_IndexError, "the watcher has no such template");
}

/* find_each(stack, prepared, options, device) -> list[list[Hit]] */
static PyObject *find_each(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    if (!check_argument_count(count, 4))
        return NULL;
    py_call call;
    search asked = {0};
    const pxh_template *templ = start_search(&call, arguments, &asked);
    const array *stack = call_image(&call, arguments[0], "a frame", ARRAY_STACK);
    const Py_ssize_t size = (Py_ssize_t)stack->frame_count;
    pxh_hits *hits = PyMem_Calloc((size_t)size, sizeof *hits + sizeof(pxh_image));
    if (!hits)
        return call_finish(&call, PyErr_NoMemory());
    pxh_image *frames = (pxh_image *)(hits + size);
    for (Py_ssize_t i = 0; i < size; i++) {
        frames[i] = stack->image;
        frames[i].data = (char *)stack->image.data + i * stack->frame_stride;
    }
    CALL_RUN(&call, pxh_find_each(call.context, frames, (size_t)size, templ, &asked.options, hits));
    PyObject *lists = call.failed ? NULL : make_hit_lists(hits, size);
    free_hit_lists(hits, size);
    return call_finish(&call, lists);
}

PyMethodDef watch_functions[] = {
    FUNCTION(create_watcher),
    FUNCTION(update_watcher),
    FUNCTION(watcher_candidates),
    FUNCTION(find_each),
    {0},
};
