/* Score maps and searches of volumes. */
#include "call.h"

/* A call's arrays as the library takes them. */
typedef struct volumes {
    const array *borrowed; /* the volume */
    pxh_volume volume, templ, mask;
    pxh_volume_options options;
} volumes;

/* An array's image has its first axis as rows, its second as columns and its third as channels. */
static pxh_volume view_volume(const array *borrowed)
{
    const pxh_image *image = &borrowed->image;
    return (pxh_volume){.data = image->data,
                        .width = image->channels,
                        .height = image->width,
                        .depth = image->height,
                        .slice_stride = image->row_stride,
                        .row_stride = image->pixel_stride,
                        .voxel_stride = image->channel_stride,
                        .type = image->type,
                        .memory = image->memory};
}

static void require_three_axes(py_call *call, const array *checked, const char *name,
                               const array *other, const char *other_name)
{
    if (call->failed || checked->ndim == 3)
        return;
    PyObject *shape = make_shape(checked->ndim, checked->shape);
    PyObject *other_shape = shape ? make_shape(other->ndim, other->shape) : NULL;
    if (other_shape)
        PyErr_Format(PyExc_ValueError, "%s has shape %R but must be (D, H, W); %s has shape %R",
                     name, shape, other_name, other_shape);
    Py_XDECREF(shape);
    Py_XDECREF(other_shape);
    call->failed = true;
}

/* From the first five arguments: volume, template, method, mask and device. */
static void start_call(py_call *call, PyObject *const *arguments, volumes *given)
{
    given->options = (pxh_volume_options)PXH_VOLUME_OPTIONS_INIT;
    call_start(call, arguments[4]);
    call_require(call, call->failed || read_method(arguments[2], &given->options.method));
    given->borrowed = call_array(call, arguments[0], "the volume", ARRAY_READ);
    const array *templ = call_array(call, arguments[1], "the template", ARRAY_READ);
    require_three_axes(call, given->borrowed, "the volume", templ, "the template");
    require_three_axes(call, templ, "the template", given->borrowed, "the volume");
    given->volume = view_volume(given->borrowed);
    given->templ = view_volume(templ);
    if (arguments[3] == Py_None)
        return;
    const array *mask = call_array(call, arguments[3], "the mask", ARRAY_READ);
    require_three_axes(call, mask, "the mask", templ, "the template");
    given->mask = view_volume(mask);
    given->options.mask = &given->mask;
}

/* volume_map(volume, template, method, mask, device, dtype, out) -> array */
static PyObject *volume_map(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    pxh_type type = PXH_FLOAT32;
    if (!check_argument_count(count, 7) || !read_type(arguments[5], &type))
        return NULL;
    py_call call;
    volumes given;
    start_call(&call, arguments, &given);
    const int64_t shape[] = {given.volume.depth - given.templ.depth + 1,
                             given.volume.height - given.templ.height + 1,
                             given.volume.width - given.templ.width + 1};
    /* A template that does not fit is left for the library to refuse. */
    const array *map = shape[0] > 0 && shape[1] > 0 && shape[2] > 0
                           ? call_output(&call, arguments[6], given.borrowed, type, 3, shape)
                           : NULL;
    const pxh_volume scores = map ? view_volume(map) : (pxh_volume){0};
    CALL_RUN(&call, pxh_volume_score_map(call.context, &given.volume, &given.templ, &given.options,
                                         &scores));
    return call_finish(&call, map ? Py_XNewRef(map->object) : NULL);
}

static PyObject *list_hits(const pxh_volume_hit *hits, size_t count)
{
    PyObject *list = PyList_New(0);
    for (const pxh_volume_hit *hit = hits; list && hit < hits + count; hit++) {
        PyObject *fields = Py_BuildValue(
            "LLLLLLdd(ddd)", (long long)hit->x, (long long)hit->y, (long long)hit->z,
            (long long)hit->width, (long long)hit->height, (long long)hit->depth, hit->score,
            hit->difference, hit->center[0], hit->center[1], hit->center[2]);
        if (!fields || PyList_Append(list, fields) < 0 || PyErr_CheckSignals() < 0)
            Py_CLEAR(list);
        Py_XDECREF(fields);
    }
    return list;
}

/* volume_find(volume, template, method, mask, device, threshold, limit, overlap, subpixel,
 *             exhaustive, is_best) -> a tuple of fields for each hit */
static PyObject *volume_find(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    if (!check_argument_count(count, 11))
        return NULL;
    py_call call;
    volumes given;
    start_call(&call, arguments, &given);
    pxh_volume_options *options = &given.options;
    double threshold = 0;
    call_require(&call, call.failed || (read_optional(arguments[5], "threshold", &threshold,
                                                      &options->threshold) &&
                                        read_limit(arguments[6], &options->limit) &&
                                        read_double(arguments[7], "overlap", &options->overlap) &&
                                        read_flag(arguments[8], &options->subpixel) &&
                                        read_flag(arguments[9], &options->exhaustive)));
    if (arguments[10] == Py_True) {
        pxh_volume_hit hit;
        bool found = false;
        CALL_RUN(&call,
                 pxh_volume_best(call.context, &given.volume, &given.templ, options, &hit, &found));
        return call_finish(&call, call.failed ? NULL : list_hits(&hit, found));
    }
    pxh_volume_hits hits = {0};
    CALL_RUN(&call, pxh_volume_find(call.context, &given.volume, &given.templ, options, &hits));
    PyObject *list = call.failed ? NULL : list_hits(hits.items, hits.count);
    pxh_volume_hits_free(&hits);
    return call_finish(&call, list);
}

PyMethodDef volume_functions[] = {
    FUNCTION(volume_map),
    FUNCTION(volume_find),
    {0},
};
