/* Score maps and searches. */
#include "call.h"
#include "search.h"

static bool read_rect(PyObject *object, const char *name, pxh_rect *rect)
{
    int64_t values[4];
    if (!read_integers(object, name, "four integers (x, y, width, height)", 4, values))
        return false;
    *rect = (pxh_rect){values[0], values[1], values[2], values[3]};
    return true;
}

static bool read_verify(PyObject *object, pxh_verify *verify)
{
    bool is_on = false;
    if (object == Py_None)
        return true;
    if (!read_flag(object, &is_on))
        return false;
    *verify = is_on ? PXH_VERIFY_ON : PXH_VERIFY_OFF;
    return true;
}

bool read_search(PyObject *tuple, search *asked)
{
    PyObject *threshold, *limit, *overlap, *tolerance, *region, *subpixel, *exhaustive;
    PyObject *verify, *overhang, *compete;
    pxh_find_options *options = &asked->options;
    *options = (pxh_find_options)PXH_FIND_OPTIONS_INIT;
    if (!PyArg_UnpackTuple(tuple, "options", 10, 10, &threshold, &limit, &overlap, &tolerance,
                           &region, &subpixel, &exhaustive, &verify, &overhang, &compete))
        return false;
    options->region = region == Py_None ? NULL : &asked->region;
    return read_optional(threshold, "threshold", &asked->threshold, &options->threshold) &&
           read_limit(limit, &options->limit) &&
           read_double(overlap, "overlap", &options->overlap) &&
           read_optional(tolerance, "tolerance", &asked->tolerance, &options->tolerance) &&
           (!options->region || read_rect(region, "region", &asked->region)) &&
           read_flag(subpixel, &options->subpixel) && read_flag(exhaustive, &options->exhaustive) &&
           read_verify(verify, &options->verify) &&
           read_optional(overhang, "overhang", &asked->overhang, &options->overhang) &&
           read_flag(compete, &options->compete);
}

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
    search asked;
    const pxh_template *templ = check_argument_count(count, 4) ? read_template(arguments[1]) : NULL;
    if (!templ || !read_search(arguments[2], &asked))
        return NULL;
    py_call call;
    call_start(&call, arguments[3]);
    const array *image = call_image(&call, arguments[0], "the image", ARRAY_READ);
    pxh_hit hit;
    bool found = false;
    CALL_RUN(&call, pxh_best(call.context, &image->image, templ, &asked.options, &hit, &found));
    return call_finish(&call, found && !call.failed ? make_hit(&hit) : Py_NewRef(Py_None));
}

PyObject *make_hit_lists(const pxh_hits *hits, Py_ssize_t count)
{
    PyObject *lists = PyList_New(0);
    for (Py_ssize_t i = 0; lists && i < count; i++) {
        PyObject *list = hits[i].count ? make_hit_list(&hits[i]) : PyList_New(0);
        if (!list || PyList_Append(lists, list) < 0)
            Py_CLEAR(lists);
        Py_XDECREF(list);
    }
    return lists;
}

/* find_many(image, tuple of prepared, options, device) -> list[list[Hit]] */
static PyObject *find_many(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    search asked;
    const Py_ssize_t size = check_argument_count(count, 4) ? PyTuple_Size(arguments[1]) : -1;
    if (size < 0 || !read_search(arguments[2], &asked))
        return NULL;
    pxh_hits *hits = PyMem_Calloc((size_t)size, sizeof *hits + sizeof(pxh_template *));
    if (!hits)
        return PyErr_NoMemory();
    const pxh_template **templates = (const pxh_template **)(hits + size);

    py_call call;
    call_start(&call, arguments[3]);
    for (Py_ssize_t i = 0; i < size && !call.failed; i++) {
        templates[i] = read_template(PyTuple_GetItem(arguments[1], i));
        call.failed = !templates[i];
    }
    const array *image = call_image(&call, arguments[0], "the image", ARRAY_READ);
    CALL_RUN(&call, pxh_find_many(call.context, &image->image, templates, (size_t)size,
                                  &asked.options, hits));
    PyObject *lists = call.failed ? NULL : make_hit_lists(hits, size);
    for (Py_ssize_t i = 0; i < size; i++)
        pxh_hits_free(&hits[i]);
    PyMem_Free(hits);
    return call_finish(&call, lists);
}

PyObject *pack_candidates(const pxh_hits *candidates)
{
    return PyBytes_FromStringAndSize((const char *)candidates->items,
                                     (Py_ssize_t)(candidates->count * sizeof(pxh_hit)));
}

/* find_part(pixels, prepared, options, device, (x, y, whole width, whole height), owned)
 * -> the candidates, as bytes for select_many */
static PyObject *find_part(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    search asked;
    pxh_rect place, owned;
    const pxh_template *templ = check_argument_count(count, 6) ? read_template(arguments[1]) : NULL;
    if (!templ || !read_search(arguments[2], &asked) || !read_rect(arguments[4], "place", &place) ||
        !read_rect(arguments[5], "owned", &owned))
        return NULL;
    py_call call;
    call_start(&call, arguments[3]);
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
    const Py_ssize_t size = check_argument_count(count, 3) ? PyTuple_Size(arguments[0]) : -1;
    if (size < 0 || !read_search(arguments[1], &asked))
        return NULL;
    pxh_hits *hits = PyMem_Calloc((size_t)size, sizeof *hits + sizeof(pxh_template *));
    if (!hits)
        return PyErr_NoMemory();
    const pxh_template **templates = (const pxh_template **)(hits + size);
    bool ok = true;
    for (Py_ssize_t i = 0; i < size && ok; i++) {
        templates[i] = read_template(PyTuple_GetItem(arguments[0], i));
        ok = templates[i] && unpack_candidates(PyTuple_GetItem(arguments[2], i), &hits[i]);
    }
    if (ok) {
        PyThreadState *thread = PyEval_SaveThread();
        const pxh_status status = pxh_select_many(templates, (size_t)size, &asked.options, hits);
        PyEval_RestoreThread(thread);
        ok = check_status(status);
    }
    PyObject *lists = ok ? make_hit_lists(hits, size) : NULL;
    for (Py_ssize_t i = 0; i < size; i++)
        PyMem_Free(hits[i].items);
    PyMem_Free(hits);
    return lists;
}

/* describe_miss(image, prepared, options, device) -> why such a search finds nothing */
static PyObject *describe_miss(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    search asked;
    const pxh_template *templ = check_argument_count(count, 4) ? read_template(arguments[1]) : NULL;
    if (!templ || !read_search(arguments[2], &asked))
        return NULL;
    py_call call;
    call_start(&call, arguments[3]);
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
