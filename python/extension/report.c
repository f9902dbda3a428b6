/* Reports of what searches did, each held in a capsule. */
#include "contexts.h"

static const char capsule_name[] = "pixhound.report";

/* The report that this thread records in, or NULL. It is a strong reference. */
static _Thread_local PyObject *current;

static pxh_report *read_report(PyObject *capsule)
{
    return PyCapsule_GetPointer(capsule, capsule_name);
}

pxh_report *current_report(void)
{
    return current ? read_report(current) : NULL;
}

static void destroy_report(PyObject *capsule)
{
    pxh_report_destroy(read_report(capsule));
}

/* create_report() -> an empty report */
static PyObject *create_report(PyObject *module, PyObject *nothing)
{
    (void)module, (void)nothing;
    pxh_report *report = NULL;
    if (!check_status(pxh_report_create(&report)))
        return NULL;
    PyObject *capsule = PyCapsule_New(report, capsule_name, destroy_report);
    if (!capsule)
        pxh_report_destroy(report);
    return capsule;
}

/* swap_report(report or None) -> the one that this thread's calls were recorded in until now */
static PyObject *swap_report(PyObject *module, PyObject *capsule)
{
    (void)module;
    if (capsule != Py_None && !read_report(capsule))
        return NULL;
    PyObject *former = current ? current : Py_NewRef(Py_None);
    current = capsule == Py_None ? NULL : Py_NewRef(capsule);
    return former;
}

/* add_report(total, part) */
static PyObject *add_report(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    pxh_report *total = check_argument_count(count, 2) ? read_report(arguments[0]) : NULL;
    const pxh_report *part = total ? read_report(arguments[1]) : NULL;
    pxh_report_add(total, part);
    return part ? Py_NewRef(Py_None) : NULL;
}

/* report_stages(report) -> a list of the fields of each Stage */
static PyObject *report_stages(PyObject *module, PyObject *capsule)
{
    (void)module;
    const pxh_report *report = read_report(capsule);
    PyObject *rows = report ? PyList_New(0) : NULL;
    const pxh_stage *stage = NULL;
    for (size_t i = 0; rows && (stage = pxh_report_stage(report, i)); i++) {
        PyObject *row =
            Py_BuildValue("sLLddLO", stage->name, (long long)stage->positions_in,
                          (long long)stage->positions_out, stage->seconds, stage->predicted_seconds,
                          (long long)stage->runs, stage->is_optional ? Py_True : Py_False);
        if (!row || PyList_Append(rows, row) < 0)
            Py_CLEAR(rows);
        Py_XDECREF(row);
    }
    return rows;
}

/* format_report(report) -> its table */
static PyObject *format_report(PyObject *module, PyObject *capsule)
{
    (void)module;
    const pxh_report *report = read_report(capsule);
    if (!report)
        return NULL;
    const size_t size = pxh_report_format(report, NULL, 0) + 1;
    char *text = PyMem_Malloc(size);
    if (!text)
        return PyErr_NoMemory();
    pxh_report_format(report, text, size);
    PyObject *table = PyUnicode_FromString(text);
    PyMem_Free(text);
    return table;
}

PyMethodDef report_functions[] = {
    {"create_report", create_report, METH_NOARGS, NULL},
    {"swap_report", swap_report, METH_O, NULL},
    FUNCTION(add_report),
    {"report_stages", report_stages, METH_O, NULL},
    {"format_report", format_report, METH_O, NULL},
    {0},
};
