/* The arguments and the results of search.h. */
#include "search.h"

bool read_rect(PyObject *object, const char *name, pxh_rect *rect)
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

static bool read_search(PyObject *tuple, search *asked)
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

const pxh_template *start_search(py_call *call, PyObject *const *arguments, search *asked)
{
    call_start(call, arguments[3]);
    const pxh_template *templ = call->failed ? NULL : read_template(arguments[1]);
    call_require(call, templ && read_search(arguments[2], asked));
    return templ;
}

const pxh_template **read_searches(PyObject *tuple, PyObject *options, search *asked)
{
    const Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0 || !read_search(options, asked))
        return NULL;
    const pxh_template **templates = PyMem_Calloc((size_t)count, sizeof(pxh_template *));
    if (!templates)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; templates && i < count; i++) {
        templates[i] = read_template(PyTuple_GetItem(tuple, i));
        if (!templates[i]) {
            PyMem_Free(templates);
            return NULL;
        }
    }
    return templates;
}

pxh_hits *open_hit_lists(py_call *call, Py_ssize_t count)
{
    pxh_hits *hits = call->failed ? NULL : PyMem_Calloc((size_t)count, sizeof *hits);
    call_require(call, call->failed || hits || PyErr_NoMemory());
    return hits;
}

void free_hit_lists(pxh_hits *hits, Py_ssize_t count)
{
    for (Py_ssize_t i = 0; hits && i < count; i++)
        pxh_hits_free(&hits[i]);
    PyMem_Free(hits);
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

PyObject *pack_candidates(const pxh_hits *candidates)
{
    return PyBytes_FromStringAndSize((const char *)candidates->items,
                                     (Py_ssize_t)(candidates->count * sizeof(pxh_hit)));
}
