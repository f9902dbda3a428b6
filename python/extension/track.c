/* Tracking. */
#include "call.h"

enum { NUMBER_COUNT = 5, FIELD_COUNT = NUMBER_COUNT + 2 };

/* One member of every vector, as an array in the library of `like`. */
static PyObject *gather(const array *like, const pxh_image *member)
{
    py_call call;
    call_start(&call, Py_None);
    const int64_t shape[] = {member->height, member->width};
    const array *to = call_output(&call, Py_None, like, member->type, 2, shape);
    CALL_RUN(&call, pxh_copy(call.context, member, &to->image));
    return call_finish(&call, Py_XNewRef(to->object));
}

/* (x, y, dx, dy, score, valid, flags) */
static PyObject *make_field(const array *like, const pxh_vector *vectors, bool *valid,
                            int64_t columns, int64_t rows)
{
    static const size_t offsets[] = {
        offsetof(pxh_vector, x),  offsetof(pxh_vector, y),     offsetof(pxh_vector, dx),
        offsetof(pxh_vector, dy), offsetof(pxh_vector, score),
    };
    pxh_image members[FIELD_COUNT];
    pxh_image member = pxh_image_view(NULL, columns, rows, 1, PXH_FLOAT64);
    member.pixel_stride = sizeof *vectors;
    member.row_stride = columns * member.pixel_stride;
    for (int i = 0; i < NUMBER_COUNT; i++) {
        members[i] = member;
        members[i].data = (char *)vectors + offsets[i];
    }
    for (int64_t i = 0; i < columns * rows; i++)
        valid[i] = !vectors[i].flags;
    members[NUMBER_COUNT] = pxh_image_view(valid, columns, rows, 1, PXH_BOOL);
    member.data = (char *)vectors + offsetof(pxh_vector, flags);
    member.type = PXH_INT32; /* PyTorch has few operations on uint32 */
    members[NUMBER_COUNT + 1] = member;

    PyObject *field = PyTuple_New(FIELD_COUNT);
    for (int i = 0; field && i < FIELD_COUNT; i++) {
        PyObject *gathered = gather(like, &members[i]);
        if (!gathered || PyTuple_SetItem(field, i, gathered) < 0)
            Py_CLEAR(field);
    }
    return field;
}

static bool read_grid(PyObject *tuple, pxh_track_options *options)
{
    PyObject *window, *step, *radius;
    return PyArg_UnpackTuple(tuple, "grid", 3, 3, &window, &step, &radius) &&
           read_integer(window, "window", &options->window) &&
           read_integer(step, "step", &options->step) &&
           read_integer(radius, "radius", &options->radius);
}

/* track(before, after, (window, step, radius), None or contiguous (N, 2) float64, device)
 * -> the arrays of a Field */
static PyObject *track(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    pxh_track_options options = PXH_TRACK_OPTIONS_INIT;
    if (!check_argument_count(count, 5) || !read_grid(arguments[2], &options))
        return NULL;
    py_call call;
    call_start(&call, arguments[4]);
    const array *before = call_image(&call, arguments[0], "before", ARRAY_READ);
    const array *after = call_image(&call, arguments[1], "after", ARRAY_READ);
    if (arguments[3] != Py_None) {
        const array *points = call_array(&call, arguments[3], "points", ARRAY_READ);
        options.points = points->image.data;
        options.point_count = (size_t)points->image.height;
    }
    int64_t columns = 0, rows = 0;
    call.failed =
        call.failed || !check_status(pxh_track_shape(&before->image, &options, &columns, &rows));
    const size_t total = call.failed ? 0 : (size_t)(columns * rows);
    pxh_vector *vectors = PyMem_Calloc(total, sizeof *vectors + sizeof(bool));
    if (!vectors)
        return call_finish(&call, PyErr_NoMemory());
    CALL_RUN(&call, pxh_track(call.context, &before->image, &after->image, &options, vectors));
    PyObject *field =
        call.failed ? NULL : make_field(before, vectors, (bool *)(vectors + total), columns, rows);
    PyMem_Free(vectors);
    return call_finish(&call, field);
}

PyMethodDef track_functions[] = {FUNCTION(track), {0}};
