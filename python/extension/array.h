/* Borrowing the memory of an array from any library. */
#pragma once

#include "dlpack.h"
#include "extension.h"

enum { MAX_AXES = 16 };

typedef enum array_use {
    ARRAY_READ = 0,
    ARRAY_WRITE = 1,    /* refuses an array that is read-only */
    ARRAY_ANY_TYPE = 2, /* a type that pixhound lacks stands as another of its size */
    ARRAY_FRESH = 4,    /* just made for a result, so even an immutable library's may be written */
    ARRAY_STACK = 8, /* the first axis counts frames, and the array stands for the first of them */
} array_use;

typedef struct array {
    /* One axis is a row, two are rows and columns, and any further axes make up the channels. */
    pxh_image image;
    int ndim;
    int64_t shape[MAX_AXES];
    int64_t frame_count, frame_stride; /* of a stack */
    int device;                        /* PXH_DEVICE_CPU, or the CUDA device that holds it */
    PyObject *object;

    Py_buffer buffer; /* held if `buffer.obj` is set */
    dlpack_versioned *versioned;
    dlpack_legacy *legacy;
} array;

/* The CUDA stream that a call's arrays are ordered on. The first GPU array chooses it. */
typedef struct stream_order {
    bool is_chosen;
    bool must_wait; /* an array's library does not know of work on this stream */
    void *stream;
} stream_order;

/* `use` holds array_use bits. Call array_release afterwards, even if this fails. */
bool array_borrow(array *borrowed, PyObject *object, const char *name, int use,
                  stream_order *order);
void array_release(array *borrowed);

/* A new, uninitialised array of `like`'s library, on its device; NumPy's if `like` is NULL. */
PyObject *array_create(const array *like, pxh_type type, int ndim, const int64_t *shape);

PyObject *make_shape(int ndim, const int64_t *shape);
