/* The pool of contexts, and the settings that each thread gives them. */
#include "contexts.h"

#include "call.h"

/* A context keeps its working memory. Busy threads take theirs straight back, so few are idle until
 * a burst of threads has ended. */
enum { MOST_IDLE_CONTEXTS = 8 };

static pooled_context *idle; /* the latest to be used comes first */
static unsigned long main_thread;
static _Thread_local settings chosen;

static pooled_context *create_context(int device)
{
    pooled_context *made = PyMem_Malloc(sizeof *made);
    if (!made) {
        PyErr_NoMemory();
        return NULL;
    }
    *made = (pooled_context){.device = device, .made_with = chosen};
    pxh_context_options options = PXH_CONTEXT_OPTIONS_INIT;
    options.device = device;
    options.engine = chosen.engine;
    options.isa = chosen.isa[0] ? chosen.isa : NULL;

    /* Waking a GPU can take a second. */
    PyThreadState *thread = PyEval_SaveThread();
    const pxh_status status = pxh_context_create(&options, &made->context);
    PyEval_RestoreThread(thread);
    if (check_status(status))
        return made;
    PyMem_Free(made);
    return NULL;
}

static bool suits(const pooled_context *pooled, int device)
{
    return pooled->device == device && pooled->made_with.engine == chosen.engine &&
           strcmp(pooled->made_with.isa, chosen.isa) == 0;
}

pooled_context *take_context(int device)
{
    pooled_context **link = &idle;
    while (*link && !suits(*link, device))
        link = &(*link)->next;
    pooled_context *taken = *link;
    if (taken)
        *link = taken->next;
    else
        taken = create_context(device);
    if (!taken)
        return NULL;
    pxh_context_set_threads(taken->context, chosen.threads);
    pxh_context_set_report(taken->context, current_report());
    const char *without = chosen.without ? PyBytes_AsString(chosen.without) : NULL;
    if (check_status(pxh_context_set_without(taken->context, without)))
        return taken;
    return_context(taken);
    return NULL;
}

void return_context(pooled_context *pooled)
{
    pooled->next = idle;
    idle = pooled;

    /* CPU contexts never push out those of a card, which take long to make again. */
    int kept = 0;
    pooled_context **link = &idle;
    while (*link && ((*link)->device != pooled->device || kept++ < MOST_IDLE_CONTEXTS))
        link = &(*link)->next;
    pooled_context *oldest = *link;
    if (!oldest)
        return;
    *link = oldest->next;
    PyThreadState *thread = PyEval_SaveThread();
    pxh_context_destroy(oldest->context);
    PyEval_RestoreThread(thread);
    PyMem_Free(oldest);
}

bool is_main_thread(void)
{
    return PyThread_get_thread_ident() == main_thread;
}

/* start_process(main_thread): at import, and in a forked child. CUDA does not survive a fork, so
 * the child can neither use nor destroy the parent's GPU contexts. */
static PyObject *start_process(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    if (!check_argument_count(count, 1))
        return NULL;
    main_thread = PyLong_AsUnsignedLong(arguments[0]);
    for (pooled_context **link = &idle; *link;) {
        if ((*link)->device == PXH_DEVICE_CPU)
            link = &(*link)->next;
        else
            *link = (*link)->next;
    }
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

/* configure(threads, engine, isa, without) -> the four that they replace */
static PyObject *configure(PyObject *module, PyObject *arguments)
{
    (void)module;
    int threads = 0, engine = 0;
    const char *isa = NULL;
    PyObject *without = NULL;
    if (!PyArg_ParseTuple(arguments, "iisS", &threads, &engine, &isa, &without))
        return NULL;
    PyObject *former = Py_BuildValue("iisy", chosen.threads, (int)chosen.engine, chosen.isa,
                                     chosen.without ? PyBytes_AsString(chosen.without) : "");
    if (former) {
        Py_XDECREF(chosen.without);
        chosen = (settings){.threads = threads, .engine = (pxh_engine)engine};
        chosen.without = PyBytes_Size(without) > 0 ? Py_NewRef(without) : NULL;
        PyOS_snprintf(chosen.isa, sizeof chosen.isa, "%s", isa);
    }
    return former;
}

/* describe(device) -> (instruction set, threads, GPU's name) */
static PyObject *describe(PyObject *module, PyObject *device)
{
    (void)module;
    py_call call;
    call_start(&call, device);
    pxh_context_info info = {0};
    CALL_RUN(&call, (info = pxh_context_describe(call.context), PXH_OK));
    return call_finish(&call,
                       call.failed ? NULL : Py_BuildValue("sis", info.isa, info.threads, info.gpu));
}

/* probe_gpu() -> the first GPU's name */
static PyObject *probe_gpu(PyObject *module, PyObject *nothing)
{
    (void)module, (void)nothing;
    pxh_context_info info;
    PyThreadState *thread = PyEval_SaveThread();
    const pxh_status status = pxh_probe_gpu(0, &info);
    PyEval_RestoreThread(thread);
    return check_status(status) ? PyUnicode_FromString(info.gpu) : NULL;
}

PyMethodDef context_functions[] = {
    FUNCTION(start_process),
    {"configure", configure, METH_VARARGS, NULL},
    {"describe", describe, METH_O, NULL},
    {"probe_gpu", probe_gpu, METH_NOARGS, NULL},
    {0},
};
