/* One call into the library: its arrays, its device and stream, and its failure.
 *
 * After a step fails the later ones do nothing, and give arrays that are empty. So a function runs
 * straight through, and ends with call_finish:
 *
 *     py_call call;
 *     call_start(&call, device);
 *     const array *a = call_array(&call, input, "a", ARRAY_READ);
 *     const array *sums = call_output(&call, out, a, PXH_INT64, a->ndim, a->shape);
 *     CALL_RUN(&call, pxh_row_scan(call.context, &a->image, &sums->image));
 *     return call_finish(&call, Py_XNewRef(sums->object));
 */
#pragma once

#include "array.h"

enum { MAX_CALL_ARRAYS = 6 };

typedef struct py_call {
    bool failed;          /* with an exception set; set it after raising one of your own */
    pxh_context *context; /* inside CALL_RUN */

    int device;
    int usual_gpu; /* for "cuda", unless an array is on another */
    stream_order order;
    int array_count;
    array arrays[MAX_CALL_ARRAYS];
    struct pooled_context *pooled;
    PyThreadState *thread;
} py_call;

/* `device` is None for wherever the arrays are, or prints as "cpu", "cuda" or "cuda:N". */
void call_start(py_call *call, PyObject *device);

/* Fails the call unless `ok`, for which an exception is then set. */
static inline void call_require(py_call *call, bool ok)
{
    call->failed = call->failed || !ok;
}

/* Borrows an array until call_finish. `use` holds array_use bits. */
const array *call_array(py_call *call, PyObject *object, const char *name, int use);

/* call_array, for (H, W) or (H, W, channels) alone. */
const array *call_image(py_call *call, PyObject *object, const char *name, int use);

/* `out`, checked against the type and shape; or if it is None, a new array in `like`'s library and
 * on its device (NumPy's if `like` is NULL). */
const array *call_output(py_call *call, PyObject *out, const array *like, pxh_type type, int ndim,
                         const int64_t *shape);

/* Given the arrays borrowed so far. */
bool call_is_on_cpu(const py_call *call);

/* Evaluates a pxh_status without the GIL, and raises its exception. */
#define CALL_RUN(call, expression)                                                                 \
    do {                                                                                           \
        if (call_enter(call))                                                                      \
            call_leave((call), (expression));                                                      \
    } while (0)

bool call_enter(py_call *call);
void call_leave(py_call *call, pxh_status status);

/* Releases the arrays. Takes a new reference, or NULL, and returns it unless the call failed. */
PyObject *call_finish(py_call *call, PyObject *result);
