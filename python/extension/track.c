/* Tracking and registration. */
#include "call.h"

/* One member of every vector, as an array in the library of `like`. The gradient, which has
 * four channels, becomes two more axes. */
static PyObject *gather(const array *like, const pxh_image *member)
{
    py_call call;
    call_start(&call, Py_None);
    const int64_t shape[] = {member->height, member->width, 2, 2};
    const array *to =
        call_output(&call, Py_None, like, member->type, member->channels > 1 ? 4 : 2, shape);
    CALL_RUN(&call, pxh_copy(call.context, member, &to->image));
    return call_finish(&call, Py_XNewRef(to->object));
}

/* `vectors` is a view with a pixel for each. */
static pxh_image member_view(pxh_image vectors, size_t offset, int64_t channels, pxh_type type)
{
    vectors.data = (char *)vectors.data + offset;
    vectors.channels = channels;
    vectors.channel_stride = (int64_t)pxh_type_size(type);
    vectors.type = type;
    return vectors;
}

/* (x, y, dx, dy, score, valid, flags, gradient, error) */
static PyObject *make_field(const array *like, pxh_image vectors)
{
#define MEMBER(name, channels, type)                                                               \
    member_view(vectors, offsetof(pxh_vector, name), channels, type)
    const pxh_image members[] = {
        MEMBER(x, 1, PXH_FLOAT64),        MEMBER(y, 1, PXH_FLOAT64),     MEMBER(dx, 1, PXH_FLOAT64),
        MEMBER(dy, 1, PXH_FLOAT64),       MEMBER(score, 1, PXH_FLOAT64), MEMBER(valid, 1, PXH_BOOL),
        MEMBER(flags, 1, PXH_INT32), /* PyTorch has few operations on uint32 */
        MEMBER(gradient, 4, PXH_FLOAT64), MEMBER(error, 1, PXH_FLOAT64),
    };
    enum { FIELD_COUNT = sizeof members / sizeof *members };
    PyObject *field = PyTuple_New(FIELD_COUNT);
    for (int i = 0; field && i < FIELD_COUNT; i++) {
        PyObject *gathered = gather(like, &members[i]);
        if (!gathered || PyTuple_SetItem(field, i, gathered) < 0)
            Py_CLEAR(field);
    }
    return field;
}

/* The library takes a radius of 0 for none, which Python spells None. */
static bool read_radius(PyObject *object, int64_t *radius)
{
    if (object == Py_None)
        return true;
    if (!read_integer(object, "radius", radius))
        return false;
    if (*radius < 1)
        PyErr_Format(PyExc_ValueError, "radius must be at least 1, or None, not %S", object);
    return *radius >= 1;
}

static bool read_options(PyObject *tuple, pxh_track_options *options)
{
    PyObject *window, *step, *radius, *deform;
    return PyArg_UnpackTuple(tuple, "options", 4, 4, &window, &step, &radius, &deform) &&
           read_integer(window, "window", &options->window) &&
           read_integer(step, "step", &options->step) && read_radius(radius, &options->radius) &&
           read_flag(deform, &options->deform);
}

static const pxh_image *read_mask(py_call *call, PyObject *mask)
{
    return mask == Py_None ? NULL : &call_image(call, mask, "mask", ARRAY_READ)->image;
}

/* track(before, after, mask, (window, step, radius, deform), None or contiguous (N, 2) float64,
 * device) -> the arrays of a Field */
static PyObject *track(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    pxh_track_options options = PXH_TRACK_OPTIONS_INIT;
    if (!check_argument_count(count, 6) || !read_options(arguments[3], &options))
        return NULL;
    py_call call;
    call_start(&call, arguments[5]);
    const array *before = call_image(&call, arguments[0], "before", ARRAY_READ);
    const array *after = call_image(&call, arguments[1], "after", ARRAY_READ);
    options.mask = read_mask(&call, arguments[2]);
    if (arguments[4] != Py_None) {
        const array *points = call_array(&call, arguments[4], "points", ARRAY_READ);
        options.points = points->image.data;
        options.point_count = (size_t)points->image.height;
    }
    int64_t columns = 0, rows = 0;
    call.failed =
        call.failed || !check_status(pxh_track_shape(&before->image, &options, &columns, &rows));
    /* The vectors lie where the first frame does, as the field will. */
    const int64_t shape[] = {rows, columns, sizeof(pxh_vector) / sizeof(double)};
    const array *like = before->image.memory == PXH_MEMORY_HOST ? NULL : before;
    const pxh_image vectors = call_output(&call, Py_None, like, PXH_FLOAT64, 3, shape)->image;
    options.memory = vectors.memory;
    CALL_RUN(&call, pxh_track(call.context, &before->image, &after->image, &options, vectors.data));
    PyObject *field = call.failed ? NULL : make_field(before, vectors);
    return call_finish(&call, field);
}

/* register_frames(before, after, mask, min_overlap, device) -> (dx, dy, score, overlap) or None */
static PyObject *register_frames(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    pxh_register_options options = PXH_REGISTER_OPTIONS_INIT;
    if (!check_argument_count(count, 5) ||
        !read_double(arguments[3], "min_overlap", &options.min_overlap))
        return NULL;
    py_call call;
    call_start(&call, arguments[4]);
    const array *before = call_image(&call, arguments[0], "before", ARRAY_READ);
    const array *after = call_image(&call, arguments[1], "after", ARRAY_READ);
    options.mask = read_mask(&call, arguments[2]);
    pxh_shift shift;
    bool found = false;
    CALL_RUN(&call,
             pxh_register(call.context, &before->image, &after->image, &options, &shift, &found));
    return call_finish(&call,
                       found ? Py_BuildValue("dddd", shift.dx, shift.dy, shift.score, shift.overlap)
                             : Py_NewRef(Py_None));
}

PyMethodDef track_functions[] = {FUNCTION(track), FUNCTION(register_frames), {0}};
