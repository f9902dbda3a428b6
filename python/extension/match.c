/* Score maps and searches. */
#include "search.h"

/* NULL if the template does not fit, which is left for the library to say. */
static const array *map_for(py_call *call, PyObject *out, const array *image, int64_t width,
                            int64_t height, pxh_type type)
{
    const int64_t shape[] = {image->image.height - height + 1, image->image.width - width + 1};
    return shape[0] > 0 && shape[1] > 0 ? call_output(call, out, image, type, 2, shape) : NULL;
}

/* score_map(image, prepared, dtype, out, device) -> array */
static PyObject *score_map(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    pxh_type type = PXH_FLOAT32;
    const pxh_template *templ = check_argument_count(count, 5) ? read_template(arguments[1]) : NULL;
    if (!templ || !read_type(arguments[2], &type))
        return NULL;
    py_call call;
    call_start(&call, arguments[4]);
    const array *image = call_image(&call, arguments[0], "the image", ARRAY_READ);
    const pxh_template_info info = pxh_template_describe(templ);
    const array *map = map_for(&call, arguments[3], image, info.width, info.height, type);
    CALL_RUN(&call, pxh_score_map(call.context, &image->image, templ, map ? &map->image : NULL));
    return call_finish(&call, map ? Py_XNewRef(map->object) : NULL);
}

/* weighted_map(image, pixels, weights, method, out) -> float32 array */
static PyObject *weighted_map(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    pxh_method method = PXH_ZNCC;
    if (!check_argument_count(count, 5) || !read_method(arguments[3], &method))
        return NULL;
    py_call call;
    call_start(&call, Py_None);
    const array *image = call_image(&call, arguments[0], "the image", ARRAY_READ);
    const pxh_image *pixels = &call_image(&call, arguments[1], "the template", ARRAY_READ)->image;
    const pxh_image *weights = &call_image(&call, arguments[2], "the mask", ARRAY_READ)->image;
    const array *map =
        map_for(&call, arguments[4], image, pixels->width, pixels->height, PXH_FLOAT32);
    CALL_RUN(&call, pxh_weighted_map(call.context, &image->image, pixels, weights, method,
                                     map ? &map->image : NULL));
    return call_finish(&call, map ? Py_XNewRef(map->object) : NULL);
}

/* best(image, prepared, options, device) -> Hit | None */
static PyObject *best(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    if (!check_argument_count(count, 4))
        return NULL;
    py_call call;
    search asked = {0};
    const pxh_template *templ = start_search(&call, arguments, &asked);
    const array *image = call_image(&call, arguments[0], "the image", ARRAY_READ);
    pxh_hit hit;
    bool found = false;
    CALL_RUN(&call, pxh_best(call.context, &image->image, templ, &asked.options, &hit, &found));
    return call_finish(&call, found && !call.failed ? make_hit(&hit) : Py_NewRef(Py_None));
}

/* find_many(image, tuple of prepared, options, device) -> list[list[Hit]] */
static PyObject *find_many(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    search asked;
    const pxh_template **templates =
        check_argument_count(count, 4) ? read_searches(arguments[1], arguments[2], &asked) : NULL;
    if (!templates)
        return NULL;
    const Py_ssize_t size = PyTuple_Size(arguments[1]);
    py_call call;
    call_start(&call, arguments[3]);
    pxh_hits *hits = open_hit_lists(&call, size);
    const array *image = call_image(&call, arguments[0], "the image", ARRAY_READ);
    CALL_RUN(&call, pxh_find_many(call.context, &image->image, templates, (size_t)size,
                                  &asked.options, hits));
    PyObject *lists = call.failed ? NULL : make_hit_lists(hits, size);
    free_hit_lists(hits, size);
    PyMem_Free(templates);
    return call_finish(&call, lists);
}

/* find_part(pixels, prepared, options, device, (x, y, whole width, whole height), owned)
 * -> the candidates, as bytes for select_many */
