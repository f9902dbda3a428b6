/* Inspecting, copying, converting and aligning pixels. */
#include "call.h"

/* inspect(image, name) -> (dtype, shape) */
static PyObject *inspect(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    const char *name = check_argument_count(count, 2) ? read_text(arguments[1], "name") : NULL;
    if (!name)
        return NULL;
    py_call call;
    call_start(&call, Py_None);
    const array *image = call_image(&call, arguments[0], name, ARRAY_READ);
    return call_finish(&call, call.failed ? NULL
                                          : Py_BuildValue("ON", imports.dtypes[image->image.type],
                                                          make_shape(image->ndim, image->shape)));
}

/* copy(array, name, like) -> a copy in `like`'s library and on its device; NumPy's for None */
static PyObject *copy(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    const char *name = check_argument_count(count, 3) ? read_text(arguments[1], "name") : NULL;
    if (!name)
        return NULL;
    py_call call;
    call_start(&call, Py_None);
    const array *like =
        arguments[2] == Py_None ? NULL : call_array(&call, arguments[2], "like", ARRAY_READ);
    const array *from = call_array(&call, arguments[0], name, ARRAY_READ);
    const array *to = call_output(&call, Py_None, like, from->image.type, from->ndim, from->shape);
    CALL_RUN(&call, pxh_copy(call.context, &from->image, &to->image));
    return call_finish(&call, Py_XNewRef(to->object));
}

/* In Python a form is (dtype, colours, least value, greatest value, white, ground). The
 * package chooses the ground. */
static PyObject *make_form(const pxh_form *form)
{
    return Py_BuildValue("sLdddi", pxh_type_name(form->type), (long long)form->colours,
                         form->values.low, form->values.high, form->white, 0);
}

static bool read_form(PyObject *tuple, pxh_form *form)
{
    PyObject *type = NULL;
    long long colours = 0;
    if (!PyArg_ParseTuple(tuple, "OLdddi", &type, &colours, &form->values.low, &form->values.high,
                          &form->white, &(int){0}))
        return false;
    form->colours = colours;
    return read_type(type, &form->type);
}

/* form_of(image) -> form */
static PyObject *form_of(PyObject *module, PyObject *object)
{
    (void)module;
    py_call call;
    call_start(&call, Py_None);
    const array *image = call_image(&call, object, "the image", ARRAY_READ);
    pxh_form form = {0};
    CALL_RUN(&call, pxh_form_of(call.context, &image->image, &form));
    return call_finish(&call, call.failed ? NULL : make_form(&form));
}

/* common_form(form, form) -> form */
static PyObject *common_form(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    pxh_form a, b;
    if (!check_argument_count(count, 2) || !read_form(arguments[0], &a) ||
        !read_form(arguments[1], &b))
        return NULL;
    const pxh_form common = pxh_common_form(&a, &b);
    return make_form(&common);
}

/* convert(image, own form, common form, channels) -> a NumPy array */
static PyObject *convert(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    pxh_form own, common;
    int64_t channels = 0;
    if (!check_argument_count(count, 4) || !read_form(arguments[1], &own) ||
        !read_form(arguments[2], &common) || !read_integer(arguments[3], "channels", &channels))
        return NULL;
    py_call call;
    call_start(&call, Py_None);
    const array *from = call_image(&call, arguments[0], "the image", ARRAY_READ);
    const int64_t shape[] = {from->image.height, from->image.width, channels};
    const array *to = call_output(&call, Py_None, NULL, common.type, channels == 1 ? 2 : 3, shape);
    CALL_RUN(&call, pxh_convert(call.context, &from->image, &own, &common, &to->image));
    return call_finish(&call, Py_XNewRef(to->object));
}

/* In Python a pose is (x, y, angle, scale, stretch, mirrored). */
static bool read_pose(PyObject *tuple, pxh_hit *hit)
{
    int mirrored = 0;
    *hit = (pxh_hit){0};
    const bool is_read = PyArg_ParseTuple(tuple, "dddddp", &hit->center.x, &hit->center.y,
                                          &hit->angle, &hit->scale, &hit->stretch, &mirrored);
    hit->mirrored = mirrored;
    return is_read;
}

/* hit_matrix(pose) -> two rows of three */
static PyObject *hit_matrix(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    pxh_hit hit;
    double m[2][3];
    if (!check_argument_count(count, 1) || !read_pose(arguments[0], &hit))
        return NULL;
    pxh_hit_matrix(&hit, m);
    return Py_BuildValue("(ddd)(ddd)", m[0][0], m[0][1], m[0][2], m[1][0], m[1][1], m[1][2]);
}

/* align(image, pose, width, height, device) -> array */
static PyObject *align(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    pxh_hit hit;
    int64_t shape[3] = {0};
    if (!check_argument_count(count, 5) || !read_pose(arguments[1], &hit) ||
        !read_integer(arguments[2], "width", &shape[1]) ||
        !read_integer(arguments[3], "height", &shape[0]))
        return NULL;
    py_call call;
    call_start(&call, arguments[4]);
    const array *from = call_image(&call, arguments[0], "the image", ARRAY_READ);
    shape[2] = from->image.channels;
    const array *to =
        call_output(&call, Py_None, from,
                    from->image.type == PXH_FLOAT64 ? PXH_FLOAT64 : PXH_FLOAT32, from->ndim, shape);
    CALL_RUN(&call, pxh_align(call.context, &from->image, &hit, &to->image));
    return call_finish(&call, Py_XNewRef(to->object));
}

PyMethodDef pixel_functions[] = {
    FUNCTION(hit_matrix),
    FUNCTION(align),
    FUNCTION(inspect),
    FUNCTION(copy),
    {"form_of", form_of, METH_O, NULL},
    FUNCTION(common_form),
    FUNCTION(convert),
    {0},
};
