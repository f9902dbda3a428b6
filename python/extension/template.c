/* Prepared templates, held in capsules. */
#include "call.h"

static const char capsule_name[] = "pixhound.template";

static void destroy_capsule(PyObject *capsule)
{
    pxh_template_destroy(PyCapsule_GetPointer(capsule, capsule_name));
}

const pxh_template *read_template(PyObject *prepared)
{
    return PyCapsule_GetPointer(prepared, capsule_name);
}

static bool read_alpha(PyObject *object, pxh_alpha *alpha)
{
    *alpha = object == Py_True    ? PXH_ALPHA_LAST
             : object == Py_False ? PXH_ALPHA_NONE
                                  : PXH_ALPHA_AUTO;
    if (*alpha != PXH_ALPHA_AUTO || object == Py_None)
        return true;
    PyErr_Format(PyExc_TypeError, "alpha must be True, False or None, not %.80R", object);
    return false;
}

/* Points `option` at `range` unless the object is None. */
static bool read_range(PyObject *object, const char *name, pxh_range *range,
                       const pxh_range **option)
{
    double ends[2];
    if (object == Py_None)
        return true;
    const bool is_single = PyNumber_Check(object) && PyObject_Length(object) < 0;
    PyErr_Clear();
    if (is_single ? !read_double(object, name, ends)
                  : !read_doubles(object, name, "(low, high) or one number", 2, ends))
        return false;
    *range = (pxh_range){ends[0], ends[!is_single]};
    *option = range;
    return true;
}

/* Leaves `value` 0 if the object is None. */
static bool read_positive(PyObject *object, const char *name, double *value)
{
    if (object == Py_None)
        return true;
    if (!read_double(object, name, value))
        return false;
    if (!(*value > 0))
        PyErr_Format(PyExc_ValueError, "%s must be above 0, or None, not %R", name, object);
    return *value > 0;
}

static bool read_polarity(PyObject *object, pxh_polarity *polarity)
{
    static const char *const names[] = {"same", "either", "local"};
    const char *name = read_text(object, "polarity");
    for (*polarity = PXH_POLARITY_SAME; name && *polarity <= PXH_POLARITY_LOCAL; ++*polarity)
        if (strcmp(name, names[*polarity]) == 0)
            return true;
    if (name)
        PyErr_Format(PyExc_ValueError, "polarity must be \"same\", \"either\" or \"local\", not %R",
                     object);
    return false;
}

/* The options, and the values that they point to. */
typedef struct template_settings {
    pxh_template_options options;
    pxh_range angle, scale, stretch;
    PyObject *mask;
} template_settings;

/* From the Settings of _options.py. */
static bool read_settings(PyObject *tuple, template_settings *named)
{
    PyObject *method, *alpha, *angle, *scale, *stretch, *angle_step, *mirror, *polarity, *contrast;
    pxh_template_options *options = &named->options;
    *options = (pxh_template_options)PXH_TEMPLATE_OPTIONS_INIT;
    return PyArg_UnpackTuple(tuple, "settings", 10, 10, &method, &named->mask, &alpha, &angle,
                             &scale, &stretch, &angle_step, &mirror, &polarity, &contrast) &&
           read_method(method, &options->method) && read_alpha(alpha, &options->alpha) &&
           read_range(angle, "angle", &named->angle, &options->angle) &&
           read_range(scale, "scale", &named->scale, &options->scale) &&
           read_range(stretch, "stretch", &named->stretch, &options->stretch) &&
           read_positive(angle_step, "angle_step", &options->angle_step) &&
           read_flag(mirror, &options->mirror) && read_polarity(polarity, &options->polarity) &&
           read_positive(contrast, "contrast", &options->contrast);
}

/* prepare(pixels, settings) -> prepared */
static PyObject *prepare(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    template_settings named;
    if (!check_argument_count(count, 2) || !read_settings(arguments[1], &named))
        return NULL;

    py_call call;
    call_start(&call, Py_None);
    const array *pixels = call_image(&call, arguments[0], "the template", ARRAY_READ);
    if (named.mask != Py_None)
        named.options.mask = &call_image(&call, named.mask, "the mask", ARRAY_READ)->image;
    pxh_template *templ = NULL;
    CALL_RUN(&call, pxh_template_create(call.context, &pixels->image, &named.options, &templ));
    PyObject *capsule = call.failed ? NULL : PyCapsule_New(templ, capsule_name, destroy_capsule);
    if (!capsule)
        pxh_template_destroy(templ);
    return call_finish(&call, capsule);
}

/* margin(prepared) -> how far a part's pixels must reach beyond what it owns */
static PyObject *margin(PyObject *module, PyObject *prepared)
{
    (void)module;
    const pxh_template *templ = read_template(prepared);
    return templ ? PyLong_FromLongLong(pxh_template_describe(templ).margin) : NULL;
}

/* kind(prepared) -> its name */
static PyObject *kind(PyObject *module, PyObject *prepared)
{
    (void)module;
    const pxh_template *templ = read_template(prepared);
    if (!templ)
        return NULL;
    pxh_kind found = PXH_KIND_PHOTOGRAPHED;
    py_call call;
    call_start(&call, Py_None);
    CALL_RUN(&call, pxh_template_kind(call.context, templ, &found));
    return call_finish(&call, call.failed ? NULL : PyUnicode_FromString(pxh_kind_name(found)));
}

/* Room for the template's edges, as bytes. */
static PyObject *make_edges(const pxh_template *templ)
{
    const size_t count = pxh_template_edges(templ, NULL);
    return PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(count * sizeof(pxh_edge)));
}

/* edges(prepared) -> the template's edges, as bytes */
static PyObject *edges(PyObject *module, PyObject *prepared)
{
    (void)module;
    const pxh_template *templ = read_template(prepared);
    PyObject *packed = templ ? make_edges(templ) : NULL;
    if (packed)
        pxh_template_edges(templ, (pxh_edge *)PyBytes_AsString(packed));
    return packed;
}

/* trace_edges(image, prepared, (x, y, angle, scale, stretch, mirrored)) -> the same, at that pose
 */
static PyObject *trace_edges(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    double pose[6];
    const pxh_template *templ = check_argument_count(count, 3) ? read_template(arguments[1]) : NULL;
    if (!templ || !read_doubles(arguments[2], "the hit", "a pose", 6, pose))
        return NULL;
    const pxh_hit hit = {.center = {pose[0], pose[1]},
                         .angle = pose[2],
                         .scale = pose[3],
                         .stretch = pose[4],
                         .mirrored = pose[5] != 0};
    PyObject *packed = make_edges(templ);
    if (!packed)
        return NULL;
    pxh_edge *traced = (pxh_edge *)PyBytes_AsString(packed);
    py_call call;
    call_start(&call, Py_None);
    const array *image = call_image(&call, arguments[0], "the image", ARRAY_READ);
    CALL_RUN(&call, pxh_trace_edges(call.context, &image->image, templ, &hit, traced));
    return call_finish(&call, packed);
}

PyMethodDef template_functions[] = {
    FUNCTION(trace_edges),
    {"edges", edges, METH_O, NULL},
    FUNCTION(prepare),
    {"margin", margin, METH_O, NULL},
    {"kind", kind, METH_O, NULL},
    {0},
};