static PyObject *find_part(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    if (!check_argument_count(count, 6))
        return NULL;
    py_call call;
    search asked = {0};
    const pxh_template *templ = start_search(&call, arguments, &asked);
    pxh_rect place = {0}, owned = {0};
    call_require(&call, call.failed || (read_rect(arguments[4], "place", &place) &&
                                        read_rect(arguments[5], "owned", &owned)));
    const pxh_part part = {.pixels =
                               call_image(&call, arguments[0], "the image", ARRAY_READ)->image,
                           .x = place.x,
                           .y = place.y,
                           .whole_width = place.width,
                           .whole_height = place.height,
                           .owned = owned};
    pxh_hits hits = {0};
    CALL_RUN(&call, pxh_find_part(call.context, &part, templ, &asked.options, &hits));
    PyObject *packed = call.failed ? NULL : pack_candidates(&hits);
    pxh_hits_free(&hits);
    return call_finish(&call, packed);
}

static bool unpack_candidates(PyObject *bytes, pxh_hits *hits)
{
    char *packed = NULL;
    Py_ssize_t size = 0;
    if (!bytes || PyBytes_AsStringAndSize(bytes, &packed, &size) < 0)
        return false;
    const size_t length = (size_t)size / sizeof(pxh_hit);
    *hits = (pxh_hits){.items = PyMem_Malloc((size_t)size), .count = length, .capacity = length};
    if (!hits->items)
        return PyErr_NoMemory();
    memcpy(hits->items, packed, (size_t)size);
    return true;
}

/* select_many(tuple of prepared, options, tuple of each one's candidates from every part)
 * -> list[list[Hit]] */
static PyObject *select_many(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    search asked;
    const pxh_template **templates =
        check_argument_count(count, 3) ? read_searches(arguments[0], arguments[1], &asked) : NULL;
    if (!templates)
        return NULL;
    const Py_ssize_t size = PyTuple_Size(arguments[0]);
    pxh_hits *hits = PyMem_Calloc((size_t)size, sizeof *hits);
    bool ok = hits != NULL;
    if (!ok)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < size && ok; i++)
        ok = unpack_candidates(PyTuple_GetItem(arguments[2], i), &hits[i]);
    if (ok) {
        PyThreadState *thread = PyEval_SaveThread();
        const pxh_status status = pxh_select_many(templates, (size_t)size, &asked.options, hits);
        PyEval_RestoreThread(thread);
        ok = check_status(status);
    }
    PyObject *lists = ok ? make_hit_lists(hits, size) : NULL;
    for (Py_ssize_t i = 0; hits && i < size; i++)
        PyMem_Free(hits[i].items);
    PyMem_Free(hits);
    PyMem_Free(templates);
    return lists;
}

/* describe_miss(image, prepared, options, device) -> why such a search finds nothing */
static PyObject *describe_miss(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    if (!check_argument_count(count, 4))
        return NULL;
    py_call call;
    search asked = {0};
    const pxh_template *templ = start_search(&call, arguments, &asked);
    const array *image = call_image(&call, arguments[0], "the image", ARRAY_READ);
    pxh_find_options loose = asked.options;
    loose.threshold = loose.tolerance = NULL;
    loose.verify = PXH_VERIFY_EXPLAIN;
    pxh_hit closest;
    bool found = false;
    char text[256] = "";
    CALL_RUN(&call, pxh_best(call.context, &image->image, templ, &loose, &closest, &found));
    CALL_RUN(&call,
             pxh_describe_miss(templ, &asked.options, found ? &closest : NULL, text, sizeof text));
    return call_finish(&call, call.failed ? NULL : PyUnicode_FromString(text));
}

PyMethodDef match_functions[] = {
    FUNCTION(score_map), FUNCTION(weighted_map), FUNCTION(best),          FUNCTION(find_many),
    FUNCTION(find_part), FUNCTION(select_many),  FUNCTION(describe_miss), {0},
};
