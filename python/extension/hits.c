/* Hit objects. A search may give thousands, and making them can take longer than finding them. */
#include "extension.h"

enum { FIELDS = 13, CORNERS = 4, FEWEST_SLOTS = 16, MOST_SLOTS = 1 << 14 };

typedef struct slot {
    double value;
    PyObject *object;
} slot;

/* Sizes and coordinates recur, so hits share the objects for them. */
typedef struct numbers {
    slot *integers, *reals;
    size_t mask;
} numbers;

static PyObject *shared_number(const numbers *known, double value, bool is_integer)
{
    /* Neighbouring whole or half pixels take neighbouring slots. */
    const double shifted = (value - 0.25) + 0x1.8p52;
    size_t bits = 0;
    memcpy(&bits, &shifted, sizeof bits);
    slot *place = &(is_integer ? known->integers : known->reals)[bits & known->mask];
    if (!place->object || place->value != value) {
        Py_XDECREF(place->object);
        *place = (slot){value, is_integer ? PyLong_FromLongLong((long long)value)
                                          : PyFloat_FromDouble(value)};
    }
    return Py_XNewRef(place->object);
}

/* Takes over the items, any of which may be NULL after a failure. They hold only numbers, so the
 * garbage collector need never look at the tuple. */
static PyObject *pack(PyObject *const *items, int count)
{
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; i < count; i++) {
        if (tuple && items[i]) {
            PyTuple_SetItem(tuple, i, items[i]);
        } else {
            Py_XDECREF(items[i]);
            Py_CLEAR(tuple);
        }
    }
    if (tuple)
        PyObject_GC_UnTrack(tuple);
    return tuple;
}

static PyObject *make_point(const numbers *known, pxh_point point)
{
    return pack(
        (PyObject *[]){shared_number(known, point.x, false), shared_number(known, point.y, false)},
        2);
}

static PyObject *make_hit_with(const numbers *known, const pxh_hit *hit)
{
    PyObject *corners[CORNERS];
    for (int i = 0; i < CORNERS; i++)
        corners[i] = make_point(known, hit->corners[i]);
    PyObject *mismatch =
        isnan(hit->mismatch) ? Py_NewRef(Py_None) : PyFloat_FromDouble(hit->mismatch);
    PyObject *const fields[FIELDS] = {shared_number(known, (double)hit->x, true),
                                      shared_number(known, (double)hit->y, true),
                                      shared_number(known, (double)hit->width, true),
                                      shared_number(known, (double)hit->height, true),
                                      PyFloat_FromDouble(hit->score),
                                      PyFloat_FromDouble(hit->difference),
                                      make_point(known, hit->center),
                                      shared_number(known, hit->angle, false),
                                      shared_number(known, hit->scale, false),
                                      pack(corners, CORNERS),
                                      mismatch,
                                      PyBool_FromLong(hit->mirrored),
                                      shared_number(known, hit->stretch, false)};
    PyObject *arguments = pack((PyObject *[]){pack(fields, FIELDS)}, 1);
    if (!arguments)
        return NULL;
    /* tuple.__new__(Hit, fields) skips the named tuple's constructor, which is Python. */
    const newfunc new_tuple = (newfunc)PyType_GetSlot(&PyTuple_Type, Py_tp_new);
    PyObject *made = new_tuple((PyTypeObject *)imports.hit_type, arguments, NULL);
    Py_DECREF(arguments);
    if (made)
        PyObject_GC_UnTrack(made);
    return made;
}

static numbers start_numbers(slot *zeroed, size_t each)
{
    return (numbers){zeroed, zeroed + each, each - 1};
}

static void forget_numbers(const numbers *known)
{
    for (size_t i = 0; i <= known->mask; i++) {
        Py_XDECREF(known->integers[i].object);
        Py_XDECREF(known->reals[i].object);
    }
}

PyObject *make_hit(const pxh_hit *hit)
{
    slot slots[2 * FEWEST_SLOTS] = {0};
    const numbers known = start_numbers(slots, FEWEST_SLOTS);
    PyObject *made = make_hit_with(&known, hit);
    forget_numbers(&known);
    return made;
}

PyObject *make_hit_list(const pxh_hits *hits)
{
    enum { HITS_BETWEEN_SIGNALS = 4096 };
    size_t each = FEWEST_SLOTS;
    while (each < MOST_SLOTS && each < hits->count)
        each *= 2;
    slot *slots = PyMem_Calloc(2 * each, sizeof *slots);
    if (!slots)
        return PyErr_NoMemory();
    const numbers known = start_numbers(slots, each);
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < hits->count; i++) {
        PyObject *hit = make_hit_with(&known, &hits->items[i]);
        if (!hit || PyList_Append(list, hit) < 0 ||
            ((i + 1) % HITS_BETWEEN_SIGNALS == 0 && PyErr_CheckSignals() < 0))
            Py_CLEAR(list);
        Py_XDECREF(hit);
    }
    forget_numbers(&known);
    PyMem_Free(slots);
    return list;
}
