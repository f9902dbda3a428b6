/* pixhound._core: the C library's calls, on the limited API. */
#include "extension.h"

struct imports imports;

static PyMethodDef *const function_tables[] = {
    context_functions, template_functions, match_functions, track_functions,
    pixel_functions,   file_functions,     sum_functions,   element_functions,
    report_functions,  volume_functions,   watch_functions,
};

static bool import_from(const char *module_name, const char *name, PyObject **object)
{
    PyObject *module = PyImport_ImportModule(module_name);
    *object = module ? PyObject_GetAttrString(module, name) : NULL;
    Py_XDECREF(module);
    return *object != NULL;
}

static bool intern(const char *text, PyObject **object)
{
    *object = PyUnicode_InternFromString(text);
    return *object != NULL;
}

static bool import_dtypes(void)
{
    PyObject *dtype = NULL;
    bool ok = import_from("numpy", "dtype", &dtype);
    for (pxh_type type = PXH_UINT8; ok && type <= PXH_COMPLEX128; type++) {
        imports.dtypes[type] = PyObject_CallFunction(dtype, "s", pxh_type_name(type));
        ok = imports.dtypes[type] != NULL;
    }
    Py_XDECREF(dtype);
    return ok;
}

static bool import_all(void)
{
    return import_from("numpy", "ndarray", &imports.ndarray) &&
           import_from("numpy", "empty", &imports.numpy_empty) && import_dtypes() &&
           import_from("pixhound._recycling", "large_empty", &imports.large_empty) &&
           import_from("pixhound._results", "Hit", &imports.hit_type) &&
           import_from("pixhound._libraries", "as_numpy", &imports.as_numpy) &&
           import_from("pixhound._libraries", "export_dlpack", &imports.export_dlpack) &&
           import_from("pixhound._libraries", "empty_like", &imports.empty_like) &&
           import_from("pixhound._libraries", "announce_write", &imports.announce_write) &&
           import_from("pixhound._libraries", "current_gpu", &imports.current_gpu) &&
           intern("__dlpack_c_exchange_api__", &imports.exchange_name) &&
           intern("__dlpack__", &imports.dlpack_name) && intern("is_neg", &imports.is_neg_name) &&
           intern("is_conj", &imports.is_conj_name) && intern("transpose", &imports.transpose_name);
}

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "pixhound._core",
                                     .m_size = -1};
    PyObject *module = import_all() ? PyModule_Create(&definition) : NULL;
    for (size_t i = 0; module && i < sizeof function_tables / sizeof(PyMethodDef *); i++)
        if (PyModule_AddFunctions(module, function_tables[i]) < 0)
            Py_CLEAR(module);
    if (module && PyModule_AddStringConstant(module, "version", pxh_version()) < 0)
        Py_CLEAR(module);
    return module;
}
