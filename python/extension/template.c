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
    if (!read_doubles(object, name, "(low, high)", 2, ends))
        return false;
    *range = (pxh_range){ends[0], ends[1]};
    *option = range;
    return true;
}

/* prepare(pixels, method, mask, alpha, angle, scale) -> prepared */
static PyObject *prepare(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    pxh_template_options options = PXH_TEMPLATE_OPTIONS_INIT;
    pxh_range angle, scale;
    if (!check_argument_count(count, 6) || !read_method(arguments[1], &options.method) ||
        !read_alpha(arguments[3], &options.alpha) ||
        !read_range(arguments[4], "angle", &angle, &options.angle) ||
        !read_range(arguments[5], "scale", &scale, &options.scale))
        return NULL;

    py_call call;
    call_start(&call, Py_None);
    const array *pixels = call_image(&call, arguments[0], "the template", ARRAY_READ);
    if (arguments[2] != Py_None)
        options.mask = &call_image(&call, arguments[2], "the mask", ARRAY_READ)->image;
    pxh_template *templ = NULL;
    CALL_RUN(&call, pxh_template_create(call.context, &pixels->image, &options, &templ));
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

PyMethodDef template_functions[] = {
    FUNCTION(prepare),
    {"margin", margin, METH_O, NULL},
    {0},
};
