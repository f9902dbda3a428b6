/* The contexts that calls borrow. The GIL guards them. */
#pragma once

#include "extension.h"

/* What _core.configure sets, for the calling thread. */
typedef struct settings {
    int threads;
    pxh_engine engine;
    char isa[16];      /* empty for the default */
    PyObject *without; /* a strong reference to the stages' names as bytes, or NULL */
} settings;

typedef struct pooled_context {
    pxh_context *context;
    int device;
    settings made_with;
    struct pooled_context *next;
} pooled_context;

/* An idle context for the device and this thread's settings, or a new one. */
pooled_context *take_context(int device);

/* May destroy another that is idle, and release the GIL meanwhile. */
void return_context(pooled_context *pooled);

/* What this thread's calls are recorded in, or NULL. */
pxh_report *current_report(void);

/* Only this thread runs Python's signal handlers. */
bool is_main_thread(void);
