/* Checks an array's element type and axes, and makes its pxh_image. */
#include "layout.h"

static bool find_type(char kind, int64_t item_size, pxh_type *type)
{
    /* The names start with NumPy's letters. */
    for (*type = PXH_UINT8; *type <= PXH_COMPLEX128; ++*type)
        if ((int64_t)pxh_type_size(*type) == item_size &&
            (!kind || pxh_type_name(*type)[0] == kind))
            return true;
    return false;
}

bool refuse_type(const array *borrowed, const char *name)
{
    PyObject *dtype = PyObject_GetAttrString(borrowed->object, "dtype");
    PyErr_Clear();
    if (dtype)
        PyErr_Format(PyExc_TypeError, "%s is %S, which is not supported", name, dtype);
    else
        PyErr_Format(PyExc_TypeError, "the elements of %s are of an unsupported type", name);
    Py_XDECREF(dtype);
    return false;
}

static bool merge_channels(array *borrowed, const layout *given, const char *name)
{
    pxh_image *image = &borrowed->image;
    for (int axis = borrowed->ndim - 1; axis >= 2; axis--) {
        if (image->channels == 1) {
            image->channel_stride = given->strides[axis];
        } else if (borrowed->shape[axis] > 1 && image->channels > 1 &&
                   given->strides[axis] != image->channels * image->channel_stride) {
            PyErr_Format(PyExc_ValueError, "the axes of %s past the second must be contiguous",
                         name);
            return false;
        }
        image->channels *= borrowed->shape[axis];
    }
    return true;
}

static bool view_first_frame(array *borrowed, layout frame, const char *name, int use)
{
    borrowed->frame_count = borrowed->shape[0];
    borrowed->frame_stride = frame.strides[0];
    const size_t rest = (size_t)--borrowed->ndim * sizeof(int64_t);
    memmove(borrowed->shape, borrowed->shape + 1, rest);
    memmove(frame.strides, frame.strides + 1, rest);
    return make_view(borrowed, &frame, name, use & ~ARRAY_STACK);
}

bool make_view(array *borrowed, const layout *given, const char *name, int use)
{
    if ((use & ARRAY_STACK) && borrowed->ndim > 0)
        return view_first_frame(borrowed, *given, name, use);
    pxh_type type = PXH_UINT8;
    if (!find_type(given->kind, given->item_size, &type) &&
        !((use & ARRAY_ANY_TYPE) && find_type(0, given->item_size, &type)))
        return refuse_type(borrowed, name);
    if ((use & ARRAY_WRITE) && given->is_read_only) {
        PyErr_Format(PyExc_ValueError, "%s is read-only", name);
        return false;
    }
    const int ndim = borrowed->ndim, columns = ndim >= 2;
    pxh_image *image = &borrowed->image;
    *image = pxh_image_view(given->data, ndim ? borrowed->shape[columns] : 1,
                            columns ? borrowed->shape[0] : 1, 1, type);
    image->memory = borrowed->device == PXH_DEVICE_CPU ? PXH_MEMORY_HOST : PXH_MEMORY_CUDA;
    if (ndim >= 1)
        image->pixel_stride = given->strides[columns];
    if (ndim >= 2)
        image->row_stride = given->strides[0];
    return merge_channels(borrowed, given, name);
}

bool set_ndim(array *borrowed, int ndim, const char *name)
{
    if (ndim < 0 || ndim > MAX_AXES) {
        PyErr_Format(PyExc_ValueError, "%s has %d axes; the limit is %d", name, ndim, MAX_AXES);
        return false;
    }
    borrowed->ndim = ndim;
    return true;
}

void set_row_major_strides(const array *borrowed, layout *given)
{
    uint64_t stride = (uint64_t)given->item_size;
    for (int axis = borrowed->ndim - 1; axis >= 0; axis--) {
        given->strides[axis] = (int64_t)stride;
        stride *= (uint64_t)borrowed->shape[axis];
    }
}
